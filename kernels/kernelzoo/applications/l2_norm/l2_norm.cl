// Each work item measures ROWS rows. With many, it takes care only if a sum has overflowed or all are tiny.

// The sums of squares of at most `count` rows.
FUNCTION realv squares_of(const GLOBAL real *rows, int64 count, realv scale) {
    realv total = 0;
    for (int axis = 0; axis < AXES; axis++) {
        realv coordinate = 0;
        if (count >= LANES) {
            UNROLL for (int lane = 0; lane < LANES; lane++) LANE(coordinate, lane) = rows[lane * AXES + axis];
        } else {
            for (int lane = 0; lane < count; lane++) LANE(coordinate, lane) = rows[lane * AXES + axis];
        }
        coordinate *= scale;
        total += coordinate * coordinate;
    }
    return total;
}

KERNEL(ITEMS) l2_norm(const GLOBAL real *RESTRICT points, GLOBAL real *RESTRICT norms, int64 size) {
    const int64 first = ITEM * ROWS, end = smaller(first + ROWS, size);
#if ROWS > 1
    realv all = 0;
    for (int64 i = first; i < end; i += LANES) {
        const realv squares = squares_of(points + i * AXES, end - i, 1);
        store_part(norms + i, end - i, sqrt(squares));
        all += squares;
    }
    const real total = sum_lanes(all);
    if (REAL(0x1p-50) < total && total < FAR) return;
#endif
    for (int64 i = first; i < end; i += LANES) {
        const realv squares = squares_of(points + i * AXES, end - i, 1);
        realv sound = squares;
        if (ANY_UNSOUND(squares)) sound = squares_of(points + i * AXES, end - i, rescaling(squares, VAST));
        store_part(norms + i, end - i, sqrt(sound) * rescaling(squares, 1 / VAST));
    }
}
