"""A package and its benchmarks, of which each job copies a part into a scratch repository."""
