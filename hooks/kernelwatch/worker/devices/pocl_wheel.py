"""Making PoCL's wheel work on processors that are newer than its LLVM."""

import ctypes
import os
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_PACKAGE = "pocl_binary_distribution"
_ZEN_4 = re.compile(r"AuthenticAMD\ncpu family\s*: 25\n.*?\bavx512f\b", re.DOTALL)
_WHEEL_PLATFORM = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_TARGET_OFFSET = 0x280  # of `llvm_cpu` in that build's `struct _cl_device_id`
# The targets of PoCL's built-in functions, by names that fit in the place of "generic".
_TARGETS = {"avx512f": b"skx", "avx2": b"haswell"}


@cache  # the cache also keeps the temporary folder alive
def load_pocl_for_this_processor() -> TemporaryDirectory[str] | None:
    """On Zen 4, loads PoCL from a folder of links and returns it. Call it before listing any platform.

    LLVM takes that processor for Zen 3 and compiles for AVX2, but PoCL links the AVX-512 build of OpenCL's
    built-in functions, which passes wide vectors in another way. The compiler then aborts. PoCL looks for
    that library beside itself, so in the folder of links the AVX2 build replaces it.
    """
    wheel, processors = find_spec(_PACKAGE), Path("/proc/cpuinfo")
    if not (wheel and wheel.origin and processors.exists() and _ZEN_4.search(processors.read_text())):
        return None
    packages, folder = Path(wheel.origin).parents[1], TemporaryDirectory(prefix="pocl-")
    for place in ("pyopencl/.libs", f"{_PACKAGE}/.libs", f"{_PACKAGE}/.libs/share/pocl"):
        Path(folder.name, place).mkdir(parents=True)
        for entry in (each for each in (packages / place).glob("*") if each.name != "share"):
            target = entry.with_name(entry.name.replace("-avx512.bc", "-avx2.bc"))
            Path(folder.name, place, entry.name).symlink_to(target)
    # PoCL's cache is keyed by the build options, and may hold programs linked with the AVX-512 library.
    os.environ["POCL_EXTRA_BUILD_FLAGS"] = f"{os.environ.get('POCL_EXTRA_BUILD_FLAGS', '')} -DPOCL_WITH_AVX2"
    for library in Path(folder.name, "pyopencl/.libs").glob("libpocl*.so"):
        ctypes.CDLL(str(library))
    return folder


def name_unknown_processor(device: Any) -> None:
    """Gives the wheel's device a target, if LLVM does not know the processor, as with AMD's Zen 5.

    PoCL would pass "generic" to Clang, which refuses it. This version has no setting for the target.
    """
    if device.platform.version != _WHEEL_PLATFORM or not device.version.endswith("-generic"):
        return
    flags = Path("/proc/cpuinfo").read_text().split()
    address = ctypes.c_size_t.from_address(device.int_ptr + _TARGET_OFFSET).value
    target = (ctypes.c_char * len(b"generic\0")).from_address(address)
    if target.value == b"generic":
        target.value = next((name for flag, name in _TARGETS.items() if flag in flags), b"x86-64")
