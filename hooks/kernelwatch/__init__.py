"""The kernelwatch harness."""
