// A tree of additions. Partial sums wait on a stack in the first slots, `task.start` deep.

fn accumulate(task: Task) -> u32 {
    var depth = task.start;
    for (var t = 0u; t < task.count; t++) {
        let term = term_of(task, t);
        let product = multiply(settings.accumulator, term.weight, source_of(term));
        let sum = fold(&depth, depth - closes_of(term), product);
        write_slot(depth, sum);
        depth++;
        work++;
    }
    if task.kind == TASK_PARTIAL {
        return 0u;
    }
    if depth == 0u {
        return with_bias(task, 0u);
    }
    return fold(&depth, 0u, task.bias);
}

// Pops partial sums until `remaining` are left, and adds each to `top`.
fn fold(depth: ptr<function, u32>, remaining: u32, top: u32) -> u32 {
    var sum = top;
    while *depth > remaining {
        *depth -= 1u;
        sum = add(settings.accumulator, read_slot(*depth), sum);
        work++;
    }
    return sum;
}
