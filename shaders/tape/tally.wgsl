// Reduces the outputs of each job to its tally, `TALLY_OUTPUTS` of them in a dispatch, and writes
// them out if they were asked for.

const TOTALS_WORDS = TALLY_WORDS + TALLY_OUTPUTS * EXTENT_WORDS;

fn tally_point(first: u32, end: u32) {
    var hash = vec2(0u);
    if first > 0u {
        hash = vec2(read_slot(SLOT_HASH), read_slot(SLOT_HASH + 1u));
    }
    work = read_slot(SLOT_WORK);
    status = read_slot(SLOT_STATUS);
    for (var k = first; k < end; k++) {
        let value = operand(job.output_names + k);
        write_output(k, value);
        extend_group(0u, k - first, extent_of(value));
        hash = absorb(hash, value);
        work++;
    }
    if end < job.output_count {
        write_slot(SLOT_HASH, hash.x);
        write_slot(SLOT_HASH + 1u, hash.y);
        write_slot(SLOT_WORK, work);
        return;
    }
    let term = wide_multiply(hash, point_factor());
    add_to_group(TALLY_WORK, vec2(work, 0u));
    if is_settled() {
        add_to_group(TALLY_DIGEST, term);
    } else {
        hand_back();
    }
    if status == POINT_NON_FINITE {
        add_to_group(TALLY_NON_FINITE, vec2(1u, 0u));
    }
    // A later wave whose own dispatch is lost must not find this count.
    write_slot(SLOT_WORK, 0u);
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    let has_point = enter(workgroup.x, member);
    let first = min(dispatch.phase * TALLY_OUTPUTS, job.output_count);
    let end = min(first + TALLY_OUTPUTS, job.output_count);
    if has_point && first < end {
        tally_point(first, end);
    }
    workgroupBarrier();
    add_group_to_job(0u, member, first, end - first);
}
