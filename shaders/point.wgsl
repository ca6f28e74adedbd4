// Finds an invocation's job, its first point, and its words in device memory.
//
// Structures, bindings and the constants that no shader declares are generated from
// src/engine/gpu/layout.rs.

var<immediate> dispatch: Dispatch;

var<private> job: Job;
// The point's index in its job.
var<private> point: u32;
// The end of the workgroup's points.
var<private> end_point: u32;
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
    let first_point = part.first_point + group * job.group_points;
    point = first_point + member;
    end_point = min(first_point + job.group_points, part.end_point);
    column = part.memory + group * job.group_words + member;
    return point < end_point;
}

// The point over a divisor, from its `reciprocal` in src/engine/gpu/layout.rs.
fn quotient_by(reciprocal: u32) -> u32 {
    return wide_product(point << 8u, reciprocal >> 5u).y >> (reciprocal & 31u);
}

fn digit_of(digit: Digit) -> u32 {
    return quotient_by(digit.step) - quotient_by(digit.period) * digit.length;
}

fn tape_word(index: u32) -> u32 {
    return words[job.words + index];
}
