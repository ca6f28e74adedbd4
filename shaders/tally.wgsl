// Reduces the outputs of each job to its tally, `TALLY_OUTPUTS` of them in a dispatch, and writes
// them out if they were asked for. The digest is that of src/engine/digest.rs.

// The workgroup's share of the tally, in the same layout. A job's tally is contended, so it takes
// only one update from each workgroup.
var<workgroup> totals: array<atomic<u32>, TALLY_WORDS + TALLY_OUTPUTS * EXTENT_WORDS>;

fn xor_shifted(word: vec2u, distance: u32) -> vec2u {
    return word ^ wide_shift_right(word, distance);
}

// The SplitMix64 finalizer.
fn mix_bits(word: vec2u) -> vec2u {
    let once = wide_multiply(xor_shifted(word, 30u), FIRST_MULTIPLIER);
    return xor_shifted(wide_multiply(xor_shifted(once, 27u), SECOND_MULTIPLIER), 31u);
}

fn factor_of(axis: Axis) -> vec2u {
    let here = wide_add(vec2(axis.low, axis.high), vec2(point / axis.divisor % axis.length, 0u));
    let rise = wide_subtract(mix_bits(wide_add(here, vec2(1u, 0u))), mix_bits(here));
    return wide_shift_left(rise, 1u) | vec2(1u, 0u);
}

fn extend(extent: u32, value: u32) {
    if value == NAN {
        atomicMax(&totals[extent + EXTENT_NAN], 1u);
    } else {
        atomicMax(&totals[extent + EXTENT_MAX], order_key(value));
        atomicMax(&totals[extent + EXTENT_MIN], ~order_key(value));
    }
}

// Whoever wraps the low word passes the carry on, so the order of additions doesn't matter.
fn add_to_group(index: u32, amount: vec2u) {
    let before = atomicAdd(&totals[index], amount.x);
    atomicAdd(&totals[index + 1u], wide_add(vec2(before, 0u), amount).y);
}

fn add_to_job(index: u32) {
    let amount = vec2(atomicLoad(&totals[index]), atomicLoad(&totals[index + 1u]));
    if any(amount != vec2(0u)) {
        let before = atomicAdd(&tallies[job.tally + index], amount.x);
        atomicAdd(&tallies[job.tally + index + 1u], wide_add(vec2(before, 0u), amount).y);
    }
}

// Lists the point for the host. The count goes on where the list is full, so that the host knows.
fn hand_back() {
    let place = atomicAdd(&tallies[job.handed_back], 1u);
    if place < job.handed_back_room {
        atomicStore(&tallies[job.handed_back + 1u + place], point);
    }
}

fn tally_point(first: u32, end: u32) {
    var hash = vec2(0u);
    if first > 0u {
        hash = vec2(read_slot(SLOT_HASH), read_slot(SLOT_HASH + 1u));
    }
    work = read_slot(SLOT_WORK);
    status = read_slot(SLOT_STATUS);
    let is_settled = (status & POINT_HANDED_BACK) == 0u;
    for (var k = first; k < end; k++) {
        let value = operand(job.output_names + k);
        if job.outputs != UNWANTED {
            let place = job.outputs + (point - job.first_point) * job.output_count + k;
            outputs[place] = select(UNSETTLED, value, is_settled);
        }
        if is_settled {
            extend(TALLY_WORDS + (k - first) * EXTENT_WORDS, value);
        }
        hash = mix_bits(wide_add(wide_add(hash, GAMMA), vec2(value, 0u)));
        work++;
    }
    if end < job.output_count {
        write_slot(SLOT_HASH, hash.x);
        write_slot(SLOT_HASH + 1u, hash.y);
        write_slot(SLOT_WORK, work);
        return;
    }
    for (var k = 0u; k < job.axis_count; k++) {
        hash = wide_multiply(hash, factor_of(axes[job.axes + k]));
        work++;
    }
    add_to_group(TALLY_WORK, vec2(work, 0u));
    if is_settled {
        add_to_group(TALLY_DIGEST, hash);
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
    if member < TALLY_WORDS / 2u {
        add_to_job(2u * member);
    }
    // There is an invocation for each word of the extents.
    if member < (end - first) * EXTENT_WORDS {
        let word = TALLY_WORDS + member;
        atomicMax(&tallies[job.tally + first * EXTENT_WORDS + word], atomicLoad(&totals[word]));
    }
}
