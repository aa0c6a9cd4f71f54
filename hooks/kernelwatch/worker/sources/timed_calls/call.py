"""The call that a benchmark hands to its harness's timer."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from kernelwatch.model.reasons import ReasonCode

CallArguments = tuple[Sequence[Any], Mapping[str, Any]]


class PrescribedRounds(NamedTuple):
    """The calls that a benchmark prescribes, as with `pedantic` or `timeit`."""

    warmup: int
    timed: int
    iterations: int  # calls a round


class Stop(BaseException):
    """Leaves a benchmark at its timer. Not an Exception, which the benchmark might catch."""


class BenchmarkError(Exception):
    """The test or the script failed. The message is the whole reason."""

    def __init__(self, reason: str, codes: ReasonCode = ReasonCode.NONE) -> None:
        super().__init__(reason)
        self.codes = codes


@dataclass
class TimedCall:
    function: Callable[..., Any]
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    # These run around each call, outside its time. The setup may return new arguments.
    setup: Callable[[], CallArguments | None] | None = None
    teardown: Callable[..., object] | None = None
    rounds: PrescribedRounds | None = None
    is_single: bool = False  # whether it prescribes one call, after which its input may be sorted or cached
    variables: Mapping[str, Any] = field(default_factory=dict)  # that a timed statement reads
    # Runs a statement in place of its first call, and passes each line's value through the given function.
    noting_values: Callable[[Callable[[Any], Any]], Any] | None = None
    nearby: Sequence[Any] = ()  # the benchmark's other values, which show what devices it uses
    seconds: list[float] = field(default_factory=list)  # of each sample so far, for one call
    _needs_teardown: bool = False

    def prepare(self) -> None:
        """Ends any earlier call, and begins the next."""
        self.finish()
        if self.setup and (arguments := self.setup()):
            self.args, self.kwargs = arguments
        self._needs_teardown = True

    def finish(self) -> None:
        if self._needs_teardown and self.teardown:
            self._needs_teardown = False
            self.teardown(*self.args, **self.kwargs)

    def named_arguments(self) -> dict[str, Any]:
        return dict(zip(self.positional_names(), self.args, strict=False)) | dict(self.kwargs)

    def positional_names(self) -> list[str]:
        """By position, and not as the function names them, since a commit may rename a parameter."""
        return [f"args[{position}]" for position in range(len(self.args))]

    def inputs(self) -> dict[str, Any]:
        """The arguments, a method's object, and the arrays and lists that the function holds."""
        function = self.function
        held = {**self.variables, **variables_of(function)}
        if isinstance(function, partial):
            held |= {bound_name(at): each for at, each in enumerate(function.args)} | function.keywords
        data = {name: each for name, each in held.items() if isinstance(each, list) or _is_an_array(each)}
        receiver = {"self": function.__self__} if isinstance(function, MethodType) else {}
        return data | receiver | self.named_arguments()

    def leaves(self) -> dict[str, Any]:
        """The tensors that a backward pass may write to, though it does not name them."""
        tensors = (each for each in self.nearby if _is_an_array(each))
        leaves = (each for each in tensors if getattr(each, "requires_grad", False) and each.is_leaf)
        return {f"leaf {number}": each for number, each in enumerate(leaves, 1)}


def bound_name(key: int | str) -> str:
    """For an argument that `partial` has bound, by its position or its keyword."""
    return key if isinstance(key, str) else f"partial.args[{key}]"


def variables_of(function: Any) -> dict[str, Any]:
    """What a Python function takes from its closure, its module and its defaults."""
    if not isinstance(function, FunctionType):
        return {}
    code, module = function.__code__, function.__globals__
    variables = {name: module[name] for name in names_in(code) if name in module}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            variables[name] = cell.cell_contents
    positional = code.co_varnames[: code.co_argcount]
    defaults = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return variables | dict(defaults) | (function.__kwdefaults__ or {})


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from names_in(inner)


def _is_an_array(value: object) -> bool:
    return hasattr(type(value), "shape") and hasattr(type(value), "dtype")
