// How work items share rows of `pitch` reals. On a GPU each takes one point, so neighbours read neighbouring
// addresses. On a CPU each takes a whole row, a vector at a time.

// A stated share of the registers keeps NVIDIA's assembler from spilling to save a few.
#define BUSY_KERNEL RESIDENT_KERNEL(ITEMS, 16 / REAL_BYTES)
#define FOR(i, count) UNROLL for (int i = 0; i < (count); i++)

#if LANES == 1
#define POINT (GROUP_ID * ITEMS + LOCAL_ID)
#define MY_ROW(pitch) (POINT / (pitch))
#define FOR_MY_COLUMNS(column, pitch) for (int column = POINT % (pitch), once = 1; once; once = 0)
#define LOAD(from) (*(from))
#define STORE(to, value) (*(to) = (value))
#else
#define MY_ROW(pitch) GROUP_ID
#define FOR_MY_COLUMNS(column, pitch) for (int column = 0; column < (pitch); column += LANES)
#define LOAD(from) (*(const GLOBAL unaligned_realv *)(from))
#define STORE(to, value) (*(GLOBAL unaligned_realv *)(to) = (value))
#endif

#define INPUT const GLOBAL real *RESTRICT
#define OUTPUT GLOBAL real *RESTRICT
#define INDICES const GLOBAL int *RESTRICT
// The arrays of a `Pattern`.
#define PATTERN INDICES starts, INDICES rings, INDICES shifts

// `column` and `shift` are both under `length`.
FUNCTION int turned(int column, int shift, int length) {
    return column + shift - (column + shift >= length ? length : 0);
}

// Rings near the poles have the most neighbours, so they start first: this counts from both ends by turns.
FUNCTION int poles_first(int turn, int count) { return turn % 2 ? count - 1 - turn / 2 : turn / 2; }
