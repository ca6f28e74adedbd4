static int64_t ef_least(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t ef_greatest(int64_t a, int64_t b) { return a > b ? a : b; }

/* The sign of a - b. */
static int ef_order(int64_t a, int64_t b) { return (a > b) - (a < b); }

typedef enum { EF_EVEN, EF_AWAY, EF_ZERO, EF_UP, EF_DOWN, EF_ODD } ef_mode;

/* x / 2^shift, rounded, for a shift from 1 to 63. */
static int64_t ef_shifted(int64_t x, int32_t shift, ef_mode mode) {
    const int64_t below = x < 0 ? ~(~x >> shift) : x >> shift;
    const uint64_t half = (uint64_t)1 << (shift - 1), rest = (uint64_t)x & (2 * half - 1);
    if (mode == EF_DOWN || rest == 0) return below;
    return below + (mode == EF_EVEN   ? rest + (below % 2 != 0) > half
                    : mode == EF_AWAY ? rest + (x > 0) > half
                    : mode == EF_ZERO ? x < 0
                                      : mode == EF_UP || below % 2 == 0);
}

/* a / b, rounded to odd, which any rounding two bits higher up treats as it does the exact quotient. */
static int64_t ef_quotient(int64_t a, int64_t b) {
    return a / b + (a % b == 0 || a / b % 2 != 0 ? 0 : (a < 0) == (b < 0) ? 1 : -1);
}

/* The last bits of x, in two's complement. */
static int64_t ef_wrapped(int64_t x, int32_t bits) {
    const uint64_t sign = (uint64_t)1 << (bits - 1);
    return (int64_t)(((uint64_t)x + sign) & (2 * sign - 1)) - (int64_t)sign;
}

/* The nearest integer of so many bits. */
static int64_t ef_saturated(int64_t x, int32_t bits) {
    const int64_t end = (int64_t)1 << (bits - 1);
    return x < -end ? -end : x < end ? x : end - 1;
}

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
