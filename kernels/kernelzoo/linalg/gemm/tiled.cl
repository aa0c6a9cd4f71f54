// The matrix product on a GPU. A work group computes ROWS x COLUMNS of c, and each of its ITEMS work items
// keeps ITEM_ROWS x ITEM_COLUMNS of that in registers. Slices of DEPTH along k pass through two buffers in
// local memory, and steps of a slice through two sets of registers, so every read overlaps arithmetic.

// Global memory is accessed CHUNK reals at a time. CHUNK divides n and k.
typedef struct __attribute__((aligned(CHUNK * REAL_BYTES))) {
    real lane[CHUNK];
} chunk;

// An item's rows and columns come in runs of 16 bytes, spread over the tile, so that one instruction reads a
// run from local memory and neighbouring items read neighbouring runs.
#define RUN (16 / REAL_BYTES)
typedef struct __attribute__((aligned(16))) {
    real lane[RUN];
} run;
#define ITEMS_DOWN (ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (COLUMNS / ITEM_COLUMNS)
#define SPREAD(item, items, i) (((i) / RUN * (items) + (item)) * RUN + (i) % RUN)
// A warp covers 4 x 8 items, which share more of their reads than a row of 32 would.
#define WARP_ACROSS 8
// The chunks that each item copies of a slice, and the rows of a or b from one to the next.
#define A_STRIDE (ITEMS * CHUNK / DEPTH)
#define A_COPIES (ROWS / A_STRIDE)
#define B_STRIDE (ITEMS * CHUNK / COLUMNS)
#define B_COPIES (DEPTH / B_STRIDE)

#define FOR(i, count) UNROLL for (int i = 0; i < (count); i++)

#define WRITE_SLICE()                                                                                        \
    FOR(i, A_COPIES) FOR(j, CHUNK) slice_a[buffer][a_step + j][a_row + i * A_STRIDE] = next_a[i].lane[j];    \
    FOR(i, B_COPIES) FOR(j, CHUNK) slice_b[buffer][b_step + i * B_STRIDE][b_column + j] = next_b[i].lane[j]; \
    BARRIER()

#define READ_STEP(step)                                                                                      \
    FOR(i, ITEM_ROWS / RUN)                                                                                  \
        part_a[(step) % 2][i] = ((LOCAL run *)slice_a[buffer][step])[i * ITEMS_DOWN + item_row];             \
    FOR(j, ITEM_COLUMNS / RUN)                                                                               \
        part_b[(step) % 2][j] = ((LOCAL run *)slice_b[buffer][step])[j * ITEMS_ACROSS + item_column]

#define MULTIPLY_STEP(step)                                                                                  \
    FOR(i, ITEM_ROWS) FOR(j, ITEM_COLUMNS)                                                                   \
        sums[i][j] += part_a[(step) % 2][i / RUN].lane[i % RUN] * part_b[(step) % 2][j / RUN].lane[j % RUN]

RESIDENT_KERNEL(ITEMS, RESIDENT)
gemm(const GLOBAL real *RESTRICT a, const GLOBAL real *RESTRICT b, GLOBAL real *RESTRICT c, int64 m, int64 n,
     int64 k) {
    // a is transposed on its way in. The padding spreads those writes over the banks.
    LOCAL_ARRAY real slice_a[2][DEPTH][ROWS + RUN];
    LOCAL_ARRAY real slice_b[2][DEPTH][COLUMNS];

    const unsigned across = (n + COLUMNS - 1) / COLUMNS;
    unsigned tile = GROUP_ID;
#if BATCHED  // the grid goes on over further products, whose matrices follow the first
    const unsigned tiles = across * (unsigned)((m + ROWS - 1) / ROWS), earlier = tile / tiles;
    tile %= tiles;
    a += earlier * m * k, b += earlier * k * n, c += earlier * m * n;
#endif
    const int64 top = (int64)(tile / across) * ROWS;
    const int64 left = (int64)(tile % across) * COLUMNS;

    const unsigned item = LOCAL_ID;
    const int item_row = item / WARP_ACROSS % ITEMS_DOWN;
    const int item_column = item / WARP_ACROSS / ITEMS_DOWN * WARP_ACROSS + item % WARP_ACROSS;
    const int a_row = item * CHUNK / DEPTH, a_step = item * CHUNK % DEPTH;
    const int b_step = item * CHUNK / COLUMNS, b_column = item * CHUNK % COLUMNS;

    // The main loop checks no bounds. A tile that overhangs reads the last row or columns again, for products
    // that are never stored, and the one slice that may be short goes first, padded with zeros.
    const int first_depth = (k - 1) % DEPTH + 1;
    const GLOBAL real *from_a[A_COPIES], *from_b[B_COPIES];
    chunk next_a[A_COPIES], next_b[B_COPIES];
    FOR(i, A_COPIES) {
        from_a[i] = a + smaller(top + a_row + i * A_STRIDE, m - 1) * k + a_step;
        FOR(j, CHUNK) next_a[i].lane[j] = 0;
        if (a_step < first_depth) next_a[i] = *(const GLOBAL chunk *)from_a[i];
        from_a[i] += first_depth;
    }
    FOR(i, B_COPIES) {
        from_b[i] = b + (b_step + i * B_STRIDE) * n + smaller(left + b_column, n - CHUNK);
        FOR(j, CHUNK) next_b[i].lane[j] = 0;
        if (b_step + i * B_STRIDE < first_depth) next_b[i] = *(const GLOBAL chunk *)from_b[i];
        from_b[i] += first_depth * n;
    }

    run part_a[2][ITEM_ROWS / RUN], part_b[2][ITEM_COLUMNS / RUN];
    real sums[ITEM_ROWS][ITEM_COLUMNS];
    FOR(i, ITEM_ROWS) FOR(j, ITEM_COLUMNS) sums[i][j] = 0;
    int buffer = 0;
    WRITE_SLICE();
    READ_STEP(0);

    for (int slices_to_come = (k - 1) / DEPTH; slices_to_come >= 0; slices_to_come--) {
        if (slices_to_come > 0) {
            FOR(i, A_COPIES) next_a[i] = *(const GLOBAL chunk *)from_a[i];
            FOR(i, B_COPIES) next_b[i] = *(const GLOBAL chunk *)from_b[i];
        }
        FOR(i, A_COPIES) from_a[i] += DEPTH;
        FOR(i, B_COPIES) from_b[i] += DEPTH * n;
        FOR(step, DEPTH - 1) {
            READ_STEP(step + 1);
            MULTIPLY_STEP(step);
        }
        buffer ^= 1;
        WRITE_SLICE();
        READ_STEP(0);
        MULTIPLY_STEP(DEPTH - 1);  // DEPTH is even, so this is the other set of registers
    }

    FOR(i, ITEM_ROWS) FOR(j, ITEM_COLUMNS / CHUNK) {
        const int64 row = top + SPREAD(item_row, ITEMS_DOWN, i);
        const int64 column = left + SPREAD(item_column, ITEMS_ACROSS, j * CHUNK);
        chunk result;
        FOR(lane, CHUNK) result.lane[lane] = sums[i][j * CHUNK + lane];
        if (row < m && column < n) *(GLOBAL chunk *)(c + row * n + column) = result;
    }
}
