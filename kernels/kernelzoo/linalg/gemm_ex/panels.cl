// On a CPU, where a work group is one work item. `pack` widens a factor into panels, each `width` lines by all
// of k. `multiply` keeps a tile of c in registers while two panels stream past.

#define PANEL_COLUMNS (2 * LANES)
// A tile takes three quarters of the registers.
#ifdef __AVX512F__
#define TILE_ROWS PANEL_ROWS
#define TILE_LINES 2
#else
#define TILE_ROWS (PANEL_ROWS / 2)
#define TILE_LINES 1
#endif
#define FOR_TILE(i, j) UNROLL for (int i = 0; i < TILE_ROWS; i++) UNROLL for (int j = 0; j < TILE_LINES; j++)

// A panel that overhangs repeats the last line, whose products are never stored.
#define COPY_STEPS(width, format)                                                                            \
    for (int64 step = front; step < end; step++)                                                             \
        for (int line = 0; line < width; line++)                                                             \
            to[step * width + line] =                                                                        \
                read_element(factor, origin + min(line, last) * line_stride + step * step_stride, format)

KERNEL(1) pack(FACTOR_PARAMETERS, GLOBAL real *RESTRICT packed, int width) {
    const int64 panels = (lines + width - 1) / width, slices = (k + DEPTH - 1) / DEPTH;
    const int64 item = GROUP_ID / panels / slices, panel = GROUP_ID % panels;
    const int64 front = GROUP_ID / panels % slices * DEPTH, end = smaller(front + DEPTH, k);
    const int64 origin = item * item_stride + panel * width * line_stride;
    const int last = smaller(width, lines - panel * width) - 1;
    GLOBAL real *to = packed + (item * panels + panel) * k * width;
    if (format != FORMAT_REAL)
        COPY_STEPS(width, format);
    else if (width != PANEL_COLUMNS || line_stride != 1)
        COPY_STEPS(width, FORMAT_REAL);
    else
        for (int64 step = front; step < end; step++)
            UNROLL for (int j = 0; j < 2; j++)
                ((GLOBAL realv *)to)[2 * step + j] = load_part(
                    (const GLOBAL real *)factor + origin + step * step_stride + j * LANES, last + 1 - j * LANES);
}

// Bytes are multiplied as floats, which is exact over a slice of k. The slices add up as integers.
#if REAL_BYTES == 4
#define ADD_WHOLE(totals, x) as_float16(as_uint16(totals) + as_uint16(convert_int16(x)))
#define AS_WHOLE(total) as_int(total)
#else
#define ADD_WHOLE(totals, x) (x)
#define AS_WHOLE(total) 0
#endif

KERNEL(1) multiply(RESULT_PARAMETERS, const GLOBAL real *left, const GLOBAL realv *right, int64 k, int64 share) {
    // A work group has `share` rows and columns, whose panels fit the second-level cache.
    const int64 across = (n + share - 1) / share, down = (m + share - 1) / share;
    const int64 item = GROUP_ID / across / down;
    const int64 top = GROUP_ID / across % down * share, first_column = GROUP_ID % across * share;
    left += item * ((m + PANEL_ROWS - 1) / PANEL_ROWS) * PANEL_ROWS * k;
    right += item * ((n + PANEL_COLUMNS - 1) / PANEL_COLUMNS) * 2 * k;
    for (int64 column = first_column; column < smaller(first_column + share, n); column += TILE_LINES * LANES)
        for (int64 row = top; row < smaller(top + share, m); row += TILE_ROWS) {
            const GLOBAL real *a = left + row / PANEL_ROWS * PANEL_ROWS * k + row % PANEL_ROWS;
            const GLOBAL realv *b = right + column / PANEL_COLUMNS * 2 * k + column / LANES % 2;
            lanes totals[TILE_ROWS][TILE_LINES];
            FOR_TILE(i, j) totals[i][j].whole = 0;
            for (int64 front = 0; front < k; front += DEPTH) {
                realv sums[TILE_ROWS][TILE_LINES];
                FOR_TILE(i, j) sums[i][j] = 0;
                for (int steps = smaller(DEPTH, k - front); steps; steps--, a += PANEL_ROWS, b += 2)
                    FOR_TILE(i, j) sums[i][j] += a[i] * b[j];
                FOR_TILE(i, j) totals[i][j].whole =
                    is_whole ? ADD_WHOLE(totals[i][j].whole, sums[i][j]) : totals[i][j].whole + sums[i][j];
            }
            for (int i = 0; i < smaller(TILE_ROWS, m - row); i++)
                for (int j = 0; j < TILE_LINES; j++) {
                    const int64 position = (item * m + row + i) * ldc + column + j * LANES;
                    const int count = smaller(LANES, n - column - j * LANES);
                    if (format == FORMAT_REAL && !is_whole) {
                        realv x = alpha * totals[i][j].whole;
                        if (beta != 0) x += beta * load_part((GLOBAL real *)c + position, count);
                        store_part((GLOBAL real *)c + position, count, x);
                        continue;
                    }
                    for (int lane = 0; lane < count; lane++) {
                        const real total = totals[i][j].lane[lane];
                        if (is_whole)
                            write_whole(c, position + lane, format, AS_WHOLE(total), whole_alpha, whole_beta);
                        else
                            write_real(c, position + lane, format, total, alpha, beta);
                    }
                }
        }
}
