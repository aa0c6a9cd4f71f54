"""What the sources share whose benchmarks hand a function to a timer: tests, and scripts."""
