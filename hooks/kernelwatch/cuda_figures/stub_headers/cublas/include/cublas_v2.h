// Stands in for NVIDIA's header, with only the types that PyTorch's headers name.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuComplex.h>
#include <library_types.h>
typedef struct cublasContext *cublasHandle_t;
enum cublasStatus_t {};
