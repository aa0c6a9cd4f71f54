// A tile gives each item of a work group STEPS vectors of points, and the groups take tiles in turn. For each
// centroid, a group leaves the sum of its points' offsets from it, which nearly cancel, and then their number.

#define EACH_STEP UNROLL for (int step = 0; step < STEPS; step++)

KERNEL(ITEMS) start(const GLOBAL real *RESTRICT points, GLOBAL real *RESTRICT centroids, int64 size) {
    if (ITEM < size) centroids[ITEM] = points[ITEM];
}

// The index of each lane's nearest centroid, or -1 for a lane past the end.
FUNCTION wholev nearest_to(const GLOBAL real *columns, const GLOBAL real *centroids, int64 stride, int64 clusters) {
    realv least = FAR;
    wholev nearest = -1;
    for (whole c = 0; c < clusters; c++) {
        const realv square = squares_to(centroids + c * AXES, columns, stride);
        nearest = square < least ? (wholev)c : nearest;
        least = square < least ? square : least;
    }
    return nearest;
}

KERNEL(ITEMS) assign(const GLOBAL real *RESTRICT columns, const GLOBAL real *RESTRICT centroids,
                     GLOBAL whole *RESTRICT assignments, GLOBAL real *RESTRICT partials, int64 size, int64 stride,
                     int64 clusters, int64 groups) {
    SUMS_ITEMS;
    const int64 tile_size = ITEMS * STEPS * LANES;
    for (int64 tile = GROUP_ID; tile * tile_size < size; tile += groups) {
        const int64 first = tile * tile_size + LOCAL_ID * LANES;
        wholev nearest[STEPS];
        EACH_STEP {
            const int64 i = first + step * ITEMS * LANES;
            nearest[step] = i < size ? nearest_to(columns + i, centroids, stride, clusters) : (wholev)-1;
            store_wholes(assignments + i, size - i, nearest[step]);
        }
        for (whole c = 0; c < clusters; c++) {
            for (int axis = 0; axis <= AXES; axis++) {
                realv own = 0;
                if (axis == AXES) {
                    EACH_STEP own += nearest[step] == c ? (realv)1 : (realv)0;
                } else {
                    EACH_STEP {
                        const int64 i = smaller(first + step * ITEMS * LANES, stride - LANES);
                        const realv offset = load_whole_vector(columns + axis * stride + i) - centroids[c * AXES + axis];
                        own += nearest[step] == c ? offset : (realv)0;
                    }
                }
                const real sum = sum_items(sum_lanes(own));
                GLOBAL real *partial = partials + (GROUP_ID * clusters + c) * (AXES + 1) + axis;
                if (LOCAL_ID == 0) *partial = tile < groups ? sum : *partial + sum;
            }
        }
    }
}

// One work item for each coordinate of a centroid.
KERNEL(ITEMS) move(const GLOBAL real *RESTRICT partials, GLOBAL real *RESTRICT centroids,
                   GLOBAL whole *RESTRICT counts, int64 clusters, int64 groups) {
    const int64 c = ITEM / AXES, axis = ITEM % AXES;
    if (c >= clusters) return;
    real offsets = 0;
    whole count = 0;
    for (int64 group = 0; group < groups; group++) {
        const GLOBAL real *partial = partials + (group * clusters + c) * (AXES + 1);
        offsets += partial[axis];
        count += (whole)partial[AXES];
    }
    if (count > 0) centroids[ITEM] += offsets / count;
    if (axis == 0) counts[c] = count;
}
