// The inner loop of sixteen.wgsl in the device's own f16, with two neurons in each word. Every
// conversion here is exact. A row of weights ends with its sixteen weights in f16.

fn two_terms(sums: u32, weights: u32, source: vec2h) -> u32 {
    return bitcast<u32>(half_sum(bitcast<vec2h>(sums), half_product(bitcast<vec2h>(weights), source)));
}

fn eight_terms(sums: vec4u, weights: vec4u, source: vec2h) -> vec4u {
    return vec4(
        two_terms(sums.x, weights.x, source),
        two_terms(sums.y, weights.y, source),
        two_terms(sums.z, weights.z, source),
        two_terms(sums.w, weights.w, source),
    );
}

fn to_f16(values: vec4u) -> vec2u {
    let numbers = bitcast<vec4f>(values);
    return vec2(bitcast<u32>(barrier_f16(vec2h(numbers.xy))), bitcast<u32>(barrier_f16(vec2h(numbers.zw))));
}

fn from_f16(pairs: vec2u) -> vec4u {
    return bitcast<vec4u>(vec4f(vec2f(bitcast<vec2h>(pairs.x)), vec2f(bitcast<vec2h>(pairs.y))));
}

fn sixteen_sums(bundle: Bundle, starts: Sixteen) -> Sixteen {
    var low = vec4(to_f16(starts.a), to_f16(starts.b));
    var high = vec4(to_f16(starts.c), to_f16(starts.d));
    var row = quad_index(bundle.weights);
    for (var term = 0u; term < bundle.length; term++) {
        let source = vec2(to_half(noted_source(bundle, term)));
        low = eight_terms(low, quads[row + 4u], source);
        high = eight_terms(high, quads[row + 5u], source);
        row += WIDE_PITCH / 4u;
        work += bundle.count;
    }
    return Sixteen(from_f16(low.xy), from_f16(low.zw), from_f16(high.xy), from_f16(high.zw));
}
