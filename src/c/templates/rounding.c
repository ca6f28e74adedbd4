/* All that decides how an exact result becomes a value. Fixed point is the subnormals of a float,
   whose smallest normal value is one whole turn of its codes. */
typedef struct {
    int32_t precision; /* In bits, with the leading one. */
    int32_t emin;      /* The exponent of the smallest normal value. */
    double lowest, largest;
    double overflow; /* What lies beyond: infinity, NaN, or the largest value for the nearer end. */
    ef_mode mode;
    int flushes; /* Whether a result that is subnormal after rounding becomes zero. */
    int wraps;   /* Whether a finite result keeps its last bits instead of overflowing. */
    /* Where the precision varies, the fraction bits of each exponent from emin to emax. With -n, a
       posit has only the powers of two whose exponents are multiples of 2^n. */
    const int8_t *taper;
    int32_t emax;
    int is_posit;
} ef_rounding;

static double ef_overflowed(int negative, const ef_rounding *to) {
    if (to->overflow == to->largest) return negative ? to->lowest : to->largest;
    return negative ? -to->overflow : to->overflow;
}

/* The exponent of the nearest code, where a posit has no fraction bits. It never leaves the range.
   Of the two codes at either end, the lower is odd at the bottom and even at the top. */
static int32_t ef_posit_exponent(uint64_t significand, int32_t exponent, const ef_rounding *to) {
    if (exponent < to->emin) return to->emin;
    if (exponent >= to->emax) return to->emax;
    const int32_t gap = 1 << -to->taper[exponent - to->emin], rank = (exponent - to->emin) / gap;
    const int32_t below = to->emin + rank * gap;
    const uint64_t is_odd = rank == 0 || (rank % 2 && below + gap != to->emax);
    const uint64_t fraction = significand << 1, half = (uint64_t)1 << 63;
    const uint64_t rest = gap == 1 ? fraction : half / gap * 2 * (exponent - below) + (fraction != 0);
    return (rest | is_odd) > half ? below + gap : below;
}

/* The one rounding routine, for significand * 2^(exponent - 63). Bit 63 is set, and bit 0 stands
   for any bits that follow. */
static double ef_pack(int negative, uint64_t significand, int32_t exponent, const ef_rounding *to) {
    const uint64_t half = (uint64_t)1 << 63;
    if (to->wraps && exponent > to->emin) {
        /* Whole turns change neither the rounding nor the last bits. One stays, to keep the sign. */
        significand = half | (exponent - to->emin < 64 ? significand << (exponent - to->emin) : 0);
        exponent = to->emin;
    }
    const int32_t binade = exponent < to->emin ? to->emin : exponent;
    const int32_t fraction_bits =
        to->taper ? to->taper[(binade < to->emax ? binade : to->emax) - to->emin] : to->precision - 1;
    if (to->is_posit && fraction_bits <= 0)
        return (negative ? -1 : 1) * ef_power_of_two(ef_posit_exponent(significand, exponent, to));
    const int32_t last_place = binade - fraction_bits, dropped = last_place - (exponent - 63);
    const uint64_t kept = dropped < 64 ? significand >> dropped : 0;
    const uint64_t rest = dropped <= 64 ? significand << (64 - dropped) : 1;
    const int is_nearest = to->mode == EF_EVEN || to->mode == EF_AWAY;
    const int is_outward = to->mode == (negative ? EF_DOWN : EF_UP);
    const int grows = to->mode == EF_EVEN   ? (rest | (kept & 1)) > half
                      : to->mode == EF_AWAY ? rest >= half
                      : to->mode == EF_ODD  ? rest != 0 && !(kept & 1)
                                            : rest != 0 && is_outward;
    const int64_t steps = (int64_t)kept + grows;
    if (to->wraps)
        return (double)ef_wrapped(negative ? -steps : steps, fraction_bits) * ef_power_of_two(last_place);
    const double end = negative ? to->lowest : to->largest;
    double size = exponent <= 1023 ? (double)steps * ef_power_of_two(last_place) : EF_INFINITY;
    if (size > (negative ? -end : end)) return is_nearest || is_outward ? ef_overflowed(negative, to) : end;
    if (to->flushes && size < ef_power_of_two(to->emin)) size = 0;
    return negative ? -size : size;
}

static double ef_round(double x, const ef_rounding *to) {
    int32_t exponent;
    uint64_t significand;
    if (x == 0 || x != x) return x;
    if (!ef_is_finite(x)) return ef_overflowed(x < 0, to);
    significand = ef_unpack(x, &exponent);
    return ef_pack(x < 0, significand, exponent, to);
}

/* The values of this format are the integers that a double holds. */
static double ef_to_integer(double x, ef_mode mode) {
    const ef_rounding integers = {
        .precision = 53, .emin = 52, .lowest = -DBL_MAX, .largest = DBL_MAX, .overflow = EF_INFINITY, .mode = mode};
    return ef_round(x, &integers);
}

/* a + b, rounded to odd, which any rounding to 51 bits or fewer treats as it does the exact sum.
   Knuth's two-sum gives the error. If a is an exact product, fusing it changes nothing. */
static double ef_sum_to_odd(double a, double b) {
    const double sum = a + b, part = sum - a, error = (a - (sum - part)) + (b - part);
    if (!(error < 0 || error > 0) || ef_bits(sum) & 1) return sum;
    return ef_of_bits((error < 0) == (sum < 0) ? ef_bits(sum) + 1 : ef_bits(sum) - 1);
}

static float ef_to_float(double x) {
    volatile float rounded = (float)x;
    return rounded;
}

static float ef_add32(float a, float b) { return a + b; }

/* `volatile` keeps the compiler from fusing the product with a sum. */
static float ef_mul32(float a, float b) {
    volatile float product = a * b;
    return product;
}

/* Zero counts as +0. `volatile` keeps the compiler from multiplying by a reciprocal. */
static float ef_div32(float a, float b) {
    volatile float divisor = b;
    if (b == 0) divisor = 0;
    return a / divisor;
}

/* a * b + c, rounded once. Some libraries' fmaf rounds twice, so it is never called. */
static float ef_fma32(float a, float b, float c) {
#if defined(__GNUC__) && (defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__aarch64__))
    (void)ef_sum_to_odd;
    return __builtin_fmaf(a, b, c);
#else
    volatile float rounded = (float)ef_sum_to_odd((double)a * b, c);
    return rounded;
#endif
}

static double ef_add64(double a, double b) { return a + b; }

/* `volatile` keeps the compiler from fusing the product with a sum. */
static double ef_mul64(double a, double b) {
    volatile double product = a * b;
    return product;
}

/* Zero counts as +0. `volatile` keeps the compiler from multiplying by a reciprocal. */
static double ef_div64(double a, double b) {
    volatile double divisor = b;
    if (b == 0) divisor = 0;
    return a / divisor;
}

static float ef_add(float a, float b, const ef_rounding *to) {
    return (float)ef_round(ef_sum_to_odd(a, b), to);
}

/* A double holds the product of two floats exactly. */
static float ef_mul(float a, float b, const ef_rounding *to) {
    return (float)ef_round((double)a * b, to);
}

/* A quotient of floats is either a number of 25 bits, or over 2^-49 of its size away from each. So
   rounding it to a double first changes nothing. */
static float ef_div(float a, float b, const ef_rounding *to) {
    return (float)ef_round(ef_div64(a, b), to);
}

/* a * b + c, rounded once. */
static float ef_fma(float a, float b, float c, const ef_rounding *to) {
    return (float)ef_round(ef_sum_to_odd((double)a * b, c), to);
}

/* 2^exponent, for an integer from -126 to 127, and otherwise zero. */
static float ef_two_to(float exponent) {
    return exponent >= -126 && exponent <= 127 ? (float)ef_power_of_two((int32_t)exponent) : 0;
}
