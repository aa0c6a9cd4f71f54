// Each of a group's ITEMS work items handles STEPS vectors, and loads them all before it stores any.
// No pointer is RESTRICT, since `a` may be an input.

KERNEL(ITEMS) triad(GLOBAL real *a, const GLOBAL real *b, const GLOBAL real *c, real scalar, int64 size) {
    const int64 first = (GROUP_ID * ITEMS * STEPS + LOCAL_ID) * LANES;
    realv results[STEPS];
    UNROLL for (int step = 0; step < STEPS; step++) {
        const int64 i = first + step * ITEMS * LANES;
        results[step] = load_part(b + i, size - i) + scalar * load_part(c + i, size - i);
    }
    UNROLL for (int step = 0; step < STEPS; step++) {
        const int64 i = first + step * ITEMS * LANES;
        if (STREAMS)
            stream_part(a + i, size - i, results[step]);
        else
            store_part(a + i, size - i, results[step]);
    }
}
