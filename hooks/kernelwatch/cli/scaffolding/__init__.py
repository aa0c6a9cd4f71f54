"""Setting kernelwatch up in another repository."""
