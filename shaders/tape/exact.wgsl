// The exact sum of one neuron, rounded once, and then its bias.

fn run_bundle(bundle: Bundle) {
    var survey = NO_TERMS;
    for (var term = 0u; term < bundle.length; term++) {
        survey = survey_term(survey, weight_of(bundle, term), source_of(bundle, term), NO_EXPONENT);
        work++;
    }
    var window = open_window(survey, bundle.length);
    for (var term = 0u; term < bundle.length; term++) {
        window = add_exactly(window, weight_of(bundle, term), source_of(bundle, term), task.source_bits);
        work++;
    }
    // A long neuron takes several tasks, between which no window is kept.
    status |= select(0u, POINT_HANDED_BACK, has_flag(FLAG_PARTIAL));
    store(bundle.slot, add(task.rounding, close_window(task.rounding, survey, window), end_of(bundle, 0u)));
}
