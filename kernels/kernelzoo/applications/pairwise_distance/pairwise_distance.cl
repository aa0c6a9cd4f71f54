// `across` work items share a band of rows, and take its vectors of columns in turn.

FUNCTION real sum_of_squares(const GLOBAL real *values, int64 count) {
    realv total = 0;
    for (int64 i = 0; i < count; i += LANES) {
        const realv part = load_part(values + i, count - i);
        total += part * part;
    }
    return sum_lanes(total);
}

// Whether a band needs no care, as `ranges.py` says. Where an item has one column, looking would not pay.
FUNCTION bool is_ordinary(const GLOBAL real *rows, int64 count, const GLOBAL real *second, int64 width) {
#if LANES == 1
    return false;
#else
    const real total = sum_of_squares(rows, count * AXES) + sum_of_squares(second, width * AXES);
    return REAL(0x1p-50) * (count + width) * AXES < total && total < REAL(0x1p100);
#endif
}

FUNCTION realv careful_distances(const GLOBAL real *point, const GLOBAL real *columns, int64 stride) {
    const realv squares = squares_to(point, columns, stride);
    realv total = squares;
    if (ANY_UNSOUND(squares)) {
        total = 0;
        _Pragma("unroll 1") for (int axis = 0; axis < AXES; axis++) { // unrolled, it would spill on a GPU
            const realv difference = load_whole_vector(columns + axis * stride) - point[axis];
            const realv scaled = difference * rescaling(squares, VAST);
            total += scaled * scaled;
        }
    }
    return sqrt(total) * rescaling(squares, 1 / VAST);
}

#define FILL_BAND(values)                                         \
    for (int64 i = top; i < bottom; i++)                          \
        for (int64 j = left; j < width; j += across * LANES) store_part(distances + i * width + j, width - j, values)

KERNEL(ITEMS) pairwise_distance(const GLOBAL real *RESTRICT first, const GLOBAL real *RESTRICT second,
                                const GLOBAL real *RESTRICT columns, GLOBAL real *RESTRICT distances, int64 rows,
                                int64 width, int64 stride, int64 across) {
    const int64 top = ITEM / across * BAND, bottom = smaller(top + BAND, rows), left = ITEM % across * LANES;
    if (is_ordinary(first + top * AXES, bottom - top, second, width)) {
        FILL_BAND(sqrt(squares_to(first + i * AXES, columns + j, stride)));
    } else {
        FILL_BAND(careful_distances(first + i * AXES, columns + j, stride));
    }
}
