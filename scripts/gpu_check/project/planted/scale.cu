// As in PyTorch's extensions. The header needs cuSPARSE's, and the product needs PyTorch's flags for nvcc.
#include <ATen/cuda/CUDAContext.h>

__global__ void scale(c10::Half *x, __half factor) {
    x[threadIdx.x] = x[threadIdx.x] * c10::Half(factor) + std::numeric_limits<float>::epsilon();
}
