// Stands in for NVIDIA's header, with only the types that PyTorch's headers name.
#pragma once
enum cusolverStatus_t {};
