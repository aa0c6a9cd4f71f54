"""Wrong kernels that the gate should catch, and right rewrites that it should pass."""
