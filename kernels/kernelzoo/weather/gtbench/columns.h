// A GPU's layout: a work item owns a column, and a group is ACROSS items along x by ROWS along y.

typedef struct {
    int nx, ny, nz;
    int i, j, layer;  // `layer` counts the groups along z, where a kernel splits the columns
    int count;        // the columns from i to the end of the row; none for an item outside the domain
    int64 start;      // of cell [j][0][i]
} place;

FUNCTION place locate(int nx, int ny, int nz, int layers) {
    const unsigned group = GROUP_ID, groups_across = (nx + ACROSS - 1) / ACROSS;
    const unsigned band = group / groups_across;
    place at = {nx, ny, nz};
    at.i = group % groups_across * ACROSS + LOCAL_ID % ACROSS;
    at.j = band / layers * ROWS + LOCAL_ID / ACROSS;
    at.layer = band % layers;
    at.count = at.j < ny ? nx - at.i : 0;
    at.start = (int64)at.j * nz * nx + at.i;
    return at;
}

FUNCTION real load_level(field cells, place at, int k) { return *(cells + at.start + k * at.nx); }

FUNCTION void store_level(GLOBAL stored *cells, place at, int k, real value) {
    *(cells + at.start + k * at.nx) = value;
}

// Both fill `line` with the cells from HALO before to HALO after, across the periodic boundary.
FUNCTION void load_along_y(real *line, field cells, place at, int k) {
    UNROLL for (int shift = -HALO; shift <= HALO; shift++) {
        const int64 plane = (int64)wrapped(at.j + shift, at.ny) * (at.nz * at.nx);
        line[HALO + shift] = *(cells + plane + at.i + k * at.nx);
    }
}

FUNCTION void load_along_x(real *line, field cells, place at, int k) {
    const field level = cells + (at.start - at.i) + k * at.nx;
    UNROLL for (int shift = -HALO; shift <= HALO; shift++)
        line[HALO + shift] = level[wrapped(at.i + shift, at.nx)];
}
