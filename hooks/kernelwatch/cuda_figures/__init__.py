"""CUDA kernels without a GPU: compiling them for named architectures, and reading the figures."""
