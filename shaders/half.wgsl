// The device's own f16, for two neurons at once.

fn barrier_f16(pair: vec2h) -> vec2h {
    if HAS_BARRIERS {
        return bitcast<vec2h>(bitcast<u32>(pair) ^ dispatch.zero);
    }
    return pair;
}

fn half_sum(a: vec2h, b: vec2h) -> vec2h {
    return barrier_f16(a + b);
}

fn half_product(a: vec2h, b: vec2h) -> vec2h {
    return barrier_f16(a * b);
}

fn pair_of(word: u32) -> vec2h {
    return bitcast<vec2h>(word);
}

// For finite values. Only a promise says that a device's `max` keeps subnormals.
fn half_relu(pair: vec2h) -> vec2h {
    if KEEPS_F16_SUBNORMALS {
        return max(pair, vec2h());
    }
    let word = bitcast<u32>(pair);
    return pair_of(word & ~(((word >> 15u) & 0x10001u) * 0xffffu));
}

// Both conversions are exact.
fn to_half(value: u32) -> f16 {
    return f16(bitcast<f32>(value));
}

fn from_half(value: f16) -> u32 {
    return bitcast<u32>(f32(value));
}
