// A tensor core's block sums. The first term of each block holds the block's length.

const NO_EXPONENT = -1000;

fn accumulate(task: Task) -> u32 {
    var sum = start_of(task);
    for (var t = 0u; t < task.count;) {
        let end = t + closes_of(term_of(task, t));
        sum = block_sum(task, t, end, sum);
        t = end;
    }
    return with_bias(task, sum);
}

// An IEEE sum of zeros, infinities and NaNs.
fn add_specials(a: u32, b: u32) -> u32 {
    return select(NAN, a | b, a == 0u || b == 0u || a == b);
}

// Cuts significand · 2^scale toward zero, and files it under positive (x) or negative (y).
fn in_grains(sign: u32, significand: u32, scale: i32) -> vec2u {
    let grains = (significand << u32(clamp(scale, 0, 31))) >> u32(clamp(-scale, 0, 31));
    return select(vec2(grains, 0u), vec2(0u, grains), (sign & SIGN) != 0u);
}

fn block_sum(task: Task, first: u32, end: u32, running: u32) -> u32 {
    let emin = i32(settings.result.emin);
    let addend = unpack(running);
    var special = select(running, 0u, is_finite(running));
    var largest = select(NO_EXPONENT, max(addend.exponent, 1), is_ordinary(running));
    for (var t = first; t < end; t++) {
        let term = term_of(task, t);
        let source = source_of(term);
        let exponent = max(unpack(term.weight).exponent, emin) + max(unpack(source).exponent, emin);
        if is_ordinary(term.weight) && is_ordinary(source) {
            largest = max(largest, exponent - 127);
        }
        special = add_specials(special, special_product(term.weight, source));
        work++;
    }

    // A term is below 2^(k+2) grains, and no unit has n·2^(k+2) above 2^31, so the totals fit.
    let grain = largest - i32(settings.kept_bits);
    var totals = vec2(0u);
    if is_ordinary(running) {
        totals = in_grains(running, addend.significand, addend.exponent - 23 - grain);
    }
    for (var t = first; t < end; t++) {
        let term = term_of(task, t);
        let source = source_of(term);
        if is_ordinary(term.weight) && is_ordinary(source) {
            let x = unpack(term.weight);
            let y = unpack(source);
            // No tensor core takes more than 11 bits, so the low word is zero.
            let product = significand_product(x.significand, y.significand).y;
            let scale = x.exponent + y.exponent - 127 - 28 - grain;
            totals += in_grains(term.weight ^ source, product, scale);
        }
        work++;
    }

    let total = max(totals.x, totals.y) - min(totals.x, totals.y);
    if special != 0u || total == 0u {
        return special;
    }
    // The cut is toward zero, so it needs no sticky bit.
    let shift = countLeadingZeros(total);
    let sign = select(0u, SIGN, totals.y > totals.x);
    return pack(settings.cut, sign, grain + 31 - i32(shift), (total << shift) >> 1u);
}
