"""The asv plugin: `"plugins": [".kernelwatch.asv_plugin"]`. All use of asv's internals is in this package."""

from functools import cache
from pathlib import Path
from typing import Any

import asv

from kernelwatch.asv_plugin import commands, compile_caches, discovering, machine
from kernelwatch.asv_plugin.patching import wrap
from kernelwatch.system.files import replacing

SUPPORTED_ASV = "0.6.6"


@cache  # asv calls this once for each time that the plugin is listed
def setup() -> None:
    if asv.__version__ != SUPPORTED_ASV:
        raise asv.util.UserError(f"kernelwatch needs asv {SUPPORTED_ASV}: `pip install asv=={SUPPORTED_ASV}`")
    for part in (commands, compile_caches, discovering, machine):
        part.install()
    wrap(asv.util, "write_json", _write_json_whole)


def _write_json_whole(original: Any, path: str, *args: Any, **kwargs: Any) -> None:
    """Makes asv's own files as safe from an interrupt as ours."""
    with replacing(Path(path)) as draft:
        original(str(draft), *args, **kwargs)
