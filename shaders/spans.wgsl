// Intervals of f32, rounded outward. A span holds the bits of its lower end in x, and those of its
// upper end in y. An exact result stays one number, which keeps ties decidable.
//
// A kernel supplies `directed_sum` and `directed_product`, which round up or down.

const YES = vec2(INFINITY);
const NO = vec2(SIGN | INFINITY);

// No span has NaN, unless its point is in doubt.
fn span_negate(a: vec2u) -> vec2u {
    return select(a.yx ^ vec2(SIGN), vec2(0u), a.yx == vec2(0u));
}

fn span_abs(a: vec2u) -> vec2u {
    return vec2(max(relu(a.x), relu(a.y ^ SIGN)), max(absolute(a.x), absolute(a.y)));
}

fn span_add(a: vec2u, b: vec2u) -> vec2u {
    return vec2(directed_sum(a.x, b.x, false), directed_sum(a.y, b.y, true));
}

fn has_both_signs(a: vec2u) -> bool {
    return a.x >= SIGN && relu(a.y) != 0u;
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
        directed_product(a.x, select(b.x, b.y, a.x >= SIGN), false),
        directed_product(a.y, select(b.y, b.x, a.y >= SIGN), true),
    );
}

fn gap(a: u32, b: u32, up: bool) -> u32 {
    return directed_sum(greater(a, b), negate(lesser(a, b)), up);
}

// |f - t| - |t - round(t)|, and at least 0, as in src/judge/measure.rs.
fn excess_at(nearest: Rounding, f: u32, t: u32, up: bool) -> u32 {
    let r = convert(nearest, t);
    // With round(t) between f and t, t cancels out.
    let end = select(r, t, is_below(r, lesser(f, t)) || is_below(greater(f, t), r));
    return greater(directed_sum(gap(f, end, up), negate(gap(end, r, !up)), up), 0u);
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
