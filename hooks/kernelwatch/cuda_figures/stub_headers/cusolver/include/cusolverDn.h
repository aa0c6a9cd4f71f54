// Stands in for NVIDIA's header, with only the types that PyTorch's headers name.
#pragma once
#include "cusolver_common.h"
typedef struct cusolverDnContext *cusolverDnHandle_t;
