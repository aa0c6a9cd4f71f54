"""The parameters that most workloads share."""

DEVICES = ["cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel"]
DTYPES = ["float32", "float64"]


def presets(*, default: list[str], large: list[str]) -> dict[str, dict[str, list[str]]]:
    """`default` suits two cores, and `large` fills a GPU."""
    return {"default": {"size": default}, "large": {"size": large}}
