"""Scripts that call the timers of Triton or PyTorch."""
