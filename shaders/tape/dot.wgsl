// What all ways of summing share. Each supplies `run_bundle`.

const SLOT_MASK = (1u << SLOT_BITS) - 1u;

// For a neuron that runs alone.
fn weight_of(bundle: Bundle, term: u32) -> u32 {
    return tape_word(bundle.weights + term);
}

fn source_of(bundle: Bundle, term: u32) -> u32 {
    return read_slot(tape_word(bundle.sources + term) & SLOT_MASK);
}

fn closes_of(bundle: Bundle, term: u32) -> u32 {
    return tape_word(bundle.sources + term) >> SLOT_BITS;
}

// What a neuron's sum starts from.
fn start_of(bundle: Bundle, neuron: u32) -> u32 {
    if has_flag(FLAG_RESUMES) {
        return read_slot(bundle.slot);
    }
    return select(0u, tape_word(bundle.biases + neuron), has_flag(FLAG_BIAS_FIRST));
}

// What is added last. Adding zero to a rounded sum changes nothing.
fn end_of(bundle: Bundle, neuron: u32) -> u32 {
    return select(tape_word(bundle.biases + neuron), 0u, has_flag(FLAG_BIAS_FIRST));
}
