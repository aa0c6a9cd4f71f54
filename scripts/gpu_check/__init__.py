"""A check of all that needs a GPU, in one command of bounded length. See scripts/gpu_check/README.md."""
