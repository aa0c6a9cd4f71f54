// The fields, which are indexed [y][z][x] and have no halos.

#define HALO 3

#if STORED_BYTES == REAL_BYTES
typedef real stored;
#else
typedef float stored;  // for the tuning study: single-precision fields, and double-precision arithmetic
#endif

typedef const GLOBAL stored *field;
// For kernels only: Oclgrind cannot run a function that was inlined with such a parameter.
#define INPUT field RESTRICT

// The index is less than one period outside.
FUNCTION int wrapped(int index, int size) {
    return index < 0 ? index + size : index < size ? index : index - size;
}
