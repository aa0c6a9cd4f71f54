"""The operators that torch-harmonics benchmarks, on equiangular grids. The large preset has its shapes."""
