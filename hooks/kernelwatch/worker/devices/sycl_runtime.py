"""Where Intel's wheels keep their libraries."""

import os
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path


def installed_file(package: str, name: str) -> Path:
    return Path(next(file for file in files(package) or () if file.name == name).locate()).resolve()


def announce_cpu_driver() -> None:
    """Tells the ICD loader of Intel's CPU driver, since the wheel's .icd files hold a placeholder.

    The loader reads the variable once, at the first query.
    """
    with suppress(PackageNotFoundError):
        os.environ.setdefault("OCL_ICD_FILENAMES", str(installed_file("intel-opencl-rt", "libintelocl.so")))
