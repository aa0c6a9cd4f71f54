// Products over the planes of rings, for a device without a BLAS. A slab is one group's planes in one ring.

KERNEL(ITEMS) clear(GLOBAL real *array, int64 size) {
    FOR(i, CLEARED) {
        const int64 at = ((GROUP_ID * CLEARED + i) * ITEMS + LOCAL_ID) * LANES;
        store_part(array + at, size - at, 0);
    }
}

// Two vectors at a time give a CPU enough sums to hide the latency of a multiply-add.
#if LANES > 1 && defined(__AVX512F__)
#define WIDE 2
#else
#define WIDE 1
#endif

BUSY_KERNEL multiply(const GLOBAL real *matrices, const GLOBAL real *bias, INPUT source, OUTPUT target,
                     int64 source_offset, int64 target_offset, int64 groups, int64 rows, int64 columns,
                     int64 across, int64 down, int64 along, int64 slabs, int64 pitch, int64 has_bias,
                     int64 adds) {
    const int64 bands = (rows + ROWS - 1) / ROWS, slab = MY_ROW(pitch) / bands;
    if (slab >= slabs) return;
    const int top = MY_ROW(pitch) % bands * ROWS, group = slab % groups;
    int starts[ROWS];  // rows that overhang repeat the last one, and are not stored
    FOR(i, ROWS) starts[i] = smaller(top + i, rows - 1) * down;
    FOR_MY_COLUMNS(column, pitch) {
        if (column / LANES % WIDE) continue;
        const int second = column + LANES < pitch ? LANES : 0;
        const GLOBAL real *a = matrices + group * across;
        const GLOBAL real *b = source + source_offset + slab * columns * pitch + column;
        realv sums[ROWS][WIDE];
        FOR(i, ROWS) FOR(j, WIDE) sums[i][j] = 0;
        for (int step = 0; step < columns; step++, a += along, b += pitch)
            FOR(i, ROWS) FOR(j, WIDE) sums[i][j] += a[starts[i]] * LOAD(b + j * second);
        FOR(i, ROWS) FOR(j, WIDE) {
            if (top + i >= rows || (j && !second)) continue;
            GLOBAL real *c = target + target_offset + (slab * rows + top + i) * pitch + column + j * LANES;
            if (has_bias) sums[i][j] += bias[group * rows + top + i];
            if (adds) sums[i][j] += LOAD(c);
            STORE(c, sums[i][j]);
        }
    }
}

// A work group sums a square piece of one group's outer product, over one share of the slabs.
BUSY_KERNEL outer(INPUT left, INPUT right, OUTPUT sums, int64 left_offset, int64 right_offset, int64 groups,
                  int64 rows, int64 columns, int64 slabs, int64 shares, int64 pitch, int64 length) {
    const int down = (rows + SQUARE - 1) / SQUARE, along = (columns + SQUARE - 1) / SQUARE;
    const int top = GROUP_ID % down * SQUARE, side = GROUP_ID / down % along * SQUARE;
    const int64 matrix = GROUP_ID / down / along, share = matrix / groups;
    realv piece[SQUARE][SQUARE];
    FOR(i, SQUARE) FOR(j, SQUARE) piece[i][j] = 0;
    for (int64 member = share * slabs / shares; member < (share + 1) * slabs / shares; member++) {
        const int64 slab = member * groups + matrix % groups;
        const GLOBAL real *a[SQUARE], *b[SQUARE];
        FOR(i, SQUARE) {
            a[i] = left + left_offset + (slab * rows + smaller(top + i, rows - 1)) * pitch;
            b[i] = right + right_offset + (slab * columns + smaller(side + i, columns - 1)) * pitch;
        }
        int at = LOCAL_ID * LANES;
        for (; at + LANES <= length; at += ITEMS * LANES)
            FOR(i, SQUARE) FOR(j, SQUARE) piece[i][j] += LOAD(a[i] + at) * LOAD(b[j] + at);
        if (at < length)
            FOR(i, SQUARE) {
                const realv part = load_part(a[i] + at, length - at);
                FOR(j, SQUARE) piece[i][j] += part * LOAD(b[j] + at);
            }
    }
    GLOBAL real *to = sums + (matrix * rows + top) * columns + side;
#if LANES == 1
    LOCAL_ARRAY real parts[ITEMS][SQUARE * SQUARE + 1];  // the padding spreads the writes over the banks
    FOR(i, SQUARE) FOR(j, SQUARE) parts[LOCAL_ID][i * SQUARE + j] = piece[i][j];
    BARRIER();
    const int i = LOCAL_ID / SQUARE, j = LOCAL_ID % SQUARE;
    if (i < SQUARE && top + i < rows && side + j < columns) {
        real total = 0;
        for (int item = 0; item < ITEMS; item++) total += parts[item][LOCAL_ID];
        to[i * columns + j] = total;
    }
#else
    FOR(i, SQUARE) FOR(j, SQUARE) {
#if LANES == 16
        const JOIN(REAL_NAME, 8) eight = piece[i][j].lo + piece[i][j].hi;
#else
        const realv eight = piece[i][j];
#endif
        const JOIN(REAL_NAME, 4) four = eight.lo + eight.hi;
        if (top + i < rows && side + j < columns) to[i * columns + j] = (four.x + four.z) + (four.y + four.w);
    }
#endif
}

KERNEL(ITEMS) add_shares(INPUT sums, OUTPUT total, int64 groups, int64 rows, int64 columns, int64 across,
                         int64 down, int64 along, int64 shares) {
    const int64 row = MY_ROW(columns);
    if (row >= groups * rows) return;
    GLOBAL real *to = total + row / rows * across + row % rows * down;
    FOR_MY_COLUMNS(column, columns) {
        union {
            realv whole;
            real lane[LANES];
        } sum = {0};
        for (int64 share = 0; share < shares; share++)
            sum.whole += load_part(sums + (share * groups * rows + row) * columns + column, columns - column);
        for (int lane = 0; lane < LANES && column + lane < columns; lane++)
            to[(column + lane) * along] += sum.lane[lane];
    }
}
