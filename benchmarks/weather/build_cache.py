"""Where the solver's C++ and GT4Py variants keep what they compile."""

import os
from pathlib import Path


def build_in_kernelwatchs_cache() -> None:
    """kernelwatch names its cache in a variable. Without it, kernelzoo uses one in the home folder."""
    if cache_dir := os.environ.get("KERNELWATCH_CACHE_DIR"):
        os.environ["KERNELZOO_CACHE_DIR"] = str(Path(cache_dir, "kernelzoo").expanduser())
