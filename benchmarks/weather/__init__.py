"""The weather family: timing classes, and the studies that `python -m benchmarks.weather` runs."""
