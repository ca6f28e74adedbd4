// Keeps each point's outputs, and reduces them to its job's tally, `PHASE_VALUES` in a dispatch.
// The digest is that of src/engine/digest.rs.

var<workgroup> totals: array<atomic<u32>, TALLY_WORDS>;

fn xor_shifted(word: vec2u, distance: u32) -> vec2u {
    return word ^ wide_shift_right(word, distance);
}

// The SplitMix64 finalizer.
fn scramble(word: vec2u) -> vec2u {
    let once = wide_multiply(xor_shifted(word, 30u), FIRST_MULTIPLIER);
    return xor_shifted(wide_multiply(xor_shifted(once, 27u), SECOND_MULTIPLIER), 31u);
}

fn factor_of(axis: Axis) -> vec2u {
    let here = wide_add(vec2(axis.low, axis.high), vec2(point / axis.divisor % axis.length, 0u));
    let rise = wide_subtract(scramble(wide_add(here, vec2(1u, 0u))), scramble(here));
    return wide_shift_left(rise, 1u) | vec2(1u, 0u);
}

// Few points raise a maximum, and a load is far cheaper than a contended update.
fn raise(index: u32, key: u32) {
    if key > atomicLoad(&tallies[index]) {
        atomicMax(&tallies[index], key);
    }
}

fn extend(extent: u32, value: u32) {
    if value == NAN {
        raise(extent + EXTENT_NAN, 1u);
    } else {
        // Keys are ordered as the values are, and none is zero.
        let key = select(value | SIGN, ~value, value >= SIGN);
        raise(extent + EXTENT_MAX, key);
        raise(extent + EXTENT_MIN, ~key);
    }
}

// Whoever wraps the low word passes the carry on, so the order of additions doesn't matter.
fn add_to_group(index: u32, amount: vec2u) {
    let before = atomicAdd(&totals[index], amount.x);
    atomicAdd(&totals[index + 1u], wide_add(vec2(before, 0u), amount).y);
}

fn add_to_job(index: u32) {
    let amount = vec2(atomicLoad(&totals[index]), atomicLoad(&totals[index + 1u]));
    let before = atomicAdd(&tallies[part.tally + index], amount.x);
    atomicAdd(&tallies[part.tally + index + 1u], wide_add(vec2(before, 0u), amount).y);
}

fn tally_point(first: u32) {
    let end = min(first + PHASE_VALUES, part.outputs);
    var hash = vec2(0u);
    if first > 0u {
        hash = recall_pair(STATE_HASH);
    }
    work = recall(STATE_WORK);
    for (var k = first; k < end; k++) {
        let value = recall(STATE_WORDS + part.output_slot + k);
        outputs[part.kept + (point - part.first) * part.outputs + k] = value;
        extend(part.tally + TALLY_WORDS + k * EXTENT_WORDS, value);
        hash = scramble(wide_add(wide_add(hash, GAMMA), vec2(value, 0u)));
        work++;
    }
    if end < part.outputs {
        remember_pair(STATE_HASH, hash);
        remember(STATE_WORK, work);
        return;
    }
    for (var k = 0u; k < part.axis_count; k++) {
        hash = wide_multiply(hash, factor_of(axes[part.axes + k]));
        work++;
    }
    add_to_group(TALLY_DIGEST, hash);
    add_to_group(TALLY_WORK, vec2(work, 0u));
    if recall(STATE_NON_FINITE) != 0u {
        add_to_group(TALLY_NON_FINITE, vec2(1u, 0u));
    }
    // A later wave that is lost must not find this count.
    remember(STATE_WORK, 0u);
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    let first = dispatch.phase * PHASE_VALUES;
    if enter(workgroup.x, member) && first < part.outputs {
        tally_point(first);
    }
    workgroupBarrier();
    if member < TALLY_WORDS / 2u {
        add_to_job(2u * member);
    }
}
