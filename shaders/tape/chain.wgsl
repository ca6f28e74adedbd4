// Running sums. A bundle first runs on the kernel's fast path, which notes the range of the sources
// as it reads them. If that range turns out to leave the bundle's guard, the results are dropped,
// and the bundle runs again on the soft float.
//
// src/engine/gpu/shader.rs supplies the fast path, as `fast_term` and `fast_add`.

// The magnitudes of the bundle's sources so far.
var<private> magnitudes: vec2u;

// The sources of a running sum close nothing, so their words are plain slots.
fn noted_source(bundle: Bundle, term: u32) -> u32 {
    let source = read_slot(tape_word(bundle.sources + term));
    magnitudes = with_magnitude(magnitudes, source);
    return source;
}

fn is_within_guard(bundle: Bundle) -> bool {
    return are_within(magnitudes, bundle.above, bundle.below);
}

fn store_sum(slot: u32, sum: u32) {
    store(slot, select(sum, convert(task.narrowing, sum), NARROWS && !has_flag(FLAG_PARTIAL)));
}

fn run_bundle(bundle: Bundle) {
    let work_before = work;
    let status_before = status;
    magnitudes = NO_MAGNITUDES;
    if HAS_FAST_PATH && bundle.above < bundle.below {
        if BUNDLES && bundle.count > 4u {
            run_sixteen(bundle);
        } else if BUNDLES && bundle.count > 1u {
            run_four(bundle);
        } else {
            run_one(bundle);
        }
        if is_within_guard(bundle) {
            return;
        }
    }
    work = work_before;
    status = status_before;
    for (var neuron = 0u; neuron < bundle.count; neuron++) {
        store_sum(bundle.slot + neuron, soft_sum(bundle, neuron));
    }
}

fn run_one(bundle: Bundle) {
    var sum = start_of(bundle, 0u);
    if has_flag(FLAG_RESUMES) {
        // The guard counts the sum so far as one more source, with a weight of 1.
        magnitudes = with_magnitude(magnitudes, sum);
    }
    for (var term = 0u; term < bundle.length; term++) {
        sum = fast_term(sum, weight_of(bundle, term), noted_source(bundle, term));
        work++;
    }
    // Outside the guard, the soft float still needs the sum that this slot holds.
    if is_within_guard(bundle) {
        store_sum(bundle.slot, fast_add(sum, end_of(bundle, 0u)));
    }
}

fn soft_sum(bundle: Bundle, neuron: u32) -> u32 {
    let to = task.rounding;
    let pitch = select(select(1u, 4u, bundle.count > 1u), WIDE_PITCH, bundle.count > 4u);
    var sum = start_of(bundle, neuron);
    for (var term = 0u; term < bundle.length; term++) {
        let weight = tape_word(bundle.weights + term * pitch + neuron);
        // Zero times an infinity is NaN, so a gap is no term of weight zero here.
        let source = select(source_of(bundle, term), 0u, weight == GAP);
        if has_flag(FLAG_FUSED) {
            sum = multiply_add(to, weight, source, sum, task.source_bits);
        } else {
            sum = add(to, sum, multiply(to, weight, source, task.source_bits));
        }
        work++;
    }
    return add(to, sum, end_of(bundle, neuron));
}
