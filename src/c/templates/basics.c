#ifdef __GNUC__
#define EF_INFINITY __builtin_inff()
#define EF_NAN __builtin_nanf("")
#else
#include <math.h>
#define EF_INFINITY INFINITY
#define EF_NAN NAN
#endif

typedef union { double number; uint64_t bits; } ef_double;

static uint64_t ef_bits(double x) {
    ef_double both;
    both.number = x;
    return both.bits;
}

static double ef_of_bits(uint64_t bits) {
    ef_double both;
    both.bits = bits;
    return both.number;
}

static int ef_is_finite(double x) { return x >= -DBL_MAX && x <= DBL_MAX; }

/* 2^exponent, from 2^-1074 to 2^1023. */
static double ef_power_of_two(int32_t exponent) {
    if (exponent < -1022) return ef_of_bits((uint64_t)1 << (exponent + 1074));
    return ef_of_bits((uint64_t)(exponent + 1023) << 52);
}

/* A finite x other than zero has the magnitude result * 2^(exponent - 63), with bit 63 set. */
static uint64_t ef_unpack(double x, int32_t *exponent) {
    uint64_t significand = ef_bits(x) << 12 >> 1;
    *exponent = (int32_t)(ef_bits(x) >> 52 & 0x7ff) - 1023;
    if (*exponent > -1023) return significand | (uint64_t)1 << 63;
    for (*exponent = -1022; !(significand >> 63); significand <<= 1) --*exponent;
    return significand;
}

/* A network has one zero and one NaN. */
static $real ef_output($real x) { return x != x ? EF_NAN : x == 0 ? 0 : x; }

static $real ef_relu($real x) { return x < 0 ? 0 : x; }

static $real ef_step($real x) { return x >= 0 ? 1 : 0; }

static $real ef_abs($real x) { return x < 0 ? -x : x; }

static $real ef_sign($real x) { return x < 0 ? -1 : x > 0 ? 1 : x; }

/* The minimum, or NaN if either is. */
static $real ef_min($real a, $real b) { return a < b || a != a ? a : b; }

/* The maximum, or NaN if either is. */
static $real ef_max($real a, $real b) { return a > b || a != a ? a : b; }

static $real ef_less($real a, $real b) { return a < b ? 1 : 0; }

static $real ef_less_or_equal($real a, $real b) { return a <= b ? 1 : 0; }

static $real ef_equal($real a, $real b) { return a == b ? 1 : 0; }

/* The last of `count` ascending numbers that x reaches. */
static int32_t ef_find(const float *starts, int32_t count, double x) {
    int32_t first = 0;
    for (; count > 1; count -= count / 2)
        if (x >= starts[first + count / 2]) first += count / 2;
    return first;
}
