"""The spherical transforms of each library in float64, on arrays in its own layout.

As a program, this runs one transform, saves the result, and prints the peak of its resident memory in KiB.
"""

import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, int, int]  # fields, rows, columns
_POLAR_THRESHOLD = 1e-14  # SHTns's default, 1e-10, gives up accuracy


class Contender(NamedTuple):
    launch: Callable[[], object]
    fields: Any  # indexed by field, row and column
    coefficients: Any  # indexed by field, and then by an element of `places`
    places: Any  # (degrees, orders)

    def result(self, inverse: bool) -> Any:
        return self.fields if inverse else np.tril(self.coefficients[:, self.places])


def input_rows(shape: Shape, inverse: bool) -> Iterator[tuple[int, int, Any]]:
    """A row or a degree at a time, so that drawing them takes no memory."""
    rng = np.random.default_rng(0)
    for field, row in np.ndindex(shape[0], shape[1] // 2 if inverse else shape[1]):
        values = rng.normal(size=(row + 1, 2)) @ [1, 1j] if inverse else rng.normal(size=shape[2])
        values[0] = values[0].real
        yield field, row, values


def prepare(name: str, shape: Shape, inverse: bool, threads: int) -> Contender:
    bind = _shtns if name.startswith("shtns") else _ducc0 if name == "ducc0" else _ours
    contender = bind(name, shape, inverse, threads)
    for field, row, values in input_rows(shape, inverse):
        if inverse:
            contender.coefficients[field, contender.places[row, : row + 1]] = values
        else:
            contender.fields[field, row] = values
    return contender


def _zeros(shape: tuple[int, ...], dtype: type) -> Any:
    """Aligned to a cache line, as FFTW needs."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _packed(shape: Shape) -> tuple[Any, Any]:
    """The triangle alone, one order after another."""
    count = shape[1] // 2
    degrees, orders = np.ogrid[:count, :count]
    places = orders * (2 * count - 1 - orders) // 2 + degrees
    return _zeros((shape[0], count * (count + 1) // 2), complex), places


def _ours(variant: str, shape: Shape, inverse: bool, threads: int) -> Contender:
    count, device = shape[1] // 2, import_module("kernelwatch.devices").open_device("cpu")
    fields, square = _zeros(shape, float), _zeros((shape[0], count, count), complex)
    workload = import_module(f"kernelzoo.sphere.{'isht' if inverse else 'sht'}")
    launch = workload.prepare(variant, device, *((square, fields) if inverse else (fields, square)))
    return Contender(launch, fields, square.reshape(shape[0], -1), np.arange(count**2).reshape(count, count))


def _shtns(name: str, shape: Shape, inverse: bool, threads: int) -> Contender:
    """`shtns-theta` has contiguous meridians, in place of rings."""
    shtns, (batch, rows, columns), by_meridian = import_module("shtns"), shape, name == "shtns-theta"
    layout = shtns.SHT_THETA_CONTIGUOUS if by_meridian else shtns.SHT_PHI_CONTIGUOUS
    plan = shtns.sht(rows // 2 - 1, nthreads=threads)
    plan.set_grid(rows, columns, shtns.sht_reg_poles | shtns.SHT_SCALAR_ONLY | layout, _POLAR_THRESHOLD)
    fields, (packed, places) = _zeros((batch, *plan.spat_array().shape), float), _packed(shape)
    call = plan.SH_to_spat if inverse else plan.spat_to_SH
    pairs = list(zip(*((packed, fields) if inverse else (fields, packed)), strict=True))

    def launch() -> None:
        for pair in pairs:
            call(*pair)

    return Contender(launch, fields.swapaxes(1, 2) if by_meridian else fields, packed, places)


def _ducc0(name: str, shape: Shape, inverse: bool, threads: int) -> Contender:
    """Its `analysis_2d` has a quadrature of its own, so this is the adjoint of a synthesis, with weights."""
    sht, (_, rows, columns) = import_module("ducc0").sht, shape
    fields, (packed, places) = _zeros(shape, float), _packed(shape)
    settings = {"spin": 0, "lmax": rows // 2 - 1, "geometry": "CC", "nthreads": threads}
    if not inverse:
        settings["ringfactor"] = sht.get_gridweights("CC", rows) / columns
    call = sht.synthesis_2d if inverse else sht.adjoint_synthesis_2d

    def launch() -> None:
        for field, coefficients in zip(fields, packed, strict=True):
            call(map=field[None], alm=coefficients[None], **settings)

    return Contender(launch, fields, packed, places)


def _main(name: str, workload: str, file: str, *numbers: str) -> None:
    threads, batch, rows, columns = map(int, numbers)
    contender = prepare(name, (batch, rows, columns), workload == "isht", threads)
    contender.launch()
    # `getrusage` would count the peak of the process that started this one.
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    np.save(file, contender.result(workload == "isht"))
    print(peak)


if __name__ == "__main__":
    _main(*sys.argv[1:])
