// A tree of additions, for one neuron. Partial sums wait on a stack that starts at slot `task.data`.
// Where a long neuron resumes, `task.length` of them are there already.

fn run_bundle(bundle: Bundle) {
    var depth = task.length;
    for (var term = 0u; term < bundle.length; term++) {
        let weight = weight_of(bundle, term);
        let product = multiply(task.rounding, weight, source_of(bundle, term), task.source_bits);
        let sum = fold(&depth, depth - closes_of(bundle, term), product);
        write_slot(task.data + depth, sum);
        depth++;
        work++;
    }
    if has_flag(FLAG_PARTIAL) {
        return;
    }
    let bias = end_of(bundle, 0u);
    if depth == 0u {
        store(bundle.slot, convert(task.rounding, bias));
    } else {
        store(bundle.slot, fold(&depth, 0u, bias));
    }
}

// Pops partial sums until `remaining` are left, and adds each to `top`.
fn fold(depth: ptr<function, u32>, remaining: u32, top: u32) -> u32 {
    var sum = top;
    while *depth > remaining {
        *depth -= 1u;
        sum = add(task.rounding, read_slot(task.data + *depth), sum);
        work++;
    }
    return sum;
}
