// On a GPU, the passes before and after `gemm/tiled.cl`, which takes dense row-major reals or integers.

// A work group turns a square through local memory, so that its reads and its writes both coalesce.
KERNEL(ITEMS)
widen(FACTOR_PARAMETERS, GLOBAL real *dense, int64 dense_line_stride, int64 dense_step_stride, int is_whole) {
    LOCAL_ARRAY real square[SQUARE][SQUARE + 1];
    const unsigned across = (k + SQUARE - 1) / SQUARE, down = (lines + SQUARE - 1) / SQUARE, group = GROUP_ID;
    const int64 item = group / across / down;
    const int64 first_line = (int64)(group / across % down) * SQUARE, front = (int64)(group % across) * SQUARE;
    const int near = LOCAL_ID % SQUARE;
    for (int far = LOCAL_ID / SQUARE; far < SQUARE; far += ITEMS / SQUARE) {
        const int line = step_stride == 1 ? far : near, step = step_stride == 1 ? near : far;
        const int64 position = (first_line + line) * line_stride + (front + step) * step_stride;
        if (first_line + line < lines && front + step < k)
            square[line][step] = read_element(factor, item * item_stride + position, format);
    }
    BARRIER();
    for (int far = LOCAL_ID / SQUARE; far < SQUARE; far += ITEMS / SQUARE) {
        const int line = dense_step_stride == 1 ? far : near, step = dense_step_stride == 1 ? near : far;
        const int64 position =
            item * lines * k + (first_line + line) * dense_line_stride + (front + step) * dense_step_stride;
        if (first_line + line >= lines || front + step >= k) continue;
        if (is_whole)
            ((GLOBAL int *)dense)[position] = (int)square[line][step];
        else
            dense[position] = square[line][step];
    }
}

KERNEL(ITEMS) finish(RESULT_PARAMETERS, const GLOBAL real *sums, int64 count) {
    const int64 index = GROUP_ID * ITEMS + LOCAL_ID;
    if (index >= count) return;
    const int64 position = index / n * ldc + index % n;
    if (is_whole)
        write_whole(c, position, format, ((const GLOBAL int *)sums)[index], whole_alpha, whole_beta);
    else
        write_real(c, position, format, sums[index], alpha, beta);
}
