// Reading and writing single elements of any format. FORMAT_<name> are the codes of `_formats.py`.

#if REAL_BYTES == 4
#define FORMAT_REAL FORMAT_FLOAT32
#else
#define FORMAT_REAL FORMAT_FLOAT64
#endif

#ifdef __CUDACC__
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define round_to_int __float2int_rn

FUNCTION float read_half(const unsigned short *from) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(*from));
    return x;
}

FUNCTION void write_half(unsigned short *to, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(*to) : "f"(x)); }
#else
#define round_to_int convert_int_sat_rte
#define read_half(from) vload_half(0, (const GLOBAL half *)(from))
#define write_half(to, x) vstore_half_rte(x, 0, (GLOBAL half *)(to))
#endif

#define AT(type) (((GLOBAL type *)matrix)[position])

FUNCTION real read_element(const GLOBAL void *matrix, int64 position, int format) {
#if REAL_BYTES == 4
    if (format == FORMAT_INT8) return AT(signed char);
    if (format == FORMAT_UINT8) return AT(unsigned char);
    if (format == FORMAT_FLOAT16) return read_half(&AT(unsigned short));
    if (format == FORMAT_BFLOAT16) return as_float((unsigned)AT(unsigned short) << 16);
#endif
    return AT(real);
}

// Stores alpha * sum + beta * c: to nearest, ties to even. Bytes saturate. With beta 0, c is not read.
FUNCTION void write_real(GLOBAL void *matrix, int64 position, int format, real sum, real alpha, real beta) {
    real x = alpha * sum;
    if (beta != 0) x += beta * read_element(matrix, position, format);
#if REAL_BYTES == 4
    if (format == FORMAT_INT8)
        AT(signed char) = max(-128, min(127, round_to_int(x)));
    else if (format == FORMAT_UINT8)
        AT(unsigned char) = max(0, min(255, round_to_int(x)));
    else if (format == FORMAT_FLOAT16)
        write_half(&AT(unsigned short), x);
    else if (format == FORMAT_BFLOAT16)
        AT(unsigned short) = x != x ? 0x7FC0 : (as_uint(x) + 0x7FFF + (as_uint(x) >> 16 & 1)) >> 16;
    else
#endif
        AT(real) = x;
}

// The same for a sum of integers. In an int32 result everything wraps.
FUNCTION void write_whole(GLOBAL void *matrix, int64 position, int format, int sum, int alpha, int beta) {
    if (format == FORMAT_INT32)
        AT(unsigned) = (unsigned)alpha * sum + (beta ? beta * AT(unsigned) : 0);
    else
        write_real(matrix, position, format, sum, alpha, beta);
}

// What the kernels are told of a factor. Its lines are the rows of the left one or the columns of the right.
#define FACTOR_PARAMETERS                                                                                    \
    const GLOBAL void *factor, int format, int64 item_stride, int64 line_stride, int64 step_stride,          \
        int64 lines, int64 k
// And of the result. Sums of integers take alpha and beta as integers.
#define RESULT_PARAMETERS                                                                                    \
    GLOBAL void *c, int format, int64 m, int64 n, int64 ldc, int is_whole, real alpha, real beta,            \
        int whole_alpha, int whole_beta
