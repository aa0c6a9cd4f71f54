// Stands in for a header that only a CUDA build of PyTorch has.
#pragma once
#define C10_CUDA_BUILD_SHARED_LIBS
