"""`kernelwatch.measure` and `compare`: the gate's clocks and rule, on closures in the caller's process."""
