"""The cases of plain asv benchmarks."""
