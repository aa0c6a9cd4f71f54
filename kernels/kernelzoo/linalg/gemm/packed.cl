// The matrix product on a CPU, laid out as `_blocking.py` says. A work group is one work item: a thread.

// A tile has twelve registers of sums, enough to hide the latency of a multiply-add.
#ifdef __AVX512F__
#define TILE_LINES 2
#else
#define TILE_LINES 1
#endif
#define TILE_COLUMNS (TILE_LINES * LANES)
#define FOR_TILE(i, j) UNROLL for (int i = 0; i < TILE_ROWS; i++) UNROLL for (int j = 0; j < TILE_LINES; j++)

FUNCTION void pack_a(GLOBAL real *packed, const GLOBAL real *a, int64 k, int rows, int depth) {
    for (int row = 0; row < rows; row += TILE_ROWS)
        for (int step = 0; step < depth; step++)
            // A panel that overhangs repeats the last row, whose products are never stored.
            UNROLL for (int i = 0; i < TILE_ROWS; i++) *packed++ = a[smaller(row + i, rows - 1) * k + step];
}

FUNCTION void pack_b(GLOBAL realv *packed, const GLOBAL real *b, int64 n, int columns, int depth) {
    for (int step = 0; step < depth; step++)
        for (int column = 0; column < columns; column += TILE_COLUMNS)
            UNROLL for (int j = 0; j < TILE_LINES; j++)
                packed[column / LANES * depth + step * TILE_LINES + j] =
                    load_part(b + step * n + column + j * LANES, columns - column - j * LANES);
}

FUNCTION void multiply_tile(const GLOBAL real *a, const GLOBAL realv *b, int depth, GLOBAL real *c, int64 n,
                            int rows, int columns, bool adds) {
    realv sums[TILE_ROWS][TILE_LINES];
    FOR_TILE(i, j) sums[i][j] = 0;
    for (const GLOBAL realv *end = b + depth * TILE_LINES; b != end; a += TILE_ROWS, b += TILE_LINES)
        FOR_TILE(i, j) sums[i][j] += a[i] * b[j];
    FOR_TILE(i, j) {
        if (i >= rows) continue;
        if (adds) sums[i][j] += load_part(c + i * n + j * LANES, columns - j * LANES);
        store_part(c + i * n + j * LANES, columns - j * LANES, sums[i][j]);
    }
}

KERNEL(1) gemm(const GLOBAL real *a, const GLOBAL real *b, GLOBAL real *c, GLOBAL real *scratch, int64 m,
               int64 n, int64 k, int64 share_rows, int64 share_columns, int64 packed_a_size,
               int64 scratch_size) {
    GLOBAL real *packed_a = scratch + GROUP_ID * scratch_size;
    GLOBAL realv *packed_b = (GLOBAL realv *)(packed_a + packed_a_size);
    const int64 across = (n + share_columns - 1) / share_columns;
    const int64 first_row = GROUP_ID / across * share_rows, first_column = GROUP_ID % across * share_columns;
    const int64 end_row = smaller(first_row + share_rows, m);
    const int64 end_column = smaller(first_column + share_columns, n);
    for (int64 top = first_row; top < end_row; top += BLOCK_ROWS) {
        const int rows = smaller(BLOCK_ROWS, end_row - top);
        for (int64 front = 0; front < k; front += DEPTH) {
            const int depth = smaller(DEPTH, k - front);
            pack_a(packed_a, a + top * k + front, k, rows, depth);
            for (int64 left = first_column; left < end_column; left += BLOCK_COLUMNS) {
                const int columns = smaller(BLOCK_COLUMNS, end_column - left);
                pack_b(packed_b, b + front * n + left, n, columns, depth);
                for (int row = 0; row < rows; row += TILE_ROWS)
                    for (int column = 0; column < columns; column += TILE_COLUMNS)
                        multiply_tile(packed_a + row * depth, packed_b + column / LANES * depth, depth,
                                      c + (top + row) * n + left + column, n, rows - row, columns - column,
                                      front > 0);
            }
        }
    }
}
