"""The Legendre sums of one band and order, with the recurrence in registers.

An order's *terms* are what each step's q multiplies, or adds up to. They are PARTS reals a step in a
synthesis, and PARTS vectors in an analysis.
"""

from collections.abc import Iterator
from typing import Any

from numba.extending import intrinsic

from kernelzoo._geometry import LINE_BYTES
from kernelzoo.sphere._harmonics.numba.emitting import (
    LANES,
    Memory,
    Value,
    Variable,
    if_less,
    loop,
    procedure,
)
from kernelzoo.sphere._harmonics.numba.job import ENTRY, PARTS
from kernelzoo.sphere._harmonics.numba.recurrence import BAND, BAND_BLOCKS, SLOPE, STEP


@intrinsic
def analyse_band(typing: Any, arrays: Any, integers: Any) -> Any:
    """Takes the arguments of `_Band`, and adds to the terms."""
    return procedure(lambda *args: _Band(*args).analyse(), arrays, integers)


@intrinsic
def synthesise_band(typing: Any, arrays: Any, integers: Any) -> Any:
    return procedure(lambda *args: _Band(*args).synthesise(), arrays, integers)


class _Band:
    def __init__(self, arrays: list[Memory], integers: list[Value]) -> None:
        self.terms, self.steps, squares, seeds, spectrum = arrays
        self.first, self.end, self.intercept, pitch = integers
        self.entries = [spectrum + pitch * block for block in range(BAND_BLOCKS)]
        self.squares = squares.vectors(BAND_BLOCKS)
        self.earlier, self.current = (Variable((seeds + at).vectors(BAND_BLOCKS)) for at in (0, BAND))
        # The next order's share follows each of these, in more runs than a prefetcher can track.
        for start, size in [(seeds, 2 * BAND), *((entry, ENTRY) for entry in self.entries)]:
            for offset in range(size, 2 * size, LINE_BYTES // 8):
                (start + offset).prefetch()

    def analyse(self) -> None:
        entries = [entry.vectors(PARTS) for entry in self.entries]
        for step, functions in self._recur():
            place = self.terms + step * ENTRY
            sums = place.vectors(PARTS)
            for function, parts in zip(functions, entries, strict=True):
                sums = [total + function * part for total, part in zip(sums, parts, strict=True)]
            place.store_vectors(sums)

    def synthesise(self) -> None:
        blocks = [Variable([self.terms.zeros()] * PARTS) for _ in self.entries]
        for step, functions in self._recur():
            parts = [(self.terms + step * PARTS + part).repeated(LANES) for part in range(PARTS)]
            for function, sums in zip(functions, blocks, strict=True):
                sums.set(total + function * part for total, part in zip(sums.get(), parts, strict=True))
        for entry, sums in zip(self.entries, blocks, strict=True):
            entry.store_vectors(sums.get())

    def _recur(self) -> Iterator[tuple[Value, list[Value]]]:
        """Two steps a turn, so that each q overwrites the one before the last, and none is moved."""
        with loop(self.first, self.end, 2) as step:
            yield step, self.current.get()
            self._advance(step, self.current, self.earlier)
            with if_less(step + 1, self.end):
                yield step + 1, self.earlier.get()
                self._advance(step + 1, self.earlier, self.current)

    def _advance(self, step: Value, current: Variable, earlier: Variable) -> None:
        slope, intercept = (
            (self.steps + step * STEP + field).repeated() for field in (SLOPE, self.intercept)
        )
        blocks = zip(self.squares, current.get(), earlier.get(), strict=True)
        earlier.set((slope * square + intercept) * now - before for square, now, before in blocks)
