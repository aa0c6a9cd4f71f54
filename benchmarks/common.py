"""The parameters that most workloads share."""

DEVICES = ["cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel"]
DTYPES = ["float32", "float64"]
# For a workload that gives NaN and infinity no meaning. Its page says so.
FINITE_PROBES = ["sizes", "strides", "moderate-values"]


def presets(*, default: list[str], large: list[str]) -> dict[str, dict[str, list[str]]]:
    """`default` suits two cores, and `large` fills a GPU."""
    return {"default": {"size": default}, "large": {"size": large}}
