static int ef_test_$what(void) {
    int ef_passes = 1;
    for (int32_t ef_point = 0; ef_point < $points; ef_point++) {
        /* `volatile` keeps the compiler from working the test out in the processor's place. */
        const volatile int32_t ef_start = ef_point * $inputs;
        const $type *ef_wanted = $wanted + ef_point * $outputs;
        $type ef_got[$outputs];
        $tested($given + ef_start, ef_got);
        for (int32_t ef_k = 0; ef_k < $outputs; ef_k++) ef_passes &= $same;
    }
    return ef_passes;
}
