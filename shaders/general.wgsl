// Runs any program, with its values in scratch memory. Each dispatch runs one phase of its tasks.

fn read_slot(slot: u32) -> u32 {
    return recall(STATE_WORDS + slot);
}

fn write_slot(slot: u32, value: u32) {
    remember(STATE_WORDS + slot, value);
}

fn carried_terms(task: Task, start: u32) -> u32 {
    var sum = start;
    for (var t = 0u; t < task.count; t++) {
        let term = term_of(task, t);
        sum = carried_term(sum, term.weight, source_of(term));
        work++;
    }
    return sum;
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    if !enter(workgroup.x, member) || dispatch.phase >= part.phase_count {
        return;
    }
    work = recall(STATE_WORK);
    non_finite = recall(STATE_NON_FINITE);
    sources = recall_pair(STATE_SOURCES);
    results = recall_pair(STATE_RESULTS);

    let end = words[part.phases + dispatch.phase + 1u];
    for (var t = words[part.phases + dispatch.phase]; t < end; t++) {
        let task = tasks[part.tasks + t];
        if task.kind == TASK_OPEN {
            open_layer();
        } else {
            run_task(task);
        }
    }

    remember(STATE_WORK, work);
    remember(STATE_NON_FINITE, non_finite);
    remember_pair(STATE_SOURCES, sources);
    remember_pair(STATE_RESULTS, results);
}
