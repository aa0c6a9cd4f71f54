// The matrix product on a GPU. A work group computes ROWS x COLUMNS of c, and each of its ITEMS work items
// keeps ITEM_ROWS x ITEM_COLUMNS of that in registers. Slices of DEPTH along k pass through two buffers in
// local memory: the next is fetched while this one is multiplied, which takes one barrier a slice.

// An item's rows and columns come in runs of 16 bytes, spread over the tile, so that one instruction reads a
// run from local memory and neighbouring items read neighbouring runs.
#define RUN (16 / REAL_BYTES)
#define ITEMS_DOWN (ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (COLUMNS / ITEM_COLUMNS)
#define SPREAD(item, items, i) (((i) / RUN * (items) + (item)) * RUN + (i) % RUN)
// A warp covers 4 x 8 items, which shares more of its reads than a row of 32 would.
#define WARP_ACROSS 8
// What each item copies of a slice, and how many rows of a or b lie between its copies.
#define A_COPIES (ROWS * DEPTH / ITEMS)
#define A_STRIDE (ITEMS / DEPTH)
#define B_COPIES (COLUMNS * DEPTH / ITEMS)
#define B_STRIDE (ITEMS / COLUMNS)

RESIDENT_KERNEL(ITEMS, RESIDENT)
gemm(const GLOBAL real *RESTRICT a, const GLOBAL real *RESTRICT b, GLOBAL real *RESTRICT c, int64 m, int64 n,
     int64 k) {
    // a is transposed on its way in. The padding spreads those writes over the banks.
    LOCAL_ARRAY real slice_a[2][DEPTH][ROWS + RUN];
    LOCAL_ARRAY real slice_b[2][DEPTH][COLUMNS];

    const unsigned across = (n + COLUMNS - 1) / COLUMNS;
    const int64 top = (int64)((unsigned)GROUP_ID / across) * ROWS;
    const int64 left = (int64)((unsigned)GROUP_ID % across) * COLUMNS;
    const int rows = m - top < ROWS ? m - top : ROWS, columns = n - left < COLUMNS ? n - left : COLUMNS;

    const unsigned item = LOCAL_ID;
    const int item_row = item / WARP_ACROSS % ITEMS_DOWN;
    const int item_column = item / WARP_ACROSS / ITEMS_DOWN * WARP_ACROSS + item % WARP_ACROSS;
    const int a_row = item / DEPTH, a_step = item % DEPTH;
    const int b_step = item / COLUMNS, b_column = item % COLUMNS;
    const GLOBAL real *from_a = a + (top + a_row) * k + a_step;
    const GLOBAL real *from_b = b + b_step * n + left + b_column;

    real sums[ITEM_ROWS][ITEM_COLUMNS];
    UNROLL for (int i = 0; i < ITEM_ROWS; i++)
        UNROLL for (int j = 0; j < ITEM_COLUMNS; j++) sums[i][j] = 0;

    // The first pass only fetches and the last only multiplies. Whatever lies outside a or b is zero.
    int buffer = 0;
    for (int64 remaining = k; remaining > -DEPTH; remaining -= DEPTH) {
        const int depth = remaining < DEPTH ? remaining : DEPTH;
        real next_a[A_COPIES], next_b[B_COPIES];
        UNROLL for (int i = 0; i < A_COPIES; i++)
            next_a[i] = a_step < depth && a_row + i * A_STRIDE < rows ? from_a[i * A_STRIDE * k] : 0;
        UNROLL for (int i = 0; i < B_COPIES; i++)
            next_b[i] = b_step + i * B_STRIDE < depth && b_column < columns ? from_b[i * B_STRIDE * n] : 0;
        from_a += DEPTH;
        from_b += DEPTH * n;

        if (remaining < k) {
            UNROLL for (int step = 0; step < DEPTH; step++) {
                real part_a[ITEM_ROWS], part_b[ITEM_COLUMNS];
                UNROLL for (int i = 0; i < ITEM_ROWS; i++)
                    part_a[i] = slice_a[buffer][step][SPREAD(item_row, ITEMS_DOWN, i)];
                UNROLL for (int j = 0; j < ITEM_COLUMNS; j++)
                    part_b[j] = slice_b[buffer][step][SPREAD(item_column, ITEMS_ACROSS, j)];
                UNROLL for (int i = 0; i < ITEM_ROWS; i++)
                    UNROLL for (int j = 0; j < ITEM_COLUMNS; j++) sums[i][j] += part_a[i] * part_b[j];
            }
        }

        buffer ^= 1;
        UNROLL for (int i = 0; i < A_COPIES; i++) slice_a[buffer][a_step][a_row + i * A_STRIDE] = next_a[i];
        UNROLL for (int i = 0; i < B_COPIES; i++) slice_b[buffer][b_step + i * B_STRIDE][b_column] = next_b[i];
        BARRIER();
    }

    UNROLL for (int i = 0; i < ITEM_ROWS; i++) {
        const int row = SPREAD(item_row, ITEMS_DOWN, i);
        UNROLL for (int j = 0; j < ITEM_COLUMNS; j++) {
            const int column = SPREAD(item_column, ITEMS_ACROSS, j);
            if (row < rows && column < columns) c[(top + row) * n + left + column] = sums[i][j];
        }
    }
}
