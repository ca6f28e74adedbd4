// Rounded operations in u32 arithmetic alone, for every format within fp32.
//
// A value of any format is held as its fp32 bit pattern, and NaN is always `NAN`. Exponents carry
// fp32's bias. Each operation does exact work with a sticky bit, and then rounds once in `pack`.

const HIDDEN = 0x800000u;

// Lavapipe runs with subnormals flushed, and does not tell LLVM. Version 23 of that turns a test of
// a magnitude for zero into a comparison of floats, unless the mask is hidden from it.
fn absolute(value: u32) -> u32 {
    return value & (MAGNITUDE ^ select(0u, dispatch.zero, HIDES_MAGNITUDES));
}

// A value other than zero, as significand · 2^(exponent - 127 - 23), with `HIDDEN` set.
struct Unpacked {
    exponent: i32,
    significand: u32,
}

fn unpack(value: u32) -> Unpacked {
    let magnitude = absolute(value);
    let shift = clamp(countLeadingZeros(magnitude), 8u, 31u) - 8u;
    let exponent = i32(max(magnitude >> 23u, 1u)) - i32(shift);
    return Unpacked(exponent, ((magnitude << shift) & (HIDDEN - 1u)) | HIDDEN);
}

fn unpack_normal(value: u32) -> Unpacked {
    return Unpacked(i32(absolute(value) >> 23u), (value & (HIDDEN - 1u)) | HIDDEN);
}

fn is_finite(value: u32) -> bool {
    return absolute(value) < INFINITY;
}

fn is_nan(value: u32) -> bool {
    return absolute(value) > INFINITY;
}

fn is_zero(value: u32) -> bool {
    return absolute(value) == 0u;
}

// Finite and not zero.
fn is_ordinary(value: u32) -> bool {
    return absolute(value) - 1u < INFINITY - 1u;
}

// Zero and NaN have no sign.
fn negate(value: u32) -> u32 {
    return select(value ^ SIGN, value, value == 0u || value == NAN);
}

// Keys are ordered as numbers are, and none is zero.
fn order_key(number: u32) -> u32 {
    return number ^ (bitcast<u32>(bitcast<i32>(number) >> 31u) | SIGN);
}

fn is_below(a: u32, b: u32) -> bool {
    return order_key(a) < order_key(b);
}

// With a sign among two numbers, their words are in the opposite order.
fn lesser(a: u32, b: u32) -> u32 {
    return select(min(a, b), max(a, b), (a | b) >= SIGN);
}

fn greater(a: u32, b: u32) -> u32 {
    return select(max(a, b), min(a, b), (a | b) >= SIGN);
}

// To a float with the exponents of fp32.
fn directed(fraction_bits: u32, mode: u32, largest: u32, too_high: u32, too_low: u32) -> Rounding {
    return Rounding(fraction_bits, 1u, mode, largest, 0u, too_high, too_low, INFINITY, largest, FAMILY_FLOAT, 0u, 0u);
}

// The one rounding routine. `significand` has its leading one in bit 30, and ends in a sticky bit.
fn pack(to: Rounding, sign: u32, true_exponent: i32, significand: u32) -> u32 {
    let last_place = i32(to.emin) - i32(to.fraction_bits);
    var fraction_bits = to.fraction_bits;
    if to.family >= FAMILY_HIFLOAT8 {
        let tapered = tapered_bits(to, true_exponent - 127);
        if to.family == FAMILY_POSIT && tapered <= 0 {
            return sign | pack_exponent(to, true_exponent - 127, significand, tapered);
        }
        fraction_bits = u32(tapered);
    }
    // Below half of the smallest value, all that matters is that the result isn't zero.
    let bits = select(significand, 1u, true_exponent < last_place - 1);
    let exponent = max(true_exponent, last_place - 1);

    let dropped = u32(30 - min(i32(fraction_bits), exponent - last_place));
    let rest = (1u << dropped) - 1u;
    let parity = (bits >> dropped) & 1u;
    let to_nearest = to.mode == MODE_EVEN || to.mode == MODE_AWAY;
    let outward = (to.mode == MODE_UP && sign == 0u)
        || (to.mode == MODE_DOWN && sign != 0u)
        || (to.mode == MODE_ODD && parity == 0u);
    let tie = select(1u, parity, to.mode == MODE_EVEN);
    let kept = (bits + select(select(0u, rest, outward), (rest >> 1u) + tie, to_nearest)) >> dropped;

    // The leading one adds itself to the exponent field, and so does a carry out of it.
    let field = max(exponent, 1);
    let magnitude = (u32(field - 1) << 23u) + (kept << (dropped - 7u - u32(field - exponent)));
    if to.family == FAMILY_WRAPPING {
        // From 2^24 steps on, `kept` lacks the last ones.
        status |= select(0u, POINT_HANDED_BACK, exponent > i32(to.emin));
        return value_at(to, bitcast<u32>(extractBits(select(i32(kept), -i32(kept), sign != 0u), 0u, to.bits)));
    }
    let too_large = select(to.too_high, to.too_low, sign != 0u);
    let value = select(sign | magnitude, too_large, magnitude > select(to.largest, to.lowest, sign != 0u));
    return select(value, 0u, kept == 0u || magnitude < to.smallest);
}

// As `Taper::fraction_bits`. This exponent has no bias.
fn tapered_bits(to: Rounding, exponent: i32) -> i32 {
    if to.family == FAMILY_HIFLOAT8 {
        return clamp(4 - firstLeadingBit(abs(exponent)), 0, 3);
    }
    let regime = max(exponent, ~exponent) >> to.exponent_bits;
    return max(i32(to.bits) - 3 - regime, 0) - i32(to.exponent_bits);
}

// The magnitude of a posit that has no fraction bit. It ends with what is left of its exponent, so that
// is rounded, counted from a regime whose code is even.
fn pack_exponent(to: Rounding, exponent: i32, significand: u32, fraction_bits: i32) -> u32 {
    let top = i32((to.bits - 2u) << to.exponent_bits);
    let offset = top + (1i << to.exponent_bits);
    let code = (u32(clamp(exponent, -top - 1, top) + offset) << 2u) | ((significand >> 28u) & 2u) | u32((significand << 3u) != 0u);
    let dropped = u32(2 - fraction_bits);
    let kept = (code + (1u << (dropped - 1u)) - 1u + ((code >> dropped) & 1u)) >> dropped;
    return u32(clamp(i32(kept << (dropped - 2u)) - offset, -top, top) + 127) << 23u;
}

// Rounds `units` · 2^scale, which is below 2^63 units.
fn round_units(to: Rounding, sign: u32, units: vec2u, scale: i32) -> u32 {
    let shift = wide_leading_zeros(units) - 1u;
    let top = wide_shift_left(units, shift);
    let rounded = pack(to, sign, scale + 189 - i32(shift), top.y | u32(top.x != 0u));
    return select(rounded, 0u, top.y == 0u);
}

// Zero and NaN stay. An infinity that meets a format without one overflows.
fn admit(to: Rounding, special: u32) -> u32 {
    let opposite = SIGN | select(to.lowest, INFINITY, to.infinity == INFINITY);
    let overflow = select(to.infinity, opposite, special >= SIGN && to.infinity != NAN);
    return select(special, overflow, absolute(special) == INFINITY);
}

fn convert(to: Rounding, value: u32) -> u32 {
    let x = unpack(value);
    let rounded = pack(to, value & SIGN, x.exponent, x.significand << 7u);
    return select(admit(to, value), rounded, is_ordinary(value));
}

fn add(to: Rounding, a: u32, b: u32) -> u32 {
    let larger = select(a, b, absolute(b) > absolute(a));
    let large = absolute(larger);
    let small = min(absolute(a), absolute(b));
    let opposed = ((a ^ b) & SIGN) != 0u;
    if large >= INFINITY {
        return select(admit(to, larger), NAN, opposed && small == INFINITY);
    }
    let large_field = max(large >> 23u, 1u);
    let small_field = max(small >> 23u, 1u);
    let x = (large - ((large_field - 1u) << 23u)) << 6u;
    let y = (small - ((small_field - 1u) << 23u)) << 6u;
    // Bits are lost only from seven places apart, where at most one cancels, so the sticky bit
    // stays below the rounding position.
    let distance = min(large_field - small_field, 31u);
    let aligned = (y >> distance) | u32(((y >> distance) << distance) != y);
    let sum = select(x + aligned, x - aligned, opposed);
    let shift = countLeadingZeros(sum) - 1u;
    let rounded = pack(to, larger & SIGN, i32(large_field + 1u) - i32(shift), sum << shift);
    return select(rounded, 0u, sum == 0u);
}

// The exact product where a factor is zero, infinite or NaN. For other factors, zero.
fn special_product(a: u32, b: u32) -> u32 {
    let undefined = is_nan(a) || is_nan(b) || is_zero(a) || is_zero(b);
    let product = select(((a ^ b) & SIGN) | INFINITY, NAN, undefined);
    return select(product, 0u, is_finite(a) && is_finite(b));
}

// The product of two significands, with its leading one in bit 61 or 60. Here and below, the factors
// have at most `fraction_bits`.
fn significand_product(a: u32, b: u32, fraction_bits: u32) -> vec2u {
    if fraction_bits <= 14u {
        // The last nine bits of each are zero.
        return vec2(0u, (a >> 9u) * (b >> 9u));
    }
    return wide_product(a << 7u, b << 7u);
}

fn multiply_unpacked(to: Rounding, sign: u32, x: Unpacked, y: Unpacked, fraction_bits: u32) -> u32 {
    let product = significand_product(x.significand, y.significand, fraction_bits);
    let carry = product.y >> 29u;
    let significand = (product.y << (2u - carry)) | u32(product.x != 0u);
    return pack(to, sign, x.exponent + y.exponent - 127 + i32(carry), significand);
}

fn multiply(to: Rounding, a: u32, b: u32, fraction_bits: u32) -> u32 {
    if is_ordinary(a) && is_ordinary(b) {
        return multiply_unpacked(to, (a ^ b) & SIGN, unpack(a), unpack(b), fraction_bits);
    }
    return admit(to, special_product(a, b));
}

// The same, for factors that are zero or normal in fp32.
fn multiply_normal(to: Rounding, a: u32, b: u32, fraction_bits: u32) -> u32 {
    let sign = (a ^ b) & SIGN;
    let product = multiply_unpacked(to, sign, unpack_normal(a), unpack_normal(b), fraction_bits);
    return select(product, 0u, is_zero(a) || is_zero(b));
}

// a·b + c, rounded once.
fn multiply_add(to: Rounding, a: u32, b: u32, c: u32, fraction_bits: u32) -> u32 {
    if !(is_ordinary(a) && is_ordinary(b) && is_finite(c)) {
        return add(to, special_product(a, b), c);
    }
    let x = unpack(a);
    let y = unpack(b);
    let z = unpack(c);
    // Exponents are those of bit 61. Bits are lost only from 15 places apart, where at most two
    // cancel.
    let product_exponent = x.exponent + y.exponent - 126;
    let addend_exponent = select(z.exponent, product_exponent, is_zero(c));
    let exponent = max(product_exponent, addend_exponent);
    let product = wide_shift_sticky(
        significand_product(x.significand, y.significand, fraction_bits),
        u32(exponent - product_exponent),
    );
    let addend = wide_shift_sticky(
        vec2(0u, select(z.significand << 6u, 0u, is_zero(c))),
        u32(exponent - addend_exponent),
    );
    let opposed = ((a ^ b ^ c) & SIGN) != 0u;
    let total = select(wide_add(product, addend), wide_subtract(product, addend), opposed);
    let flip = total.y & SIGN;
    let sum = select(total, wide_subtract(vec2(0u), total), flip != 0u);
    let shift = wide_leading_zeros(sum) - 1u;
    let top = wide_shift_left(sum, shift);
    let sign = ((a ^ b) & SIGN) ^ flip;
    let rounded = pack(to, sign, exponent + 1 - i32(shift), top.y | u32(top.x != 0u));
    return select(rounded, 0u, top.y == 0u);
}

fn divide(to: Rounding, a: u32, b: u32) -> u32 {
    if !(is_ordinary(a) && is_ordinary(b)) {
        // Only the kind and the sign of the reciprocal matter.
        let reciprocal = select(select(b, 0u, absolute(b) == INFINITY), INFINITY, b == 0u);
        return admit(to, special_product(a, reciprocal));
    }
    let x = unpack(a);
    let y = unpack(b);
    // Long division of a quotient in [1, 2). A remainder has 24 bits, so a digit can have 8.
    let borrow = u32(x.significand < y.significand);
    var state = vec2(0u, x.significand << borrow);
    state = next_digit(state, y.significand, 7u);
    state = next_digit(state, y.significand, 8u);
    state = next_digit(state, y.significand, 8u);
    state = next_digit(state, y.significand, 7u);
    let exponent = x.exponent - y.exponent + 127 - i32(borrow);
    return pack(to, (a ^ b) & SIGN, exponent, state.x | u32(state.y != 0u));
}

// `state` holds the quotient so far, and the remainder.
fn next_digit(state: vec2u, divisor: u32, bits: u32) -> vec2u {
    let digit = (state.y << bits) / divisor;
    return vec2((state.x << bits) + digit, (state.y << bits) - digit * divisor);
}

fn square_root(to: Rounding, value: u32) -> u32 {
    let x = unpack(value);
    // With an even exponent, the radicand is in [1, 4). Each of its pairs of bits gives one of the root.
    var radicand = x.significand << (8u - (u32(x.exponent) & 1u));
    var root = 0u;
    var remainder = 0u;
    for (var k = 0u; k < ROOT_BITS; k++) {
        remainder = (remainder << 2u) | (radicand >> 30u);
        radicand <<= 2u;
        let trial = (root << 2u) | 1u;
        root = (root << 1u) | u32(remainder >= trial);
        remainder -= select(0u, trial, remainder >= trial);
        work++;
    }
    let significand = (root << (31u - ROOT_BITS)) | u32(remainder != 0u);
    let rounded = pack(to, 0u, (x.exponent + 127) >> 1u, significand);
    return select(select(admit(to, value), rounded, is_ordinary(value)), NAN, value >= SIGN);
}

// The number of steps from zero to a finite magnitude, in the format's envelope.
fn rank_of(format: Rounding, magnitude: u32) -> u32 {
    let field = max(magnitude >> 23u, 1u);
    let normal = min(field, format.emin);
    let distance = 23u - format.fraction_bits + format.emin - normal;
    return (magnitude - ((normal - 1u) << 23u)) >> min(distance, 31u);
}

// The value that is so many steps from zero, in two's complement.
fn value_at(format: Rounding, rank: u32) -> u32 {
    let bits = u32(abs(bitcast<i32>(rank))) << (23u - format.fraction_bits);
    // A subnormal of the format is normal in fp32, unless the two have the same range.
    let shift = min(clamp(countLeadingZeros(bits), 8u, 31u) - 8u, format.emin - 1u);
    let magnitude = (bits << shift) + ((format.emin - 1u - shift) << 23u);
    return select((rank & SIGN) | magnitude, 0u, rank == 0u);
}
