$real sum, waiting[$deepest] = {0};
int depth = 0;
for (int32_t k = 0; k < $n; k++) {
    sum = $product;
    for (int32_t bits = k; bits % 2; bits /= 2) sum = $joined;
    waiting[depth++] = sum;
}
if (depth == 0) depth = 1;
for (sum = $bias; depth > 0;) sum = $joined;
