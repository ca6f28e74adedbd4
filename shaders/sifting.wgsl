// What becomes of a point once the steps of its sieve have run.
//
// A first pass finds the scores that some point surely reaches, which are the bars. A point is then
// listed if it is in doubt or may reach a bar, and otherwise it is counted.

// The steps that a sieve names.
struct Judgement {
    violated: vec2u,
    changed: vec2u,
    first_score: vec2u,
    second_score: vec2u,
}

var<private> judgement: Judgement;

// The workgroup's share of the sieve's tally, in the same layout.
var<workgroup> sifted: array<atomic<u32>, SIFTED_LISTED>;

// The ends of the verdict's span have to agree.
fn is_unclear() -> bool {
    return (judgement.violated.x ^ judgement.violated.y) >= SIGN;
}

// What the point adds to the counts of violations and of changes.
fn counts_of_point() -> vec2u {
    return vec2u(vec2(judgement.violated.x, judgement.changed.x) < vec2(SIGN));
}

// One end of each score, as a key. The third score is highest at the first violation.
fn scores(upper: bool) -> vec3u {
    let first = judgement.first_score;
    let second = judgement.second_score;
    return vec3(
        order_key(select(first.x, first.y, upper)),
        order_key(select(second.x, second.y, upper)),
        counts_of_point().x * select(LAST_KEY - point, LAST_KEY, upper && sieve.lists_all != 0u),
    );
}

fn least_scores() -> vec3u {
    return vec3(sieve.first_least, sieve.second_least, sieve.third_least);
}

fn raise_bars(reached: vec3u) {
    if any(reached >= least_scores()) {
        atomicMax(&sifted[SIFTED_BARS], reached.x);
        atomicMax(&sifted[SIFTED_BARS + 1u], reached.y);
        atomicMax(&sifted[SIFTED_BARS + 2u], reached.z);
    }
}

// In the second pass, what an upper score must reach for its point to be listed.
fn bars() -> vec3u {
    let first = sieve.tally + SIFTED_BARS;
    let reached = vec3(atomicLoad(&tallies[first]), atomicLoad(&tallies[first + 1u]), atomicLoad(&tallies[first + 2u]));
    return max(reached, least_scores());
}

fn add_counts(counts: vec2u) {
    if any(counts != vec2(0u)) {
        atomicAdd(&sifted[SIFTED_VIOLATIONS], counts.x);
        atomicAdd(&sifted[SIFTED_CHANGED], counts.y);
    }
}

// As `Listed::agrees_with` has it.
fn mark_of_outputs() -> u32 {
    var mark = 1u;
    for (var k = 0u; k < output_count(); k++) {
        mark = mark * MARK_MULTIPLIER + our_output(k);
    }
    var is_known = (status & POINT_HANDED_BACK) == 0u;
    for (var k = 0u; k < select(0u, output_count(), has_baseline()); k++) {
        mark = mark * MARK_MULTIPLIER + their_output(k);
        is_known = is_known && their_output(k) != UNSETTLED;
    }
    return select(0u, mark, is_known);
}

// The count goes on where the list is full, so that the host knows.
fn list_point() {
    let place = atomicAdd(&tallies[sieve.tally + SIFTED_LISTED], 1u);
    if place < sieve.room {
        atomicStore(&tallies[sieve.tally + SIFTED_LIST + 2u * place], point);
        atomicStore(&tallies[sieve.tally + SIFTED_LIST + 2u * place + 1u], mark_of_outputs());
    }
}

// A cell is neither listed nor counted. Its brick keeps the highest first score.
fn raise_brick() {
    let key = order_key(select(judgement.first_score.y, INFINITY, in_doubt));
    let brick = sieve.tally + SIFTED_LIST + places_of_cell().y;
    if key > atomicLoad(&tallies[brick]) {
        atomicMax(&tallies[brick], key);
    }
}

// Each invocation passes on a word of the workgroup's tally.
fn add_group_to_sieve(member: u32) {
    if member < SIFTED_LISTED {
        let total = atomicLoad(&sifted[member]);
        if total != 0u && member >= SIFTED_BARS {
            atomicMax(&tallies[sieve.tally + member], total);
        } else if total != 0u {
            atomicAdd(&tallies[sieve.tally + member], total);
        }
    }
}
