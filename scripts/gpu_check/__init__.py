"""A check of all that needs a GPU, in one command of bounded length. docs/gpu-check.md describes it."""
