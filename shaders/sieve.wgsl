// Judges each point of a job by its sieve, which src/engine/sieve.rs describes.
//
// The first phase runs the steps, and finds the scores that some point surely reaches. The second
// lists each point that is in doubt or may be a record, and counts the others.

var<private> sieve: Sieve;
var<private> in_doubt: bool;

// The workgroup's share of the sieve's tally, in the same layout.
var<workgroup> totals: array<atomic<u32>, SIFTED_LIST>;

// A sieve's first slot says whether the point is in doubt. Two for each step follow.
fn span_of(id: u32) -> vec2u {
    return vec2(read_slot(sieve.slot + 1u + 2u * id), read_slot(sieve.slot + 2u + 2u * id));
}

fn span_at(place: u32) -> vec2u {
    return vec2(words[place], words[place + 1u]);
}

fn known(span: vec2u) -> vec2u {
    in_doubt = in_doubt || !is_finite(span.x) || !is_finite(span.y);
    return span;
}

fn our_output(k: u32) -> u32 {
    return operand(job.output_names + k);
}

fn their_output(k: u32) -> u32 {
    return outputs[job.baseline + (point - job.first_point) * job.output_count + k];
}

fn is_broken(first: u32, end: u32) -> bool {
    var largest = 0u;
    for (var k = first; k < end; k++) {
        largest = max(largest, our_output(k) & MAGNITUDE);
        work++;
    }
    return !is_finite(largest);
}

fn has_new_leader() -> bool {
    var leaders = vec2(0u);
    var best = vec2(0u);
    var has_nan = false;
    for (var k = 0u; k < job.output_count; k++) {
        let ours = our_output(k);
        let keys = vec2(order_key(ours), order_key(known(vec2(their_output(k))).x));
        leaders = select(leaders, vec2(k), keys > best);
        best = max(best, keys);
        has_nan = has_nan || ours == NAN;
        work++;
    }
    return has_nan || leaders.x != leaders.y;
}

// The place of the terms of the segment that holds `x`. The device's own floats only make a guess.
fn locate(x: vec2u, curve: u32, count: u32) -> u32 {
    let scale = bitcast<vec2f>(span_at(curve));
    let guess = min(u32((bitcast<f32>(x.x) - scale.x) * scale.y), count - 1u);
    let segment = curve + 2u + guess * SEGMENT_WORDS;
    let reach = span_at(segment);
    in_doubt = in_doubt || is_below(x.x, reach.x) || is_below(reach.y, x.y);
    return segment + 2u;
}

// A step that reads no other.
fn load_step(kind: u32, a: u32, b: u32, c: u32) -> vec2u {
    if kind == STEP_CONSTANT {
        return vec2(a, b);
    }
    if kind == STEP_TABLE {
        return known(span_at(a + 2u * (point / b % c)));
    }
    if kind == STEP_INPUT {
        let rank = bitcast<i32>(a + point / b % c);
        return vec2(select(0u, SIGN, rank < 0) | magnitude_at(sieve.inputs, u32(abs(rank))));
    }
    if kind == STEP_OUTPUT {
        let value = our_output(a);
        return vec2(select(0u, value, is_finite(value)));
    }
    if kind == STEP_BASELINE {
        return known(vec2(their_output(a)));
    }
    if kind == STEP_IS_BROKEN {
        return select(NO, YES, is_broken(a, b));
    }
    return select(NO, YES, has_new_leader());
}

fn unary_step(kind: u32, x: vec2u, b: u32, c: u32) -> vec2u {
    if kind == STEP_LOCATE {
        return vec2(locate(x, b, c));
    }
    if kind == STEP_TERM {
        return known(span_at(x.x + 2u * b));
    }
    if kind == STEP_PER_ULP {
        return span_per_ulp(sieve.outputs, x);
    }
    var span = select(span_negate(x), span_abs(x), kind == STEP_ABS);
    span = select(span, select(x, vec2(SIGN), x == vec2(0u)), kind == STEP_STRICT);
    return select(span, select(NO, YES, x < vec2(SIGN)), kind == STEP_IS_MET);
}

fn binary_step(kind: u32, x: vec2u, y: vec2u) -> vec2u {
    if kind == STEP_MIN {
        return vec2(lesser(x.x, y.x), lesser(x.y, y.y));
    }
    if kind == STEP_MAX {
        return vec2(greater(x.x, y.x), greater(x.y, y.y));
    }
    if kind == STEP_MUL {
        return known(span_multiply(x, y));
    }
    if kind == STEP_EXCESS {
        return known(span_excess(sieve.outputs, x.x, known(y)));
    }
    return known(span_add(x, select(y, span_negate(y), kind == STEP_SUB)));
}

fn run_steps() {
    in_doubt = (status & POINT_HANDED_BACK) != 0u;
    for (var id = 0u; id < sieve.step_count; id++) {
        let code = quads[sieve.steps + id];
        var span: vec2u;
        if code.x < STEP_NEG {
            span = load_step(code.x, code.y, code.z, code.w);
        } else if code.x < STEP_ADD {
            span = unary_step(code.x, span_of(code.y), code.z, code.w);
        } else {
            span = binary_step(code.x, span_of(code.y), span_of(code.z));
        }
        write_slot(sieve.slot + 1u + 2u * id, span.x);
        write_slot(sieve.slot + 2u + 2u * id, span.y);
        work++;
    }
    // The ends of the verdict's span have to agree.
    let violated = span_of(sieve.violated);
    in_doubt = in_doubt || (violated.x ^ violated.y) >= SIGN;
    write_slot(sieve.slot, u32(in_doubt));
}

fn is_violated() -> bool {
    return span_of(sieve.violated).x < SIGN;
}

// One end of each score, as a key. The third score is highest at the first violation.
fn scores(upper: bool) -> vec3u {
    let first = span_of(sieve.first_score);
    let second = span_of(sieve.second_score);
    return vec3(
        order_key(select(first.x, first.y, upper)),
        order_key(select(second.x, second.y, upper)),
        select(0u, select(LAST_KEY - point, LAST_KEY, upper && sieve.lists_all != 0u), is_violated()),
    );
}

fn least_scores() -> vec3u {
    return vec3(sieve.first_least, sieve.second_least, sieve.third_least);
}

fn raise_bars() {
    let reached = scores(false);
    if !in_doubt && any(reached >= least_scores()) {
        atomicMax(&totals[SIFTED_BARS], reached.x);
        atomicMax(&totals[SIFTED_BARS + 1u], reached.y);
        atomicMax(&totals[SIFTED_BARS + 2u], reached.z);
    }
}

// As `Listed::agrees_with` has it.
fn mark_of_outputs() -> u32 {
    var mark = 1u;
    for (var k = 0u; k < job.output_count; k++) {
        mark = mark * MARK_MULTIPLIER + our_output(k);
    }
    var is_settled = (status & POINT_HANDED_BACK) == 0u;
    for (var k = 0u; k < select(job.output_count, 0u, job.baseline == UNWANTED); k++) {
        mark = mark * MARK_MULTIPLIER + their_output(k);
        is_settled = is_settled && their_output(k) != UNSETTLED;
    }
    return select(0u, mark, is_settled);
}

fn list_or_count() {
    let bars = vec3(
        atomicLoad(&totals[SIFTED_BARS]),
        atomicLoad(&totals[SIFTED_BARS + 1u]),
        atomicLoad(&totals[SIFTED_BARS + 2u]),
    );
    if read_slot(sieve.slot) != 0u || any(scores(true) >= max(bars, least_scores())) {
        // The count goes on where the list is full, so that the host knows.
        let place = atomicAdd(&tallies[sieve.tally + SIFTED_LISTED], 1u);
        if place < sieve.room {
            atomicStore(&tallies[sieve.tally + SIFTED_LIST + 2u * place], point);
            atomicStore(&tallies[sieve.tally + SIFTED_LIST + 2u * place + 1u], mark_of_outputs());
        }
    } else {
        if is_violated() {
            atomicAdd(&totals[SIFTED_VIOLATIONS], 1u);
        }
        if span_of(sieve.changed).x < SIGN {
            atomicAdd(&totals[SIFTED_CHANGED], 1u);
        }
    }
    work++;
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    let has_point = enter(workgroup.x, member);
    let is_sifted = job.sieve != UNWANTED;
    let is_first_phase = dispatch.phase == 0u;
    sieve = sieves[select(0u, job.sieve, is_sifted)];
    // An invocation for each word of the tally passes it between the workgroup and the job.
    let keeps_a_bar = is_sifted && member - SIFTED_BARS < 3u;
    if keeps_a_bar && !is_first_phase {
        atomicStore(&totals[member], atomicLoad(&tallies[sieve.tally + member]));
    }
    workgroupBarrier();
    if has_point && is_sifted {
        work = read_slot(SLOT_WORK);
        status = read_slot(SLOT_STATUS);
        if is_first_phase {
            run_steps();
            raise_bars();
        } else {
            list_or_count();
        }
        write_slot(SLOT_WORK, work);
    }
    workgroupBarrier();
    if is_sifted && member < SIFTED_LISTED {
        let total = atomicLoad(&totals[member]);
        if total != 0u && keeps_a_bar && is_first_phase {
            atomicMax(&tallies[sieve.tally + member], total);
        } else if total != 0u && !keeps_a_bar {
            atomicAdd(&tallies[sieve.tally + member], total);
        }
    }
}
