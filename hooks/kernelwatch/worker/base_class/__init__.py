"""`kernelwatch.Benchmark`, which users derive timing classes from, and the arrays that it keeps."""
