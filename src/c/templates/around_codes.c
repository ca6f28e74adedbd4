/* Gives 0 if an input has no code, as NaN has none. */
static int ef_quantize(const $outer *inputs, $input_code *outputs) {
$quantize    return 1;
}

static void ef_dequantize(const $output_code *inputs, $outer *outputs) {
$dequantize}

void $net(const $outer *inputs, $outer *outputs) {
    $input_code ef_given[$inputs];
    $output_code ef_got[$outputs];
    if (ef_quantize(inputs, ef_given)) {
        $net_codes(ef_given, ef_got);
        ef_dequantize(ef_got, outputs);
    } else {
        for (int32_t i = 0; i < $outputs; i++) outputs[i] = EF_NAN;
    }
}
