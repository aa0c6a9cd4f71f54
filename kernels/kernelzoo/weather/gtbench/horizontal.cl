// The horizontal operators. A work item takes LEVELS levels of its columns.

FUNCTION realv flux(const realv *q) {
    const realv rise = q[3] - q[2];
    const realv unlimited =
        REAL(49.0) / 36 * rise - REAL(5.0) / 36 * (q[4] - q[1]) + REAL(1.0) / 90 * (q[5] - q[0]);
    // Infinity keeps the sign of a product that would underflow.
    return unlimited * (rise * (REAL(1.0) / REAL(0.0))) < 0 ? (realv)0 : unlimited;
}

// A centred difference, and damping that takes the sign of the speed.
FUNCTION realv upwind(const realv *p, realv speed) {
    const realv centred = (p[6] - p[0]) - 9 * (p[5] - p[1]) + 45 * (p[4] - p[2]);
    const realv damping = 20 * p[3] - (p[6] + p[0]) + 6 * (p[5] + p[1]) - 15 * (p[4] + p[2]);
    return speed * centred + fabs(speed) * damping;
}

FUNCTION realv horizontal_loss(field p, field u, field v, real wx, real wy, place at, int k) {
    realv along_x[2 * HALO + 1], along_y[2 * HALO + 1];
    load_along_x(along_x, p, at, k);
    load_along_y(along_y, p, at, k);
    return upwind(along_x, wx * load_level(u, at, k)) + upwind(along_y, wy * load_level(v, at, k));
}

KERNEL(ACROSS * ROWS) diffuse_horizontally(INPUT q, GLOBAL stored *RESTRICT target, real wx, real wy,
                                           int nx, int ny, int nz) {
    const place at = locate(nx, ny, nz, (nz + LEVELS - 1) / LEVELS);
    if (at.count <= 0) return;
    UNROLL_ON_GPU for (int level = 0; level < LEVELS; level++) {
        // Reading a level twice past the top, in place of a branch, lets all the loads start together.
        const int k = at.layer * LEVELS + level, read = min(k, nz - 1);
        realv x[2 * HALO + 1], y[2 * HALO + 1];
        load_along_x(x, q, at, read);
        load_along_y(y, q, at, read);
        const realv gain = wx * (flux(x + 1) - flux(x)) + wy * (flux(y + 1) - flux(y));
        if (k < nz) store_level(target, at, k, y[HALO] + gain);
    }
}

KERNEL(ACROSS * ROWS) advect_horizontally(INPUT p, INPUT base, GLOBAL stored *RESTRICT target, INPUT u,
                                          INPUT v, real wx, real wy, int nx, int ny, int nz) {
    const place at = locate(nx, ny, nz, (nz + LEVELS - 1) / LEVELS);
    if (at.count <= 0) return;
    UNROLL_ON_GPU for (int level = 0; level < LEVELS; level++) {
        const int k = at.layer * LEVELS + level, read = min(k, nz - 1);
        const realv result = load_level(base, at, read) - horizontal_loss(p, u, v, wx, wy, at, read);
        if (k < nz) store_level(target, at, k, result);
    }
}
