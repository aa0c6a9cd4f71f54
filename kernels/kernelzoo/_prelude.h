// What lets one source compile as OpenCL C, CUDA C and SYCL. `_program.build` puts it first, and defines
// REAL_BYTES (4 or 8) and LANES (the reals in a `realv`: one, or on OpenCL's CPUs a cache line of them).

#ifdef __CUDACC__
#define KERNEL(items) extern "C" __global__ __launch_bounds__(items) void
// Also asks the compiler for few enough registers that so many groups share a multiprocessor.
#define RESIDENT_KERNEL(items, groups) extern "C" __global__ __launch_bounds__(items, groups) void
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__ __align__(16)
#define RESTRICT __restrict__
#define BARRIER() __syncthreads()
#define GROUP_ID ((int64)blockIdx.x)
#define LOCAL_ID ((int)threadIdx.x)
#define ATOMIC_MIN(address, value) atomicMin(address, value)
typedef long long int64;
#elif defined(SYCL_LANGUAGE_VERSION) // without local arrays, on which the run-time compiler crashes
#include <sycl/sycl.hpp>
using sycl::cospi, sycl::erf, sycl::exp, sycl::log, sycl::sinpi, sycl::sqrt;
#define KERNEL(items) \
    extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>)) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL
#define THIS_ITEM sycl::ext::oneapi::this_work_item::get_nd_item<1>()
#define RESTRICT __restrict__
#define GROUP_ID ((int64)THIS_ITEM.get_group(0))
#define LOCAL_ID ((int)THIS_ITEM.get_local_id(0))
#define ATOMIC_MIN(address, value) \
    sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(*(address)).fetch_min(value)
typedef long int64;
#else
#define KERNEL(items) __kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
#define RESIDENT_KERNEL(items, groups) KERNEL(items)
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local __attribute__((aligned(16)))
#define RESTRICT restrict
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GROUP_ID ((int64)get_group_id(0))
#define LOCAL_ID ((int)get_local_id(0))
#define ATOMIC_MIN(address, value) atomic_min(address, value)
typedef long int64;
#if REAL_BYTES == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#endif

#define UNROLL _Pragma("unroll")
#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)

// REAL(0.5) is a constant of the working precision: a bare 0.5 would make the expression double.
#if REAL_BYTES == 4
#define REAL_NAME float
#define REAL(constant) JOIN(constant, f)
#else
#define REAL_NAME double
#define REAL(constant) constant
#endif
typedef REAL_NAME real;

FUNCTION int64 smaller(int64 left, int64 right) { return left < right ? left : right; }

// load_part and store_part touch at most `count` reals, which may be none. Lanes not read are zero.
#if LANES == 1
typedef real realv;
#define LANE(vector, lane) (vector)

FUNCTION realv load_part(const GLOBAL real *from, int64 count) { return count > 0 ? *from : 0; }

FUNCTION void store_part(GLOBAL real *to, int64 count, realv value) {
    if (count > 0) *to = value;
}
#else
// Clang warns that passing vectors wider than a register changes the ABI, though every call is inlined.
#pragma clang diagnostic ignored "-Wpsabi"
typedef JOIN(REAL_NAME, LANES) realv;
#define LANE(vector, lane) (vector)[lane]
// PoCL splits vloadn and vstoren into narrower accesses, so whole vectors go through this type.
typedef realv __attribute__((aligned(REAL_BYTES))) unaligned_realv;
typedef union {
    realv whole;
    real lane[LANES];
} lanes;

FUNCTION realv load_part(const GLOBAL real *from, int64 count) {
    if (count >= LANES) return *(const GLOBAL unaligned_realv *)from;
    lanes part = {(realv)0};
    for (int lane = 0; lane < count; lane++) part.lane[lane] = from[lane];
    return part.whole;
}

FUNCTION void store_part(GLOBAL real *to, int64 count, realv value) {
    if (count >= LANES) {
        *(GLOBAL unaligned_realv *)to = value;
        return;
    }
    lanes part = {value};
    for (int lane = 0; lane < count; lane++) to[lane] = part.lane[lane];
}
#endif

// Like store_part, but past the caches where the compiler can. `to` is aligned to a whole realv.
FUNCTION void stream_part(GLOBAL real *to, int64 count, realv value) {
#if defined(__clang__) && LANES > 1
    if (count >= LANES) {
        __builtin_nontemporal_store(value, (GLOBAL realv *)to);
        return;
    }
#endif
    store_part(to, count, value);
}
