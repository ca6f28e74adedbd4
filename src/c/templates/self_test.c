/* Whether the processor keeps subnormals and rounds to nearest, and the compiler keeps NaN and the
   order of sums. */
static int ef_floats_are_sound(void) {
    volatile float tiny = 0x1p-126f, one = 1, large = 0x1p24f, zero = 0, result;
    volatile double wide_tiny = 0x1p-1022, wide_large = 0x1p53, wide_result;
    const float first = large, nan = zero / zero;
    int is_sound = nan != nan && (first + one) - first == 0;
    result = tiny / 2;
    wide_result = wide_tiny / 2;
    is_sound &= result * 2 == tiny && wide_result * 2 == wide_tiny;
    result = large + 3;
    wide_result = wide_large + 3;
    return is_sound && result == 0x1p24f + 4 && wide_result == 0x1p53 + 4;
}

/* Whether a fused multiply-add rounds once. By way of a double, this one would round to 1. */
static int ef_fma32_is_sound(void) {
    volatile float a = 0x1.001p0f, b = 0x1.ffe002p-25f, c = 1;
    return ef_fma32(a, b, c) == 0x1.000002p0f;
}

/* Whether a fused multiply-add keeps all of its product. */
static int ef_fma64_is_sound(void) {
    volatile double a = 1 + 0x1p-52, b = 1 - 0x1p-52, c = -1;
    return ef_fma64(a, b, c) == -0x1p-104;
}

static int ef_is_same(double a, double b) { return ef_bits(a) == ef_bits(b) || (a != a && b != b); }
