// Runs one phase of a tape: a list of tasks, each of which is an instruction or a stretch of one.

var<private> task: Task;

fn has_flag(flag: u32) -> bool {
    return (task.flags & flag) != 0u;
}

// Stores a finite result. A zero from a fast path loses its sign here.
fn store_finite(slot: u32, value: u32) {
    let last_zero = select(SIGN, 0xffffffffu, has_flag(FLAG_RELU));
    write_slot(slot, select(value, 0u, value - SIGN <= last_zero - SIGN));
}

fn store(slot: u32, value: u32) {
    status |= select(POINT_NON_FINITE, 0u, is_finite(value) || !has_flag(FLAG_COUNTS));
    status |= select(POINT_HANDED_BACK, 0u, is_finite(value) || !has_flag(FLAG_HAS_TWINS));
    store_finite(slot, value);
}

fn run_task() {
    if task.kind == TASK_DOT {
        for (var k = 0u; k < task.count; k++) {
            run_bundle(bundles[job.bundles + task.first + k]);
            work++;
        }
    } else {
        for (var k = 0u; k < task.count; k++) {
            store(task.slot + k, result_at(task.first + k * task.length));
            work++;
        }
    }
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    if !enter(workgroup.x, member) || dispatch.phase >= job.phase_count {
        return;
    }
    work = dispatch.ticket;
    if dispatch.phase > 0u {
        work = read_slot(SLOT_WORK);
        status = read_slot(SLOT_STATUS);
    }
    let end = words[job.phases + dispatch.phase + 1u];
    for (var t = words[job.phases + dispatch.phase]; t < end; t++) {
        task = tasks[job.tasks + t];
        run_task();
    }
    write_slot(SLOT_WORK, work);
    write_slot(SLOT_STATUS, status);
}
