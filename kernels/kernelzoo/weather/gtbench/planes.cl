// A CPU's layout. A work item owns a range of y, and takes each of its (z, x) planes through a whole pass
// while the plane is in the cache. Every inner loop runs along x, so that the processor foresees its reads.

#if STORED_BYTES == REAL_BYTES
#define load_cells load_part
#define store_cells store_part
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

// Where a row is whole vectors, the loops need no tests for its end, which take a third of the time.
FUNCTION int rest(int i, int end) { return WHOLE_VECTORS ? LANES : end - i; }

// Starts fetching the line 2 KiB on into the second-level cache.
FUNCTION void fetch_ahead(field cells) {
#ifdef __x86_64__
    __builtin_prefetch((const void *)((size_t)cells + 2048), 0, 2);
#endif
}

// The cells from HALO before to HALO after those from i on, across the periodic boundary.
FUNCTION void load_along_x(realv *line, field level, int i, int nx) {
    if (WHOLE_VECTORS || nx - i == LANES || nx - i >= 2 * LANES) {  // the shifts become shuffles of three registers
        const lanes three[3] = {{load_cells(level + wrapped(i - LANES, nx), LANES)},
                                {load_cells(level + i, LANES)},
                                {load_cells(level + wrapped(i + LANES, nx), LANES)}};
        UNROLL for (int shift = -HALO; shift <= HALO; shift++) {
            lanes shifted = three[1];
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                const int from = LANES + lane + shift;
                shifted.lane[lane] = three[from / LANES].lane[from % LANES];
            }
            line[HALO + shift] = shifted.whole;
        }
    } else if (i > 0 && nx - i >= LANES + HALO) {
        UNROLL for (int shift = -HALO; shift <= HALO; shift++)
            line[HALO + shift] = load_cells(level + i + shift, LANES);
    } else {
        real window[LANES + 2 * HALO] = {0};
        _Pragma("nounroll") for (int cell = 0; cell < min(nx - i, LANES) + 2 * HALO; cell++)
            window[cell] = level[wrapped(i - HALO + cell, nx)];
        UNROLL for (int shift = 0; shift <= 2 * HALO; shift++)
            line[shift] = *(unaligned_realv *)(window + shift);
    }
}

FUNCTION void step_horizontally(bool advects, field p, field base, GLOBAL stored *target, field u, field v,
                                real wx, real wy, int j, int nx, int ny, int nz) {
    const int64 plane = nz * nx;
    field planes[2 * HALO + 1];
    UNROLL for (int shift = -HALO; shift <= HALO; shift++)
        planes[HALO + shift] = p + wrapped(j + shift, ny) * plane;
    for (int64 level = 0; level < plane; level += nx) {
        for (int i = 0; i < nx; i += LANES) {
            const int64 cell = j * plane + level + i;
            const int count = rest(i, nx);
            realv x[2 * HALO + 1], y[2 * HALO + 1], result;
            load_along_x(x, planes[HALO] + level, i, nx);
            UNROLL for (int shift = 0; shift <= 2 * HALO; shift++)
                y[shift] = shift == HALO ? x[HALO] : load_cells(planes[shift] + level + i, count);
            fetch_ahead(planes[2 * HALO] + level + i);
            fetch_ahead(target + cell);
            if (advects) {
                fetch_ahead(u + cell);
                fetch_ahead(v + cell);
                fetch_ahead(base + cell);
                const realv loss =
                    upwind(x, wx * load_cells(u + cell, count)) + upwind(y, wy * load_cells(v + cell, count));
                result = load_cells(base + cell, count) - loss;
            } else {
                result = x[HALO] + (wx * (flux(x + 1) - flux(x)) + wy * (flux(y + 1) - flux(y)));
            }
            store_cells(target + cell, count, result);
        }
    }
}

// The vertical operators solve a strip of at most STRIP vectors of columns side by side, since one alone
// would wait for its own division. Their fields start at the strip's lowest level.
typedef struct {
    int width, parts, nx, nz;
} strip;

#define EACH_PART(of) for (int part = 0, i = 0; part < of.parts; part++, i += LANES)

FUNCTION realv load_level(field cells, strip at, int i, int k) {
    return load_cells(cells + k * at.nx + i, rest(i, at.width));
}

// The levels from one under k to one over it, across the periodic boundary.
FUNCTION void load_along_z(realv *line, field cells, strip at, int i, int k) {
    line[0] = load_level(cells, at, i, (k ? k : at.nz) - 1);
    line[1] = load_level(cells, at, i, k);
    line[2] = load_level(cells, at, i, k + 1 < at.nz ? k + 1 : 0);
}

FUNCTION void add_twice(field base, GLOBAL stored *target, strip at, int i, int k, realv x) {
    store_cells(target + k * at.nx + i, rest(i, at.width), load_level(base, at, i, k) + 2 * x);
}

FUNCTION equation advection_at(field p, field w, real wz, strip at, int i, int k) {
    realv z[3];
    load_along_z(z, p, at, i, k);
    return equation_of(z + 1, wz * load_level(w, at, i, k), -wz * load_level(w, at, i, k + 1));
}

FUNCTION void advect_strip(field p, field base, GLOBAL stored *target, field w, real wz, real tiny,
                           GLOBAL row *rows, strip at) {
    const row is_top = {(realv)0, (realv)0, (realv)1}, is_next = {(realv)0, (realv)1, (realv)0};
    row bottom[STRIP];
    realv x[STRIP], top_x[STRIP];
    EACH_PART(at) {
        rows[part] = is_top;  // the level under the lowest
        bottom[part] = is_next;
    }
    for (int k = 0; k < at.nz - 1; k++, rows += at.parts) {
        EACH_PART(at) {
            fetch_ahead(w + (k + 1) * at.nx + i);
            const row last = eliminated(advection_at(p, w, wz, at, i, k), rows[part], tiny);
            rows[at.parts + part] = last;
            substitute(bottom + part, last, tiny);
        }
    }
    EACH_PART(at) {
        const equation top = advection_at(p, w, wz, at, i, at.nz - 1);
        x[part] = top_x[part] = solved_at_top(top, rows[part], bottom[part]);
        add_twice(base, target, at, i, at.nz - 1, x[part]);
    }
    for (int k = at.nz - 2; k >= 0; k--, rows -= at.parts) {
        EACH_PART(at) {
            const row own = rows[part];
            x[part] = own.constant_term + own.of_top * top_x[part] + own.of_next * x[part];
            add_twice(base, target, at, i, k, x[part]);
        }
    }
}

FUNCTION realv bend_at(field q, strip at, int i, int k) {
    realv z[3];
    load_along_z(z, q, at, i, k);
    return (z[2] - z[1]) - (z[1] - z[0]);
}

// All columns share the `factors` of `factor_diffusion`. `target` may be `q`.
FUNCTION void diffuse_strip(field q, GLOBAL stored *target, const GLOBAL real *factors,
                            GLOBAL realv *constants, strip at) {
    const int top = at.nz - 1;
    realv bottom[STRIP], x[STRIP], top_x[STRIP];
    EACH_PART(at) constants[part] = bottom[part] = 0;
    for (int k = 0; k < top; k++, constants += at.parts) {
        const real of_next = factors[3 * k], of_bottom = factors[3 * k + 2];
        EACH_PART(at) {
            const realv last = of_next * constants[part] + of_next * bend_at(q, at, i, k);
            constants[at.parts + part] = last;
            bottom[part] += of_bottom * last;
        }
    }
    EACH_PART(at) {
        x[part] = top_x[part] = factors[3 * top] * (bend_at(q, at, i, top) + constants[part] + bottom[part]);
        add_twice(q, target, at, i, top, x[part]);
    }
    for (int k = top - 1; k >= 0; k--, constants -= at.parts) {
        const real of_next = factors[3 * k], of_top = factors[3 * k + 1];
        EACH_PART(at) {
            x[part] = constants[part] + of_top * top_x[part] + of_next * x[part];
            add_twice(q, target, at, i, k, x[part]);
        }
    }
}

// `scratch` is indexed [group][level][part], with the parts of the widest strip.
KERNEL(1) run_pass(int operators, field source, field base, GLOBAL stored *target, field u, field v, field w,
                   real wx, real wy, real wz, const GLOBAL real *factors, real tiny, GLOBAL row *scratch,
                   int groups, int parts, int nx, int ny, int nz) {
    const bool is_horizontal = operators & (HDIFF | HADV);
    GLOBAL row *rows = scratch + GROUP_ID * nz * parts;
    for (int j = ny * GROUP_ID / groups; j < ny * (GROUP_ID + 1) / groups; j++) {
        if (is_horizontal)
            step_horizontally(operators & HADV, source, base, target, u, v, wx, wy, j, nx, ny, nz);
        for (int left = 0; left < nx; left += STRIP * LANES) {
            const int width = min(STRIP * LANES, nx - left);
            const strip at = {width, (width + LANES - 1) / LANES, nx, nz};
            const int64 start = (int64)j * nz * nx + left;
            field so_far = (is_horizontal ? target : base) + start;
            if (operators & VADV) {
                const field faces = w + start + (int64)j * nx;  // w has one level more
                advect_strip(source + start, so_far, target + start, faces, wz, tiny, rows, at);
                so_far = target + start;
            }
            if (operators & VDIFF) diffuse_strip(so_far, target + start, factors, (GLOBAL realv *)rows, at);
        }
    }
}
