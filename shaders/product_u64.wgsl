// The product of two words, which this way takes a GPU one or two instructions.

fn wide_product(a: u32, b: u32) -> vec2u {
    return vec2(a * b, u32((u64(a) * u64(b)) >> 32u));
}
