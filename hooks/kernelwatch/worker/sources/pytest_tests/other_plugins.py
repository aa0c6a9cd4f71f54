"""Living with the two benchmark plugins, or without them, and with plugins that would disturb a timing."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from kernelwatch.worker.sources.timed_calls.imports import BuildFinder

FIXTURES = ("benchmark", "codspeed_benchmark")  # their marks have the same names

# A project's `addopts` must parse although the plugin is missing.
_SWITCHES = "skip disable enable only disable-gc autosave save-data verbose quiet"
_WITH_A_VALUE = """min-time max-time min-rounds precision confidence timer calibration-precision save json
    warmup-iterations compare-fail cprofile cprofile-loops cprofile-top
    sort group-by columns name time-unit storage"""
_WITH_OR_WITHOUT = "warmup compare cprofile-dump histogram netrc"
_FLAGS: dict[str, dict[str, Any]] = {
    **{f"--benchmark-{name}": {"action": "store_true"} for name in _SWITCHES.split()},
    **{f"--benchmark-{name}": {} for name in _WITH_A_VALUE.split()},
    **{f"--benchmark-{name}": {"nargs": "?"} for name in _WITH_OR_WITHOUT.split()},
    "--codspeed": {"action": "store_true"},
    **{f"--codspeed-{name}": {} for name in ("mode", "warmup-time", "max-time", "max-rounds")},
}


class OtherPlugins:
    def __init__(self, finder: BuildFinder) -> None:
        self._finder = finder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: list[str]) -> Any:
        self._finder.come_first()  # pytest has just put its own finder there
        if early_config.known_args_namespace.importmode == "importlib":  # it would load their sources by path
            self._finder.import_packages_around_the_suite()
        if hasattr(early_config.known_args_namespace, "no_cov"):  # tracing would be timed
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
        yield
        known = vars(parser.parse_known_args([]))
        for flag, options in _FLAGS.items():
            if flag[2:].replace("-", "_") not in known:
                with suppress(ValueError):  # a conftest has it under another name
                    parser.getgroup("kernelwatch").addoption(flag, **options)

    @pytest.hookimpl(optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Sets none: a test lasts as long as its samples, and as the other side's."""
        return True


def configure(config: Any, scratch: Path) -> None:
    """Configures pytest with benchmarking on, as conftests see it, while neither plugin does anything."""
    os.environ.pop("CODSPEED_ENV", None)
    off = {"benchmark_skip": False, "benchmark_disable": False, "benchmark_only": False, "codspeed": False}
    vars(config.option).update(off, benchmark_compare=[], benchmark_compare_fail=None, usepdb=False)
    vars(config.option).update(benchmark_storage=str(scratch / "benchmarks"), basetemp=None, dist="no")
    vars(config.option).update(randomly_seed=0, reruns=0)
    for name in FIXTURES:
        config.addinivalue_line("markers", f"{name}: a benchmark")
    config._do_configure()
    vars(config.option).update(benchmark_enable=True, benchmark_only=True, codspeed=True)
    if cache := getattr(config, "cache", None):
        cache._cachedir = scratch / "pytest-cache"


def allow_their_hooks(manager: Any) -> None:
    """pytest refuses a conftest's hook whose plugin is missing, unless it is optional."""
    for name, hook in vars(manager.hook).items():
        for implementation in hook.get_hookimpls() if name.startswith("pytest_benchmark_") else ():
            implementation.optionalhook = True
