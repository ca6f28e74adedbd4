// A function of a value whose format is too wide for a table, from the piecewise cubics of
// src/engine/functions, in 64-bit fixed point. src/engine/gpu/tape/tables.rs lays them out, and
// accounts for the errors.

// `coefficient` + y·t, rounded down, where y is signed and t is a fraction of 2^32.
fn horner_step(y: vec2u, t: u32, coefficient: vec2u) -> vec2u {
    let high = wide_product(y.y, t) - vec2(0u, select(0u, t, y.y >= SIGN));
    return wide_add(wide_add(high, vec2(wide_product(y.x, t).y, 0u)), coefficient);
}

// Rounds `units` · 2^scale, which is below 2^63 units.
fn round_units(sign: u32, units: vec2u, scale: i32) -> u32 {
    let shift = wide_leading_zeros(units) - 1u;
    let top = wide_shift_left(units, shift);
    let rounded = pack(task.rounding, sign, scale + 189 - i32(shift), top.y | u32(top.x != 0u));
    return select(rounded, 0u, top.y == 0u);
}

fn round_cubic(table: u32, x: u32) -> u32 {
    if !is_ordinary(x) {
        // The table starts with the results for 0, NaN, ∞ and -∞.
        return words[table + select(2u + (x >> 31u), u32(x == NAN), x == 0u || x == NAN)];
    }
    let binade = words[table + 4u + (x >> 23u)];
    let depth = binade % CUBIC_DEPTHS;
    let segment = table / 4u + binade / CUBIC_DEPTHS + 2u * ((x & (HIDDEN - 1u)) >> (23u - depth));
    let low = quads[segment];
    let high = quads[segment + 1u];
    let t = x << (9u + depth);
    let y = horner_step(horner_step(horner_step(high.zw, t, high.xy), t, low.zw), t, low.xy);

    // The last bits of the last coefficient give the size of a unit.
    let scale_code = high.z % CUBIC_SCALES;
    let scale = i32(scale_code) - i32(CUBIC_SCALE_BIAS);
    let sign = y.y & SIGN;
    let magnitude = select(y, wide_subtract(vec2(0u), y), sign != 0u);
    let least_margin = (CUBIC_LEAST_MARGIN >> min(scale_code, 31u)) + CUBIC_SLACK;
    let margin = wide_add(wide_shift_right(magnitude, CUBIC_BITS), vec2(least_margin, 0u));
    let inner = wide_subtract(magnitude, margin);
    // If the interval holds zero, it is settled only if its farther end rounds to zero.
    let result = round_units(sign, select(inner, vec2(0u), inner.y >= SIGN), scale);
    let outer = round_units(sign, wide_add(magnitude, margin), scale);
    if result != outer || scale_code == CUBIC_NONE {
        status |= POINT_HANDED_BACK;
    }
    return result;
}
