"""What a device's ceilings depend on, besides the hardware."""

import hashlib
import os
import platform
import re
from pathlib import Path
from types import ModuleType

from kernelwatch.system.cache_folders import PROCESS_PREFIX, of_a_process

_READ_BY_LIBRARIES = re.compile(
    r"(OPENBLAS|GOTO|MKL|BLIS|VECLIB|FLEXIBLAS|NPY|G?OMP|KMP|POCL|DPCPP|NVIDIA|CUBLAS(LT)?|CUPY|TORCH)_\w+"
    r"|(ROCBLAS|HIPBLASLT|HSA|PYTORCH_TUNABLEOP)_\w+|LD_(PRELOAD|LIBRARY_PATH)|GLIBC_TUNABLES"
)


def ceiling_conditions(library: ModuleType | None) -> str:
    """A digest of the array library, whose BLAS sets the ceilings, its variables, and the host's name.

    Several machines may share one cache folder.
    """
    file = getattr(library, "__file__", None)
    installed = file and (file, Path(file).stat().st_mtime_ns)
    names = (name for name in os.environ if _READ_BY_LIBRARIES.fullmatch(name) and not name.endswith("_DIR"))
    ours = of_a_process(os.environ.get(PROCESS_PREFIX, ""))  # these differ in every process
    variables = {(name, os.environ[name]) for name in names}.difference(ours.items())
    facts = platform.node(), installed, sorted(variables)
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]
