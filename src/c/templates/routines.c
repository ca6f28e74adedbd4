typedef char ef_shifting_right_keeps_the_sign[(-1 >> 1) == -1 ? 1 : -1];
/* x * fraction / 2^31, to nearest with ties upward. */
static int32_t ef_times_fraction(int32_t x, int32_t fraction) {
    return (int32_t)(((int64_t)x * fraction + ((int32_t)1 << 30)) >> 31);
}

/* x / 2^places, to nearest with ties away from zero. */
static int32_t ef_shift_away(int32_t x, int32_t places) {
    const int32_t rest = (int32_t)(((uint32_t)1 << places) - 1);
    return (x >> places) + ((x & rest) > (rest >> 1) + (x < 0));
}

/* A bias, and then TensorFlow Lite's factor: 2^left * (fraction / 2^31) / 2^right. */
typedef struct { int32_t bias, fraction; int8_t left, right; } ef_factor;

static int32_t ef_multiply(int32_t x, const ef_factor *by) {
    const int32_t raised = (int32_t)((x + by->bias) * ((int64_t)1 << by->left));
    return ef_shift_away(ef_times_fraction(raised, by->fraction), by->right);
}

/* Brings two codes to one scale, and their sum or difference to another. */
static int32_t ef_scaled_sum(int32_t a, int32_t sign, int32_t b, const ef_factor *factors) {
    return ef_multiply(ef_multiply(a, factors) + sign * ef_multiply(b, factors + 1), factors + 2);
}

static int32_t ef_clamp(int32_t x, int32_t least, int32_t most) {
    return x < least ? least : x > most ? most : x;
}

/* 256 * (power / 2^31) / (total / 2^19), as TensorFlow Lite's softmax has it. The reciprocal takes
   three of Newton's steps from 48/17 - 32/17 * half, in units of 2^-29. */
static int32_t ef_softmax_share(int32_t power, int32_t total) {
    uint32_t raised = (uint32_t)ef_clamp(total, 0x80000, 0xfffffff);
    int32_t places = 35, half, quotient;
    for (; !(raised >> 31); raised <<= 1) places--;
    half = (int32_t)(raised >> 1);
    quotient = 1515870810 + ef_times_fraction(half, -1010580540);
    for (int step = 0; step < 3; step++)
        quotient += 4 * ef_times_fraction(quotient, 0x20000000 - ef_times_fraction(half, quotient));
    return ef_shift_away(ef_times_fraction(power, quotient < 0x40000000 ? 2 * quotient : INT32_MAX), places);
}
