// A tensor core's block sums, for one neuron. Each term's `closes` is the length of its block, and
// `task.data` is the number of bits that the unit keeps below the largest exponent.

fn run_bundle(bundle: Bundle) {
    var sum = start_of(bundle, 0u);
    for (var first = 0u; first < bundle.length;) {
        let end = first + closes_of(bundle, first);
        sum = block_sum(bundle, first, end, sum);
        first = end;
    }
    if !has_flag(FLAG_PARTIAL) {
        sum = add(task.rounding, sum, end_of(bundle, 0u));
    }
    store(bundle.slot, sum);
}

fn block_sum(bundle: Bundle, first: u32, end: u32, running: u32) -> u32 {
    var survey = start_block(running);
    for (var term = first; term < end; term++) {
        survey = survey_term(survey, weight_of(bundle, term), source_of(bundle, term), i32(task.source_emin));
        work++;
    }
    let grain = grain_of(survey, task.data);
    var totals = grains_of_sum(running, grain);
    for (var term = first; term < end; term++) {
        totals += grains_of_term(weight_of(bundle, term), source_of(bundle, term), grain);
        work++;
    }
    return finish_block(survey, totals, task.data);
}
