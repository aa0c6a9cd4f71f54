"""Where Intel's wheels keep their libraries, and what their CPU driver must be told."""

import os
import re
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, files, version
from pathlib import Path

_ZEN_5 = re.compile(r"AuthenticAMD\ncpu family\s*: 26\n.*?\bavx512f\b", re.DOTALL)


def installed_file(package: str, name: str) -> Path:
    return Path(next(file for file in files(package) or () if file.name == name).locate()).resolve()


def announce_cpu_driver() -> None:
    """Tells the ICD loader of Intel's CPU driver, since the wheel's .icd files hold a placeholder.

    The loader reads the variable once, at the first query.
    """
    with suppress(PackageNotFoundError):
        os.environ.setdefault("OCL_ICD_FILENAMES", str(installed_file("intel-opencl-rt", "libintelocl.so")))
        # numba-dpex needs this release, which compiles wrong code for a processor that it does not know.
        if version("intel-opencl-rt").startswith("2024.") and _ZEN_5.search(
            Path("/proc/cpuinfo").read_text()
        ):
            os.environ.setdefault("CL_CONFIG_CPU_TARGET_ARCH", "skx")
