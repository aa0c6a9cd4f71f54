"""On `PYTHONPATH`, this folder gives PyTorch's build for the CPU a simulated GPU."""
