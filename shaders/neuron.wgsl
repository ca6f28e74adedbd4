// What a task does around its sum. The kernel supplies `read_slot` and `write_slot`, and the
// summation supplies `accumulate`.

// The spans of the layer that is read, and of the layer that is being written.
var<private> sources: vec2u;
var<private> results: vec2u;
var<private> non_finite: u32;

fn open_layer() {
    sources = results;
    results = EMPTY_SPAN;
    work++;
}

fn term_of(task: Task, index: u32) -> Term {
    return terms[part.terms + task.first + index];
}

fn source_of(term: Term) -> u32 {
    return read_slot(term.link & ((1u << SLOT_BITS) - 1u));
}

fn closes_of(term: Term) -> u32 {
    return term.link >> SLOT_BITS;
}

fn start_of(task: Task) -> u32 {
    if task.start == RESUME {
        return read_slot(task.slot);
    }
    return task.start;
}

fn with_bias(task: Task, sum: u32) -> u32 {
    return select(add(settings.accumulator, sum, task.bias), sum, task.kind == TASK_PARTIAL);
}

fn look_up(table: u32, sum: u32) -> u32 {
    let format = settings.result;
    // An infinity comes one step after the largest value.
    let rank = rank_of(format, min(sum & MAGNITUDE, format.largest)) + u32(!is_finite(sum));
    let index = rank + select(0u, settings.negative_entries, sum >= SIGN);
    return select(words[table + index], NAN, sum == NAN);
}

fn activate(kind: u32, sum: u32) -> u32 {
    if kind == TASK_TANH || kind == TASK_SIGMOID {
        return look_up(select(part.sigmoid_table, part.tanh_table, kind == TASK_TANH), sum);
    }
    if kind == TASK_STEP {
        return select(ONE, 0u, sum >= SIGN || sum == NAN);
    }
    return select(sum, 0u, kind == TASK_RELU && sum >= SIGN);
}

fn run_task(task: Task) {
    var value = task.bias;
    if task.kind != TASK_CONSTANT {
        value = accumulate(task);
    }
    if task.kind != TASK_CONSTANT && task.kind != TASK_PARTIAL {
        if settings.narrows != 0u {
            value = add(settings.result, value, 0u);
        }
        non_finite |= u32(!is_finite(value));
        // The carrier's zeros may have a sign.
        value = activate(task.kind, select(value, 0u, value == SIGN));
    }
    if task.kind != TASK_PARTIAL {
        results = widen(results, value);
    }
    write_slot(task.slot, value);
    work++;
}
