// Reducing outputs to a job's tally. The digest is that of src/engine/digest.rs.

// The workgroup's share of the tally, in the same layout. A job's tally is contended, so it takes
// only one update from each workgroup.
var<workgroup> totals: array<atomic<u32>, TOTALS_WORDS>;

fn xor_shifted(word: vec2u, distance: u32) -> vec2u {
    return word ^ wide_shift_right(word, distance);
}

// The SplitMix64 finalizer.
fn mix_bits(word: vec2u) -> vec2u {
    let once = wide_multiply(xor_shifted(word, 30u), FIRST_MULTIPLIER);
    return xor_shifted(wide_multiply(xor_shifted(once, 27u), SECOND_MULTIPLIER), 31u);
}

fn absorb(hash: vec2u, value: u32) -> vec2u {
    return mix_bits(wide_add(wide_add(hash, GAMMA), vec2(value, 0u)));
}

// What the digest multiplies this point's hash by.
fn point_factor() -> vec2u {
    var factor = vec2(1u, 0u);
    for (var k = 0u; k < job.axis_count; k++) {
        let axis = axes[job.axes + k];
        let here = wide_add(vec2(axis.low, axis.high), vec2(digit_of(axis.digit), 0u));
        let rise = wide_subtract(mix_bits(wide_add(here, vec2(1u, 0u))), mix_bits(here));
        factor = wide_multiply(factor, wide_shift_left(rise, 1u) | vec2(1u, 0u));
        work++;
    }
    return factor;
}

fn is_settled() -> bool {
    return (status & POINT_HANDED_BACK) == 0u;
}

// The words of an extent that has just this output, or nothing if the host is to run the point.
// The join of two extents is their maximum.
fn extent_of(value: u32) -> vec3u {
    let key = order_key(value);
    let extent = select(vec3(~key, key, 0u), vec3(0u, 0u, 1u), value == NAN);
    return select(vec3(0u), extent, is_settled());
}

fn write_output(k: u32, value: u32) {
    if job.outputs != UNWANTED {
        let place = job.outputs + (point - job.first_point) * job.output_count + k;
        outputs[place] = select(UNSETTLED, value, is_settled());
    }
}

// Lists the point for the host. The count goes on where the list is full, so that the host knows.
fn hand_back() {
    let place = atomicAdd(&tallies[job.handed_back], 1u);
    if place < job.handed_back_room {
        atomicStore(&tallies[job.handed_back + 1u + place], point);
    }
}

// `totals` may hold several tallies. Here and below, the one that is meant starts at `base`.
fn extend_group(base: u32, k: u32, extent: vec3u) {
    let index = base + TALLY_WORDS + k * EXTENT_WORDS;
    atomicMax(&totals[index + EXTENT_MIN], extent.x);
    atomicMax(&totals[index + EXTENT_MAX], extent.y);
    if extent.z != 0u {
        atomicStore(&totals[index + EXTENT_NAN], 1u);
    }
}

// Whoever wraps the low word passes the carry on, so the order of additions doesn't matter.
fn add_to_group(index: u32, amount: vec2u) {
    let before = atomicAdd(&totals[index], amount.x);
    atomicAdd(&totals[index + 1u], wide_add(vec2(before, 0u), amount).y);
}

// Each invocation passes on a sum, and a word of the extents of `count` outputs from `first` on.
fn add_group_to_job(base: u32, member: u32, first: u32, count: u32) {
    if member < TALLY_WORDS / 2u {
        let index = 2u * member;
        let amount = vec2(atomicLoad(&totals[base + index]), atomicLoad(&totals[base + index + 1u]));
        if any(amount != vec2(0u)) {
            let before = atomicAdd(&tallies[job.tally + index], amount.x);
            atomicAdd(&tallies[job.tally + index + 1u], wide_add(vec2(before, 0u), amount).y);
        }
    }
    if member < count * EXTENT_WORDS {
        let word = TALLY_WORDS + member;
        atomicMax(&tallies[job.tally + first * EXTENT_WORDS + word], atomicLoad(&totals[base + word]));
    }
}
