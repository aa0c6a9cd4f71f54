"""OpenCL kernels from files in oclk's format."""
