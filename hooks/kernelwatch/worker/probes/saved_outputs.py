"""The file in which a probe's outputs pass from one side to the other, which may have another NumPy."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kernelwatch.worker.arrays import Host

_PROTOCOL = 5  # the newest that every supported Python reads


class SavedOutputs(NamedTuple):
    outputs: dict[str, Host]
    input_digests: frozenset[str]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """NumPy's own pickles name private modules, which differ between its versions."""
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.hasobject:
            return NotImplemented
        content = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return np.ndarray, (value.shape, value.dtype, pickle.PickleBuffer(content.data))


def write_outputs(file: Path, saved: SavedOutputs) -> None:
    with file.open("wb") as stream:
        _Pickler(stream, _PROTOCOL).dump(saved)


def read_outputs(file: Path) -> SavedOutputs:
    saved: SavedOutputs = pickle.loads(file.read_bytes())
    return saved
