// The fast paths, which use the device's own f32 operations. src/engine/gpu/kernel.rs says where
// each applies and why it is exact there.
//
// A guard keeps the operands and results of those operations zero or normal.

// The least magnitude other than zero, less one, and the greatest magnitude.
const NO_MAGNITUDES = vec2(0xffffffffu, 0u);

fn with_magnitude(magnitudes: vec2u, value: u32) -> vec2u {
    let magnitude = absolute(value);
    return vec2(min(magnitudes.x, magnitude - 1u), max(magnitudes.y, magnitude));
}

// Whether each is zero, or lies strictly between the two bounds.
fn are_within(magnitudes: vec2u, above: u32, below: u32) -> bool {
    return magnitudes.x >= above && magnitudes.y < below;
}

// The guard of a single operation.
fn are_moderate(a: u32, b: u32) -> bool {
    let magnitudes = with_magnitude(with_magnitude(NO_MAGNITUDES, a), b);
    return are_within(magnitudes, MODERATE_ABOVE, MODERATE_BELOW);
}

// Hides a float from the compiler, which can't know that `dispatch.zero` is zero. So it can neither
// fuse the operation that made the value with the one that takes it, nor change their order.
// Where each operation is marked `NoContraction`, it may do neither in any case.
fn barrier(value: f32) -> u32 {
    return bitcast<u32>(value) ^ select(0u, dispatch.zero, HAS_BARRIERS);
}

fn native_sum(a: u32, b: u32) -> u32 {
    return barrier(bitcast<f32>(a) + bitcast<f32>(b));
}

fn native_product(a: u32, b: u32) -> u32 {
    return barrier(bitcast<f32>(a) * bitcast<f32>(b));
}

fn native_fma(a: u32, b: u32, c: u32) -> u32 {
    return barrier(fma(bitcast<f32>(a), bitcast<f32>(b), bitcast<f32>(c)));
}

// For factors of up to 12 significant bits. It does not matter whether a compiler fuses it.
fn exact_product(a: u32, b: u32) -> u32 {
    return bitcast<u32>(bitcast<f32>(a) * bitcast<f32>(b));
}

// A subnormal sum of two values of the format is exact.
fn carrier_sum(to: Rounding, a: u32, b: u32) -> u32 {
    return round_fraction(to, bitcast<u32>(bitcast<f32>(a) + bitcast<f32>(b)));
}

// To nearest even, as if the format had no subnormals.
fn round_fraction(to: Rounding, bits: u32) -> u32 {
    let dropped = 23u - to.fraction_bits;
    let rest = (1u << dropped) - 1u;
    return (bits + (rest >> 1u) + ((bits >> dropped) & min(rest, 1u))) & ~rest;
}

// To nearest even, in a format whose subnormals are normal in f32. The exponent is scaled in
// integers, so that the last place becomes 1. A zero then turns into a tiny number, which rounds
// back to zero. The last product is exact, so a compiler that fuses it changes nothing.
fn round_scaled(to: Rounding, bits: u32) -> u32 {
    let last_place = max(bits & INFINITY, to.emin << 23u) - (to.fraction_bits << 23u);
    return bitcast<u32>(round(bitcast<f32>(bits + ONE - last_place)) * bitcast<f32>(last_place));
}

// Applies saturation and `+ftz` to a rounded product or sum of a neuron. Its sources were checked
// against its guard, so an accumulator that does not saturate has not overflowed.
fn confine(to: Rounding, bits: u32) -> u32 {
    let magnitude = min(absolute(bits), to.largest);
    return select((bits & SIGN) | magnitude, 0u, magnitude < to.smallest);
}

// Rounds a value that is zero or normal in f32 to nearest even, with no bound above.
fn round_carried(to: Rounding, bits: u32) -> u32 {
    if to.emin == 1u {
        return round_fraction(to, bits);
    }
    return round_scaled(to, bits);
}

// The same, with overflow and `+ftz`.
fn fast_convert(to: Rounding, value: u32) -> u32 {
    let rounded = round_carried(to, value);
    let too_large = select(to.too_high, to.too_low, value >= SIGN);
    let bounded = select(rounded, too_large, absolute(rounded) > to.largest);
    return select(bounded, 0u, absolute(rounded) < max(to.smallest, 1u));
}

// The fast paths may give -0.
fn without_zero_sign(value: u32) -> u32 {
    return select(value, 0u, value == SIGN);
}

// a + b for moderate values, rounded up or down. Whichever neighbour the device rounds the sum to,
// taking the larger operand from it is exact, and so shows on which side the true sum lies.
fn fast_directed_sum(a: u32, b: u32, up: bool) -> u32 {
    let is_a_larger = abs(bitcast<f32>(a)) > abs(bitcast<f32>(b));
    let sum = without_zero_sign(native_sum(a, b));
    let added = bitcast<f32>(native_sum(sum, select(b, a, is_a_larger) ^ SIGN));
    let due = bitcast<f32>(select(a, b, is_a_larger));
    let falls_short = select(due < added, added < due, up);
    return sum + select(0u, select(0xffffffffu, 1u, (sum < SIGN) == up), falls_short);
}

// The same for a·b. The device's product is off by less than 2^25 in the last place of the exact
// one, so the low words of the two show on which side it lies.
fn fast_directed_product(a: u32, b: u32, up: bool) -> u32 {
    let product = native_product(a, b);
    let x = unpack_normal(a);
    let y = unpack_normal(b);
    let z = unpack_normal(product);
    let shift = u32(z.exponent - x.exponent - y.exponent + 127 + 23) & 31u;
    let rest = bitcast<i32>(x.significand * y.significand - (z.significand << shift));
    let outward = i32((product < SIGN) == up);
    return select(product + bitcast<u32>(clamp(rest, outward - 1, outward)), 0u, is_zero(product));
}
