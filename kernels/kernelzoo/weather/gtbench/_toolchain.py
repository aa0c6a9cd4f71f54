"""What a kept C++ build depends on, besides its source and its command, and how many are kept."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_READ = re.compile(
    r"CC|CXX|LD(CXX)?SHARED|\w*FLAGS|CPATH|\w+_INCLUDE_PATH|(LIBRARY|COMPILER|LD_RUN)_PATH|SDKROOT"
    r"|(GCC|CCC|MACOSX|GT|GT4PY|DACE|NVCC)_\w+|CUDA_(HOME|PATH|ARCH)|CUDAARCHS"
)
_NOT_READ = ("MAKEFLAGS", "MFLAGS", "GT_CACHE_ROOT", "DACE_CONFIG")


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kernelzoo")
    return Path(os.environ.get("KERNELZOO_CACHE_DIR") or usual)


def toolchain_variables() -> list[tuple[str, str]]:
    """Those that a compiler, a linker, setuptools or GT4Py reads."""
    return sorted(
        each for each in os.environ.items() if _READ.fullmatch(each[0]) and each[0] not in _NOT_READ
    )


def keep_the_latest(builds: Iterable[Path], count: int) -> None:
    with suppress(OSError):  # another process may be at it too
        for build in sorted(builds, key=lambda each: -each.stat().st_mtime)[count:]:
            (shutil.rmtree if build.is_dir() else Path.unlink)(build)
