"""The base class of timing classes. A subclass is an ordinary asv class, and runs under stock asv too."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.model.cases import FIRST_AXES, FRAMEWORKS, MARK, TIME_PREFIX, error_series
from kernelwatch.model.devices import OPTIONAL_VARIANTS
from kernelwatch.model.errors import NotInCommit, Skip
from kernelwatch.model.measurements import Cost
from kernelwatch.model.options import Options
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.arrays.any_array import library_of
from kernelwatch.worker.arrays.dtypes import dtype_named
from kernelwatch.worker.checks import Check
from kernelwatch.worker.checks.accuracy import AccuracyCheck
from kernelwatch.worker.devices import check_variant, open_device
from kernelwatch.worker.devices.device import Array, Device
from kernelwatch.worker.timing_class.backward import Backward
from kernelwatch.worker.timing_class.memory_budget import MemoryBudget
from kernelwatch.worker.timing_class.operands import Draw, Operands

_BACKWARD = "time_backward"


class Benchmark:
    """Times and checks one workload. docs/timing-classes.md describes what a subclass supplies."""

    param_names: Sequence[str] = FIRST_AXES
    params: Sequence[Sequence[Any]]
    version: str
    tags: Sequence[str] = ()
    presets: Mapping[str, Mapping[str, Sequence[Any]]] = {}
    # Each is one number, or one for each output by name.
    tolerance: Any  # in epsilons of an output's dtype, relative to its largest value
    rtol: Any  # an element may be off by atol plus rtol times its own size
    atol: Any
    arrays: Any  # "torch" or "jax", or a dict of those by variant
    gradients: Any  # the inputs by which `time_forward` is differentiated, which gives `time_backward`
    shares_process = False  # a promise that its cases tune nothing, and leave nothing that a later one meets

    device: Device
    variant: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    # These let a YAML format bring its own rules.
    _check_type: Callable[..., Any] = AccuracyCheck
    _calls_a_sample: int | None = None
    _fewest_warmups = 0
    _source = TIMING_CLASSES
    _derives_backward = False
    _backward: Backward | None = None

    @classmethod
    def _framework_for(cls, device: str) -> str | None:
        """A class may also have an `arrays` of its own, which is none of our business."""
        chosen = getattr(cls, "arrays", None)
        if isinstance(chosen, Mapping):
            kind, _, variant = device.partition("/")
            chosen = next((chosen[key] for key in (device, variant, kind) if key in chosen), None)
        if isinstance(chosen, str) and chosen not in (*FRAMEWORKS, "numpy", "cupy"):
            raise ValueError(f"{cls.__name__}.arrays is {chosen!r}; choose from: {', '.join(FRAMEWORKS)}")
        return chosen if isinstance(chosen, str) and chosen in FRAMEWORKS else None

    @staticmethod
    def _label(size: str) -> str | None:
        return None

    @classmethod
    def timeout_of(cls, size: str) -> float | None:
        """The seconds that each step of a case of this size may take, where the class has no `timeout`."""
        return None

    def _preparations(self) -> list[Callable[[], None]]:
        """What must happen before each sample, outside its time."""
        restoring = [self._operands.restore] if self._operands.in_place else []
        return [*restoring, *(self._backward.preparations if self._backward else ())]

    def _finish_setup(self, method: str, params: Sequence[Any]) -> None:
        if not (framework := self._framework_for(params[0])):
            if method == _BACKWARD and self._derives_backward:
                raise Skip("only PyTorch's and JAX's arrays have gradients")
            return
        self._operands.find_mirrors(vars(self).values())
        if method == _BACKWARD and self._derives_backward:
            self._backward = Backward(self, framework, params)

    def __init_subclass__(cls) -> None:
        if _BACKWARD in vars(cls):
            cls._derives_backward = False
        elif (
            hasattr(cls, "arrays")
            and not hasattr(cls, _BACKWARD)
            and _are_names(getattr(cls, "gradients", ()))
        ):
            _add_backward(cls)
        for name, method in inspect.getmembers(cls, inspect.isfunction):
            if name.startswith(TIME_PREFIX):
                setattr(method, MARK, True)
                setattr(cls, error_series(name), _error_tracker(name))

    @classmethod
    def tags_of(cls, device: str, dtype: str, size: str) -> Iterable[str]:
        """The tags that one case has beside `tags`."""
        return ()

    def setup(self, device: str, dtype: str, size: str, *further: Any) -> None:
        """Open the device, or skip. A subclass calls this first, then declares its arrays."""
        options = Options.from_environment()
        kind, _, self.variant = device.partition("/")
        try:
            self.device = open_device(kind, self._framework_for(device))
            check_variant(device)
        except Skip as absence:
            if kind in options.required and device not in OPTIONAL_VARIANTS:
                raise RuntimeError(f"{kind} is required: {absence}") from None
            raise
        self.dtype = dtype_named(dtype)
        extents = re.match(r"\d+(x\d+)*", size)
        self.shape = tuple(map(int, extents[0].split("x"))) if extents else ()
        if self.device.lacks(self.dtype):
            raise Skip(f"{self.device.description.name} has no {dtype}")
        self.device.arrays.prepare_for(self.dtype)
        memory_budget = MemoryBudget(self.device, self.dtype.itemsize, options)
        with suppress(AttributeError, LookupError, TypeError):  # cost() may use what is yet to be declared
            memory_budget.admit(self.cost())
        self._operands = Operands(self.device, self.dtype, memory_budget)
        self._sync: Callable[[], None] = self.device.sync

    def teardown(self, device: str, dtype: str, size: str, *further: Any) -> None:
        vars(self).clear()

    def require(self, module: str) -> Any:
        """Import a workload, or skip where the commit being measured does not have it."""
        try:
            return import_module(module)
        except ModuleNotFoundError as error:
            if error.name and "." in error.name and f"{module}.".startswith(f"{error.name}."):
                raise NotInCommit(module) from None
            raise

    def input(self, name: str, draw: Draw, dtype: DTypeLike | None = None) -> Array:
        """Upload what `draw` makes of a seeded generator. The kernel must leave it unchanged."""
        array = self._operands.add_input(name, draw, dtype, in_place=False)
        if self._derives_backward and name in self.gradients and library_of(array) == "torch":
            # As a parameter, it can also take the place of a module's weight.
            self._operands.given[name] = self.device.xp.nn.Parameter(array)
        return self._operands.given[name]

    def inout(self, name: str, draw: Draw, dtype: DTypeLike | None = None) -> Array:
        """An input that the kernel overwrites with a result. It is restored before every call."""
        return self._operands.add_input(name, draw, dtype, in_place=True)

    def output(self, name: str, shape: int | Sequence[int], dtype: DTypeLike | None = None) -> Array:
        """Allocate an array of which the kernel must write every element."""
        return self._operands.add_output(name, shape, dtype)

    def sync(self) -> None:
        """Wait for the device. The harness may put this off to the end of a batch."""
        self._sync()

    def cost(self) -> Cost | None:
        """The work of one call, from `self.shape` and `self.dtype`, or the arrays. It gives the rates."""
        return None


def _are_names(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(each, str) for each in value)


def _add_backward(cls: type[Benchmark]) -> None:
    def time_backward(self: Any, *params: Any) -> object:
        if not self._backward:  # under stock asv
            self._finish_setup(_BACKWARD, params)
        return self._backward.run()

    cls._derives_backward = True
    members: dict[str, Callable[..., object]] = {
        _BACKWARD: time_backward,
        "reference_backward": lambda self, **inputs: self._backward.reference(inputs),
        "cost_backward": lambda self: None,
    }
    for name, member in members.items():
        if not hasattr(cls, name):
            setattr(cls, name, member)


def _error_tracker(method: str) -> Callable[..., float]:
    """The `track_` twin of a timing method. Only stock asv calls it: the harness checks as it times."""

    def track_error(self: Benchmark, *params: str) -> float:
        """The largest error against the float64 reference, relative to its largest value."""
        self._finish_setup(method, params)
        check: Check = type(self)._check_type(self, method, params)
        check.first_input()
        check.second_input()
        error = check.result().error
        return float("nan") if error is None else float(error)

    vars(track_error).update({MARK: True, "unit": "relative error"})
    return track_error
