"""A cache of costly references, for classes that set `shares_references`. Entries last for one commit."""

import hashlib
import pickle
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.system.files import write_atomically
from kernelwatch.worker.compile_caches import folder_of_the_commit

References = dict[str, Any]

_WORTH_KEEPING_SECONDS = 0.02
_BYTES_PER_SECOND = 2e8  # a reference is not cached if computing it is faster than hashing and storing it
_CAPACITY_BYTES = 2**30
_FINGERPRINT_ELEMENTS = 4096


class ReferenceCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder_of_the_commit(folder)

    def get(
        self, name: str, inputs: Mapping[str, NDArray[Any]], compute: Callable[[], References]
    ) -> References:
        """Cached or computed references. Large inputs are slow to hash, so a sample is looked up first."""
        folder = self._folder / _quick_digest(name, inputs)
        if folder.exists() and (path := folder / _whole_digest(inputs)).exists():
            return dict(pickle.loads(path.read_bytes()))
        started = time.perf_counter()
        references = compute()
        seconds = time.perf_counter() - started
        nbytes, hashed = (_bytes_in(each) for each in (references, inputs))
        is_costly = seconds > max(_WORTH_KEEPING_SECONDS, (nbytes + hashed) / _BYTES_PER_SECOND)
        if is_costly and self._has_room(nbytes):
            write_atomically(folder / _whole_digest(inputs), pickle.dumps(references))
        return references

    def _has_room(self, nbytes: int) -> bool:
        return nbytes + sum(entry.stat().st_size for entry in self._folder.glob("*/*")) < _CAPACITY_BYTES


def _quick_digest(name: str, inputs: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(name.encode())
    for label, values in inputs.items():
        digest.update(f"{label}{values.shape}{values.dtype}".encode())
        digest.update(values.reshape(-1)[:: 1 + values.size // _FINGERPRINT_ELEMENTS].tobytes())
    return digest.hexdigest()


def _whole_digest(inputs: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for values in inputs.values():
        digest.update(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _bytes_in(arrays: Mapping[str, Any]) -> int:
    return sum(getattr(each, "nbytes", 0) for each in arrays.values())
