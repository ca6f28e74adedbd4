// A function of a value whose format is too wide for a table, from the piecewise quintics of
// src/engine/functions, in 64-bit fixed point. src/engine/gpu/tape/tables.rs lays them out, and
// accounts for the errors.

// `coefficient` + y·t, rounded down, where y is signed and t is a fraction of 2^32.
fn horner_step(y: vec2u, t: u32, coefficient: vec2u) -> vec2u {
    let high = wide_product(y.y, t) - vec2(0u, select(0u, t, y.y >= SIGN));
    return wide_add(wide_add(high, vec2(wide_product(y.x, t).y, 0u)), coefficient);
}

fn two_horner_steps(y: vec2u, t: u32, coefficients: vec4u) -> vec2u {
    return horner_step(horner_step(y, t, coefficients.zw), t, coefficients.xy);
}

fn round_quintic(to: Rounding, table: u32, x: u32) -> u32 {
    if !is_ordinary(x) {
        // The table starts with the results for 0, NaN, ∞ and -∞.
        return words[table + select(2u + (x >> 31u), u32(x == NAN), x == 0u || x == NAN)];
    }
    let binade = words[table + 4u + (x >> 23u)];
    let depth = binade % QUINTIC_DEPTHS;
    let segment = table / 4u + binade / QUINTIC_DEPTHS + 3u * ((x & (HIDDEN - 1u)) >> (23u - depth));
    let t = x << (9u + depth);
    let top = quads[segment + 2u];
    let upper = two_horner_steps(horner_step(top.zw, t, top.xy), t, quads[segment + 1u]);
    let y = two_horner_steps(upper, t, quads[segment]);

    // The last bits of the last two coefficients give the margin, and the size of a unit.
    let margin = vec2(1u << (top.x % QUINTIC_MARGINS), 0u);
    let scale_code = top.z % QUINTIC_SCALES;
    let scale = i32(scale_code) - i32(QUINTIC_SCALE_BIAS);
    let result = round_total(to, wide_subtract(y, margin), scale);
    let outer = round_total(to, wide_add(y, margin), scale);
    if result != outer || scale_code == QUINTIC_NONE {
        status |= POINT_HANDED_BACK;
    }
    return result;
}
