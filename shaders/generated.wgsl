// The frame of a generated kernel. src/engine/gpu/generate writes the rest: the two networks, the
// sieve's steps, and what goes over the outputs one by one.
//
// An invocation runs several points, and keeps their tally in registers. Nothing here falls back on the
// soft float: a point outside a guard is handed back.
//
// The bars of a sieve are known only once all points have run. So there is a second pass, in which
// just the few invocations that may hold a record run their points again, and list them.

const TOTALS_OF_A_JOB = TALLY_WORDS + OUTPUTS * EXTENT_WORDS;
const TOTALS_WORDS = TOTALS_OF_A_JOB * select(1u, 2u, HAS_BASELINE);

// What an invocation's points add to the sums of a tally.
struct Sums {
    digest: vec2u,
    non_finite: u32,
}

var<private> tested_job: Job;
var<private> baseline_job: Job;
var<private> tested_sums: Sums;
var<private> baseline_sums: Sums;
var<private> baseline_status: u32;
var<private> all_work: u32;

// The operands of single operations on fast paths, and the greatest magnitude of a result.
var<private> operands: vec2u;
var<private> peak: u32;

// What its points add to the sieve's counts, and the highest of their lower and upper scores.
var<private> counts: vec2u;
var<private> reached: vec3u;
var<private> highest: vec3u;
// In the second pass, the bars.
var<private> to_reach: vec3u;

fn output_count() -> u32 {
    return OUTPUTS;
}

fn has_baseline() -> bool {
    return HAS_BASELINE;
}

fn has_cells() -> bool {
    return HAS_CELLS;
}

fn our_output(k: u32) -> u32 {
    return tested_output(k);
}

fn their_output(k: u32) -> u32 {
    return select(UNSETTLED, baseline_output(k), (baseline_status & POINT_HANDED_BACK) == 0u);
}

fn is_first_pass() -> bool {
    return !SIFTS || dispatch.phase == 0u;
}

fn hand_back_unless(is_exact: bool) {
    status |= select(POINT_HANDED_BACK, 0u, is_exact);
}

// For an operand that has to be moderate.
fn guarded(value: u32) -> u32 {
    operands = with_magnitude(operands, value);
    return value;
}

// For a result that makes the point count as non-finite.
fn counted(value: u32) -> u32 {
    peak = max(peak, absolute(value));
    return value;
}

fn directed_sum(a: u32, b: u32, up: bool) -> u32 {
    return fast_directed_sum(guarded(a), guarded(b), up);
}

fn directed_product(a: u32, b: u32, up: bool) -> u32 {
    return fast_directed_product(guarded(a), guarded(b), up);
}

fn start_network(own: Job) {
    job = own;
    status = 0u;
    operands = NO_MAGNITUDES;
    peak = 0u;
}

fn update_status() {
    hand_back_unless(are_within(operands, MODERATE_ABOVE, MODERATE_BELOW));
    status |= select(POINT_NON_FINITE, 0u, is_finite(peak));
}

fn with_point(sums: Sums, term: vec2u) -> Sums {
    if !is_settled() {
        hand_back();
        return sums;
    }
    return Sums(wide_add(sums.digest, term), sums.non_finite + u32(status == POINT_NON_FINITE));
}

fn sift_point() {
    in_doubt = false;
    run_steps();
    update_status();
    in_doubt = in_doubt || is_unclear() || ((status | baseline_status) & POINT_HANDED_BACK) != 0u;
    if HAS_CELLS {
        raise_brick();
        return;
    }
    var is_listed = in_doubt;
    if !in_doubt && is_first_pass() {
        counts += counts_of_point();
        reached = max(reached, scores(false));
        highest = max(highest, scores(true));
    } else if !is_first_pass() {
        is_listed = !in_doubt && any(scores(true) >= to_reach);
        // The first pass counted it. This wraps below zero, and back where it is added to the tally.
        counts -= select(vec2(0u), counts_of_point(), is_listed);
    }
    if is_listed {
        list_point();
    }
}

fn run_point() {
    work = dispatch.ticket;
    job = tested_job;
    let factor = point_factor();
    if HAS_BASELINE {
        start_network(baseline_job);
        run_baseline();
        update_status();
        baseline_status = status;
        if is_first_pass() {
            baseline_sums = with_point(baseline_sums, wide_multiply(tally_baseline(), factor));
        }
    }
    start_network(tested_job);
    run_tested();
    update_status();
    if SIFTS && job.sieve != UNWANTED {
        sift_point();
    }
    if is_first_pass() {
        tested_sums = with_point(tested_sums, wide_multiply(tally_tested(), factor));
        all_work += work;
    }
}

// Between the passes, an invocation keeps its highest scores in memory. Returns whether it has points to
// run again.
fn start_second_pass() -> bool {
    to_reach = bars();
    let own = vec3(memory[column], memory[column + GROUP_POINTS], memory[column + 2u * GROUP_POINTS]);
    return any(own >= to_reach);
}

fn finish_first_pass() {
    memory[column] = highest.x;
    memory[column + GROUP_POINTS] = highest.y;
    memory[column + 2u * GROUP_POINTS] = highest.z;
    raise_bars(reached);
}

fn add_sums_to_group(base: u32, sums: Sums) {
    add_to_group(base + TALLY_DIGEST, sums.digest);
    // A workgroup has too few points for a carry.
    atomicAdd(&totals[base + TALLY_NON_FINITE], sums.non_finite);
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    enter(workgroup.x, member);
    tested_job = job;
    if HAS_BASELINE {
        baseline_job = jobs[job.partner];
    }
    let is_sifted = SIFTS && job.sieve != UNWANTED;
    sieve = sieves[select(0u, job.sieve, is_sifted)];
    if !is_first_pass() {
        // The host has to know that this pass ran too, so it counts one for each point.
        all_work = u32(is_sifted) * ((end_point + GROUP_POINTS - 1u - point) / GROUP_POINTS);
        if !is_sifted || !start_second_pass() {
            end_point = 0u;
        }
    }
    for (; point < end_point; point += GROUP_POINTS) {
        run_point();
    }

    // A point counts less than 2^21, and a workgroup has at most 2^11 of them.
    atomicAdd(&totals[TALLY_WORK], all_work);
    if is_first_pass() {
        add_sums_to_group(0u, tested_sums);
        if HAS_BASELINE {
            add_sums_to_group(TOTALS_OF_A_JOB, baseline_sums);
        }
        add_extents_to_group();
        if is_sifted {
            finish_first_pass();
        }
    }
    if SIFTS {
        add_counts(counts);
    }
    workgroupBarrier();
    job = tested_job;
    add_group_to_job(0u, member, 0u, OUTPUTS);
    if SIFTS {
        add_group_to_sieve(member);
    }
    if HAS_BASELINE {
        job = baseline_job;
        add_group_to_job(TOTALS_OF_A_JOB, member, 0u, OUTPUTS);
    }
}
