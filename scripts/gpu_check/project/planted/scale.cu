// As in PyTorch's extensions. This header includes cuSPARSE's.
#include <ATen/cuda/CUDAContext.h>

#ifndef __CUDA_NO_HALF_OPERATORS__
#error The flags of PyTorch are missing
#endif

__global__ void scale(at::Half *x, float factor) { x[threadIdx.x] = x[threadIdx.x] * factor; }
