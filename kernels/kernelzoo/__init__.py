"""The code under test: one sub-package a family, one `prepare` function a workload."""

# A family's compiled code depends on no other family, so kernelwatch keeps it while the others change.
__independent_families__ = True
