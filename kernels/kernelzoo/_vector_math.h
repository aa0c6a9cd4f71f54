// exp, log, erf, and the sine and cosine of 2 pi x, of a realv. A GPU uses its own library. On a CPU the
// driver's may work lane by lane, so these are the algorithms of `_vector_math.py`, with the same limits.

#if LANES == 1
#define vector_exp exp
#define vector_log log
#define vector_erf erf
#define vector_sin_of_turns(x) sinpi(2 * (x))
#define vector_cos_of_turns(x) cospi(2 * (x))
#else

#if REAL_BYTES == 4
#define BITS_NAME JOIN(uint, LANES)
#define FRACTION_BITS 23
#define BIAS 127
#define SMALLEST_NORMAL FLT_MIN
#else
#define BITS_NAME JOIN(ulong, LANES)
#define FRACTION_BITS 52
#define BIAS 1023
#define SMALLEST_NORMAL DBL_MIN
#endif
#define TO_BITS(x) JOIN(as_, BITS_NAME)(x)
#define FROM_BITS(bits) JOIN(as_, JOIN(REAL_NAME, LANES))(bits)
#define UNIT ((real)(1L << FRACTION_BITS))
#define LN2 REAL(0.6931471805599453)

FUNCTION realv vector_exp(realv x) {
    const realv lowest = -BIAS * LN2, highest = (BIAS + 1) * LN2;
    // Adding this rounds to an integer, and leaves that plus the bias in the sum's lowest bits.
    const real rounder = REAL(1.5) * UNIT + BIAS;
    x = x < lowest ? lowest : x;
    x = x > highest ? highest : x;
    realv rounded = x * REAL(1.4426950408889634) + rounder;
    realv n = rounded - rounder;
    realv r = x - n * LN2_HIGH - n * LN2_LOW;
    return (1 + (r + r * r * EXP_SERIES(r))) * FROM_BITS(TO_BITS(rounded) << FRACTION_BITS);
}

FUNCTION realv vector_log(realv x) {
    const BITS_NAME fraction = (BITS_NAME)((1L << FRACTION_BITS) - 1);
    realv m = FROM_BITS((TO_BITS(x) & fraction) | TO_BITS((realv)1));
    realv e = FROM_BITS((TO_BITS(x) >> FRACTION_BITS) | TO_BITS((realv)UNIT)) - (UNIT + BIAS);
    const real sqrt2 = REAL(1.4142135623730951);
    e = m > sqrt2 ? e + 1 : e;
    m = m > sqrt2 ? m * REAL(0.5) : m;
    realv s = (m - 1) / (m + 1);
    realv square = s * s;
    realv result = e * LN2_HIGH + (s * 2 + (s * square * LOG_SERIES(square) + e * LN2_LOW));
    result = x < (realv)INFINITY ? result : x;
    result = x < SMALLEST_NORMAL ? (realv)-INFINITY : result;
    return x < 0 ? (realv)NAN : result;
}

FUNCTION realv vector_erf(realv x) {
    realv z = x < 0 ? -x : x;
    z = z > ERF_LIMIT ? (realv)ERF_LIMIT : z;
    realv w = z / (z + ERF_PIVOT);
    realv size = 1 - vector_exp(-z * z) * (1 + w * ERF_SERIES(w));
    return x < 0 ? -size : size;
}

FUNCTION realv past_nearest_integer(realv x) { return x - (x + REAL(1.5) * UNIT - REAL(1.5) * UNIT); }

FUNCTION realv vector_sin_of_turns(realv x) {
    realv t = past_nearest_integer(x);
    t = t > REAL(0.25) ? REAL(0.5) - t : t < -REAL(0.25) ? -REAL(0.5) - t : t;
    return t * SINE_SERIES(t * t);
}

FUNCTION realv vector_cos_of_turns(realv x) {
    realv t = past_nearest_integer(x);
    t = REAL(0.25) - (t < 0 ? -t : t);
    return t * SINE_SERIES(t * t);
}
#endif
