// Makes each point's inputs from its index, `PHASE_VALUES` of them in a dispatch.

fn input_of(lane: Lane) -> u32 {
    let place = point / lane.divisor % lane.length;
    if lane.stride != 0u {
        return words[lane.first + place * lane.stride];
    }
    let rank = bitcast<i32>(lane.first + place);
    return select(0u, SIGN, rank < 0) | magnitude_at(settings.result, u32(abs(rank)));
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    let first = dispatch.phase * PHASE_VALUES;
    if !enter(workgroup.x, member) || first >= part.inputs {
        return;
    }
    var span = EMPTY_SPAN;
    work = dispatch.ticket;
    if first > 0u {
        span = recall_pair(STATE_RESULTS);
        work = recall(STATE_WORK);
    }
    for (var k = first; k < min(first + PHASE_VALUES, part.inputs); k++) {
        let input = input_of(lanes[part.lanes + k]);
        let value = select(input, 0u, (input & MAGNITUDE) < max(settings.result.smallest, 1u));
        remember(STATE_WORDS + part.input_slot + k, value);
        span = widen(span, value);
        work++;
    }
    remember(STATE_WORK, work);
    remember(STATE_NON_FINITE, 0u);
    remember_pair(STATE_RESULTS, span);
}
