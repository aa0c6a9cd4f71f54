"""A case is one benchmark, with a value on each of its named axes."""

import hashlib
import itertools
import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kernelwatch.model.existing_suites import Locator
from kernelwatch.model.sources import PLAIN_BENCHMARKS, SourceTraits

TIME_PREFIX = "time_"
# asv copies a function's attributes into its description of the benchmark, which is how the plugin
# tells our methods from plain ones.
MARK = "kernelwatch"
SOURCE_KEY = "kernelwatch_source"  # in the description of a test or a timer call, which asv cannot run

DEFAULT_PRESET = "default"
EVERYTHING = "all"
FIRST_AXES = ("device", "dtype", "size")
PLAIN_RUNTIME = "plain"
# These bring a thread pool or a compiler of their own, which would compete with their device's usual one.
_OWN_RUNTIME = ("numba", "gt4py", "cxx")
FRAMEWORKS = ("torch", "jax")  # array libraries that bring their own way to a device
INTERPRETER_RUNTIME = "cpu/triton"

AxisValue = bool | int | float | str


class Axis(NamedTuple):
    """A case's value on one further axis, in plain form. The original object stays in the worker."""

    name: str
    value: AxisValue  # as names and files show it
    spelled: str  # its repr, which is how asv shows it

    @classmethod
    def of(cls, name: str, value: Any) -> "Axis":
        spelled = re.sub(r"^(<.*) at 0x[\da-fA-F]+>$", r"\1>", repr(value))
        if type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return cls(name, value, spelled)
        if isinstance(value, tuple | list):
            return cls(name, "x".join(map(str, value)), spelled)
        text = spelled if " at 0x" in str(value) else str(value)
        return cls(name, getattr(value, "__name__", text), spelled)


@dataclass(frozen=True)
class Case:
    benchmark: str  # asv's name for the method
    index: int | None  # asv's position for the parameters; None if the suite does not list them
    workload: str = ""  # this and the first three axes are empty unless its source describes cases
    device: str = ""
    dtype: str = ""
    size: str = ""
    tags: frozenset[str] = frozenset()
    presets: frozenset[str] = frozenset()
    timeout: float | None = None
    label: str | None = None  # its name, where a file gives it one
    axes: tuple[Axis, ...] = ()  # all but the device, the dtype and the size
    style: Literal["timed", "value", "peak"] = "timed"
    unit: str = "seconds"
    cache_key: str | None = None  # shared by the users of one setup_cache
    cache_timeout: float | None = None
    version: str | None = None  # None for a plain benchmark that states none; asv then hashes its code
    arrays: str | None = None  # one of FRAMEWORKS, in place of its device's usual array library
    shares_process: bool = False  # whether its class lets it reuse a process that ran other such cases
    source: SourceTraits = PLAIN_BENCHMARKS
    probes: frozenset[str] = frozenset()  # the kinds that it takes
    locator: Locator | None = None  # of a test or a timer call

    @property
    def kind(self) -> str:
        return self.device.partition("/")[0]

    @property
    def variant(self) -> str:
        return self.device.partition("/")[2]

    @property
    def runtime(self) -> str:
        if self.arrays == "torch" and self.device.partition("-")[0] == INTERPRETER_RUNTIME:
            return INTERPRETER_RUNTIME
        return f"{self.kind}/{self.arrays}" if self.arrays else runtime_of(self.device)

    @property
    def place(self) -> str:
        """Its kind of device, with any framework that has to open it: `cuda`, or `cuda/torch`."""
        return f"{self.kind}/{self.arrays}" if self.arrays and self.kind != "cpu" else self.kind

    @property
    def params(self) -> tuple[str, str, str]:
        return self.device, self.dtype, self.size

    @property
    def further(self) -> dict[str, AxisValue]:
        return {axis.name: axis.value for axis in self.axes}

    @property
    def asv_params(self) -> tuple[str, ...]:
        first_axes = map(repr, self.params) if self.source.describes_cases else ()
        return (*first_axes, *(axis.spelled for axis in self.axes))

    @property
    def asv_name(self) -> str:
        return asv_name_of(self.benchmark, self.asv_params)

    @property
    def error_name(self) -> str:
        return asv_name_of(error_series(self.benchmark), self.asv_params)

    @property
    def series(self) -> list[str]:
        """The benchmarks under which asv stores it."""
        if self.source.checks_results:
            return [self.benchmark, error_series(self.benchmark)]
        return [self.benchmark]

    @property
    def method(self) -> str:
        return self.benchmark.rpartition(".")[2]

    @property
    def is_backward(self) -> bool:
        return self.method == f"{TIME_PREFIX}backward"

    @property
    def title(self) -> str:
        """The workload's name, with the method's appended unless that is the same, forward or backward."""
        action = self.method.removeprefix(TIME_PREFIX)
        return self.workload + ("" if action in (self.workload, "forward", "backward") else f"_{action}")

    @property
    def record_name(self) -> str:
        """The name shared by cases that stay in one shard: forward and backward, or a plain benchmark's."""
        if not self.source.describes_cases:
            return self.benchmark
        further = "".join(f"_{axis.name}{axis.value}" for axis in self.axes)
        return self.label or f"{self.title}_{self.size}_{self.dtype}_{self.kind}_{self.variant}{further}"

    @property
    def name(self) -> str:
        if not self.source.describes_cases:
            return self.label or self.asv_name
        return f"{self.record_name}_backward" if self.is_backward else self.record_name

    def is_in(self, module: str) -> bool:
        """Whether the case is defined in `module`. The empty name stands for the whole suite."""
        if self.locator and module:
            return module in (self.locator.file, str(self.locator.entry))
        return not module or f"{self.benchmark}.".startswith(f"{module}.")

    def module_in(self, suite_dir: Path) -> str:
        """What a worker imports for it, and then for all the cases that have the same."""
        if self.locator:
            return f"{self.locator.file} of {self.locator.entry}"
        return module_of(self.benchmark, suite_dir) or ""


@dataclass(frozen=True)
class Catalogue:
    """The suite as it imports on one side."""

    cases: dict[str, Case] = field(default_factory=dict)  # by name
    broken: dict[str, str] = field(default_factory=dict)  # the modules that did not import, and why
    described: dict[str, dict[str, Any]] = field(default_factory=dict)  # in asv's format; no timing class
    warnings: list[str] = field(default_factory=list)
    unlisted: dict[str, str] = field(default_factory=dict)  # a whole message for each faulty test or script

    def add(self, other: "Catalogue") -> None:
        self.unlisted.update(other.unlisted)
        self.cases.update(other.cases)
        self.broken.update(other.broken)
        self.described.update(other.described)
        self.warnings.extend(other.warnings)

    def import_error_of(self, case: Case) -> str | None:
        for module, error in self.broken.items():
            if case.is_in(module):
                return f"{module or 'the suite'} does not import: {error}"
        return next((message for path, message in self.unlisted.items() if case.is_in(path)), None)


def runtime_of(device: str) -> str:
    """The device's runtime, such as `cuda` or `cpu/numba`. Different runtimes never share a worker."""
    kind, _, variant = device.partition("/")
    family = variant.partition("-")[0]
    return f"{kind}/{family}" if family in _OWN_RUNTIME else kind or PLAIN_RUNTIME


def asv_name_of(benchmark: str, params: Iterable[str]) -> str:
    """asv's name for a case, `benchmark(params)`, which --bench matches."""
    return f"{benchmark}({listed})" if (listed := ", ".join(params)) else benchmark


def axis_columns(axes: dict[str, AxisValue], taken: Collection[str]) -> dict[str, AxisValue]:
    """The axes' values by column name. An axis whose name is `taken` gets the prefix `axis_`."""
    return {f"axis_{name}" if name.casefold() in taken else name: value for name, value in axes.items()}


def plain_cases(benchmark: dict[str, Any]) -> Iterator[Case]:
    """The cases of a plain benchmark, from asv's description of it."""
    hashed = hashlib.sha256(benchmark.get("code", "").encode()).hexdigest()
    for index, params in enumerate(itertools.product(*benchmark["params"])):
        named = zip(benchmark["param_names"], params, strict=True)
        yield Case(
            benchmark["name"],
            index,
            timeout=benchmark.get("timeout"),
            axes=tuple(Axis(name, spelled.strip("'\""), spelled) for name, spelled in named),
            style=_style_of(benchmark),
            unit=str(benchmark.get("unit")),
            cache_key=benchmark.get("setup_cache_key"),
            cache_timeout=benchmark.get("setup_cache_timeout"),
            version=None if benchmark.get("version") == hashed else benchmark.get("version"),
        )


def _style_of(benchmark: dict[str, Any]) -> Literal["timed", "value", "peak"]:
    if "sample_time" not in benchmark:
        return "peak" if benchmark["type"] == "peakmemory" else "value"
    repeat = benchmark.get("repeat")
    most = repeat[1] if isinstance(repeat, list | tuple) else repeat
    # With no warm-up and so few samples it times a first call, and a process has only one of those.
    return "value" if benchmark.get("warmup_time") == 0 and most in (1, 2) else "timed"


def empty_axes(owner: str, names: Iterable[str], params: Iterable[Collection[object]]) -> Iterator[str]:
    """A warning for each axis that has no values."""
    for name, values in zip(names, params, strict=False):
        if not values:
            yield f"{owner} has no cases, since its list of values for {name} is empty."


def module_of(benchmark: str, suite_dir: Path) -> str | None:
    """The module that a benchmark's name leads to. One with a `benchmark_name` may lead to none."""
    parts = benchmark.split(".")
    leading = (parts[:count] for count in range(1, len(parts)))
    return next(
        (".".join(each) for each in leading if suite_dir.joinpath(*each[:-1], f"{each[-1]}.py").is_file()),
        None,
    )


def error_series(benchmark: str) -> str:
    """`linalg.Gemm.time_gemm` gives `linalg.Gemm.track_gemm_error`; a bare method name works too."""
    owner, dot, method = benchmark.rpartition(".")
    return f"{owner}{dot}track_{method.removeprefix(TIME_PREFIX)}_error"


def hook_for(instance: object, hook: str, method: str) -> Any:
    """`time_backward` takes `reference_backward` where the class has it, and otherwise `reference`."""
    member = getattr(instance, f"{hook}_{method.removeprefix(TIME_PREFIX)}", getattr(instance, hook, None))
    if member is None:
        raise TypeError(f"{type(instance).__name__} must define {hook}")
    return member
