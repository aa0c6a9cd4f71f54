// One work item a point. A core point's parent is an earlier core point of its cluster, or else itself, so a
// root is its tree's first point. `roots` is a snapshot of them, with NO_ROOT for every other point.

#define NO_ROOT 0x7fffffff
#define GEOMETRY \
    const GLOBAL real *RESTRICT points, const GLOBAL real *RESTRICT columns, real limit, int64 size, int64 stride
#define WITHIN_REACH(i, j) (squares_to(points + (i) * AXES, columns + (j), stride) <= limit)

KERNEL(ITEMS) find_cores(GEOMETRY, GLOBAL int *RESTRICT parents, GLOBAL whole *RESTRICT roots, int64 min_points) {
    const int64 i = ITEM;
    if (i >= stride) return;
    int64 count = 0;
    for (int64 j = 0; j < size && i < size && count < min_points; j += LANES) {
        const wholev within = WITHIN_REACH(i, j) & 1;
        UNROLL for (int lane = 0; lane < LANES; lane++) count += LANE(within, lane);
    }
    roots[i] = parents[i] = count >= min_points ? i : NO_ROOT;
}

// Hangs the later of two points under the earlier. If it had a parent, that one is joined in its turn.
FUNCTION void unite(GLOBAL int *parents, int one, int other) {
    while (one != other) {
        const int later = one > other ? one : other;
        other = one > other ? other : one;
        one = ATOMIC_MIN(parents + later, other);
        if (one == later) return;
    }
}

// The edges to the earlier points from `start` to `end`.
KERNEL(ITEMS) join(GEOMETRY, GLOBAL int *parents, const GLOBAL whole *RESTRICT roots, int64 start, int64 end) {
    const int64 i = ITEM;
    if (i >= size || roots[i] == NO_ROOT) return;
    const whole own = roots[i];
    whole joined = own;
    for (int64 j = start; j < smaller(end, i); j += LANES) {
        const wholev theirs = LOAD_WHOLE(roots + j);
        const wholev joins = WITHIN_REACH(i, j) & (theirs != own) & (theirs != joined) & (theirs != NO_ROOT);
        if (!ANY(joins)) continue;
        for (int lane = 0; lane < LANES; lane++)
            if (LANE(joins, lane)) unite(parents, own, joined = LANE(theirs, lane));
    }
}

KERNEL(ITEMS) find_roots(const GLOBAL int *RESTRICT parents, GLOBAL whole *RESTRICT roots, int64 size) {
    if (ITEM >= size || roots[ITEM] == NO_ROOT) return;
    int root = roots[ITEM];
    while (parents[root] != root) root = parents[root];
    roots[ITEM] = root;
}

// Leaves each root's number in `numbers`.
KERNEL(ITEMS) number(const GLOBAL whole *RESTRICT roots, GLOBAL int *RESTRICT numbers,
                     GLOBAL whole *RESTRICT clusters, int64 size) {
    if (ITEM > 0) return;
    int count = 0;
    for (int64 i = 0; i < size; i++)
        if (roots[i] == i) numbers[i] = count++;
    *clusters = count;
}

KERNEL(ITEMS) label(GEOMETRY, const GLOBAL int *RESTRICT numbers, const GLOBAL whole *RESTRICT roots,
                    GLOBAL whole *RESTRICT labels) {
    const int64 i = ITEM;
    if (i >= size) return;
    whole root = roots[i];
    if (root == NO_ROOT) {
        wholev lowest = NO_ROOT;
        for (int64 j = 0; j < size; j += LANES) {
            const wholev theirs = LOAD_WHOLE(roots + j);
            lowest = (WITHIN_REACH(i, j) & (theirs < lowest)) ? theirs : lowest;
        }
        for (int lane = 0; lane < LANES; lane++) root = smaller(root, LANE(lowest, lane));
    }
    labels[i] = root == NO_ROOT ? -1 : numbers[root];
}
