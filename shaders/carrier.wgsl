// The fast paths of a running sum. They use the device's own f32 operations where no freedom of
// WGSL can change a bit.
//
// src/engine/gpu/carrier.rs chooses the method, and works out each neuron's guard. Within the
// guard, the operands and results of f32 operations are zero or normal, and products are exact.

// Whether the neuron's sources all lie within its guard.
fn is_carried(task: Task) -> bool {
    return METHOD != METHOD_PLAIN && sources.x >= task.above && sources.y < task.below;
}

// To nearest even, as if the accumulator had no subnormals.
fn round_fraction(bits: u32) -> u32 {
    let dropped = 23u - settings.accumulator.fraction_bits;
    let rest = (1u << dropped) - 1u;
    return (bits + (rest >> 1u) + ((bits >> dropped) & 1u)) & ~rest;
}

// To nearest even, subnormals included. The exponent is scaled in integers, so that the last place
// becomes 1; a zero then turns into a tiny number, which rounds back to zero.
fn round_product(bits: u32) -> u32 {
    let to = settings.accumulator;
    if to.emin == 1u {
        // The guard keeps products normal.
        return round_fraction(bits);
    }
    let last_place = max(bits & INFINITY, to.emin << 23u) - (to.fraction_bits << 23u);
    return bitcast<u32>(round(bitcast<f32>(bits + ONE - last_place)) * bitcast<f32>(last_place));
}

// Applies `+ftz` and saturation to a rounded value. The guard rules out any other overflow.
fn confine(bits: u32) -> u32 {
    let to = settings.accumulator;
    var value = bits;
    if to.infinity == to.largest {
        value = (bits & SIGN) | min(bits & MAGNITUDE, to.largest);
    }
    return select(value, 0u, to.smallest != 0u && (bits & MAGNITUDE) < to.smallest);
}

fn carried_add(a: u32, b: u32) -> u32 {
    if METHOD != METHOD_CARRIER {
        return add(settings.accumulator, a, b);
    }
    // A subnormal sum of two values of the format is exact.
    return confine(round_fraction(bitcast<u32>(bitcast<f32>(a) + bitcast<f32>(b))));
}

fn carried_term(sum: u32, weight: u32, source: u32) -> u32 {
    if METHOD == METHOD_NORMAL {
        return carried_add(sum, multiply_normal(settings.accumulator, weight, source));
    }
    let product = bitcast<u32>(bitcast<f32>(weight) * bitcast<f32>(source));
    if METHOD == METHOD_PRODUCTS {
        return carried_add(sum, product);
    }
    return carried_add(sum, confine(round_product(product)));
}
