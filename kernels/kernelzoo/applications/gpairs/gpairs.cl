// A tile pairs a work group's vectors of the first set with a run of the second. The groups take tiles in turn,
// and each leaves a partial count for RADII radii, from the `lowest` on.

#define EACH_RADIUS UNROLL for (int b = 0; b < RADII; b++)

KERNEL(ITEMS) count(const GLOBAL real *RESTRICT columns, const GLOBAL real *RESTRICT first_weights,
                    const GLOBAL real *RESTRICT second, const GLOBAL real *RESTRICT second_weights,
                    const GLOBAL real *RESTRICT squared_radii, GLOBAL real *RESTRICT partials, int64 first_size,
                    int64 second_size, int64 stride, int64 groups, int64 lowest, int64 all_radii) {
    SUMS_ITEMS;
    const int64 runs = (second_size + RUN - 1) / RUN;
    const int64 tiles = (first_size + ITEMS * LANES - 1) / (ITEMS * LANES) * runs;
    real limit[RADII];
    realv total[RADII], within[RADII];
    EACH_RADIUS {
        limit[b] = squared_radii[smaller(lowest + b, all_radii - 1)];
        total[b] = 0;
    }
    for (int64 tile = GROUP_ID; tile < tiles; tile += groups) {
        const int64 i = (tile / runs * ITEMS + LOCAL_ID) * LANES, start = tile % runs * RUN;
        if (i >= first_size) continue;
        EACH_RADIUS within[b] = 0;
        for (int64 j = start; j < smaller(start + RUN, second_size); j++) {
            const realv square = squares_to(second + j * AXES, columns + i, stride), weight = second_weights[j];
            EACH_RADIUS within[b] += square <= limit[b] ? weight : (realv)0;
        }
        const realv own_weights = load_part(first_weights + i, first_size - i);
        EACH_RADIUS total[b] += own_weights * within[b];
    }
    EACH_RADIUS {
        const real sum = sum_items(sum_lanes(total[b]));
        if (LOCAL_ID == 0 && lowest + b < all_radii) partials[(lowest + b) * groups + GROUP_ID] = sum;
    }
}

// One work group a radius, with Kahan's summation.
KERNEL(ITEMS) add_up(const GLOBAL real *RESTRICT partials, GLOBAL real *RESTRICT counts, int64 groups) {
    SUMS_ITEMS;
    real total = 0, dropped = 0;
    for (int64 group = LOCAL_ID; group < groups; group += ITEMS) {
        const real term = partials[GROUP_ID * groups + group] + dropped, sum = total + term;
        dropped = term - (sum - total);
        total = sum;
    }
    total = sum_items(total);
    if (LOCAL_ID == 0) counts[GROUP_ID] = total;
}
