// The vertical operators on a GPU, and a Runge-Kutta stage.
//
// A GPU has no room on the chip for the eliminated rows of all its columns, and storing them would add six
// words of traffic a cell. So the upward sweep keeps only every CHUNK-th row, and the downward sweep
// eliminates each chunk again, in registers.

// The levels of p from one under a chunk to one over it, and the faces between them.
typedef struct {
    real p[CHUNK + 2], face[CHUNK + 1];
} chunk;

// `top` is p's top level, and `over` the level over the chunk: in place, both may be overwritten by now.
// Levels past the top repeat `over`, and what comes of them is not used.
FUNCTION void load_chunk(chunk *levels, field p, real top, real over, field w, bool advects,
                         real weight, place at, int first) {
    const real under = load_level(p, at, max(first - 1, 0));
    levels->p[0] = first ? under : top;
    UNROLL for (int level = 0; level < CHUNK; level++) {
        const real value = load_level(p, at, min(first + level, at.nz - 1));
        levels->p[level + 1] = first + level < at.nz ? value : over;
    }
    levels->p[CHUNK + 1] = over;
    at.start += (int64)at.j * at.nx;  // w has one level more
    UNROLL for (int level = 0; level <= CHUNK; level++)
        levels->face[level] = advects ? weight * load_level(w, at, min(first + level, at.nz)) : weight;
}

FUNCTION equation equation_at(const chunk *levels, int level, bool advects) {
    const real above = advects ? -levels->face[level + 1] : levels->face[level + 1];
    return equation_of(levels->p + level + 1, levels->face[level], above);
}

FUNCTION GLOBAL real *checkpoint(GLOBAL real *checkpoints, place at, int first) {
    const int chunks = (at.nz + CHUNK - 1) / CHUNK;
    return checkpoints + ((int64)at.j * chunks + first / CHUNK) * 3 * at.nx + at.i;
}

// Returns x at the top level.
FUNCTION real sweep_up(field p, real bottom_p, real top_p, field w, bool advects, real weight,
                        GLOBAL real *checkpoints, real tiny, place at) {
    row last = {0, 0, 1}, bottom = {0, 1, 0};
    equation top = {0, 0, 0};
    for (int first = 0; first < at.nz; first += CHUNK) {
        const real over = load_level(p, at, min(first + CHUNK, at.nz - 1));
        chunk levels;
        load_chunk(&levels, p, top_p, first + CHUNK < at.nz ? over : bottom_p, w, advects, weight, at, first);
        GLOBAL real *saved = checkpoint(checkpoints, at, first);
        saved[0] = last.constant_term;
        saved[at.nx] = last.of_next;
        saved[2 * at.nx] = last.of_top;
        UNROLL for (int level = 0; level < CHUNK; level++) {
            const equation given = equation_at(&levels, level, advects);
            if (first + level < at.nz - 1) {
                last = eliminated(given, last, tiny);
                substitute(&bottom, last, tiny);
            } else if (first + level == at.nz - 1) {
                top = given;
            }
        }
    }
    return solved_at_top(top, last, bottom);
}

// `target` may be `base`, and without the horizontal part it may be `p` too.
FUNCTION void step_columns(field p, field base, GLOBAL stored *target, field u,
                           field v, field w, bool horizontally, bool advects, real wx, real wy, real weight,
                           GLOBAL real *checkpoints, real tiny, int nx, int ny, int nz) {
    const place at = locate(nx, ny, nz, 1);
    if (at.count <= 0) return;
    const real top_p = load_level(p, at, nz - 1);
    real over = load_level(p, at, 0);
    const real top_x = sweep_up(p, over, top_p, w, advects, weight, checkpoints, tiny, at);
    real x = top_x;
    for (int first = (nz - 1) / CHUNK * CHUNK; first >= 0; first -= CHUNK) {
        chunk levels;
        load_chunk(&levels, p, top_p, over, w, advects, weight, at, first);
        over = levels.p[1];
        const GLOBAL real *saved = checkpoint(checkpoints, at, first);
        row rows[CHUNK], last = {saved[0], saved[nx], saved[2 * nx]};
        UNROLL for (int level = 0; level < CHUNK; level++)
            rows[level] = last = eliminated(equation_at(&levels, level, advects), last, tiny);

        // No store comes between the loads, which could not pass one to a field that may be the same.
        real results[CHUNK];
        UNROLL for (int level = CHUNK - 1; level >= 0; level--) {
            const int k = min(first + level, nz - 1);
            const row own = rows[level];
            x = k < nz - 1 ? own.constant_term + own.of_top * top_x + own.of_next * x : top_x;
            real change = 2 * x;
            if (horizontally) change -= horizontal_loss(p, u, v, wx, wy, at, k);
            results[level] = (advects ? load_level(base, at, k) : levels.p[level + 1]) + change;
        }
        UNROLL for (int level = 0; level < CHUNK; level++)
            if (first + level < nz) store_level(target, at, first + level, results[level]);
    }
}

#define COLUMN_PARAMETERS GLOBAL real *RESTRICT checkpoints, real tiny, int nx, int ny, int nz
#define COLUMN_ARGUMENTS checkpoints, tiny, nx, ny, nz

KERNEL(ACROSS * ROWS) advect(INPUT p, field base, GLOBAL stored *target, INPUT u, INPUT v, INPUT w,
                             real wx, real wy, real wz, COLUMN_PARAMETERS) {
    step_columns(p, base, target, u, v, w, true, true, wx, wy, wz, COLUMN_ARGUMENTS);
}

KERNEL(ACROSS * ROWS) advect_vertically(INPUT p, INPUT base, GLOBAL stored *RESTRICT target, INPUT w, real wz,
                                        COLUMN_PARAMETERS) {
    step_columns(p, base, target, 0, 0, w, false, true, 0, 0, wz, COLUMN_ARGUMENTS);
}

KERNEL(ACROSS * ROWS) diffuse_vertically(field q, GLOBAL stored *target, real mixing,
                                         COLUMN_PARAMETERS) {
    step_columns(q, q, target, 0, 0, 0, false, false, 0, 0, mixing, COLUMN_ARGUMENTS);
}
