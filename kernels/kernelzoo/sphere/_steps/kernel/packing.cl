// Moving fields into ring form and back. FORMAT says how a field is stored: as reals, float16 or bfloat16.

#if FORMAT == 0
typedef real stored;
FUNCTION real widened(const GLOBAL stored *from) { return *from; }
FUNCTION void narrow(GLOBAL stored *to, real value) { *to = value; }
#else
typedef unsigned short stored;
#endif

#if FORMAT == 1 && defined(__CUDACC__)
FUNCTION real widened(const stored *from) {
    real value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(*from));
    return value;
}
FUNCTION void narrow(stored *to, real value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(*to) : "f"(value)); }
#elif FORMAT == 1
FUNCTION real widened(const GLOBAL stored *from) { return vload_half(0, (const GLOBAL half *)from); }
FUNCTION void narrow(GLOBAL stored *to, real value) { vstore_half_rte(value, 0, (GLOBAL half *)to); }
#elif FORMAT == 2
#ifdef __CUDACC__
#define as_float __uint_as_float
#define as_uint __float_as_uint
#endif
FUNCTION real widened(const GLOBAL stored *from) { return as_float((unsigned)*from << 16); }
FUNCTION void narrow(GLOBAL stored *to, real value) {
    const unsigned bits = as_uint(value);
    *to = value == value ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 : 0x7FC0;  // to the nearest, then to even
}
#endif

// A work group takes one plane of a ring on a GPU, and all of them on a CPU.
#define SPAN (LANES == 1 ? 1 : planes)
#define FOR_MY_ROWS(row) for (int64 row = GROUP_ID * SPAN; row < (GROUP_ID + 1) * SPAN; row++)

FUNCTION int64 first_point(int ring, int length, int phases) {
    return (int64)(ring - ring % phases) * length + ring % phases;
}

KERNEL(ITEMS) pack(const GLOBAL stored *RESTRICT field, OUTPUT rings, int64 points, int64 length,
                   int64 phases, int64 planes, int64 pitch) {
    FOR_MY_ROWS(row) {
        const int64 first = first_point(row / planes, length, phases);
        const GLOBAL stored *from = field + row % planes * points + first;
        for (int64 lap = 0; lap < pitch; lap += length) {
            GLOBAL real *to = rings + row * pitch + lap;
            const int64 wanted = smaller(length, pitch - lap), present = smaller(wanted, points - first);
            for (int64 at = LOCAL_ID; at < present; at += ITEMS) to[at] = widened(from + at * phases);
            for (int64 at = present + LOCAL_ID; at < wanted; at += ITEMS) to[at] = 0;
        }
    }
}

KERNEL(ITEMS) unpack(GLOBAL stored *RESTRICT field, INPUT rings, int64 points, int64 length, int64 phases,
                     int64 planes, int64 pitch) {
    FOR_MY_ROWS(row) {
        const int64 first = first_point(row / planes, length, phases);
        const int64 present = smaller(length, points - first);
        GLOBAL stored *to = field + row % planes * points + first;
        for (int64 at = LOCAL_ID; at < present; at += ITEMS)
            narrow(to + at * phases, rings[row * pitch + at]);
    }
}
