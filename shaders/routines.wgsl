// The routines of src/number/routine that read integers, and its mean. A routine's table is its data,
// as src/engine/gpu/tape/routines.rs lays that out.

// What a run has come to: a sum of integers, and the greatest magnitude among its values.
const NO_INTEGERS = vec2(0u);

// An integer below 2^31.
fn integer_of(value: u32) -> i32 {
    let x = unpack_normal(value);
    let size = (x.significand << 8u) >> u32(clamp(158 - x.exponent, 0, 31));
    return bitcast<i32>(select(select(size, 0u - size, value >= SIGN), 0u, x.exponent < 127));
}

fn with_integer(sum: vec2u, value: u32) -> vec2u {
    return vec2(sum.x + bitcast<u32>(integer_of(value)), max(sum.y, absolute(value)));
}

fn times_fraction(x: i32, fraction: i32) -> i32 {
    let words = bitcast<vec2u>(vec2(x, fraction));
    // A negative factor was read as 2^32 more than it is.
    let excess = select(0u, words.y, x < 0) + select(0u, words.x, fraction < 0);
    let product = wide_add(wide_product(words.x, words.y), vec2(1u << 30u, 0u - excess));
    return bitcast<i32>((product.y << 1u) | (product.x >> 31u));
}

fn shift_rounding(x: i32, places: u32) -> i32 {
    let rest = (1u << places) - 1u;
    return (x >> places) + i32((bitcast<u32>(x) & rest) > (rest >> 1u) + u32(x < 0));
}

// Applies the multiplier at this place in `words`.
fn multiplied(place: u32, x: i32) -> i32 {
    let product = times_fraction(x << words[place], bitcast<i32>(words[place + 1u]));
    return shift_rounding(product, words[place + 2u]);
}

// A table of entries starts with the value of its first, and the place of its last.
fn entry_for(table: u32, x: i32) -> u32 {
    return words[table + 2u + u32(clamp(x - bitcast<i32>(words[table]), 0, i32(words[table + 1u])))];
}

fn newton_step(half_total: i32, quotient: i32) -> i32 {
    return quotient + 4 * times_fraction(quotient, 0x20000000 - times_fraction(half_total, quotient));
}

fn share_of(power: i32, sum: i32) -> i32 {
    let total = clamp(bitcast<u32>(max(sum, 0)), LEAST_TOTAL, MOST_TOTAL);
    let zeros = countLeadingZeros(total);
    let half_total = i32((total << zeros) >> 1u);
    let guess = 1515870810 + times_fraction(half_total, -1010580540);
    let quotient = newton_step(half_total, newton_step(half_total, newton_step(half_total, guess)));
    return shift_rounding(times_fraction(power, i32(min(2u * u32(quotient), MAGNITUDE))), 35u - zeros);
}

// The result of a task of this `kind`, for the first value of a run and the sum of the rest.
fn on_integers(kind: u32, to: Rounding, table: u32, value: u32, rest: vec2u) -> u32 {
    let first = integer_of(value);
    let sum = bitcast<i32>(rest.x);
    var result: i32;
    if kind == TASK_RESCALE {
        let channel = table + 4u * u32(first);
        result = multiplied(channel, sum + bitcast<i32>(words[channel + 3u]));
    } else if kind == TASK_SCALED_SUM {
        let second = bitcast<i32>(words[table + 9u]) * multiplied(table + 3u, sum);
        result = multiplied(table + 6u, multiplied(table, first) + second);
    } else {
        result = bitcast<i32>(entry_for(table, first));
        if kind == TASK_SHARE {
            result = share_of(result, sum);
        }
    }
    let rounded = round_units(to, bitcast<u32>(result) & SIGN, vec2(u32(abs(result)), 0u), 0);
    return select(NAN, rounded, is_finite(value) && is_finite(rest.y));
}

// A sum of values of fp32, rounded to 53 bits. It is `units` · 2^`scale`, with the leading one of the
// units in bit 52. Zero has no units, and a scale below all others.
struct Double {
    sign: u32,
    scale: i32,
    units: vec2u,
}

const NO_DOUBLE = Double(0u, -999, vec2(0u));

// As in `add`, bits are lost only where at most one cancels.
fn add_doubles(a: Double, b: Double) -> Double {
    let scale = max(a.scale, b.scale);
    let x = wide_shift_sticky(wide_shift_left(a.units, 9u), u32(scale - a.scale));
    let y = wide_shift_sticky(wide_shift_left(b.units, 9u), u32(scale - b.scale));
    let total = select(wide_add(x, y), wide_subtract(x, y), a.sign != b.sign);
    let flip = total.y & SIGN;
    let sum = select(total, wide_subtract(vec2(0u), total), flip != 0u);
    let shift = wide_leading_zeros(sum) - 1u;
    let top = wide_shift_left(sum, shift);
    let kept = wide_shift_right(wide_add(top, vec2(0x1ffu + ((top.x >> 10u) & 1u), 0u)), 10u);
    let carry = kept.y >> 21u;
    let own_scale = select(scale + 1 + i32(carry) - i32(shift), NO_DOUBLE.scale, top.y == 0u);
    return Double(a.sign ^ flip, own_scale, wide_shift_right(kept, carry));
}

// Four lanes, of which the first is the next to be added to, and the sum of what is not finite.
struct Mean {
    a: Double,
    b: Double,
    c: Double,
    d: Double,
    special: u32,
}

const NO_MEAN = Mean(NO_DOUBLE, NO_DOUBLE, NO_DOUBLE, NO_DOUBLE, 0u);

// Adds value `k` of a run of `count`.
fn with_member(mean: Mean, value: u32, k: u32, count: u32) -> Mean {
    let x = unpack(value);
    let is_taken = is_ordinary(value);
    let units = select(vec2(0u), vec2(x.significand << 29u, x.significand >> 3u), is_taken);
    let scale = select(NO_DOUBLE.scale, x.exponent - 127 - 52, is_taken);
    let sum = add_doubles(mean.a, Double(value & SIGN, scale, units));
    let clashes = mean.special != 0u && mean.special != value;
    let special = select(select(value, NAN, clashes), mean.special, is_finite(value));
    let in_lanes = count & ~3u;
    if k + 1u < in_lanes {
        return Mean(mean.b, mean.c, mean.d, sum, special);
    }
    var total = sum;
    if k + 1u == in_lanes {
        total = add_doubles(add_doubles(mean.b, mean.d), add_doubles(mean.c, sum));
    }
    return Mean(total, NO_DOUBLE, NO_DOUBLE, NO_DOUBLE, special);
}

// The exact quotient is rounded once, which gives what the way through fp64 does: a tie of fp32 times
// the `count` has 36 bits, so any other sum is a whole last place away from it.
fn mean_of(to: Rounding, mean: Mean, count: u32) -> u32 {
    let upper = wide_shift_right(mean.a.units, 21u).x;
    let lower = ((upper % count) << 21u) | (mean.a.units.x & 0x1fffffu);
    let last = (lower / count) | u32(lower % count != 0u);
    let quotient = wide_shift_left(vec2(upper / count, 0u), 21u) | vec2(last, 0u);
    return select(mean.special, round_units(to, mean.a.sign, quotient, mean.a.scale), mean.special == 0u);
}
