// Global and neighbourhood attention. A work item owns points of one side, of one head, and meets the points
// of the other side a tile at a time, so only a tile's scores ever exist. Backward, queries gather their
// gradient and then keys theirs: nothing is scattered, and a result does not depend on the schedule.

#ifndef __CUDACC__  // Oclgrind cannot run an inlined function with restrict parameters
#undef RESTRICT
#define RESTRICT
#endif

// `_steps/__init__.py` explains these two.
#define NEVER REAL(-1e30)
#define STEEP 64
// A GPU needs many loads in flight. A global tile has enough of its own.
#if IS_GLOBAL || LANES > 1
#define FOR_PLANES(count) _Pragma("unroll 1") for (int plane = 0; plane < (count); plane++)
#else
#define FOR_PLANES(count) _Pragma("unroll 4") for (int plane = 0; plane < (count); plane++)
#endif

// `read_tile` takes one plane of a tile's points from the other side's array, of `depth` planes a head.
#if IS_GLOBAL
// The points are neighbours in one ring, and the same for every owner.
#define TILE (LANES == 1 ? 128 / REAL_BYTES : 8)
#define REACH int64 other_rings
#define REACH_NAMES other_rings
#define FIRST_ENTRY 0
#define END_ENTRY (other_rings * pitch)
#define EXISTS(t) true
#define FIND_TILE(place) place.slab = entry / (int)pitch * heads + head, place.column = entry % (int)pitch

typedef struct {
    int slab, column;
} tile;

// A GPU reads 16 bytes in one instruction.
#define RUN (LANES == 1 ? 16 / REAL_BYTES : 1)
typedef struct __attribute__((aligned(RUN * REAL_BYTES))) {
    real lane[RUN];
} run;

FUNCTION void read_tile(realv *values, const GLOBAL real *array, tile place, int depth, int plane,
                        int64 pitch) {
    array += ((int64)place.slab * depth + plane) * pitch + place.column;
    FOR(i, TILE / RUN) {
        const run part = ((const GLOBAL run *)array)[i];
        FOR(j, RUN) values[i * RUN + j] = part.lane[j];
    }
}
#else
// The points are entries of the pattern. A tile that overhangs repeats the last one, with no weight.
#define TILE 4
#define REACH PATTERN, int64 length
#define REACH_NAMES starts, rings, shifts, length
#define FIRST_ENTRY starts[ring]
#define END_ENTRY starts[ring + 1]
#define EXISTS(t) (entry + t < END_ENTRY)
#define FIND_TILE(place)                                                         \
    FOR(t, TILE) {                                                               \
        const int present = smaller(entry + t, END_ENTRY - 1);                   \
        place.slab[t] = rings[present] * heads + head;                           \
        place.column[t] = turned(column % (int)length, shifts[present], length); \
    }

typedef struct {
    int slab[TILE], column[TILE];
} tile;

FUNCTION void read_tile(realv *values, const GLOBAL real *array, tile place, int depth, int plane,
                        int64 pitch) {
    FOR(t, TILE) values[t] = LOAD(array + ((int64)place.slab[t] * depth + plane) * pitch + place.column[t]);
}
#endif

// Each of a tile's points' dot product with the owner.
FUNCTION void dots(realv *sums, const GLOBAL real *own, const GLOBAL real *other, tile place, int depth,
                   int64 pitch) {
    FOR(t, TILE) sums[t] = 0;
    FOR_PLANES(depth) {
        realv values[TILE];
        read_tile(values, other, place, depth, plane, pitch);
        const realv value = LOAD(own + plane * pitch);
        FOR(t, TILE) sums[t] += value * values[t];
    }
}

// own = own * kept + the weighted sum of the tile's points
FUNCTION void accumulate(GLOBAL real *own, realv kept, const realv *weights, const GLOBAL real *other,
                         tile place, int depth, int64 pitch) {
    FOR_PLANES(depth) {
        realv values[TILE], even = 0, odd = 0;
        const realv earlier = LOAD(own + plane * pitch);
        read_tile(values, other, place, depth, plane, pitch);
        FOR(t, TILE / 2) {
            even += weights[2 * t] * values[2 * t];
            odd += weights[2 * t + 1] * values[2 * t + 1];
        }
        STORE(own + plane * pitch, earlier * kept + (even + odd));
    }
}

FUNCTION void start_sums(GLOBAL real *own, int depth, int64 pitch) {
    FOR_PLANES(depth) STORE(own + plane * pitch, (realv)0);
}

#define OWN_SIDE INPUT vectors, OUTPUT values, INPUT exponents
#define OTHER_SIDE INPUT other_vectors, INPUT other_values, INPUT other_exponents
#define SIZES int64 count, int64 heads, int64 depth, int64 outputs, int64 pitch, real scale
#define OWN(array, depth) ((array) + slab * (depth) * pitch + column)
#define FIND_SLAB()                                                                           \
    if (MY_ROW(pitch) >= count * heads) return;                                               \
    const int ring = poles_first(MY_ROW(pitch) / heads, count), head = MY_ROW(pitch) % heads; \
    const int64 slab = ring * heads + head
// Declares the tile at `entry`, the other side's exponents as `theirs`, and the scores as `weights`.
#define SCORE_TILE(key_exponent)                                                      \
    tile place;                                                                       \
    FIND_TILE(place);                                                                 \
    realv weights[TILE], theirs[TILE];                                                \
    dots(weights, OWN(vectors, depth), other_vectors, place, depth, pitch);           \
    read_tile(theirs, other_exponents, place, 1, 0, pitch);                           \
    FOR(t, TILE) weights[t] = EXISTS(t) ? weights[t] * scale + (key_exponent) : (realv)NEVER

// Sums are rescaled whenever a larger score turns up.
BUSY_KERNEL attend(INPUT vectors, OUTPUT result, OUTPUT exponents, OTHER_SIDE, REACH, SIZES) {
    FIND_SLAB();
    FOR_MY_COLUMNS(column, pitch) {
        GLOBAL real *sums = OWN(result, outputs);
        realv largest = NEVER, total = 0;
        start_sums(sums, outputs, pitch);
        for (int entry = FIRST_ENTRY; entry < END_ENTRY; entry += TILE) {
            SCORE_TILE(theirs[t]);
            const realv earlier = largest;
            FOR(t, TILE) largest = weights[t] > largest ? weights[t] : largest;
            const realv kept = vector_exp(earlier - largest);
            realv added = 0;
            FOR(t, TILE) added += weights[t] = vector_exp(weights[t] - largest);
            total = total * kept + added;
            accumulate(sums, kept, weights, other_values, place, outputs, pitch);
        }
        const realv share = 1 / total;
        FOR_PLANES(outputs) STORE(sums + plane * pitch, LOAD(sums + plane * pitch) * share);
        STORE(OWN(exponents, 1), -largest - vector_log(total));
    }
}

FUNCTION bool is_steep(realv exponents) {
    bool is_any = false;
    FOR(lane, LANES) is_any |= LANE(exponents, lane) * LANE(exponents, lane) > STEEP * STEEP;
    return is_any;
}

// A query's mean is the dot product of its result and that one's gradient. Queries get the result as `extra`,
// and set `means`, with their remainders. Keys read those, and put the gradient of their values there.
FUNCTION void gradients(bool of_keys, OWN_SIDE, OTHER_SIDE, REACH, SIZES, OUTPUT means, OUTPUT grad_vectors,
                        OUTPUT extra) {
    FIND_SLAB();
    FOR_MY_COLUMNS(column, pitch) {
        const realv exponent = LOAD(OWN(exponents, 1));
        realv mean = 0, remainder = 0;
        if (of_keys) {
            start_sums(OWN(extra, outputs), outputs, pitch);
        } else {
            GLOBAL real *upstream = OWN(values, outputs);
            const GLOBAL real *result = OWN(extra, outputs);
            realv total = 0;
            if (is_steep(exponent)) {
                for (int entry = FIRST_ENTRY; entry < END_ENTRY; entry += TILE) {
                    SCORE_TILE(theirs[t]);
                    FOR(t, TILE) total += vector_exp(weights[t] + exponent);
                }
                FOR_PLANES(outputs) STORE(upstream + plane * pitch, LOAD(upstream + plane * pitch) / total);
            }
            FOR_PLANES(outputs) mean += LOAD(upstream + plane * pitch) * LOAD(result + plane * pitch);
            if (is_steep(exponent)) {
                for (int entry = FIRST_ENTRY; entry < END_ENTRY; entry += TILE) {
                    SCORE_TILE(theirs[t]);
                    dots(theirs, upstream, other_values, place, outputs, pitch);
                    FOR(t, TILE) remainder += vector_exp(weights[t] + exponent) * (theirs[t] - mean);
                }
                remainder /= total;
            }
            STORE(OWN(means, 2), mean);
            STORE(OWN(means, 2) + pitch, remainder);
        }
        start_sums(OWN(grad_vectors, depth), depth, pitch);
        for (int entry = FIRST_ENTRY; entry < END_ENTRY; entry += TILE) {
            SCORE_TILE(of_keys ? exponent : theirs[t]);
            FOR(t, TILE) weights[t] = vector_exp(weights[t] + (of_keys ? theirs[t] : exponent));
            if (of_keys) accumulate(OWN(extra, outputs), 1, weights, other_values, place, outputs, pitch);
            realv slopes[TILE];
            dots(slopes, OWN(values, outputs), other_values, place, outputs, pitch);
            if (of_keys) read_tile(theirs, means, place, 2, 0, pitch);
            FOR(t, TILE) slopes[t] -= of_keys ? theirs[t] : mean;
            if (of_keys) read_tile(theirs, means, place, 2, 1, pitch);
            FOR(t, TILE) slopes[t] = weights[t] * (slopes[t] - (of_keys ? theirs[t] : remainder)) * scale;
            accumulate(OWN(grad_vectors, depth), 1, slopes, other_vectors, place, depth, pitch);
        }
    }
}

#define ARGUMENTS                                                                                         \
    vectors, values, exponents, other_vectors, other_values, other_exponents, REACH_NAMES, count, heads,  \
        depth, outputs, pitch, scale, means, grad_vectors, extra

BUSY_KERNEL query_gradients(OWN_SIDE, OTHER_SIDE, REACH, SIZES, OUTPUT means, OUTPUT grad_vectors,
                            OUTPUT extra) {
    gradients(false, ARGUMENTS);
}

BUSY_KERNEL key_gradients(OWN_SIDE, OTHER_SIDE, REACH, SIZES, OUTPUT means, OUTPUT grad_vectors,
                          OUTPUT extra) {
    gradients(true, ARGUMENTS);
}
