// The exact sum of one neuron, rounded once, and then its bias.
//
// Products are added in a 64-bit window below the largest of them. Each that loses bits there is
// rounded down by less than a unit. If that could change the result, the host runs the point.

fn run_bundle(bundle: Bundle) {
    var special = 0u;
    var largest = NO_EXPONENT;
    for (var term = 0u; term < bundle.length; term++) {
        let weight = tape_word(bundle.weights + term);
        let source = source_of(bundle, term);
        if is_ordinary(weight) && is_ordinary(source) {
            largest = max(largest, unpack(weight).exponent + unpack(source).exponent);
        }
        special = add_specials(special, special_product(weight, source));
        work++;
    }

    // A product is below 2^62, so with this much room above it the total is too.
    let room = 32u - countLeadingZeros(bundle.length);
    var total = vec2(0u);
    var lost = 0u;
    for (var term = 0u; term < bundle.length; term++) {
        let weight = tape_word(bundle.weights + term);
        let source = source_of(bundle, term);
        if is_ordinary(weight) && is_ordinary(source) {
            let x = unpack(weight);
            let y = unpack(source);
            let product = significand_product(x.significand, y.significand, task.source_bits);
            let distance = min(room + u32(largest - x.exponent - y.exponent), 63u);
            let units = wide_shift_right(product, distance);
            let loses = u32(any(wide_shift_left(units, distance) != product));
            let below = wide_subtract(total, wide_add(units, vec2(loses, 0u)));
            total = select(wide_add(total, units), below, (weight ^ source) >= SIGN);
            lost += loses;
        }
        work++;
    }

    let scale = largest - 254 - 60 + i32(room);
    let sum = round_total(total, scale);
    // A long neuron takes several tasks, between which no window is kept.
    var is_open = has_flag(FLAG_PARTIAL);
    if lost != 0u && special == 0u {
        is_open |= sum != round_total(wide_add(total, vec2(lost, 0u)), scale);
    }
    status |= select(0u, POINT_HANDED_BACK, is_open);
    store(bundle.slot, add(task.rounding, select(special, sum, special == 0u), end_of(bundle, 0u)));
}

// Rounds `total` · 2^scale, where `total` is signed.
fn round_total(total: vec2u, scale: i32) -> u32 {
    let sign = total.y & SIGN;
    return round_units(sign, select(total, wide_subtract(vec2(0u), total), sign != 0u), scale);
}
