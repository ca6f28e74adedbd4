// A running sum, with or without fused products.

fn accumulate(task: Task) -> u32 {
    var sum = start_of(task);
    if is_carried(task) {
        sum = carried_terms(task, sum);
        return select(carried_add(sum, task.bias), sum, task.kind == TASK_PARTIAL);
    }
    for (var t = 0u; t < task.count; t++) {
        let term = term_of(task, t);
        let source = source_of(term);
        if FUSED {
            sum = multiply_add(settings.accumulator, term.weight, source, sum);
        } else {
            sum = add(settings.accumulator, sum, multiply(settings.accumulator, term.weight, source));
        }
        work++;
    }
    return with_bias(task, sum);
}
