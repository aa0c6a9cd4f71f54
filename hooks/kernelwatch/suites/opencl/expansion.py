"""From the entries of an OpenCL suite to its cases: names, sweeps and work sizes."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.document import Document
from kernelwatch.suites.entries import MOST_CASES, Location, SuiteCase, SuiteError, Warn
from kernelwatch.suites.opencl.format import DRIVERS_CHOICE, Argument, Kernel, OpenClFile, Suite

_GLOBAL_MULTIPLE = 4


@dataclass(frozen=True)
class LaunchSpec:
    """One case: a kernel's entry, with one choice from each of its sweeps."""

    suite: Suite
    kernel: Kernel
    definition: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    document: Document
    location: Location  # of the kernel's entry
    working_dir: Path

    @property
    def function(self) -> str:
        return self.kernel.name.partition("/")[0]

    @property
    def labels(self) -> list[str]:
        return [each.name or f"arg#{position}" for position, each in enumerate(self.kernel.args)]

    def fault(self, problem: str, *steps: str | int) -> BadInputError:
        """An error that names the line of the key that `steps` lead to, from the kernel's entry."""
        return BadInputError(f"{self.document.where((*self.location, *steps))}: {problem}")


def launch_sizes(
    total: Sequence[int], local: Sequence[int]
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """The sizes that are launched, by the format's rules. Kernels check their own bounds."""
    total = [_rounded_up(size, _GLOBAL_MULTIPLE) for size in total]
    if local[0] == DRIVERS_CHOICE:
        return tuple(total), None
    local = [min(size or 1, most) for size, most in zip(local, total, strict=True)]
    return tuple(map(_rounded_up, total, local)), tuple(local)


class Expansion:
    def __init__(self, document: Document, working_dir: Path, warn: Warn) -> None:
        self._document, self._working_dir, self._warn = document, working_dir, warn
        self._names: set[str] = set()

    def cases(self, file: OpenClFile) -> Iterator[SuiteCase]:
        entries = [
            ((number, "kernels", position), suite, kernel)
            for number, suite in enumerate(file.root)
            for position, kernel in enumerate(suite.kernels)
        ]
        count = 0
        for location, _, kernel in entries:
            count += math.prod(map(len, _axes(kernel)))
            if count > MOST_CASES:
                problem = f"this brings the file to {count:,} cases; the limit is {MOST_CASES:,}"
                raise SuiteError(location, problem)
        for entry in entries:
            yield from self._cases_of(*entry)

    def _cases_of(self, location: Location, suite: Suite, kernel: Kernel) -> Iterator[SuiteCase]:
        name = self._name(location, suite, kernel)
        self._warn_of_values(location, kernel.args)
        arrays = [each.element for each in kernel.args if each.type == "array"]
        floats = [each for each in arrays if each.kind == "f"]
        dtype = (floats or arrays)[0].name if arrays else "float32"
        arguments = (each.model_dump(exclude={"name"}) for each in kernel.args)
        version = _digest([suite.seed, suite.timer.repeat, *arguments])
        for total, local, definition in itertools.product(*_axes(kernel)):
            if problem := _fault_of_local_size(kernel, total, local):
                raise SuiteError((*location, "local_work_size"), problem)
            sizes = launch_sizes(total, local)
            launch = LaunchSpec(
                suite, kernel, definition, *sizes, self._document, location, self._working_dir
            )
            words = [_joined_by_x(total), "local" + _joined_by_x(local), " ".join(definition.split())]
            size = " ".join(filter(None, words)).replace(" ", "_")
            swept = list(itertools.compress(words, _swept(kernel)))
            label = f"{name}[{' '.join(filter(None, swept))}]" if swept else name
            parameters = partial(_parameters, launch)
            yield SuiteCase(name, dtype, size, launch, parameters, label=label, version=version)

    def _name(self, location: Location, suite: Suite, kernel: Kernel) -> str:
        name = ".".join(filter(None, [suite.timer.prefix, kernel.name, kernel.suffix]))
        if name in self._names:
            # From the entry's content, and not its position, so that adding another renames nothing.
            earlier = name
            name += "~" + _digest([suite.model_dump(exclude={"kernels"}), kernel.model_dump()])
            problem = f"an earlier entry is {earlier} too, so this one is {name}; add a suffix"
            self._warn((*location, "name"), problem)
        self._names.add(name)
        return name

    def _warn_of_values(self, location: Location, arguments: Sequence[Argument]) -> None:
        for position, each in enumerate(arguments):
            place = (*location, "args", position, "value")
            if each.value.method != "random" or each.value.bounds:
                continue
            if each.value.value != 0:
                self._warn(place, "a random value takes a range of two numbers; this is ignored")
            if each.type == "array" and each.element.kind in "iu":
                self._warn(place, "without a range, a random integer array is all zeros")


def _fault_of_local_size(kernel: Kernel, total: list[int], local: list[int]) -> str | None:
    if local[0] == DRIVERS_CHOICE:
        if any(each.type == "local" and not each.shape for each in kernel.args):
            return "local memory needs a shape when the driver chooses"
    elif len(local) != len(total) or DRIVERS_CHOICE in local:
        return f"{local} must have one size of 0 or more for each of the global sizes {total}"
    return None


def _swept(kernel: Kernel) -> list[bool]:
    sizes = (kernel.global_work_size, kernel.local_work_size)
    return [*(isinstance(each[0], list) for each in sizes), isinstance(kernel.definition, list)]


def _axes(kernel: Kernel) -> list[Any]:
    values = (kernel.global_work_size, kernel.local_work_size, kernel.definition)
    return [value if is_swept else [value] for value, is_swept in zip(values, _swept(kernel), strict=True)]


def _parameters(launch: LaunchSpec) -> dict[str, object]:
    def described(label: str, each: Argument) -> str:
        kind = f"{each.type} {each.dtype}{each.shape or ''}" if each.space else each.type
        random = f"random {list(each.value.bounds or ()) or ''}".strip()
        value = random if each.value.method == "random" else each.value.value
        return f"{label}: {kind}" if each.type == "local" else f"{label}: {kind} = {value}"

    return {
        "kernel_file": launch.suite.kernel_file,
        "function": launch.function,
        "definition": launch.definition,
        "global_work_size": list(launch.global_size),
        "local_work_size": list(launch.local_size or [DRIVERS_CHOICE]),
        **launch.suite.timer.model_dump(exclude={"prefix"}),
        "seed": launch.suite.seed,
        "reference": launch.kernel.reference or "unchecked",
        "args": "; ".join(map(described, launch.labels, launch.kernel.args)),
    }


def _joined_by_x(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def _digest(content: object) -> str:
    return f"{zlib.crc32(ascii(content).encode()):08x}"


def _rounded_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple
