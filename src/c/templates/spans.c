/* The most digits of 32 bits that a long number has. */
#define EF_DIGITS $digits

/* The sum of digit[k] * 2^(32 * (place - k)), over n digits. Only zero starts with a zero. */
typedef struct { int32_t place; uint32_t digit[EF_DIGITS]; } ef_size;

/* The first n digits of a longer number, rounded down or up. */
static ef_size ef_cut(const uint32_t *digits, int count, int32_t place, int n, int up) {
    ef_size size = {INT32_MIN / 4, {0}};
    int is_inexact = 0, k;
    for (; count > 0 && digits[0] == 0; count--, place--) digits++;
    if (count > 0) size.place = place;
    for (k = 0; k < count; k++) {
        if (k < n) size.digit[k] = digits[k];
        else is_inexact |= digits[k] != 0;
    }
    if (!up || !is_inexact) return size;
    for (k = n - 1; k >= 0; k--)
        if (++size.digit[k] != 0) return size;
    size.digit[0] = 1;
    size.place++;
    return size;
}

static int ef_is_less(const ef_size *a, const ef_size *b) {
    if (a->place != b->place) return a->place < b->place;
    for (int k = 0; k < EF_DIGITS; k++)
        if (a->digit[k] != b->digit[k]) return a->digit[k] < b->digit[k];
    return 0;
}

/* a + sign * b, which is not negative. From n + 2 places below, a term only shows which way to round. */
static ef_size ef_size_add(const ef_size *a, int sign, const ef_size *b, int n, int up) {
    const ef_size *high = a->place < b->place ? b : a, *low = high == a ? b : a;
    const int gap = high->place - low->place > n + 2 ? n + 2 : (int)(high->place - low->place);
    uint32_t digits[2 * EF_DIGITS + 3] = {0};
    int64_t carry = 0;
    for (int k = gap + n - 1; k >= 0; k--) {
        if (k < n) carry += high->digit[k];
        if (k >= gap) carry += sign * (int64_t)low->digit[k - gap];
        digits[k + 1] = (uint32_t)carry;
        carry = carry < 0 ? -1 : carry >> 32;
    }
    digits[0] = (uint32_t)carry;
    return ef_cut(digits, gap + n + 1, high->place + 1, n, up);
}

static ef_size ef_size_mul(const ef_size *a, const ef_size *b, int n, int up) {
    uint32_t digits[2 * EF_DIGITS] = {0};
    for (int j = n - 1; j >= 0; j--) {
        uint64_t carry = 0;
        for (int k = n - 1; k >= 0; k--) {
            carry += (uint64_t)a->digit[j] * b->digit[k] + digits[j + k + 1];
            digits[j + k + 1] = (uint32_t)carry;
            carry >>= 32;
        }
        digits[j] = (uint32_t)carry;
    }
    return ef_cut(digits, 2 * n, a->place + b->place + 1, n, up);
}

/* Long division. The guess at each digit is never too large, and at most one too small. */
static ef_size ef_size_div(const ef_size *a, const ef_size *b, int n, int up) {
    const double divisor = b->digit[0] + b->digit[1] * 0x1p-32 + b->digit[2] * 0x1p-64;
    uint32_t rest[2 * EF_DIGITS + 1] = {0}, digits[EF_DIGITS + 2] = {0};
    for (int k = 0; k < n; k++) rest[k + 1] = a->digit[k];
    for (int j = 0; j <= n; j++) {
        const double guess = (rest[j] * 0x1p32 + rest[j + 1] + rest[j + 2] * 0x1p-32) / divisor;
        for (uint32_t times = guess > 1 ? (uint32_t)(guess - 0.5) : 0;; times = 1) {
            uint64_t owed = 0;
            int k;
            for (k = n; k > 0; k--) {
                const uint64_t taken = (uint64_t)times * b->digit[k - 1] + owed;
                owed = (taken >> 32) + (rest[j + k] < (uint32_t)taken);
                rest[j + k] -= (uint32_t)taken;
            }
            rest[j] -= (uint32_t)owed;
            digits[j] += times;
            while (k < n - 1 && rest[j + k + 1] == b->digit[k]) k++;
            if (rest[j] == 0 && rest[j + k + 1] < b->digit[k]) break;
        }
    }
    for (int k = n + 1; k <= 2 * n; k++) digits[n + 1] |= rest[k];
    return ef_cut(digits, n + 2, a->place - b->place, n, up);
}

/* A real number, whose magnitude is either lo = hi, or strictly between the two. Each operation
   rounds the ends outward to n digits. Where those are too few to go on, n is 0. */
typedef struct { int n, negative; ef_size lo, hi; } ef_span;

static ef_span ef_unknown(ef_span x) {
    x.n = 0;
    return x;
}

/* integer * 2^exponent. */
static ef_span ef_scaled(uint64_t integer, int32_t exponent, int n) {
    const int shift = (int)((uint32_t)exponent % 32);
    uint32_t digits[3];
    ef_span x;
    digits[0] = (uint32_t)(integer >> 32 >> (32 - shift));
    digits[1] = (uint32_t)(integer >> (32 - shift));
    digits[2] = (uint32_t)(integer << shift);
    x.n = n;
    x.negative = 0;
    x.lo = x.hi = ef_cut(digits, 3, (exponent - shift) / 32 + 2, 3, 0);
    return x;
}

static ef_span ef_exactly(double number, int n) {
    int32_t exponent = 0;
    const uint64_t significand = number == 0 ? 0 : ef_unpack(number, &exponent);
    ef_span x = ef_scaled(significand, exponent - 63, n);
    x.negative = number < 0;
    return x;
}

static ef_span ef_signed(ef_span x, int negative) {
    x.negative = negative;
    return x;
}

static ef_span ef_minus(ef_span x) { return ef_signed(x, !x.negative); }

static ef_span ef_plus(ef_span a, ef_span b) {
    const int sign = a.negative == b.negative ? 1 : -1;
    const ef_span *large = ef_is_less(&a.lo, &b.lo) ? &b : &a, *small = large == &a ? &b : &a;
    ef_span sum = *large;
    if (!a.n || !b.n || (sign < 0 && ef_is_less(&large->lo, &small->hi))) return ef_unknown(a);
    sum.lo = ef_size_add(&large->lo, sign, sign < 0 ? &small->hi : &small->lo, a.n, 0);
    sum.hi = ef_size_add(&large->hi, sign, sign < 0 ? &small->lo : &small->hi, a.n, 1);
    return sum;
}

static ef_span ef_times(ef_span a, ef_span b) {
    if (!a.n || !b.n) return ef_unknown(a);
    a.lo = ef_size_mul(&a.lo, &b.lo, a.n, 0);
    a.hi = ef_size_mul(&a.hi, &b.hi, a.n, 1);
    return ef_signed(a, a.negative != b.negative);
}

static ef_span ef_over(ef_span a, ef_span b) {
    if (!a.n || !b.n || b.lo.digit[0] == 0) return ef_unknown(a);
    a.lo = ef_size_div(&a.lo, &b.hi, a.n, 0);
    a.hi = ef_size_div(&a.hi, &b.lo, a.n, 1);
    return ef_signed(a, a.negative != b.negative);
}

/* The first 64 bits, as `ef_pack` takes them. The size is not zero. */
static uint64_t ef_top_bits(const ef_size *size, int32_t *exponent, int *has_more) {
    uint64_t top = (uint64_t)size->digit[0] << 32 | size->digit[1];
    uint32_t next = size->digit[2];
    for (*exponent = 32 * size->place + 31; !(top >> 63); --*exponent, next <<= 1)
        top = top << 1 | next >> 31;
    *has_more = next != 0;
    for (int k = 3; k < EF_DIGITS; k++) *has_more |= size->digit[k] != 0;
    return top;
}

/* Takes away all whole turns of 2^exponent but one, as `ef_pack` does within its 64 bits. */
static ef_size ef_unwound(ef_size size, int32_t exponent) {
    const ef_size turn = ef_scaled(1, exponent, 3).lo;
    const int32_t first = size.place - turn.place;
    if (ef_is_less(&size, &turn)) return size;
    if (first >= EF_DIGITS) return turn;
    size.digit[first] = turn.digit[0] | (size.digit[first] & (turn.digit[0] - 1));
    return ef_cut(size.digit + first, EF_DIGITS - (int)first, turn.place, EF_DIGITS, 0);
}

/* Rounds the lower or the upper end. An open end stands for the numbers just inside it. */
static double ef_round_end(ef_span x, int is_upper, const ef_rounding *to) {
    const int is_open = ef_is_less(&x.lo, &x.hi);
    ef_size *end = is_upper ? &x.hi : &x.lo;
    int32_t exponent;
    int has_more;
    uint64_t top;
    if (end->digit[0] == 0) return is_open ? ef_pack(x.negative, UINT64_MAX, -2000, to) : 0;
    if (to->wraps) *end = ef_unwound(*end, to->emin);
    top = ef_top_bits(end, &exponent, &has_more);
    if (is_open && is_upper && !has_more && !(--top >> 63)) {
        top <<= 1;
        exponent--;
    }
    return ef_pack(x.negative, top | (uint64_t)(is_open || has_more), exponent, to);
}

/* Whether all of a function's span rounds alike, and to what. Where results wrap, that is NaN
   beyond the codes of 114 bits, and otherwise the span must be shorter than a step. */
static int ef_span_settles(ef_span x, const ef_rounding *to, double *result) {
    double other;
    if (!x.n) return 0;
    if (to->wraps) {
        const int32_t last_place = to->emin - to->precision + 1;
        const ef_size step = ef_scaled(1, last_place, 3).lo, width = ef_size_add(&x.hi, -1, &x.lo, x.n, 1);
        ef_size end = ef_scaled(1, last_place + 113, 3).lo;
        if (!x.negative) end = ef_size_add(&end, -1, &step, 5, 0);
        *result = EF_NAN;
        if (ef_is_less(&end, &x.hi)) return ef_is_less(&end, &x.lo);
        if (!ef_is_less(&width, &step)) return 0;
    }
    *result = ef_round_end(x, 0, to);
    other = ef_round_end(x, 1, to);
    return *result == other || (*result != *result && other != other);
}

/* Five digits hold the product of two doubles. */
static ef_span ef_product(double a, double b, int n) {
    ef_span product = ef_times(ef_exactly(a, 5), ef_exactly(b, 5));
    product.n = n;
    return product;
}

/* a * b + c, rounded once. The product is exact, so the ends of the sum are neighbours. A result
   that wraps needs its last bits however large it is, and EF_DIGITS are enough for those. */
static double ef_wide_fma(double a, double b, double c, const ef_rounding *to) {
    const int n = to->wraps ? EF_DIGITS : 5;
    if (!ef_is_finite(a) || !ef_is_finite(b)) return ef_round(a * b + c, to);
    if (!ef_is_finite(c)) return ef_round(c, to);
    return ef_round_end(ef_plus(ef_product(a, b, n), ef_exactly(c, n)), 0, to);
}

static double ef_wide_add(double a, double b, const ef_rounding *to) { return ef_wide_fma(a, 1, b, to); }

static double ef_wide_mul(double a, double b, const ef_rounding *to) { return ef_wide_fma(a, b, 0, to); }

static double ef_wide_div(double a, double b, const ef_rounding *to) {
    const int n = to->wraps ? EF_DIGITS : 4;
    if (!ef_is_finite(a) || !ef_is_finite(b) || b == 0) return ef_round(ef_div64(a, b), to);
    return ef_round_end(ef_over(ef_exactly(a, n), ef_exactly(b, n)), 0, to);
}

/* a * b + c, rounded once. Some libraries' fma rounds twice, so it is never called. */
static double ef_fma64(double a, double b, double c) {
#if defined(__GNUC__) && (defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__))
    (void)ef_wide_fma;
    return __builtin_fma(a, b, c);
#else
    static const ef_rounding nearest = {
        .precision = 53, .emin = -1022, .lowest = -DBL_MAX, .largest = DBL_MAX, .overflow = EF_INFINITY, .mode = EF_EVEN};
    return ef_wide_fma(a, b, c, &nearest);
#endif
}

/* An exact sum of products, which EF_DIGITS hold, and the sum of those that aren't finite. */
typedef struct { ef_span finite; double others; } ef_total;

static void ef_add_exactly(ef_total *total, double a, double b) {
    if (!ef_is_finite(a) || !ef_is_finite(b)) total->others += a * b;
    else total->finite = ef_plus(total->finite, ef_product(a, b, EF_DIGITS));
}

static double ef_round_total(const ef_total *total, const ef_rounding *to) {
    return total->others != 0 ? ef_round(total->others, to) : ef_round_end(total->finite, 0, to);
}
