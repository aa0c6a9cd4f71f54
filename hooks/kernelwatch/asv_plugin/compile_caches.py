"""Gives the processes in which asv builds a commit or runs a suite the same compile caches as workers."""

import hashlib
import os
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asv import runner

from kernelwatch.config.settings import Settings
from kernelwatch.system import cache_folders

_LARGEST_BYTES = 2**30
_STARTER = Path(__file__).parents[1] / "worker/compile_caches/asv_process.py"


class CompileCaches:
    """Each commit gets its own cache folders, which are deleted when the command ends."""

    def __init__(self, settings: Settings, resources: ExitStack) -> None:
        self._settings, self._resources = settings, resources

    @cached_property
    def _scratch(self) -> Path:
        return Path(
            self._resources.enter_context(
                TemporaryDirectory(prefix="kernelwatch-", ignore_cleanup_errors=True)
            )
        )

    def check_output(self, original: Any, args: Any, *more: Any, **options: Any) -> Any:
        variables = options.get("env") or os.environ
        runs_suite = isinstance(args, list) and runner.BENCHMARK_RUN_SCRIPT in args
        may_build = variables.get("ASV_BUILD_DIR") != os.environ.get("ASV_BUILD_DIR")
        if not (runs_suite or may_build) or self._settings.stock:
            return original(args, *more, **options)
        owner = [runs_suite, *map(variables.get, ("ASV_ENV_DIR", "ASV_ENV_NAME", "ASV_COMMIT"))]
        folder = self._scratch / "compiled" / hashlib.sha256(ascii(owner).encode()).hexdigest()[:12]
        if not folder.exists():
            cache_folders.trim(folder.parent, _LARGEST_BYTES)
        caches = cache_folders.of_all_commands(self._settings.cache_dir)
        caches |= cache_folders.of_a_commit(folder) | cache_folders.of_a_process(str(folder / "own"))
        if runs_suite:
            script = args.index(runner.BENCHMARK_RUN_SCRIPT)
            args, caches["TMPDIR"] = [*args[:script], str(_STARTER), *args[script:]], str(self._scratch)
        else:
            caches = {name: value for name, value in caches.items() if not name.startswith("KERNELWATCH_")}
        return original(args, *more, **options | {"env": {**variables, **caches}})
