// The exact sum of one neuron, rounded once. Its bias is one more term.

fn run_bundle(bundle: Bundle) {
    let bias = end_of(bundle, 0u);
    var survey = survey_term(NO_TERMS, bias, ONE, NO_EXPONENT);
    for (var term = 0u; term < bundle.length; term++) {
        survey = survey_term(survey, weight_of(bundle, term), source_of(bundle, term), NO_EXPONENT);
        work++;
    }
    var window = add_exactly(open_window(survey, bundle.length + 1u), bias, ONE, 23u);
    for (var term = 0u; term < bundle.length; term++) {
        window = add_exactly(window, weight_of(bundle, term), source_of(bundle, term), task.source_bits);
        work++;
    }
    // A long neuron takes several tasks, between which no window is kept.
    status |= select(0u, POINT_HANDED_BACK, has_flag(FLAG_PARTIAL));
    store(bundle.slot, close_window(task.rounding, survey, window));
}
