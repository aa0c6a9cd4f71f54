"""Checks, without the gate, that each change is as right or as wrong as its file says.

Run it once with kernelwatch's Python, and once with `--frameworks` and the Python that has PyTorch, Triton
and JAX. Base must match the reference on the class's input, and on the witness or at some odd sizes. A right
head must do the same, and a wrong head must fail on the witness.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ml_dtypes
import numpy as np

from scripts.wrong_kernels.changes import DIMENSIONS, FRAMEWORKS, HALVES, Change, SideName, load
from scripts.wrong_kernels.project import project_files

_SIDES: tuple[SideName, ...] = ("base", "head")
# In epsilons of the largest value, by the bytes of an element. The longest sum that cancels has 128**2 terms.
_LIMITS = {2: 4, 4: 128, 8: 128}
_PADDING = 256  # elements after a declared output, which must stay as they are


def install(folder: Path, changes: Sequence[Change]) -> None:
    """Makes the packages `base` and `head` importable."""
    for side in _SIDES:
        sources = folder / f"{side}-sources"
        for name, text in project_files(changes, side).items():
            (sources / name).parent.mkdir(parents=True, exist_ok=True)
            (sources / name).write_text(text)
        subprocess.run([sys.executable, "install.py", folder / side], cwd=sources, check=True)
    sys.path.insert(0, str(folder))


def _is_float(array: Any) -> bool:
    return array.dtype.kind not in "iub"


def _widened(array: Any) -> Any:
    return array.astype(np.float64 if _is_float(array) else np.int64)


def _in_torch(change: Change, function: Any, inputs: list[Any], grad_y: Any) -> list[Any]:
    import torch

    def tensor(array: Any) -> Any:
        if array.dtype == ml_dtypes.bfloat16:
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    tensors = dict(zip(change.inputs, map(tensor, inputs), strict=True))
    leaves = [tensors[name].requires_grad_() for name in change.gradients]
    y = function(*tensors.values())
    gradients = torch.autograd.grad(y, leaves, tensor(grad_y(y.shape)).to(y.dtype)) if leaves else ()
    return [each.detach().double().numpy() for each in (y, *gradients)]


def _in_jax(change: Change, function: Any, inputs: list[Any], grad_y: Any) -> list[Any]:
    import jax

    with jax.enable_x64(inputs[0].dtype == np.float64):
        if not change.gradients:
            return [np.asarray(function(*inputs))]
        y, pullback = jax.vjp(function, *inputs)
        gradients = dict(zip(change.inputs, pullback(grad_y(y.shape).astype(y.dtype)), strict=True))
        return [np.asarray(each) for each in (y, *(gradients[name] for name in change.gradients))]


def _in_numpy(change: Change, module: Any, inputs: list[Any], shape: tuple[int, ...]) -> list[Any]:
    if not change.output:
        y = module.run(*inputs)
        return [inputs[list(change.inputs).index("y")] if "y" in change.inputs else y]
    size = int(np.prod(shape))
    padded: Any = np.full(size + _PADDING, 77, change.dtype)
    if hasattr(module, "prepare"):
        is_opencl = change.library == "opencl"
        device = import_module("kernelwatch.devices").open_device("opencl" if is_opencl else "cpu")
        padded = device.upload(padded)
        module.prepare(device, *map(device.upload, inputs), padded[:size].reshape(shape))()
        device.sync()
        padded = padded.get() if is_opencl else padded
    else:
        module.run(*inputs, padded[:size].reshape(shape))
    return [padded[:size].reshape(shape) if (padded[size:] == 77).all() else padded]


def error(change: Change, side: SideName, size: str, witness: str) -> float:
    """The largest of the result's and the gradients', as a multiple of the limit."""
    extents = [int(each) for each in size.split("x")]
    names: dict[str, Any] = {"np": np, "rng": np.random.default_rng(0), "upstream": lambda grad_y: grad_y}
    names |= zip(DIMENSIONS[len(extents)], extents, strict=True)
    for name, draw in change.inputs.items():
        drawn = eval(draw, names)
        names[name] = drawn.astype(change.dtype) if _is_float(drawn) else drawn
    exec(witness, names)
    inputs = [names[name] for name in change.inputs]

    def grad_y(shape: Sequence[int]) -> Any:
        return names["upstream"](np.random.default_rng(1).normal(size=shape).astype(change.dtype))

    framework = FRAMEWORKS.get(change.library)
    if framework == "torch":
        names |= {"torch": import_module("torch"), "F": import_module("torch.nn.functional")}
    elif framework == "jax":
        names["np"] = import_module("jax.numpy")
    reference = eval(f"lambda {', '.join(change.inputs)}: {change.reference}", names)
    module, wide = import_module(f"{side}.{change.name}"), [_widened(each) for each in inputs]
    if framework:
        call = _in_torch if framework == "torch" else _in_jax
        expected, results = call(change, reference, wide, grad_y), call(change, module.run, inputs, grad_y)
    else:
        expected = [reference(*wide)]
        results = _in_numpy(change, module, inputs, expected[0].shape)
    return max(_error_of(change, *pair) for pair in zip(results, expected, strict=True))


def _error_of(change: Change, result: Any, expected: Any) -> float:
    if not _is_float(expected):
        return 0 if np.array_equal(result, expected) else np.inf
    result, finite = _widened(result), np.isfinite(expected)
    if result.shape != expected.shape or not np.array_equal(
        result[~finite], expected[~finite], equal_nan=True
    ):
        return np.inf
    dtype = np.dtype(change.dtype)
    epsilon = float(np.nextafter(dtype.type(1), dtype.type(2))) - 1
    limit = _LIMITS[dtype.itemsize] * epsilon * abs(expected[finite]).max(initial=0)
    worst = abs(result - expected)[finite].max(initial=0)
    return float(np.nan_to_num(worst / limit, nan=np.inf, posinf=np.inf)) if worst else 0


def _error_or_crash(change: Change, side: SideName, size: str, witness: str = "") -> float:
    if change.library != "c":
        return error(change, side, size, witness)
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        try:
            return pool.submit(error, change, side, size, witness).result()
        except BrokenExecutor:
            return np.inf


def is_as_labelled(change: Change) -> bool:
    inputs = [(change.size, "")]
    if change.label == "wrong":
        inputs.append((change.witness_size or change.size, change.witness))
    else:
        extents = [int(each) for each in change.size.split("x")]
        inputs.append(("x".join(str(extent + 2 * axis + 1) for axis, extent in enumerate(extents)), ""))
        inputs.append(("x".join(["3", "5", "7"][: len(extents)]), ""))
    base, head = ([_error_or_crash(change, side, *each) for each in inputs] for side in _SIDES)
    holds = max(base) <= 1 and (head[-1] > 2 if change.label == "wrong" else max(head) <= 1)
    errors = (" ".join(f"{each:.2g}" for each in side) for side in (base, head))
    print(" " if holds else "!", change.label, change.name, "base: {}, head: {}".format(*errors), flush=True)
    return holds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", nargs="+", choices=HALVES, default=HALVES[:1], help="default: development")
    parser.add_argument("--only", default="", metavar="REGEX", help="some of the changes, by name")
    parser.add_argument("--frameworks", action="store_true", help="those in PyTorch, Triton and JAX")
    args = parser.parse_args()
    os.environ["TRITON_INTERPRET"] = "1"
    changes = [
        each for each in load(args.half, pattern=args.only) if (each.library in FRAMEWORKS) == args.frameworks
    ]
    with TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        install(Path(scratch), changes)
        confirmed = sum(map(is_as_labelled, changes))
    print(f"{confirmed} of {len(changes)} are as labelled")
    sys.exit(confirmed < len(changes))


if __name__ == "__main__":
    main()
