"""The cases of subclasses of `kernelwatch.Benchmark`."""
