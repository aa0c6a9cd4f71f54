"""The code under test: one sub-package a family, one `prepare` function a workload."""
