"""Making PoCL's wheel work on AMD's Zen 4.

Its LLVM takes that processor for Zen 3 and compiles for AVX2, but links the AVX-512 build of OpenCL's
built-in functions, which passes wide vectors in another way. The compiler then aborts. PoCL looks for
that library beside itself, so it is loaded through a folder of links in which the AVX2 build replaces it.
"""

import ctypes
import os
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

_PACKAGE = "pocl_binary_distribution"
_ZEN_4 = re.compile(r"AuthenticAMD\ncpu family\s*: 25\n.*?\bavx512f\b", re.DOTALL)


@cache  # the cache also keeps the temporary folder alive
def load_pocl_for_this_processor() -> TemporaryDirectory[str] | None:
    """On Zen 4, loads PoCL from a folder of links and returns it. Call it before listing any platform."""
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
