"""The processes in which asv builds a commit or runs a suite get the caches that workers have."""

import hashlib
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asv import runner, util

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.patching import wrap
from kernelwatch.system import cache_folders

_LARGEST_BYTES = 2**30
_STARTER = Path(__file__).parents[1] / "worker/compile_caches/asv_process.py"


def install() -> None:
    wrap(util, "check_output", _start)


def _start(original: Any, args: Any, *more: Any, **options: Any) -> Any:
    variables = options.get("env") or os.environ
    runs_suite = isinstance(args, list) and runner.BENCHMARK_RUN_SCRIPT in args
    may_build = variables.get("ASV_BUILD_DIR") != os.environ.get("ASV_BUILD_DIR")
    if not (runs_suite or may_build) or session.current().settings.stock:
        return original(args, *more, **options)
    scratch = Path(_scratch_of(session.current()).name)
    owner = [runs_suite, *map(variables.get, ("ASV_ENV_DIR", "ASV_ENV_NAME", "ASV_COMMIT"))]
    if not (folder := scratch / "compiled" / hashlib.sha256(ascii(owner).encode()).hexdigest()[:12]).exists():
        cache_folders.trim(folder.parent, _LARGEST_BYTES)
    ours = cache_folders.of_all_commands(session.current().settings.cache_dir)
    ours |= cache_folders.of_a_commit(folder) | cache_folders.of_a_process(str(folder / "own"))
    if runs_suite:
        script = args.index(runner.BENCHMARK_RUN_SCRIPT)
        args, ours["TMPDIR"] = [*args[:script], str(_STARTER), *args[script:]], str(scratch)
    else:
        ours = {name: value for name, value in ours.items() if not name.startswith("KERNELWATCH_")}
    return original(args, *more, **options | {"env": {**variables, **ours}})


@cache
def _scratch_of(_: session.Session) -> TemporaryDirectory[str]:
    """It goes when the command ends."""
    return TemporaryDirectory(prefix="kernelwatch-", ignore_cleanup_errors=True)
