"""A device's ceilings take seconds to measure, so they are kept for a day."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from kernelwatch.history.storage.details import StoredCeilings
from kernelwatch.model.devices import Description
from kernelwatch.system.files import write_json

_FORMAT = 3
_FRESH_SECONDS = 24 * 3600


class KeptCeilings(StoredCeilings):
    was_busy: bool = False  # then they serve only while the machine stays so
    # The factor by which a result still beat them once they had been measured again for it.
    excess: float = 1.0


def read_ceilings(cache_dir: Path, device: Description) -> KeptCeilings | None:
    path = _path(cache_dir, device)
    with suppress(OSError, ValidationError):
        if time.time() - path.stat().st_mtime < _FRESH_SECONDS:
            return KeptCeilings.model_validate_json(path.read_bytes())
    return None


def keep_ceilings(cache_dir: Path, device: Description, kept: KeptCeilings) -> None:
    with suppress(OSError):  # a full cache must not cost a run
        write_json(_path(cache_dir, device), kept.model_dump())


def _path(cache_dir: Path, device: Description) -> Path:
    return (
        cache_dir / f"ceilings-{_FORMAT}" / f"{hashlib.sha256(repr(device).encode()).hexdigest()[:16]}.json"
    )
