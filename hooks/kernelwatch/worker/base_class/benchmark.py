"""The base class of timing classes. A subclass is an ordinary asv class, and runs under stock asv too."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.model.cases import FIRST_AXES, FRAMEWORKS, MARK, TIME_PREFIX, error_series
from kernelwatch.model.devices import OPTIONAL_VARIANTS
from kernelwatch.model.errors import NotInCommit, Skip
from kernelwatch.model.measurements import Cost
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.arrays import Array
from kernelwatch.worker.arrays.dtypes import dtype_named
from kernelwatch.worker.base_class.backward import Backward
from kernelwatch.worker.base_class.declaring import declare_input, declare_module, finish_modules
from kernelwatch.worker.base_class.default_version import DefaultVersion
from kernelwatch.worker.base_class.memory_budget import MemoryBudget
from kernelwatch.worker.base_class.operands import Draw, Operands
from kernelwatch.worker.checks import Check
from kernelwatch.worker.checks.unreferenced import check_for
from kernelwatch.worker.devices import check_variant, open_device
from kernelwatch.worker.devices.device import Device

_BACKWARD = "time_backward"


class Benchmark:
    """The base of a timing class, which says how to set up, call and check one kernel.

    This one, in any module of the suite, has two cases:

        class Scale(Benchmark):
            params = (["cpu/numpy"], ["float32", "float64"], ["100000"])
            version = "1"
            tolerance = 1

            def setup(self, device, dtype, size):
                super().setup(device, dtype, size)
                self.x = self.input("x", lambda rng: rng.uniform(-1, 1, self.shape))
                self.y = self.output("y", self.shape)

            def time_scale(self, device, dtype, size):
                self.device.xp.multiply(self.x, 2, out=self.y)
                self.sync()

            def reference(self, x):
                return {"y": 2 * x}

    A subclass may assume that `setup` runs once for a case in each process, outside a call's time, and that
    a result is checked before and after it is timed. It must declare every array that matters through
    `input`, `inout`, `module` and `output`, or return its outputs. Inputs and outputs may be nested in
    tuples, lists, dicts and dataclasses. Its kernel must read the inputs on every call, since the harness
    puts new values into the same arrays.

    A subclass must define:
        params: Lists of devices (as "kind/variant"), dtypes and sizes, all strings and the same on every
            machine. Each combination is a case. Further lists may follow, if `param_names` names them.
        time_*(self, device, dtype, size): One or more methods that launch the kernel and call `sync`.

    It may define `cost`, `tags_of` and `timeout_of`, and these:
        reference(self, **inputs): It gets the inputs by name, with floats in double precision, and returns a
            dict of the right outputs. Without it, the gate compares head's outputs with base's.
            `time_NAME` prefers `reference_NAME`, `tolerance_NAME` and `cost_NAME`.
        tolerance: The largest error, in epsilons of the case's dtype and relative to an output's largest
            value. For an output of another dtype, use a dict, whose numbers count in each output's epsilons.
            With `rtol` or `atol`, each element must also be within `atol + rtol * abs(reference)`. Each is a
            number, or a dict by output. Without any, a limit is derived. Integers must be exact.
        version: Raise it when the inputs or the timed work change. That starts a new history. It defaults to
            a digest of the class's code, which any edit changes, but for formatting, comments and `params`.
        probes: The kinds of hard input that the gate tries when the kernel changes. The default is
            ["sizes", "strides", "values"]. "moderate-values" has no NaN, infinity or magnitude near overflow.
        presets: Named subsets of the cases, as in {"default": {"size": ["100000"]}}.
        tags: Words by which `--tags` selects the class.
        workload: The start of its cases' names. It defaults to the class's name in snake case.
        timeout: The seconds that each step of a case may take.
        arrays: "torch" or "jax", or a dict of those by device, variant or kind, for that library's arrays.
        gradients: The inputs or modules by which `time_forward` is differentiated. It adds `time_backward`.
        shares_process: A promise that its cases tune nothing and leave nothing behind, which saves processes.
        shares_references: A promise that the reference is the same for all variants, which saves time.
        nearest_reference(self, result, reference, **inputs): Where several results are right, it returns
            the right one that is nearest to the kernel's.
        before_NAME(self): Untimed work that `time_NAME` needs whenever the inputs are new.

    After `super().setup`, it has:
        device: The open device. `device.xp` is its array module.
        variant: The part of the device parameter after the slash.
        dtype: The case's NumPy dtype.
        shape: The numbers with which the size starts. "180x360_c64" gives (180, 360).
    """

    param_names: Sequence[str] = FIRST_AXES
    params: Sequence[Sequence[Any]]
    version: str = cast(str, DefaultVersion())
    tags: Sequence[str] = ()
    presets: Mapping[str, Mapping[str, Sequence[Any]]] = {}
    tolerance: Any
    rtol: Any
    atol: Any
    arrays: Any
    gradients: Any
    shares_process = False

    device: Device
    variant: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    # These let a YAML format bring its own rules.
    _check_type: Callable[..., Any] = staticmethod(check_for)  # called to make a `Check`
    _operands_type: Callable[..., Operands] = Operands  # a probe sets it, to lay the arrays out otherwise
    _calls_a_sample: int | None = None
    _fewest_warmups = 0
    _source_traits = TIMING_CLASSES
    _derives_backward = False
    _backward: Backward | None = None

    @classmethod
    def _framework_for(cls, device: str) -> str | None:
        """The framework that `arrays` selects for this device, or None. An unrelated `arrays` is ignored."""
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
        derives = method == _BACKWARD and self._derives_backward
        finish_modules(self, "time_forward" if derives else method, params)
        self._operands.finish_setup(vars(self))
        if derives:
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
        others = [vars(base) for base in cls.__mro__ if base is not Benchmark and "module" in vars(base)]
        if others and inspect.getattr_static(cls, "module") is Benchmark.module:
            # A mixin's own `module` counts, even if the mixin is listed after this class.
            setattr(cls, "module", others[0]["module"])  # noqa: B010 (it may be of any type)
        for name in dir(cls):
            if name.startswith(TIME_PREFIX) and inspect.isfunction(method := getattr(cls, name)):
                setattr(method, MARK, True)
                setattr(cls, error_series(name), _error_tracker(name))

    @classmethod
    def tags_of(cls, device: str, dtype: str, size: str) -> Iterable[str]:
        """The tags that one case has beside `tags`, as in `["large"] if size == "4096" else []`."""
        return ()

    def setup(self, device: str, dtype: str, size: str, *further: Any) -> None:
        """Open the device, or skip the case if it is absent or the case would not fit in memory.

        A subclass calls this first, and then declares its arrays and prepares its kernel. To skip the case,
        it raises NotImplementedError.
        """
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
        self._operands = self._operands_type(self.device, self.dtype, memory_budget)
        self._sync: Callable[[], None] = self.device.sync

    def teardown(self, device: str, dtype: str, size: str, *further: Any) -> None:
        """Drop all attributes, which frees the arrays. A subclass with more to release calls this last."""
        vars(self).clear()

    def require(self, module: str) -> Any:
        """Import a kernel's module, as in `scale = self.require("mykernels.scale")`.

        The case is skipped on a commit whose package lacks that module. Any other error fails it.
        """
        try:
            return import_module(module)
        except ModuleNotFoundError as error:
            if error.name and "." in error.name and f"{module}.".startswith(f"{error.name}."):
                raise NotInCommit(module) from None
            raise

    def input(self, name: str, draw: Draw, dtype: DTypeLike | None = None) -> Array:
        """Declare an input, as in `x = self.input("x", lambda rng: rng.normal(size=self.shape))`.

        It returns what `draw` makes of a seeded NumPy generator, as an array on the device. Floats take the
        case's dtype, unless `dtype` is given. `reference` gets the values under `name`. `draw` is called
        again with other seeds for later checks. The kernel must leave the array unchanged, but may donate it
        to JAX. If `draw` returns a tree of arrays, such as a dict of lists, so does this.
        """
        gradients = self.gradients if self._derives_backward else ()
        return declare_input(self._operands, name, draw, dtype, False, gradients)

    def inout(self, name: str, draw: Draw, dtype: DTypeLike | None = None) -> Array:
        """Declare an input that the kernel overwrites with a result, as a sort in place does.

        It is drawn as in `input`, and restored before every call, outside the timing. `reference` gets its
        first values under `name`, and returns its last ones under the same name.
        """
        return declare_input(self._operands, name, draw, dtype, self.device.arrays.has_outputs)

    def module(
        self, name: str, build: Callable[[], Any], dtype: DTypeLike | None = None, *, inout: bool = False
    ) -> Any:
        """Declare a module, as in `net = self.module("net", lambda: torch.nn.Conv2d(3, 8, 3))`.

        It returns what `build` makes, on the device and in the case's dtype, unless `dtype` is given. That is
        a PyTorch module or optimiser, or a tree of parameters such as JAX's libraries use. The parameters are
        inputs, whose values follow from their names and shapes alone. `gradients` may name the module, and
        `reference` gets a float64 copy under `name`. Buffers and an optimiser's state may change in a call,
        and so may the parameters if an optimiser has them or `inout` is set. What changes is an output.
        """
        gradients = self.gradients if self._derives_backward else ()
        return declare_module(self._operands, self.device, name, build, dtype, inout, gradients)

    def output(self, name: str, shape: int | Sequence[int], dtype: DTypeLike | None = None) -> Array:
        """Declare an output, as in `y = self.output("y", self.shape)`.

        It returns an array on the device, of the case's dtype unless `dtype` is given. The kernel must write
        every element and nothing beyond them. `reference` returns the right values under `name`.
        """
        return self._operands.add_output(name, shape, dtype)

    def sync(self) -> None:
        """Wait for the device, at the end of a timing method. The harness may wait once for many calls."""
        self._sync()

    def cost(self) -> Cost | None:
        """The work of one call, as in `Cost(flops=n, bytes=8 * n)`. Without it, no rates are reported.

        If it needs only `shape` and `dtype`, a case that is too large is skipped before it allocates.
        """
        return None


def _are_names(value: object) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(each, str) for each in value)


def _add_backward(cls: type[Benchmark]) -> None:
    def time_backward(self: Any, *params: Any) -> object:
        if not self._backward:  # under stock asv
            self._finish_setup(_BACKWARD, params)
        return self._backward.run()

    def reference_backward(self: Any, **inputs: Any) -> object:
        return self._backward.reference(inputs)

    vars(reference_backward)["is_derived"] = cls._derives_backward = True
    members: dict[str, Callable[..., object]] = {
        _BACKWARD: time_backward,
        "reference_backward": reference_backward,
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
