// 64-bit integers, modulo 2^64, with the low word in x. Every shift count stays below 32.

fn wide_add(a: vec2u, b: vec2u) -> vec2u {
    let low = a.x + b.x;
    return vec2(low, a.y + b.y + u32(low < a.x));
}

fn wide_subtract(a: vec2u, b: vec2u) -> vec2u {
    return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x));
}

fn wide_multiply(a: vec2u, b: vec2u) -> vec2u {
    return wide_product(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

// For distances up to 63.
fn wide_shift_left(a: vec2u, distance: u32) -> vec2u {
    let n = distance & 31u;
    let near = vec2(a.x << n, (a.y << n) | ((a.x >> 1u) >> (31u - n)));
    return select(near, vec2(0u, near.x), distance >= 32u);
}

// For distances up to 63.
fn wide_shift_right(a: vec2u, distance: u32) -> vec2u {
    let n = distance & 31u;
    let near = vec2((a.x >> n) | ((a.y << 1u) << (31u - n)), a.y >> n);
    return select(near, vec2(near.y, 0u), distance >= 32u);
}

// Shifts right, and sets the last bit if any set bit is lost.
fn wide_shift_sticky(a: vec2u, distance: u32) -> vec2u {
    let n = min(distance, 63u);
    let kept = wide_shift_right(a, n);
    return kept | vec2(u32(any(wide_shift_left(kept, n) != a)), 0u);
}

fn wide_leading_zeros(a: vec2u) -> u32 {
    return select(countLeadingZeros(a.y), 32u + countLeadingZeros(a.x), a.y == 0u);
}
