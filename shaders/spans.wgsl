// Intervals of f32 on the soft float, rounded outward. A span holds the bits of its lower end in x,
// and those of its upper end in y. An exact result stays one number, which keeps ties decidable.

const LARGEST = INFINITY - 1u;
const YES = vec2(INFINITY);
const NO = vec2(SIGN | INFINITY);

fn toward(up: bool) -> Rounding {
    let too_high = select(LARGEST, INFINITY, up);
    let too_low = SIGN | select(INFINITY, LARGEST, up);
    return Rounding(23u, 1u, select(MODE_DOWN, MODE_UP, up), LARGEST, 0u, too_high, too_low, INFINITY);
}

fn is_below(a: u32, b: u32) -> bool {
    return order_key(a) < order_key(b);
}

fn lesser(a: u32, b: u32) -> u32 {
    return select(b, a, is_below(a, b));
}

fn greater(a: u32, b: u32) -> u32 {
    return select(a, b, is_below(a, b));
}

fn span_negate(a: vec2u) -> vec2u {
    return vec2(negate(a.y), negate(a.x));
}

fn span_abs(a: vec2u) -> vec2u {
    return vec2(greater(greater(a.x, negate(a.y)), 0u), greater(a.y, negate(a.x)));
}

fn span_add(a: vec2u, b: vec2u) -> vec2u {
    return vec2(add(toward(false), a.x, b.x), add(toward(true), a.y, b.y));
}

fn has_both_signs(a: vec2u) -> bool {
    return a.x >= SIGN && is_below(0u, a.y);
}

// Makes the second factor positive, after which two products give the ends.
fn span_multiply(first: vec2u, second: vec2u) -> vec2u {
    var a = select(first, second, has_both_signs(second));
    var b = select(second, first, has_both_signs(second));
    if has_both_signs(b) {
        a = vec2(negate(span_abs(a).y), span_abs(a).y);
    } else if b.x >= SIGN {
        a = span_negate(a);
    }
    b = span_abs(b);
    return vec2(
        multiply(toward(false), a.x, select(b.x, b.y, a.x >= SIGN), 23u),
        multiply(toward(true), a.y, select(b.y, b.x, a.y >= SIGN), 23u),
    );
}

fn gap(a: u32, b: u32, up: bool) -> u32 {
    return add(toward(up), greater(a, b), negate(lesser(a, b)));
}

// |f - t| - |t - round(t)|, and at least 0, as in src/judge/measure.rs.
fn excess_at(nearest: Rounding, f: u32, t: u32, up: bool) -> u32 {
    let r = convert(nearest, t);
    // With round(t) between f and t, t cancels out.
    let end = select(r, t, is_below(r, lesser(f, t)) || is_below(greater(f, t), r));
    return greater(add(toward(up), gap(f, end, up), negate(gap(end, r, !up))), 0u);
}

// The excess never falls as f and t move apart, so the ends of `t` bound it.
fn span_excess(nearest: Rounding, f: u32, t: vec2u) -> vec2u {
    let least = excess_at(nearest, f, greater(t.x, lesser(f, t.y)), false);
    return vec2(least, greater(excess_at(nearest, f, t.x, true), excess_at(nearest, f, t.y, true)));
}

// The reciprocal of the last place of a number in `t`. A power of two beyond f32 is rounded outward.
fn span_per_ulp(format: Rounding, t: vec2u) -> vec2u {
    let binades = clamp(span_abs(t).yx >> vec2(23u), vec2(format.emin), vec2(254u));
    let fields = vec2(254u + format.fraction_bits) - binades;
    return clamp(fields, vec2(0u, 1u), vec2(254u, 255u)) << vec2(23u);
}
