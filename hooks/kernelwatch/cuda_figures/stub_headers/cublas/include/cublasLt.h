// Stands in for NVIDIA's header, with only the types that PyTorch's headers name.
#pragma once
typedef struct cublasLtContext *cublasLtHandle_t;
