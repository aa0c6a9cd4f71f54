"""A device's ceilings take seconds to measure, so they are kept for a day."""

import hashlib
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from kernelwatch.model.ceilings import Cache, Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.system.files import write_json

_FORMAT = 3
_FRESH_SECONDS = 24 * 3600

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class StoredCache(BaseModel):
    name: str
    bytes: Amount
    bytes_per_second: Annotated[Amount, Field(gt=0)]


class StoredCeilings(BaseModel):
    bytes_per_second: Amount
    flops_per_second: dict[str, Amount]
    caches: list[StoredCache] = []

    @cached_property
    def ceilings(self) -> Ceilings:
        caches = [Cache(**each.model_dump()) for each in self.caches]
        return Ceilings(self.bytes_per_second, self.flops_per_second, caches)


class KeptCeilings(StoredCeilings):
    was_busy: bool = False  # if measured on a busy machine, they are reused only while it is busy
    # The factor by which a result still beat the ceilings after they had been measured again.
    excess: float = 1.0


def read_ceilings(cache_dir: Path, device: DeviceDescription) -> KeptCeilings | None:
    path = _path(cache_dir, device)
    with suppress(OSError, ValidationError):
        if time.time() - path.stat().st_mtime < _FRESH_SECONDS:
            return KeptCeilings.model_validate_json(path.read_bytes())
    return None


def keep_ceilings(cache_dir: Path, device: DeviceDescription, kept: KeptCeilings) -> None:
    with suppress(OSError):  # a full cache must not cost a run
        write_json(_path(cache_dir, device), kept.model_dump())


def _path(cache_dir: Path, device: DeviceDescription) -> Path:
    return (
        cache_dir / f"ceilings-{_FORMAT}" / f"{hashlib.sha256(repr(device).encode()).hexdigest()[:16]}.json"
    )
