// The operations on one or two values that do no rounding of their own, and loading an input.

fn input_at(format: Rounding, index: u32) -> u32 {
    let lane = lanes[job.lanes + index];
    let place = digit_of(lane.digit);
    var input: u32;
    if lane.stride != 0u {
        input = words[lane.first + place * lane.stride];
    } else {
        input = value_at(format, lane.first + place);
    }
    return select(input, 0u, absolute(input) < max(format.smallest, 1u));
}

// `NAN` has no sign, and so stays. -0 becomes 0.
fn relu(x: u32) -> u32 {
    return bitcast<u32>(max(bitcast<i32>(x), 0));
}

fn unit_step(x: u32) -> u32 {
    return select(ONE, 0u, x >= SIGN || x == NAN);
}

fn signum(x: u32) -> u32 {
    return select(x, (x & SIGN) | ONE, x != 0u && x != NAN);
}

fn power_of_field(x: u32) -> u32 {
    return x << 23u;
}

fn minimum(a: u32, b: u32) -> u32 {
    return select(lesser(a, b), NAN, a == NAN || b == NAN);
}

// `NAN` has the highest key.
fn maximum(a: u32, b: u32) -> u32 {
    return greater(a, b);
}

fn less(a: u32, b: u32) -> u32 {
    return select(0u, ONE, is_below(a, b) && b != NAN);
}

fn less_or_equal(a: u32, b: u32) -> u32 {
    return select(0u, ONE, !is_below(b, a) && b != NAN);
}

fn equal(a: u32, b: u32) -> u32 {
    return select(0u, ONE, a == b && b != NAN);
}

// The place in `words` of one of the tape's tables.
fn table_at(index: u32) -> u32 {
    return words[job.tables + index];
}

// The table is that of src/engine/functions/table.rs.
fn look_up(format: Rounding, table: u32, x: u32) -> u32 {
    // An infinity comes one step after the largest value.
    let rank = rank_of(format, min(absolute(x), format.lowest)) + u32(!is_finite(x));
    // The table starts with the number of its entries for each sign.
    let index = 1u + rank + select(0u, words[table], x >= SIGN);
    return select(words[table + index], NAN, x == NAN);
}
