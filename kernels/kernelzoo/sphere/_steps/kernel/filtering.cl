// A convolution's filters. Both directions gather, so neither needs an atomic.

// A work item takes FUNCTIONS columns of the table, which is padded to a multiple of that, for two planes.
BUSY_KERNEL expand(PATTERN, INPUT table, INPUT source, OUTPUT target, int64 offset, int64 count, int64 planes,
                   int64 functions, int64 pitch, int64 length) {
    const int bands = (functions + FUNCTIONS - 1) / FUNCTIONS, pairs = (planes + 1) / 2;
    if (MY_ROW(pitch) >= count * pairs * bands) return;
    const int row = MY_ROW(pitch), ring = poles_first(row / bands / pairs, count);
    const int function = row % bands * FUNCTIONS, plane = row / bands % pairs * 2;
    const int second = plane + 1 < planes ? pitch : 0;
    FOR_MY_COLUMNS(column, pitch) {
        const int wrapped_column = column < length ? column : column % (int)length;
        realv sums[2][FUNCTIONS];
        FOR(i, 2) FOR(k, FUNCTIONS) sums[i][k] = 0;
        for (int entry = starts[ring]; entry < starts[ring + 1]; entry++) {
            const GLOBAL real *from = source + (rings[entry] * planes + plane) * pitch;
            from += turned(wrapped_column, shifts[entry], length);
            const GLOBAL real *filters = table + (int64)entry * bands * FUNCTIONS + function;
            FOR(i, 2) FOR(k, FUNCTIONS) sums[i][k] += filters[k] * LOAD(from + i * second);
        }
        GLOBAL real *to = target + offset + ((ring * planes + plane) * functions + function) * pitch + column;
        FOR(i, 2) FOR(k, FUNCTIONS)
            if (plane + i < planes && function + k < functions)
                STORE(to + (i * functions + k) * pitch, sums[i][k]);
    }
}

BUSY_KERNEL collect(PATTERN, INPUT table, INPUT source, OUTPUT target, int64 offset, int64 count,
                    int64 planes, int64 functions, int64 pitch, int64 length) {
    if (MY_ROW(pitch) >= count * planes) return;
    const int ring = poles_first(MY_ROW(pitch) / planes, count), plane = MY_ROW(pitch) % planes;
    FOR_MY_COLUMNS(column, pitch) {
        if (column >= length) break;
        GLOBAL real *to = target + offset + (ring * planes + plane) * pitch + column;
        realv total = LOAD(to);
        for (int entry = starts[ring]; entry < starts[ring + 1]; entry++) {
            const GLOBAL real *from = source + (rings[entry] * planes + plane) * functions * pitch;
            from += turned(column, shifts[entry], length);
            realv part = 0;
            for (int k = 0; k < functions; k++) part += table[entry * functions + k] * LOAD(from + k * pitch);
            total += part;
        }
        STORE(to, total);
    }
}
