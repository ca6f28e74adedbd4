// The steps of a sieve, which src/engine/sieve.rs describes.
//
// A kernel supplies `our_output`, `their_output`, `output_count`, `has_baseline` and `has_cells`.

var<private> sieve: Sieve;
var<private> in_doubt: bool;

// The kind of a step, and its operands.
fn code_of(id: u32) -> vec4u {
    return quads[sieve.steps + id];
}

fn span_at(place: u32) -> vec2u {
    return vec2(words[place], words[place + 1u]);
}

fn known(span: vec2u) -> vec2u {
    in_doubt = in_doubt || !is_finite(span.x) || !is_finite(span.y);
    return span;
}

fn place_along(input: u32) -> u32 {
    return digit_of(lanes[job.lanes + input].digit);
}

fn step_table(input: u32, table: u32) -> vec2u {
    return known(span_at(table + 2u * place_along(input)));
}

fn step_input(input: u32, first_rank: u32) -> vec2u {
    return vec2(value_at(sieve.inputs, first_rank + place_along(input)));
}

fn step_output(k: u32) -> vec2u {
    let value = our_output(k);
    return vec2(select(0u, value, is_finite(value)));
}

// The first corner of this cell, and its brick.
fn places_of_cell() -> vec2u {
    var places = vec2(0u);
    for (var k = 0u; k < sieve.cell_axis_count; k++) {
        let axis = quads[sieve.cell_axes + k];
        let place = place_along(axis.x);
        places += vec2(place * axis.y, (place >> axis.z) * axis.w);
        work++;
    }
    return places;
}

fn step_baseline(k: u32) -> vec2u {
    if !has_cells() {
        return known(vec2(their_output(k)));
    }
    let first = places_of_cell().x;
    var hull = vec2(INFINITY, SIGN | INFINITY);
    for (var corner = 0u; corner < sieve.corner_count; corner++) {
        let row = first + words[sieve.corners + corner];
        let value = known(vec2(outputs[job.baseline + row * output_count() + k])).x;
        hull = vec2(lesser(hull.x, value), greater(hull.y, value));
        work++;
    }
    return step_add(hull, known(span_at(sieve.strays + 2u * k)));
}

fn step_is_broken(first: u32, end: u32) -> vec2u {
    var largest = 0u;
    for (var k = first; k < end; k++) {
        largest = max(largest, absolute(our_output(k)));
        work++;
    }
    return select(YES, NO, is_finite(largest));
}

fn step_has_new_leader() -> vec2u {
    // In x for the network under test, and in y for the lower ends of the baseline.
    var leaders = vec2(0u);
    var best = vec2(0u);
    var highest = 0u;
    var is_sure = true;
    var has_nan = false;
    for (var k = 0u; k < output_count(); k++) {
        let ours = our_output(k);
        let theirs = step_baseline(k);
        let keys = vec2(order_key(ours), order_key(theirs.x));
        let upper = order_key(theirs.y);
        // The baseline's leader must be above all before it, and not below any after it.
        is_sure = select(is_sure && upper <= best.y, keys.y > highest, keys.y > best.y);
        leaders = select(leaders, vec2(k), keys > best);
        best = max(best, keys);
        highest = max(highest, upper);
        has_nan = has_nan || ours == NAN;
        work++;
    }
    in_doubt = in_doubt || !is_sure;
    return select(NO, YES, has_nan || leaders.x != leaders.y);
}

fn step_strict(x: vec2u) -> vec2u {
    return select(x, vec2(SIGN), x == vec2(0u));
}

fn step_is_met(x: vec2u) -> vec2u {
    return select(NO, YES, x < vec2(SIGN));
}

// The place of the terms of the segment that holds `x`. The device's own floats only make a guess.
fn step_locate(x: vec2u, curve: u32, count: u32) -> vec2u {
    let scale = bitcast<vec2f>(span_at(curve));
    let guess = min(u32((bitcast<f32>(x.x) - scale.x) * scale.y), count - 1u);
    let segment = curve + 2u + guess * SEGMENT_WORDS;
    let reach = span_at(segment);
    in_doubt = in_doubt || is_below(x.x, reach.x) || is_below(reach.y, x.y);
    return vec2(segment + 2u);
}

fn step_term(segment: vec2u, k: u32) -> vec2u {
    return known(span_at(segment.x + 2u * k));
}

fn step_add(x: vec2u, y: vec2u) -> vec2u {
    return known(span_add(x, y));
}

fn step_mul(x: vec2u, y: vec2u) -> vec2u {
    return known(span_multiply(x, y));
}

fn step_min(x: vec2u, y: vec2u) -> vec2u {
    return vec2(lesser(x.x, y.x), lesser(x.y, y.y));
}

fn step_max(x: vec2u, y: vec2u) -> vec2u {
    return vec2(greater(x.x, y.x), greater(x.y, y.y));
}

fn step_excess(output: vec2u, aim: vec2u) -> vec2u {
    return known(span_excess(sieve.outputs, output.x, known(aim)));
}
