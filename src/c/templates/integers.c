static int64_t ef_least(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t ef_greatest(int64_t a, int64_t b) { return a > b ? a : b; }

/* x / 2^shift, rounded to nearest with ties to even. x < 2^62 and shift < 64. */
static uint64_t ef_shift_to_even(uint64_t x, int32_t shift) {
    if (shift == 0) return x;
    return (x + ((uint64_t)1 << (shift - 1)) - 1 + (x >> shift & 1)) >> shift;
}

/* x, rounded to 24 significant bits as fp32 would round it. */
static int64_t ef_to_24_bits(int64_t x) {
    const uint64_t size = (uint64_t)(x < 0 ? -x : x);
    int32_t shift = 0;
    int64_t rounded;
    for (int32_t step = 32; step > 0; step /= 2)
        if (size >> 23 >> (shift + step)) shift += step;
    rounded = (int64_t)(ef_shift_to_even(size, shift) << shift);
    return x < 0 ? -rounded : rounded;
}

/* What fp32 makes of x times multiplier / 2^shift, rounded to an integer with ties to even. */
static int64_t ef_rescale(int64_t x, int32_t multiplier, int32_t shift) {
    const int64_t product = ef_to_24_bits(x * multiplier);
    const int64_t size = (int64_t)ef_shift_to_even((uint64_t)(product < 0 ? -product : product), shift);
    return product < 0 ? -size : size;
}
