// The inner loop of a dense layer or a convolution.

fn sixteen_sums(bundle: Bundle, starts: Sixteen) -> Sixteen {
    var sums = starts;
    var row = quad_index(bundle.weights);
    for (var term = 0u; term < bundle.length; term++) {
        let source = noted_source(bundle, term);
        sums.a = four_terms(sums.a, quads[row], source);
        sums.b = four_terms(sums.b, quads[row + 1u], source);
        sums.c = four_terms(sums.c, quads[row + 2u], source);
        sums.d = four_terms(sums.d, quads[row + 3u], source);
        row += WIDE_PITCH / 4u;
        work += bundle.count;
    }
    return sums;
}
