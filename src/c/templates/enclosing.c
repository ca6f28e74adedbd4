    for (int n = 4; n <= EF_DIGITS && n <= 48; n += n < 16 ? 4 : 16) {
        const ef_span s = ef_exactly(x, n);
        const ef_span result = $formula;
        if (ef_span_settles(result, $rounding, &y)) return y;
    }
    return EF_NAN; /* No x is known to get here. */
