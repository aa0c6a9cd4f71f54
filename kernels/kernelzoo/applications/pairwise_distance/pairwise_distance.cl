// `across` work items share a band of rows, and take its vectors of columns in turn.

KERNEL(ITEMS) pairwise_distance(const GLOBAL real *RESTRICT first, const GLOBAL real *RESTRICT columns,
                                GLOBAL real *RESTRICT distances, int64 rows, int64 width, int64 stride,
                                int64 across) {
    const int64 top = ITEM / across * BAND, left = ITEM % across * LANES;
    for (int64 i = top; i < smaller(top + BAND, rows); i++)
        for (int64 j = left; j < width; j += across * LANES)
            store_part(distances + i * width + j, width - j, sqrt(squares_to(first + i * AXES, columns + j, stride)));
}
