// The kernel for routines. It has no neurons.

fn run_bundle(bundle: Bundle) {}

fn routine_at(first: u32) -> u32 {
    if task.kind == TASK_MEAN {
        var mean = NO_MEAN;
        for (var k = 0u; k < task.length; k++) {
            mean = with_member(mean, operand(first + k), k, task.length);
            work++;
        }
        return mean_of(task.rounding, mean, task.length);
    }
    var rest = NO_INTEGERS;
    for (var k = 1u; k < task.length; k++) {
        rest = with_integer(rest, operand(first + k));
        work++;
    }
    return on_integers(task.kind, task.rounding, table_at(task.data), operand(first), rest);
}
