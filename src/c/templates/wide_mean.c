double lanes[4] = {0}, sum = 0;
for (int32_t k = 0; k < $n; k++) {
    const double x = $x;
    if (k >= $n / 4 * 4) sum += x;
    else lanes[k % 4] += x;
    if (k + 1 == $n / 4 * 4) sum = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}
