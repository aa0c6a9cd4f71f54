// Each work item measures ROWS rows.

KERNEL(ITEMS) l2_norm(const GLOBAL real *RESTRICT points, GLOBAL real *RESTRICT norms, int64 size) {
    const int64 first = (GROUP_ID * ITEMS + LOCAL_ID) * ROWS, end = smaller(first + ROWS, size);
    for (int64 i = first; i < end; i += LANES) {
        realv total = 0;
        for (int axis = 0; axis < AXES; axis++) {
            realv coordinate = 0;
            if (end - i >= LANES) {
                UNROLL for (int lane = 0; lane < LANES; lane++)
                    LANE(coordinate, lane) = points[(i + lane) * AXES + axis];
            } else {
                for (int lane = 0; lane < end - i; lane++) LANE(coordinate, lane) = points[(i + lane) * AXES + axis];
            }
            total += coordinate * coordinate;
        }
        store_part(norms + i, end - i, sqrt(total));
    }
}
