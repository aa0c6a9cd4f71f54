"""The processes in which asv runs a suite get compilers' caches of their commit's own, as workers do."""

import hashlib
import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asv import runner, util

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.patching import wrap
from kernelwatch.model.cache_folders import compiling_into, trim

_LARGEST_BYTES = 2**30


def install() -> None:
    wrap(util, "check_output", _start)


def _start(original: Any, args: Any, *more: Any, **options: Any) -> Any:
    if (
        isinstance(args, list)
        and runner.BENCHMARK_RUN_SCRIPT in args
        and not session.current().settings.stock
    ):
        variables, scratch = options.get("env") or os.environ, Path(_scratch_of(session.current()).name)
        owner = [args[0], variables.get("ASV_ENV_NAME"), variables.get("ASV_COMMIT")]
        if not (folder := scratch / hashlib.sha256(ascii(owner).encode()).hexdigest()[:12]).exists():
            trim(scratch, _LARGEST_BYTES)
        options["env"] = {**variables, **compiling_into(folder)}
    return original(args, *more, **options)


@cache
def _scratch_of(_: session.Session) -> TemporaryDirectory[str]:
    """It goes when the command ends."""
    return TemporaryDirectory(prefix="kernelwatch-", ignore_cleanup_errors=True)
