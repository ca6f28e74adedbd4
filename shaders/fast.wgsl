// The fast paths, which use the device's own f32 operations. src/engine/gpu/kernel.rs says where
// each applies and why it is exact there.
//
// A guard keeps the operands and results of those operations zero or normal.

// Hides a float from the compiler, which can't know that `dispatch.zero` is zero. So it can neither
// fuse the operation that made the value with the one that takes it, nor change their order.
fn barrier(value: f32) -> u32 {
    return bitcast<u32>(value) ^ dispatch.zero;
}

// To nearest even, as if the format had no subnormals.
fn round_fraction(to: Rounding, bits: u32) -> u32 {
    let dropped = 23u - to.fraction_bits;
    let rest = (1u << dropped) - 1u;
    return (bits + (rest >> 1u) + ((bits >> dropped) & min(rest, 1u))) & ~rest;
}

// To nearest even, in a format whose subnormals are normal in f32. The exponent is scaled in
// integers, so that the last place becomes 1. A zero then turns into a tiny number, which rounds
// back to zero. The last product is exact, so a compiler that fuses it changes nothing.
fn round_scaled(to: Rounding, bits: u32) -> u32 {
    let last_place = max(bits & INFINITY, to.emin << 23u) - (to.fraction_bits << 23u);
    return bitcast<u32>(round(bitcast<f32>(bits + ONE - last_place)) * bitcast<f32>(last_place));
}

// Applies saturation and `+ftz` to a rounded product or sum of a neuron. Its sources were checked
// against its guard, so an accumulator that does not saturate has not overflowed.
fn confine(bits: u32) -> u32 {
    if !CONFINES {
        return bits;
    }
    let magnitude = min(bits & MAGNITUDE, task.rounding.largest);
    return select((bits & SIGN) | magnitude, 0u, magnitude < task.rounding.smallest);
}

// Adds two values of a neuron's accumulator.
fn fast_add(a: u32, b: u32) -> u32 {
    if METHOD == METHOD_NORMAL || METHOD == METHOD_PRODUCTS {
        return add(task.rounding, a, b);
    }
    let sum = bitcast<f32>(a) + bitcast<f32>(b);
    if METHOD == METHOD_CARRIER {
        // A subnormal sum of two values of the format is exact.
        return confine(round_fraction(task.rounding, bitcast<u32>(sum)));
    }
    return barrier(sum);
}

fn fast_term(sum: u32, weight: u32, source: u32) -> u32 {
    if METHOD == METHOD_NORMAL {
        return fast_add(sum, multiply_normal(task.rounding, weight, source, task.source_bits));
    }
    if METHOD == METHOD_NATIVE_FUSED {
        return barrier(fma(bitcast<f32>(weight), bitcast<f32>(source), bitcast<f32>(sum)));
    }
    let product = bitcast<f32>(weight) * bitcast<f32>(source);
    if METHOD == METHOD_NATIVE {
        return fast_add(sum, barrier(product));
    }
    let bits = bitcast<u32>(product);
    if METHOD == METHOD_CARRIER {
        let to = task.rounding;
        let rounded = select(round_fraction(to, bits), round_scaled(to, bits), SUBNORMALS);
        return fast_add(sum, confine(rounded));
    }
    // The product is exact, so it does not matter whether it is fused.
    return fast_add(sum, bits);
}

// The guard of a single operation: a magnitude of zero, or from 2^-63 to below 2^63. A sum or a
// product of two such values is zero or normal.
fn is_moderate(value: u32) -> bool {
    return (value & MAGNITUDE) - (64u << 23u) < (126u << 23u) || is_zero(value);
}

// Rounds a value that is zero or normal in f32 to nearest even, with no bound above.
fn round_carried(to: Rounding, bits: u32) -> u32 {
    if to.emin == 1u {
        return round_fraction(to, bits);
    }
    return round_scaled(to, bits);
}

// Rounds a neuron's sum, which is zero or normal in f32, to nearest even in the neuron's format.
fn fast_narrow(sum: u32) -> u32 {
    let to = task.narrowing;
    let rounded = round_carried(to, sum);
    let too_large = select(to.too_high, to.too_low, sum >= SIGN);
    let value = select(rounded, too_large, (rounded & MAGNITUDE) > to.largest);
    return select(value, 0u, (rounded & MAGNITUDE) < to.smallest);
}

// Whether a rounded value neither overflows nor is flushed.
fn is_in_range(rounded: u32) -> bool {
    let magnitude = rounded & MAGNITUDE;
    return magnitude >= task.rounding.smallest && magnitude <= task.rounding.largest;
}

// The sum or the product of two moderate values of the format.
fn fast_binary(adds: bool, a: u32, b: u32) -> u32 {
    let x = bitcast<f32>(a);
    let y = bitcast<f32>(b);
    return round_carried(task.rounding, barrier(select(x * y, x + y, adds)));
}
