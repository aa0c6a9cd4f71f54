"""What a case has loaded: libraries, distributions, what it compiled as it ran, and pools of threads."""

import sys
from collections import Counter
from contextlib import suppress
from importlib.metadata import distributions
from typing import Any

from kernelwatch.model.profiles import Loaded
from kernelwatch.worker.profilers import ProfiledCall, Profiler
from kernelwatch.worker.profilers.live_code import mappings, numba_functions


class LoadedCode(Profiler):
    def profile(self, target: ProfiledCall) -> Loaded:
        files = {each.file for each in mappings() if each.file}
        return Loaded(files, _imported_distributions(), self._flags(), _threads())

    def _flags(self) -> dict[str, list[str]]:
        flags = {
            f"`{each.py_func.__name__}`": [f"{key}={value}" for key, value in _options_of(each)]
            for each in numba_functions()
        }
        if built := getattr(self.device, "built_with", None):
            flags["the device's code"] = sorted(built)
        return flags


def _options_of(dispatcher: Any) -> list[tuple[str, object]]:
    options = dispatcher.targetoptions.items()
    return sorted(
        (key, sorted(value) if isinstance(value, set) else value) for key, value in options if value
    )


def _imported_distributions() -> dict[str, str]:
    """Those with the most imported modules come first, so a framework is named before what it needs."""
    modules = Counter(name.partition(".")[0] for name in list(sys.modules))
    del modules["_distutils_hack"]  # setuptools has every process import it
    versions: dict[str, str] = {}
    counts = Counter[str]()
    for each in distributions():
        tops = {
            line.partition(",")[0].split("/")[0] for line in (each.read_text("RECORD") or "").splitlines()
        }
        tops |= set((each.read_text("top_level.txt") or "").split())
        if count := sum(modules[top.partition(".")[0]] for top in tops if not top.endswith("-info")):
            metadata = each.metadata
            # Of two with one name, Python imports the first.
            versions.setdefault(metadata["Name"], metadata["Version"])
            counts[metadata["Name"]] = count
    return {name: versions[name] for name, _ in counts.most_common()}


def _threads() -> dict[str, int]:
    threads = {}
    if getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False):
        threads["Numba"] = sys.modules["numba"].get_num_threads()
    with suppress(ImportError):
        from threadpoolctl import threadpool_info

        threads |= {pool["internal_api"]: pool["num_threads"] for pool in threadpool_info()}
    return threads


PROFILER = LoadedCode
