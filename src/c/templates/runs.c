/* $what, correctly rounded, on codes. */
static int64_t $name(int64_t x) {
    int32_t first = 0;
    for (int32_t count = $count; count > 1; count -= count / 2)
        if (x >= $starts[first + count / 2]) first += count / 2;
    return $results[first];
}
