// Sets of points with AXES coordinates. `columns` is a set's transpose, whose rows are `stride` long: whole
// vectors, the last of them filled up with infinities, so that a lane past the end is near to nothing.

#if REAL_BYTES == 4
typedef int whole;
#define WHOLE_NAME int
#else
typedef int64 whole;
#define WHOLE_NAME long
#endif
#define FAR (REAL(1.0) / REAL(0.0))
#define ITEM (GROUP_ID * ITEMS + LOCAL_ID)

#if AXES <= 32
#define EACH_AXIS UNROLL for (int axis = 0; axis < AXES; axis++)
#else
#define EACH_AXIS for (int axis = 0; axis < AXES; axis++)
#endif

// Comparing two realv gives a wholev.
#if LANES == 1
typedef whole wholev;
#define ANY(mask) (mask)
#define LOAD_WHOLE(from) (*(from))
#else
typedef JOIN(WHOLE_NAME, LANES) wholev;
#define ANY(mask) any_lane(mask)
#define LOAD_WHOLE(from) (*(const GLOBAL wholev *)(from))

// PoCL's `any` tests one lane after another.
FUNCTION int any_lane(wholev mask) {
    union {
        wholev whole;
        ulong2 quarter[4];
    } parts = {mask};
    const ulong2 joined = parts.quarter[0] | parts.quarter[1] | parts.quarter[2] | parts.quarter[3];
    return (joined.x | joined.y) != 0;
}
#endif

FUNCTION realv load_whole_vector(const GLOBAL real *from) { return load_part(from, LANES); }

// Writes at most `count` of them.
FUNCTION void store_wholes(GLOBAL whole *to, int64 count, wholev values) {
    if (count >= LANES) {
        UNROLL for (int lane = 0; lane < LANES; lane++) to[lane] = LANE(values, lane);
    } else {
        for (int lane = 0; lane < count; lane++) to[lane] = LANE(values, lane);
    }
}

FUNCTION real sum_lanes(realv vector) {
    real total = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) total += LANE(vector, lane);
    return total;
}

// The squared distances from one point to a vector of them. (Oclgrind cannot inline a RESTRICT argument.)
FUNCTION realv squares_to(const GLOBAL real *point, const GLOBAL real *columns, int64 stride) {
    realv total = 0;
    EACH_AXIS {
        const realv difference = load_whole_vector(columns + axis * stride) - point[axis];
        total += difference * difference;
    }
    return total;
}

// A sum of squares may have overflowed or lost digits. `rescaling` by VAST gives the factor for its terms' roots
// with which it does neither, and by 1 / VAST the factor that undoes that.
#if REAL_BYTES == 4
#define VAST 0x1p100f
#else
#define VAST 0x1p800
#endif
#define ANY_UNSOUND(squares) ANY(((squares) < 1 / VAST) | ((squares) == FAR))

FUNCTION realv rescaling(realv squares, real factor) {
    return squares < 1 / VAST ? (realv)factor : squares == FAR ? (realv)(1 / factor) : (realv)1;
}

// The sum over a work group, for its first item. Every item must call it, in a kernel that has SUMS_ITEMS.
#ifdef SYCL_LANGUAGE_VERSION
#define SUMS_ITEMS
#define sum_items(own) sycl::reduce_over_group(THIS_ITEM.get_group(), own, sycl::plus<real>())
#else
#define SUMS_ITEMS LOCAL_ARRAY real scratch[ITEMS]
#define sum_items(own) sum_through(own, scratch)

FUNCTION real sum_through(real own, LOCAL real *scratch) {
#if ITEMS > 1
    scratch[LOCAL_ID] = own;
    for (int reach = ITEMS / 2; reach > 0; reach /= 2) {
        BARRIER();
        if (LOCAL_ID < reach) scratch[LOCAL_ID] = own += scratch[LOCAL_ID + reach];
    }
    BARRIER();
#endif
    return own;
}
#endif

KERNEL(ITEMS) transpose(const GLOBAL real *RESTRICT points, GLOBAL real *RESTRICT columns, int64 count,
                        int64 stride) {
    const int64 end = smaller((ITEM + 1) * LANES, stride);
    for (int64 i = ITEM * LANES; i < end; i++)
        EACH_AXIS columns[axis * stride + i] = i < count ? points[i * AXES + axis] : FAR;
}
