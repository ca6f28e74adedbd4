/* Each quick function errs by less than 2^-39 of its result, whether or not its steps are fused. */
#define EF_LN2 0x1.62e42fefa39efp-1

/* e^x = (1 + result) * *scale. Beyond 500 in size, x makes no difference to a float. The rest is
   at most 0.35 in size and off by 2^-43, and the terms left out come to less than 2^-50. */
static double ef_quick_exp_parts(double x, double *scale) {
    static const double terms[12] = {
        1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040,
        1.0 / 720,       1.0 / 120,      1.0 / 24,      1.0 / 6,      1.0 / 2,     1.0};
    const double limited = x < -500 ? -500 : x > 500 ? 500 : x;
    const int32_t doublings = (int32_t)(limited * (1 / EF_LN2) + 1024.5) - 1024;
    const double rest = limited - doublings * EF_LN2;
    double sum = 0;
    for (int k = 0; k < 12; k++) sum = (sum + terms[k]) * rest;
    *scale = ef_power_of_two(doublings);
    return sum;
}

static double ef_quick_exp(double x) {
    double scale;
    const double part = ef_quick_exp_parts(x, &scale);
    return (1 + part) * scale;
}

/* e^x - 1. The sum cancels at most two bits. */
static double ef_quick_expm1(double x) {
    double scale;
    const double part = ef_quick_exp_parts(x, &scale);
    return part * scale + (scale - 1);
}

static double ef_quick_sigmoid(double x) { return 1 / (1 + ef_quick_exp(-x)); }

static double ef_quick_tanh(double x) {
    const double grown = ef_quick_expm1(x < 0 ? -2 * x : 2 * x);
    return (x < 0 ? -grown : grown) / (grown + 2);
}

/* log((1 + z) / (1 - z)), for |z| <= 1/3. The terms left out come to less than 2^-50. */
static double ef_quick_log_ratio(double z) {
    double sum = 0;
    for (int k = 29; k > 0; k -= 2) sum = sum * (z * z) + 2.0 / k;
    return sum * z;
}

/* For x > 0. The sum cancels at most two bits. */
static double ef_quick_log(double x) {
    int32_t exponent;
    double near_one;
    if (ef_unpack(x, &exponent) >> 62 == 3) exponent++;
    near_one = x * ef_power_of_two(-exponent);
    return exponent * EF_LN2 + ef_quick_log_ratio((near_one - 1) / (near_one + 1));
}

/* log(1 + x), for x >= 0. */
static double ef_quick_log1p(double x) {
    return x > 1 ? ef_quick_log(1 + x) : ef_quick_log_ratio(x / (2 + x));
}

/* For x > 0. Newton's method starts within a factor of two, which five steps bring to 2^-49. */
static double ef_quick_sqrt(double x) {
    int32_t exponent;
    double root;
    ef_unpack(x, &exponent);
    root = ef_power_of_two(exponent / 2);
    for (int k = 0; k < 5; k++) root = (root + x / root) / 2;
    return root;
}

/* e^(-x^2) / sqrt(pi). */
static double ef_quick_bell(double x) { return ef_quick_exp(-x * x) * 0x1.20dd750429b6dp-1; }

/* erf x, for |x| <= 1.5, to within 2^-45. The terms left out come to less than 2^-55. */
static double ef_quick_erf_series(double x) {
    double sum = 1;
    for (int k = 51; k > 1; k -= 2) sum = 1 + sum * (2 * x * x / k);
    return 2 * x * sum * ef_quick_bell(x);
}

/* 1 - erf x, for x >= 1.5, by Laplace's continued fraction. Its convergents lie on alternate sides
   of the limit, and at this depth two neighbours differ by less than 2^-42. */
static double ef_quick_erf_tail(double x) {
    double fraction = x;
    for (int k = 64; k > 0; k--) fraction = x + 0.5 * k / fraction;
    return ef_quick_bell(x) / fraction;
}

static double ef_quick_erf(double x) {
    if (x > 1.5) return 1 - ef_quick_erf_tail(x);
    return x < -1.5 ? ef_quick_erf_tail(-x) - 1 : ef_quick_erf_series(x);
}

/* 1 - erf x. The difference cancels at most five bits. */
static double ef_quick_erfc(double x) {
    return x > 1.5 ? ef_quick_erf_tail(x) : 1 - ef_quick_erf(x);
}

static double ef_quick_ramp(double x, double top) { return x < 0 ? 0 : x > top ? top : x; }

/* Whether all numbers within 2^-35 of an estimate round alike, and to what. Below 2^33 steps they
   span less than a step, so two results that wrap alike are the same. */
static int ef_estimate_settles(double estimate, const ef_rounding *to, double *result) {
    if (to->wraps && !((estimate < 0 ? -estimate : estimate) < ef_power_of_two(to->emin - to->precision + 34)))
        return 0;
    *result = ef_round(estimate * (1 - 0x1p-35), to);
    return *result == ef_round(estimate * (1 + 0x1p-35), to);
}
