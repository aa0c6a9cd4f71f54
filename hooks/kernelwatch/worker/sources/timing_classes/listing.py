"""Finding the cases of the suite's timing classes. No device is opened and no kernel imported."""

import inspect
import itertools
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from kernelwatch.model.cases import (
    DEFAULT_PRESET,
    EVERYTHING,
    FIRST_AXES,
    TIME_PREFIX,
    Axis,
    Case,
    empty_axes,
)
from kernelwatch.model.devices import KINDS
from kernelwatch.model.probes import MODERATE_VALUES, PROBE_KINDS
from kernelwatch.model.worker_options import Options


def find_cases(modules: Iterable[ModuleType]) -> list[Case]:
    cases = [case for path, owner in _classes_in(modules) for case in _cases_of(owner, path)]
    for name in Counter(case.name for case in cases) - Counter({case.name for case in cases}):
        raise ValueError(f"two cases are called {name}; rename a class or give it a `workload`")
    return cases


def empty_axis_warnings(modules: Iterable[ModuleType]) -> list[str]:
    axes = ((path, owner.param_names, getattr(owner, "params", ())) for path, owner in _classes_in(modules))
    return [warning for each in axes for warning in empty_axes(*each)]


def _classes_in(modules: Iterable[ModuleType]) -> Iterator[tuple[str, Any]]:
    for module in modules:
        for name, member in list(vars(module).items()):
            if _is_timing_class(member) and member.__module__ == module.__name__ and name == member.__name__:
                yield ".".join([*module.__name__.split(".")[1:], name]), member


def _is_timing_class(member: object) -> bool:
    # Importing `Benchmark` would need NumPy, and a suite that derives from it has done so already.
    base_module = sys.modules.get("kernelwatch.worker.base_class.benchmark")
    is_ours = (
        base_module is not None and inspect.isclass(member) and issubclass(member, base_module.Benchmark)
    )
    return is_ours and not inspect.isabstract(member) and not getattr(member, "__name__", "").startswith("_")


def _cases_of(owner: Any, path: str) -> Iterator[Case]:
    methods = {
        name: method
        for name, method in inspect.getmembers(owner, inspect.isfunction)
        if name.startswith(TIME_PREFIX) and not getattr(method, "skip_benchmark", False)
    }
    names = _axis_names(owner, path) if methods else ()
    workload = getattr(owner, "workload", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner.__name__).lower())
    presets = {DEFAULT_PRESET: {}, **owner.presets, EVERYTHING: {}}
    served = Options.from_environment().devices
    tags_count = 3 if len(inspect.signature(owner.tags_of).parameters) == 3 else None  # None means all axes
    for name, method in methods.items():
        timeout = getattr(method, "timeout", getattr(owner, "timeout", None))
        for index, params in enumerate(itertools.product(*owner.params)):
            (device, dtype, size), values = params[:3], dict(zip(names, params, strict=True))
            is_served = not served or device in served or device.partition("/")[0] in served
            within = (key for key, only in presets.items() if all(values[at] in only[at] for at in only))
            yield Case(
                *(f"{path}.{name}", index, workload, device, dtype, size),
                tags=frozenset([workload, *owner.tags, *owner.tags_of(*params[:tags_count])]),
                presets=frozenset(within if is_served else ()),
                timeout=timeout or owner.timeout_of(size),
                label=owner._label(size),
                axes=tuple(map(Axis.of, names[3:], params[3:])),
                source=owner._source_traits,
                arrays=owner._framework_for(device),
                probes=_probes_of(owner, path),
                shares_process=bool(owner.shares_process) and not owner._framework_for(device),
                version=str(getattr(method, "version", owner.version)),
            )


def _axis_names(owner: Any, path: str) -> tuple[str, ...]:
    """The names of the class's axes. Raises ValueError if the class is malformed."""
    params, names = list(getattr(owner, "params", ())), (*FIRST_AXES, *owner.param_names[len(FIRST_AXES) :])
    if len(params) < len(FIRST_AXES) or not all(map(_is_strings, params[:3])):
        raise ValueError(f"{path}.params must start with three lists of strings: devices, dtypes and sizes")
    distinct = {name.casefold() for name in map(str, names) if name.isidentifier()}
    if not len(params) == len(names) == len(distinct):
        raise ValueError(f"{path}.param_names must give each of the {len(params)} lists a word of its own")
    for name, values in zip(names[3:], params[3:], strict=True):
        shown = isinstance(values, list | tuple) and {str(Axis.of(name, each).value) for each in values}
        if not shown or len(shown) < len(values):
            raise ValueError(f"{path}: {name} needs a list of one or more values that print differently")
    if not hasattr(owner, "version"):
        raise ValueError(f'{path} needs a version, such as "1", since its source cannot be read')
    if not _is_strings(owner.tags):
        raise ValueError(f"{path}.tags must be a list of strings")
    for device in params[0]:
        kind, _, variant = device.partition("/")
        if kind not in KINDS or not variant:
            raise ValueError(f"{path}: device {device!r} must be <kind>/<variant>, with a kind of {KINDS}")
    if owner._derives_backward and not hasattr(owner, "time_forward"):
        raise ValueError(f"{path} names its gradients, so its timing method must be called time_forward")
    axes = dict(zip(names, params, strict=True))
    for name, limits in owner.presets.items():
        if not isinstance(limits, dict) or not all(
            axis in axes and all(value in axes[axis] for value in values) for axis, values in limits.items()
        ):
            raise ValueError(f"{path}: preset {name!r} must map some of its axes to some of their params")
    return names


def _probes_of(owner: Any, path: str) -> frozenset[str]:
    """The kinds of probe that the class takes. A `probes` that is no list of words means something else."""
    kinds: Any = getattr(owner, "probes", None)
    kinds = (
        [kinds] if isinstance(kinds, str) else list(kinds) if isinstance(kinds, set | frozenset) else kinds
    )
    known = (*PROBE_KINDS, MODERATE_VALUES)
    if not _is_strings(kinds):
        return frozenset(() if kinds is False else PROBE_KINDS)
    for kind in set(kinds).difference(known):
        raise ValueError(f"{path}.probes names {kind!r}; choose from: {', '.join(known)}")
    return frozenset(kinds)


def _is_strings(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)
