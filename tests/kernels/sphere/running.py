"""Both passes of any spherical workload, with every array named as in the golden files."""

import importlib

import numpy as np

from tests.kernels.devices import open_or_skip, posing

TRANSFORM_VARIANTS = ["cpu/numpy", "cpu/numba", "cuda/cupy"]
# The last is the GPU layout of the C sources, on whatever OpenCL device there is.
VARIANTS = [*TRANSFORM_VARIANTS, "opencl/kernel", "cuda/kernel", "opencl/kernel as a GPU"]
PARAMETERS = [f"{name}_{part}" for name in ("q", "k", "v", "proj") for part in ("weights", "bias")]


def open_variant(name):
    variant, device = open_or_skip(name.removesuffix(" as a GPU"))
    return variant, posing(device, is_gpu=True) if name.endswith(" as a GPU") else device


def prepare_both(workload, variant, device, **arguments):
    """The two launches. Without `value`, `key` has its role too; and without that, `query` has all three."""
    backward = {name: arguments.pop(name) for name in list(arguments) if name.startswith("grad_")}
    if "attention" in workload:
        for prefix, arrays in (("", arguments), ("grad_", backward)):
            arrays[f"{prefix}parameters"] = {name: arrays.pop(prefix + name) for name in PARAMETERS}
            arrays.setdefault(f"{prefix}value", arrays.setdefault(f"{prefix}key", arrays[f"{prefix}query"]))
    layer = importlib.import_module(f"kernelzoo.sphere.{workload}").prepare(variant, device, **arguments)
    return layer, layer.prepare_backward(**backward)


def run(workload, name, inputs, grad_y, **settings):
    """`y` and the gradient of every input, from poisoned arrays."""
    variant, device = open_variant(name)
    likes = {"y": grad_y} | {f"grad_{label}": values for label, values in inputs.items()}
    outputs = {label: device.upload(np.full_like(like, np.nan)) for label, like in likes.items()}
    arrays = {label: device.upload(values) for label, values in (inputs | {"grad_y": grad_y}).items()}
    for launch in prepare_both(workload, variant, device, **arrays, **outputs, **settings):
        launch()
    device.sync()
    return {label: np.array(device.read(array)) for label, array in outputs.items()}


def in_precision(values, dtype):
    return values.astype(np.result_type(dtype, np.complex64) if np.iscomplexobj(values) else dtype)
