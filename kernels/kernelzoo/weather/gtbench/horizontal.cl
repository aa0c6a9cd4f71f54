// The horizontal operators on a GPU. A work item takes LEVELS levels of its column.

FUNCTION real horizontal_loss(field p, field u, field v, real wx, real wy, place at, int k) {
    real along_x[2 * HALO + 1], along_y[2 * HALO + 1];
    load_along_x(along_x, p, at, k);
    load_along_y(along_y, p, at, k);
    return upwind(along_x, wx * load_level(u, at, k)) + upwind(along_y, wy * load_level(v, at, k));
}

KERNEL(ACROSS * ROWS) diffuse_horizontally(INPUT q, GLOBAL stored *RESTRICT target, real wx, real wy,
                                           int nx, int ny, int nz) {
    const place at = locate(nx, ny, nz, (nz + LEVELS - 1) / LEVELS);
    if (at.count <= 0) return;
    UNROLL for (int level = 0; level < LEVELS; level++) {
        // Reading a level twice past the top, in place of a branch, lets all the loads start together.
        const int k = at.layer * LEVELS + level, read = min(k, nz - 1);
        real x[2 * HALO + 1], y[2 * HALO + 1];
        load_along_x(x, q, at, read);
        load_along_y(y, q, at, read);
        const real gain = wx * (flux(x + 1) - flux(x)) + wy * (flux(y + 1) - flux(y));
        if (k < nz) store_level(target, at, k, y[HALO] + gain);
    }
}

KERNEL(ACROSS * ROWS) advect_horizontally(INPUT p, INPUT base, GLOBAL stored *RESTRICT target, INPUT u,
                                          INPUT v, real wx, real wy, int nx, int ny, int nz) {
    const place at = locate(nx, ny, nz, (nz + LEVELS - 1) / LEVELS);
    if (at.count <= 0) return;
    UNROLL for (int level = 0; level < LEVELS; level++) {
        const int k = at.layer * LEVELS + level, read = min(k, nz - 1);
        const real result = load_level(base, at, read) - horizontal_loss(p, u, v, wx, wy, at, read);
        if (k < nz) store_level(target, at, k, result);
    }
}
