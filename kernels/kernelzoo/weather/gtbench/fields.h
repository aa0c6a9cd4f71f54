// Where a work item is, and how it reads and writes a field, which is indexed [y][z][x] and has no halos.
// A work item owns LANES neighbouring columns. A group is ACROSS items along x by ROWS along y.

#define HALO 3

// A GPU needs its arrays in registers. On a CPU, unrolling would only lengthen the build.
#if LANES == 1
#define UNROLL_ON_GPU UNROLL
#else
#define UNROLL_ON_GPU _Pragma("nounroll")
#endif

#if STORED_BYTES == REAL_BYTES
typedef real stored;
#define load_cells load_part
#define store_cells store_part
#else
// For the tuning study: single-precision fields, and double-precision arithmetic.
typedef float stored;
#if LANES == 1
FUNCTION realv load_cells(const GLOBAL stored *from, int count) { return *from; }
FUNCTION void store_cells(GLOBAL stored *to, int count, realv value) { *to = value; }
#else
typedef JOIN(float, LANES) __attribute__((aligned(STORED_BYTES))) storedv;

FUNCTION realv load_cells(const GLOBAL stored *from, int count) {
    if (count >= LANES) return JOIN(convert_double, LANES)(*(const GLOBAL storedv *)from);
    lanes part = {(realv)0};
    for (int lane = 0; lane < count; lane++) part.lane[lane] = from[lane];
    return part.whole;
}

FUNCTION void store_cells(GLOBAL stored *to, int count, realv value) {
    lanes part = {value};
    if (count >= LANES)
        *(GLOBAL storedv *)to = JOIN(convert_float, LANES)(value);
    else
        for (int lane = 0; lane < count; lane++) to[lane] = part.lane[lane];
}
#endif
#endif

typedef const GLOBAL stored *field;
// For kernels only: Oclgrind cannot run a function that was inlined with such a parameter.
#define INPUT field RESTRICT

typedef struct {
    int nx, ny, nz;
    int i, j, layer;  // `layer` counts the groups along z, where a kernel splits the columns
    int count;        // the columns from i to the end of the row; none for an item outside the domain
    int64 start;      // of cell [j][0][i]
} place;

FUNCTION place locate(int nx, int ny, int nz, int layers) {
    const unsigned group = GROUP_ID, groups_across = (nx + ACROSS * LANES - 1) / (ACROSS * LANES);
    const unsigned band = group / groups_across;
    place at = {nx, ny, nz};
    at.i = (group % groups_across * ACROSS + LOCAL_ID % ACROSS) * LANES;
    at.j = band / layers * ROWS + LOCAL_ID / ACROSS;
    at.layer = band % layers;
    at.count = at.j < ny ? nx - at.i : 0;
    at.start = (int64)at.j * nz * nx + at.i;
    return at;
}

// On a GPU an item outside the domain has returned, and saying so removes a test from every access.
FUNCTION int width(place at) { return LANES == 1 ? 1 : at.count; }

FUNCTION realv load_level(field cells, place at, int k) {
    return load_cells(cells + at.start + k * at.nx, width(at));
}

FUNCTION void store_level(GLOBAL stored *cells, place at, int k, realv value) {
    store_cells(cells + at.start + k * at.nx, width(at), value);
}

// The index is less than one period outside.
FUNCTION int wrapped(int index, int size) {
    return index < 0 ? index + size : index < size ? index : index - size;
}

// Both fill `line` with the cells from HALO before to HALO after, across the periodic boundary.
FUNCTION void load_along_y(realv *line, field cells, place at, int k) {
    UNROLL for (int shift = -HALO; shift <= HALO; shift++) {
        const int64 row = (int64)wrapped(at.j + shift, at.ny) * (at.nz * at.nx);
        line[HALO + shift] = load_cells(cells + row + at.i + k * at.nx, width(at));
    }
}

FUNCTION void load_along_x(realv *line, field cells, place at, int k) {
    const GLOBAL stored *row = cells + (at.start - at.i) + k * at.nx;
#if LANES == 1
    UNROLL for (int shift = -HALO; shift <= HALO; shift++)
        line[HALO + shift] = row[wrapped(at.i + shift, at.nx)];
#else
    real window[LANES + 2 * HALO];
    if (at.count >= LANES) {  // the shifts become shuffles of registers
        const lanes own = {load_cells(row + at.i, LANES)};
        UNROLL for (int cell = 0; cell < LANES; cell++) window[HALO + cell] = own.lane[cell];
        UNROLL for (int cell = 0; cell < HALO; cell++) {
            window[cell] = row[wrapped(at.i - HALO + cell, at.nx)];
            window[HALO + LANES + cell] = row[wrapped(at.i + LANES + cell, at.nx)];
        }
        UNROLL for (int shift = 0; shift <= 2 * HALO; shift++) {
            lanes shifted = own;
            UNROLL for (int lane = 0; lane < LANES; lane++) shifted.lane[lane] = window[shift + lane];
            line[shift] = shifted.whole;
        }
    } else {
        real tail[LANES + 2 * HALO] = {0};
        for (int cell = 0; cell < at.count + 2 * HALO; cell++)
            tail[cell] = row[wrapped(at.i - HALO + cell, at.nx)];
        UNROLL for (int shift = 0; shift <= 2 * HALO; shift++)
            line[shift] = *(unaligned_realv *)(tail + shift);
    }
#endif
}
