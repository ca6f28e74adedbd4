// An invocation runs one point. This file finds that point, and its words in device memory.
//
// Structures, bindings and the constants that no shader declares are generated from
// src/engine/gpu/layout.rs.

var<immediate> dispatch: Dispatch;

var<private> job: Job;
// The point's index in its job.
var<private> point: u32;
// The place of the point's first word in `memory`.
var<private> column: u32;
// Loops count their turns here, and the host checks the total.
var<private> work: u32;
// `POINT_NON_FINITE` and `POINT_HANDED_BACK`.
var<private> status: u32;

// Returns whether this invocation has a point.
fn enter(workgroup: u32, member: u32) -> bool {
    // Finds the last part of the wave that starts at or before this workgroup.
    var index = dispatch.first_part;
    for (var count = dispatch.parts; count > 1u; count -= count / 2u) {
        index += select(0u, count / 2u, parts[index + count / 2u].first_group <= workgroup);
    }
    let part = parts[index];
    let group = workgroup - part.first_group;
    job = jobs[part.job];
    point = part.first_point + group * job.group_points + member;
    column = part.memory + group * job.group_words + member;
    return member < job.group_points && point < part.end_point;
}

// A point's words outlive a dispatch. Each lies beside the same word of the neighbouring points.
fn read_slot(slot: u32) -> u32 {
    return memory[column + slot * job.group_points];
}

fn write_slot(slot: u32, value: u32) {
    memory[column + slot * job.group_points] = value;
}

fn tape_word(index: u32) -> u32 {
    return words[job.words + index];
}

// The value that the tape names at `index`: that of a slot, or a constant.
fn operand(index: u32) -> u32 {
    let name = tape_word(index);
    if name >= CONSTANT {
        return tape_word(name - CONSTANT);
    }
    return read_slot(name);
}
