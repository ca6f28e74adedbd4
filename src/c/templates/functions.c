/* Whether all of x is smaller in size than a number. */
static int ef_is_below(ef_span x, double number) {
    const ef_span bound = ef_exactly(number, x.n);
    return ef_is_less(&x.hi, &bound.lo);
}

/* Whether a series goes on, as its next term can still change its sum. */
static int ef_matters(const ef_span *term, const ef_span *sum) {
    return term->n && sum->n && term->hi.digit[0] && term->hi.place > sum->hi.place - sum->n;
}

/* Some number between zero and x. The rest of a series is one, once each term is at most half of x
   and of the one before it. */
static ef_span ef_up_to(ef_span x) {
    x.lo = ef_exactly(0, x.n).lo;
    return x;
}

static ef_span ef_span_pi(int n) {
    static const uint32_t digits[49] = {
        0x00000003, 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0,
        0x082efa98, 0xec4e6c89, 0x452821e6, 0x38d01377, 0xbe5466cf, 0x34e90c6c, 0xc0ac29b7,
        0xc97c50dd, 0x3f84d5b5, 0xb5470917, 0x9216d5d9, 0x8979fb1b, 0xd1310ba6, 0x98dfb5ac,
        0x2ffd72db, 0xd01adfb7, 0xb8e1afed, 0x6a267e96, 0xba7c9045, 0xf12c7f99, 0x24a19947,
        0xb3916cf7, 0x0801f2e2, 0x858efc16, 0x636920d8, 0x71574e69, 0xa458fea3, 0xf4933d7e,
        0x0d95748f, 0x728eb658, 0x718bcd58, 0x82154aee, 0x7b54a41d, 0xc25a59b5, 0x9c30d539,
        0x2af26013, 0xc5d1b023, 0x286085f0, 0xca417918, 0xb8db38ef, 0x8e79dcb0, 0x603a180e};
    ef_span pi = ef_exactly(0, n);
    pi.lo = ef_cut(digits, 49, 0, n, 0);
    pi.hi = ef_cut(digits, 49, 0, n, 1);
    return pi;
}

/* max(0, min(x, top)). */
static ef_span ef_span_ramp(ef_span x, double top) {
    const ef_span most = ef_exactly(top, x.n);
    if (x.negative) return ef_exactly(0, x.n);
    if (!ef_is_less(&x.lo, &most.lo)) return most;
    return ef_is_less(&most.lo, &x.hi) ? ef_unknown(x) : x;
}

/* The square root, a bit at a time. */
static ef_size ef_size_sqrt(const ef_size *x, int n, int up) {
    ef_size root = {0, {0}}, square;
    uint32_t digits[EF_DIGITS + 1] = {0};
    root.place = (x->place - (x->place % 2 != 0)) / 2;
    for (int k = 0; k < 32 * n; k++) {
        const uint32_t bit = (uint32_t)1 << (31 - k % 32);
        root.digit[k / 32] |= bit;
        square = ef_size_mul(&root, &root, n, 1);
        if (ef_is_less(x, &square)) root.digit[k / 32] ^= bit;
        digits[k / 32] = root.digit[k / 32];
    }
    square = ef_size_mul(&root, &root, n, 0);
    digits[n] = (uint32_t)ef_is_less(&square, x);
    return ef_cut(digits, n + 1, root.place, n, up);
}

static ef_span ef_span_sqrt(ef_span x) {
    if (!x.n) return x;
    x.lo = ef_size_sqrt(&x.lo, x.n, 0);
    x.hi = ef_size_sqrt(&x.hi, x.n, 1);
    return x;
}

/* e^|x| - 1, by the series at a small part of x, and e^2x - 1 = (e^x - 1)(e^x - 1 + 2). From 4096 on,
   x makes no difference to a double, even after a product with two others. */
static ef_span ef_growth(ef_span x) {
    const ef_span two = ef_exactly(2, x.n), half = ef_exactly(0.5, x.n), most = ef_exactly(4096, x.n);
    ef_span sum, term;
    int halvings = 0;
    x = ef_is_less(&x.lo, &most.lo) || !x.n ? ef_signed(x, 0) : most;
    if (!x.n || !ef_is_below(x, 8192)) return ef_unknown(x);
    for (; !ef_is_below(x, 0x1p-8); halvings++) x = ef_times(x, half);
    sum = term = x;
    for (int k = 2; ef_matters(&term, &sum); k++) {
        term = ef_over(ef_times(term, x), ef_exactly(k, x.n));
        sum = ef_plus(sum, term);
    }
    sum = ef_plus(sum, ef_up_to(term));
    for (; halvings > 0; halvings--) sum = ef_times(sum, ef_plus(sum, two));
    return sum;
}

static ef_span ef_span_exp(ef_span x) {
    const ef_span one = ef_exactly(1, x.n), grown = ef_plus(one, ef_growth(x));
    return x.negative ? ef_over(one, grown) : grown;
}

/* x / (x + c), for x > 0. Written so, its upper end never passes 1. */
static ef_span ef_share(ef_span x, double c) {
    const ef_span one = ef_exactly(1, x.n);
    return ef_over(one, ef_plus(one, ef_over(ef_exactly(c, x.n), x)));
}

/* e^x - 1, for x other than zero. */
static ef_span ef_span_expm1(ef_span x) {
    return x.negative ? ef_minus(ef_share(ef_growth(x), 1)) : ef_growth(x);
}

/* For x other than zero. */
static ef_span ef_span_tanh(ef_span x) { return ef_signed(ef_share(ef_growth(ef_plus(x, x)), 2), x.negative); }

static ef_span ef_span_sigmoid(ef_span x) {
    const ef_span one = ef_exactly(1, x.n);
    return ef_over(one, ef_plus(one, ef_span_exp(ef_minus(x))));
}

/* log(1 + x) = 2 (z + z^3/3 + z^5/5 + ...), where z = x / (2 + x). */
static ef_span ef_span_log1p(ef_span x) {
    const ef_span z = ef_over(x, ef_plus(ef_exactly(2, x.n), x)), square = ef_times(z, z);
    ef_span sum = z, power = z;
    if (!ef_is_below(square, 0.5)) return ef_unknown(x);
    for (int k = 3; ef_matters(&power, &sum); k += 2) {
        power = ef_times(power, square);
        sum = ef_plus(sum, ef_over(power, ef_exactly(k, x.n)));
    }
    sum = ef_plus(sum, ef_up_to(power));
    return ef_plus(sum, sum);
}

static ef_span ef_span_log(ef_span x) {
    int32_t exponent;
    int has_more;
    ef_span rest;
    if (!x.n || x.lo.digit[0] == 0) return ef_unknown(x);
    if (ef_top_bits(&x.lo, &exponent, &has_more) >> 62 == 3) exponent++;
    rest = ef_span_log1p(ef_plus(ef_times(x, ef_scaled(1, -exponent, x.n)), ef_exactly(-1, x.n)));
    return ef_plus(rest, ef_times(ef_exactly(exponent, x.n), ef_span_log1p(ef_exactly(1, x.n))));
}

/* A power that is a tie has an exponent m / 2^j with |m| <= 1075 and j <= 10. Those are worked out
   by roots and products, which are exact wherever they can be. */
static ef_span ef_span_pow(ef_span x, double exponent) {
    const ef_span one = ef_exactly(1, x.n);
    double m = exponent < 0 ? -exponent : exponent;
    ef_span power = one;
    int j = 0;
    for (; j <= 10 && m <= 1075 && m != (int32_t)m; j++) m += m;
    if (j > 10 || m > 1075) return ef_span_exp(ef_times(ef_exactly(exponent, x.n), ef_span_log(x)));
    for (; j > 0; j--) x = ef_span_sqrt(x);
    for (int32_t bits = (int32_t)m; bits > 0; bits /= 2) {
        if (bits % 2) power = ef_times(power, x);
        x = ef_times(x, x);
    }
    return exponent < 0 ? ef_over(one, power) : power;
}

/* 1 - erf |x|, or with `is_direct` erf |x|, which is 2 e^(-x^2) (x + 2x^3/3 + 4x^5/15 + ...) / sqrt(pi).
   The terms shrink by half or more long before they cease to matter. Far out, 1 - erf |x| < e^(-x^2). */
static ef_span ef_erf_part(ef_span x, int is_direct) {
    const ef_span one = ef_exactly(1, x.n), square = ef_times(x, x), twice = ef_plus(square, square);
    const ef_span bell = ef_span_exp(ef_minus(square));
    ef_span sum = ef_signed(x, 0), term = sum;
    if (!ef_is_below(square, 20 * x.n))
        return is_direct ? ef_plus(one, ef_minus(ef_up_to(bell))) : ef_up_to(bell);
    for (int k = 3; ef_matters(&term, &sum); k += 2) {
        term = ef_over(ef_times(term, twice), ef_exactly(k, x.n));
        sum = ef_plus(sum, term);
    }
    sum = ef_times(ef_plus(sum, ef_up_to(term)), bell);
    sum = ef_over(ef_plus(sum, sum), ef_span_sqrt(ef_span_pi(x.n)));
    return is_direct ? sum : ef_plus(one, ef_minus(sum));
}

static ef_span ef_span_erf(ef_span x) { return ef_signed(ef_erf_part(x, 1), x.negative); }

/* 1 - erf x. */
static ef_span ef_span_erfc(ef_span x) {
    return x.negative ? ef_plus(ef_exactly(1, x.n), ef_erf_part(x, 1)) : ef_erf_part(x, 0);
}

/* The cosine of |x| for `first` = 0, and its sine for 1. It takes whole half turns away, and then
   adds up the terms of each sign by themselves. */
static ef_span ef_wave(ef_span x, int first) {
    const ef_span pi = ef_span_pi(x.n);
    ef_span turns = ef_over(ef_signed(x, 0), pi), sums[2], term;
    const int32_t last = turns.lo.place;
    if (!turns.n || last >= x.n) return ef_unknown(x);
    turns.lo = turns.hi = ef_cut(turns.lo.digit, last < 0 ? 0 : (int)last + 1, last, x.n, 0);
    x = ef_plus(ef_signed(x, 0), ef_minus(ef_times(turns, pi)));
    if (!ef_is_below(x, 4) || x.negative) return ef_unknown(x);
    sums[0] = term = first ? x : ef_exactly(1, x.n);
    sums[1] = ef_exactly(0, x.n);
    for (int k = first + 2; ef_matters(&term, &sums[0]); k += 2) {
        term = ef_over(ef_times(term, ef_times(x, x)), ef_exactly((double)k * (k - 1), x.n));
        sums[k / 2 % 2] = ef_plus(sums[k / 2 % 2], term);
    }
    x = ef_plus(ef_plus(sums[0], ef_up_to(term)), ef_minus(ef_plus(sums[1], ef_up_to(term))));
    return last >= 0 && turns.lo.digit[last] % 2 ? ef_minus(x) : x;
}

static ef_span ef_span_sin(ef_span x) { return x.negative ? ef_minus(ef_wave(x, 1)) : ef_wave(x, 1); }

static ef_span ef_span_cos(ef_span x) { return ef_wave(x, 0); }
