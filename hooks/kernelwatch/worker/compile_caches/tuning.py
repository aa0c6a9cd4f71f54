"""Giving each process folders of its own for whatever holds a tuner's choices.

The programs and forks that a case starts count as part of its process.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from kernelwatch.system import cache_folders
from kernelwatch.system.cache_folders import PROCESS_PREFIX

# By `mkdtemp`, or a UUID. PyTorch's `fresh_cache` puts Triton's folder inside its own.
_RANDOM_NAME = re.compile(r"(/tmp\w{8}|[0-9a-f-]{32})(/triton)?/?$")
_XLA_KEEPS_TUNING = re.compile(
    r"--xla_gpu_(per_fusion_autotune_cache_dir|dump_autotune_results_to|kernel_cache_file)"
    r"""=("[^"]*"|'[^']*'|\S*)"""
)


def isolate(commit_folder: Path) -> None:
    """Gives new folders to this process, and to each fork that it makes for a case."""
    drop_xlas_files()
    _start_afresh(processes := commit_folder / "processes")
    os.register_at_fork(after_in_child=partial(_in_a_fork, os.getpid(), processes))


def drop_xlas_files() -> None:
    if _XLA_KEEPS_TUNING.search(flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = _XLA_KEEPS_TUNING.sub("", flags).strip()


def claim(variable: str) -> bool:
    """Points `variable` back at this process's own folder, if the measured code chose a shareable one.

    Returns whether it now names the process's own. A new temporary folder is left in place, since that is how
    code asks to compile from cold.
    """
    if not (prefix := os.environ.get(PROCESS_PREFIX)):
        return False
    private, named = cache_folders.of_a_process(prefix)[variable], os.environ.get(variable)
    if named != private:
        if named and _is_new_and_temporary(Path(named), prefix):
            return False
        os.environ[variable] = private
    return True


def _is_new_and_temporary(named: Path, prefix: str) -> bool:
    from hashlib import sha256
    from tempfile import gettempdir

    # In a file, since Inductor's compiling processes must come to the same answer.
    mark = Path(f"{prefix}-found-empty-{sha256(os.fsencode(named)).hexdigest()}")
    is_temporary = Path(gettempdir()).resolve() in named.resolve().parents or _RANDOM_NAME.search(str(named))
    if is_temporary and not any(named.glob("*")):
        mark.touch()
    return mark.exists()


def _in_a_fork(parent: int, processes: Path) -> None:
    if os.getppid() == parent:
        _start_afresh(processes)


def _start_afresh(processes: Path) -> None:
    prefix = f"{processes}/{os.getpid()}-{os.urandom(4).hex()}"  # a PID may be reused
    variables = cache_folders.of_a_process(prefix)
    if os.environ.get("PYTORCH_TUNABLEOP_TUNING") == "0":  # the file is then an input, and is only read
        del variables["PYTORCH_TUNABLEOP_FILENAME"]
    os.environ.update(variables)
    with suppress(OSError):
        processes.mkdir(parents=True, exist_ok=True)
        _remove_ended_copies(processes)


def _remove_ended_copies(processes: Path) -> None:
    """Removes dead processes' large Triton folders. Inductor's stay: `setup_cache` may return paths there."""
    for copies in processes.glob("*-triton"):
        try:
            os.kill(int(copies.name.partition("-")[0]), 0)
        except OSError:
            cache_folders.remove(copies)
