"""The changes, as they are read from the TOML files of each half."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

HALVES = ("development", "held_back")
LABELS = ("wrong", "right")
FRAMEWORKS = {"torch": "torch", "triton": "torch", "jax": "jax"}  # whose arrays each library takes
# What `inputs` and `output` call the numbers of a size, by how many there are.
DIMENSIONS = {1: ("n",), 2: ("m", "n"), 3: ("m", "n", "k")}

SideName = Literal["base", "head"]


@dataclass(frozen=True)
class Change:
    """A kernel before and after a commit, with its timing class. The result is always called `y`."""

    name: str
    half: str
    label: str
    library: str
    dtype: str
    size: str
    inputs: Mapping[str, str]  # an expression that draws each; the kernel overwrites one called `y`
    reference: str  # an expression of the inputs
    python: str  # a diff, which defines `run(*arrays)`, or `prepare(device, *arrays)` that returns a launch
    native: str = ""  # a diff, in C or OpenCL C
    output: str = ""  # the shape of `y`, where the class declares it and the kernel does not return it
    gradients: Sequence[str] = ()
    class_has_reference: bool = True
    tolerance: float | None = None
    wrong_on: str = ""  # an input that base gets right and head gets wrong, in words
    witness: str = ""  # statements that make it from the drawn one; `upstream` may map the upstream gradient
    witness_size: str = ""


def side_of(diff: str, side: SideName) -> str:
    """A line's first character is "-" for base alone, "+" for head alone, and a space for both."""
    other = "+" if side == "base" else "-"
    return "".join(f"{line[1:]}\n" for line in diff.splitlines() if not line.startswith(other))


def load(halves: Sequence[str] = HALVES, labels: Sequence[str] = LABELS, pattern: str = "") -> list[Change]:
    return [
        Change(name, half, label, **fields)
        for half in halves
        for label in labels
        for name, fields in tomllib.loads(
            (Path(__file__).parent / half / f"{label}.toml").read_text()
        ).items()
        if re.search(pattern, name)
    ]
