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

// Cuts significand · 2^scale toward zero, and files it under positive (x) or negative (y).
fn in_grains(sign: u32, significand: u32, scale: i32) -> vec2u {
    let grains = (significand << u32(clamp(scale, 0, 31))) >> u32(clamp(-scale, 0, 31));
    return select(vec2(grains, 0u), vec2(0u, grains), (sign & SIGN) != 0u);
}

fn block_sum(bundle: Bundle, first: u32, end: u32, running: u32) -> u32 {
    let emin = i32(task.source_emin);
    let addend = unpack(running);
    var special = select(running, 0u, is_finite(running));
    var largest = select(NO_EXPONENT, max(addend.exponent, 1), is_ordinary(running));
    for (var term = first; term < end; term++) {
        let weight = tape_word(bundle.weights + term);
        let source = source_of(bundle, term);
        let exponent = max(unpack(weight).exponent, emin) + max(unpack(source).exponent, emin);
        if is_ordinary(weight) && is_ordinary(source) {
            largest = max(largest, exponent - 127);
        }
        special = add_specials(special, special_product(weight, source));
        work++;
    }

    // A term is below 2^(k+2) grains, and no unit has n·2^(k+2) above 2^31, so the totals fit.
    let grain = largest - i32(task.data);
    var totals = vec2(0u);
    if is_ordinary(running) {
        totals = in_grains(running, addend.significand, addend.exponent - 23 - grain);
    }
    for (var term = first; term < end; term++) {
        let weight = tape_word(bundle.weights + term);
        let source = source_of(bundle, term);
        if is_ordinary(weight) && is_ordinary(source) {
            let x = unpack(weight);
            let y = unpack(source);
            // No tensor core takes more than 10 fraction bits, so the low word is zero.
            let product = significand_product(x.significand, y.significand, 10u).y;
            let scale = x.exponent + y.exponent - 127 - 28 - grain;
            totals += in_grains(weight ^ source, product, scale);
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
    let fraction_bits = min(task.data, 23u);
    let highest = INFINITY - (HIDDEN >> fraction_bits);
    let cut = Rounding(fraction_bits, 1u, MODE_ZERO, highest, 0u, highest, SIGN | highest, INFINITY);
    return pack(cut, sign, grain + 31 - i32(shift), (total << shift) >> 1u);
}
