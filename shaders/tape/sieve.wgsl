// Judges each point of a job by its sieve. The first phase runs the steps and raises the bars, and
// the second lists or counts.

fn our_output(k: u32) -> u32 {
    return operand(job.output_names + k);
}

fn their_output(k: u32) -> u32 {
    return outputs[job.baseline + (point - job.first_point) * job.output_count + k];
}

fn output_count() -> u32 {
    return job.output_count;
}

fn has_baseline() -> bool {
    return job.baseline != UNWANTED;
}

fn has_cells() -> bool {
    return sieve.corner_count != 0u;
}

// The fast paths are exact, so a generated kernel gets the very same spans.
fn directed_sum(a: u32, b: u32, up: bool) -> u32 {
    if are_moderate(a, b) {
        return fast_directed_sum(a, b, up);
    }
    return add(toward(up), a, b);
}

fn directed_product(a: u32, b: u32, up: bool) -> u32 {
    if are_moderate(a, b) {
        return fast_directed_product(a, b, up);
    }
    return multiply(toward(up), a, b, 23u);
}

fn toward(up: bool) -> Rounding {
    let largest = INFINITY - 1u;
    let too_high = select(largest, INFINITY, up);
    let too_low = SIGN | select(INFINITY, largest, up);
    return directed(23u, select(MODE_DOWN, MODE_UP, up), largest, too_high, too_low);
}

// A sieve's first slot says whether the point is in doubt. Two for each step follow.
fn span_of(id: u32) -> vec2u {
    return vec2(read_slot(sieve.slot + 1u + 2u * id), read_slot(sieve.slot + 2u + 2u * id));
}

// A step that reads no other.
fn load_step(kind: u32, a: u32, b: u32) -> vec2u {
    if kind == STEP_CONSTANT {
        return vec2(a, b);
    }
    if kind == STEP_TABLE {
        return step_table(a, b);
    }
    if kind == STEP_INPUT {
        return step_input(a, b);
    }
    if kind == STEP_OUTPUT {
        return step_output(a);
    }
    if kind == STEP_BASELINE {
        return step_baseline(a);
    }
    if kind == STEP_IS_BROKEN {
        return step_is_broken(a, b);
    }
    return step_has_new_leader();
}

fn unary_step(kind: u32, x: vec2u, b: u32, c: u32) -> vec2u {
    if kind == STEP_LOCATE {
        return step_locate(x, b, c);
    }
    if kind == STEP_TERM {
        return step_term(x, b);
    }
    if kind == STEP_PER_ULP {
        return span_per_ulp(sieve.outputs, x);
    }
    var span = select(span_negate(x), span_abs(x), kind == STEP_ABS);
    span = select(span, step_strict(x), kind == STEP_STRICT);
    return select(span, step_is_met(x), kind == STEP_IS_MET);
}

fn binary_step(kind: u32, x: vec2u, y: vec2u) -> vec2u {
    if kind == STEP_MIN {
        return step_min(x, y);
    }
    if kind == STEP_MAX {
        return step_max(x, y);
    }
    if kind == STEP_MUL {
        return step_mul(x, y);
    }
    if kind == STEP_EXCESS {
        return step_excess(x, y);
    }
    return step_add(x, select(y, span_negate(y), kind == STEP_SUB));
}

fn run_steps() {
    for (var id = 0u; id < sieve.step_count; id++) {
        let code = code_of(id);
        var span: vec2u;
        if code.x < STEP_NEG {
            span = load_step(code.x, code.y, code.z);
        } else if code.x < STEP_ADD {
            span = unary_step(code.x, span_of(code.y), code.z, code.w);
        } else {
            span = binary_step(code.x, span_of(code.y), span_of(code.z));
        }
        write_slot(sieve.slot + 1u + 2u * id, span.x);
        write_slot(sieve.slot + 2u + 2u * id, span.y);
        work++;
    }
}

fn load_judgement() {
    judgement = Judgement(
        span_of(sieve.violated),
        span_of(sieve.changed),
        span_of(sieve.first_score),
        span_of(sieve.second_score),
    );
}

fn first_pass() {
    in_doubt = (status & POINT_HANDED_BACK) != 0u;
    run_steps();
    load_judgement();
    in_doubt = in_doubt || is_unclear();
    write_slot(sieve.slot, u32(in_doubt));
    if has_cells() {
        raise_brick();
    } else if !in_doubt {
        raise_bars(scores(false));
    }
}

fn second_pass() {
    work++;
    if has_cells() {
        return;
    }
    load_judgement();
    if read_slot(sieve.slot) != 0u || any(scores(true) >= bars()) {
        list_point();
    } else {
        add_counts(counts_of_point());
    }
}

@compute @workgroup_size(GROUP_POINTS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) member: u32) {
    let has_point = enter(workgroup.x, member);
    let is_sifted = job.sieve != UNWANTED;
    sieve = sieves[select(0u, job.sieve, is_sifted)];
    if has_point && is_sifted {
        work = read_slot(SLOT_WORK);
        status = read_slot(SLOT_STATUS);
        if dispatch.phase == 0u {
            first_pass();
        } else {
            second_pass();
        }
        write_slot(SLOT_WORK, work);
    }
    workgroupBarrier();
    add_group_to_sieve(member);
}
