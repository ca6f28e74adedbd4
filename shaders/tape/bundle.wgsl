// Runs four or sixteen neurons side by side, with their sums in registers.
//
// The loop is over the sources, so a layer may have any width. Each source is read once for the whole
// bundle, and its weights come four at a time, from the same address for every invocation.

struct Sixteen {
    a: vec4u,
    b: vec4u,
    c: vec4u,
    d: vec4u,
}

// The place in `quads` of a word of the tape, whose index is a multiple of four.
fn quad_index(word: u32) -> u32 {
    return (job.words + word) / 4u;
}

fn four_terms(sums: vec4u, weights: vec4u, source: u32) -> vec4u {
    return vec4(
        fast_term(sums.x, weights.x, source),
        fast_term(sums.y, weights.y, source),
        fast_term(sums.z, weights.z, source),
        fast_term(sums.w, weights.w, source),
    );
}

fn start_four(bundle: Bundle, first: u32) -> vec4u {
    return select(vec4(0u), quads[quad_index(bundle.biases + first)], has_flag(FLAG_BIAS_FIRST));
}

fn finish_one(bundle: Bundle, neuron: u32, sum: u32, bias: u32) {
    if neuron >= bundle.count {
        return;
    }
    if NARROWS {
        store(bundle.slot + neuron, fast_convert(task.narrowing, fast_add(sum, bias)));
    } else {
        store_finite(bundle.slot + neuron, fast_add(sum, bias));
    }
}

fn finish_four(bundle: Bundle, first: u32, sums: vec4u) {
    let last = select(quads[quad_index(bundle.biases + first)], vec4(0u), has_flag(FLAG_BIAS_FIRST));
    finish_one(bundle, first, sums.x, last.x);
    finish_one(bundle, first + 1u, sums.y, last.y);
    finish_one(bundle, first + 2u, sums.z, last.z);
    finish_one(bundle, first + 3u, sums.w, last.w);
}

fn run_four(bundle: Bundle) {
    let weights = quad_index(bundle.weights);
    var sums = start_four(bundle, 0u);
    for (var term = 0u; term < bundle.length; term++) {
        sums = four_terms(sums, quads[weights + term], noted_source(bundle, term));
        work += bundle.count;
    }
    finish_four(bundle, 0u, sums);
}

fn run_sixteen(bundle: Bundle) {
    let starts = Sixteen(
        start_four(bundle, 0u),
        start_four(bundle, 4u),
        start_four(bundle, 8u),
        start_four(bundle, 12u),
    );
    let sums = sixteen_sums(bundle, starts);
    finish_four(bundle, 0u, sums.a);
    finish_four(bundle, 4u, sums.b);
    finish_four(bundle, 8u, sums.c);
    finish_four(bundle, 12u, sums.d);
}
