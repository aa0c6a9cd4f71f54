"""Putting measurements somewhere else when they cannot be saved where they belong."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from kernelwatch.model.errors import BadInputError, plainly


def rescued(error: Exception, save_in: Callable[[Path], object], advice: str) -> BadInputError:
    """Calls `save_in` on a new folder, and returns the error to raise. That folder fills `advice`'s `{}`."""
    for parent in (None, Path.home()):  # the temporary folder may be on the same, full disk
        with suppress(OSError):
            folder = Path(mkdtemp(prefix="kernelwatch-rescued-", dir=parent))
            try:
                save_in(folder)
            except OSError:
                shutil.rmtree(folder)
                raise
            return BadInputError(f"{plainly(error)}; {advice.format(folder)}")
    return BadInputError(plainly(error))
