"""Findings in the machine code in which a call's threads spend their time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kernelwatch.explain.disassembly import Spot, spots_of
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.resources import processor_seconds
from kernelwatch.explain.profiles import NEARLY_ALL, ProfiledCase, most_of, shifts, tally
from kernelwatch.formatting.sentences import quoted, shares_moved
from kernelwatch.model.profiles import MACHINE_CODE

_IDLING = re.compile(r"lib[gi]?omp|libtbb|blas_thread_server")
_INTERPRETER = re.compile(r"(lib)?python[\d.]*(\.so.*)?")
# These compute single-precision results in double precision.
_MATHEMATICS = re.compile(r"lib(m|mvec)[.-]|svml|Sleef")
_COPYING = re.compile(r"mem(cpy|move)|copy|_to_(contig|strided)", re.IGNORECASE)
_WIDTHS = (512, 256, 128)
_FEWEST_SAMPLES = 40
_FEWEST_MISSED = 5  # the samples that the vector loops would have had, if they were still there
_HOT = 0.25  # of the samples
_VECTORISED = 0.2  # of a loop's instructions
_MOST_OF_THE_CHANGE = 0.5
# For each kind of instruction: its name in a finding, and the least change in its share of a loop to report.
_COSTLY = {
    "divisions": ("divisions and square roots", 0.02),
    "calls": ("calls", 0.02),
    "stack": ("reads and writes of the stack", 0.15),
}


@dataclass
class _Code:
    """One side's samples."""

    spots: list[Spot]
    seconds_a_sample: float

    def within(self, chosen: Callable[[Spot], object]) -> "_Code":
        return _Code(list(filter(chosen, self.spots)), self.seconds_a_sample)

    @property
    def samples(self) -> int:
        return sum(each.samples for each in self.spots)

    @property
    def seconds(self) -> float:
        return self.samples * self.seconds_a_sample

    @property
    def hottest(self) -> str:
        return most_of(tally((each.function, each.samples) for each in self.spots))

    def share_of(self, *kinds: str) -> float:
        """The share of these kinds among its loops' instructions, each loop weighed by its time."""
        return sum(each.samples * _share(each, kinds) for each in self.spots) / max(1, self.samples)


def hot_code_findings(case: ProfiledCase) -> Iterator[Finding]:
    sides = []
    for seen, seconds in zip(case.pair_of(MACHINE_CODE), processor_seconds(case), strict=False):
        spots = spots_of(seen)
        code = _Code(spots, seconds / max(1, sum(each.samples for each in spots)))
        sides.append(code.within(lambda each: not _IDLING.search(f"{each.file} {each.function}")))
    if not sides or min(each.samples for each in sides) < _FEWEST_SAMPLES:
        return
    kernels = [each.within(lambda spot: not _INTERPRETER.fullmatch(Path(spot.file).name)) for each in sides]
    if all(kernel.samples > _HOT * whole.samples for kernel, whole in zip(kernels, sides, strict=True)):
        yield from _precision(*kernels)
        yield from _vectors(*kernels)
        yield from _costly(
            *(each.within(lambda spot: not spot.file or case.is_own(spot.file)) for each in kernels)
        )
    if case.is_worse is not None:
        yield from _functions(sides, case.is_worse, case.seconds[1] - case.seconds[0])


def _share(spot: Spot, kinds: Sequence[str]) -> float:
    return sum(spot.mix[kind] for kind in kinds) / max(1, spot.mix["all"])


def _precision(*sides: _Code) -> Iterator[Finding]:
    base, head = (
        each.within(lambda spot: not _MATHEMATICS.search(spot.file + spot.function)) for each in sides
    )
    arithmetic = [each.share_of("single", "double") for each in (base, head)]
    if min(arithmetic) < 0.02 or min(base.samples, head.samples) < _FEWEST_SAMPLES / 2:
        return
    before, after = base.share_of("double") / arithmetic[0], head.share_of("double") / arithmetic[1]
    if min(before, after) < 0.05 and max(before, after) > 0.3:
        narrow, whole = (base, head) if after > before else (head, base)
        wide = whole.within(lambda spot: spot.mix["double"])
        # Float64 work may have been added beside the float32 work, and not have replaced it.
        is_added = whole.within(_is_single).seconds > narrow.within(_is_single).seconds / 2
        is_added &= all(spot.function != wide.hottest for spot in narrow.spots)
        what = "now computes" if after > before else "no longer computes"
        text = (
            f"It {what} in float64: double-precision instructions {shares_moved(before, after)} "
            f"of the arithmetic in its hot loops, mostly in {quoted(wide.hottest)}."
        )
        yield Finding("other_precision" if is_added else "precision", text, after > before)


def _is_single(spot: Spot) -> bool:
    """Whether the loop is mostly float32. A float64 root or division may start from a float32 estimate."""
    return spot.mix["single"] > spot.mix["double"]


def _vectors(base: _Code, head: _Code) -> Iterator[Finding]:
    for wide, narrow in ((base, head), (head, base)):
        if not (width := next((each for each in _WIDTHS if _has_lost(wide, narrow, each)), 0)):
            continue
        kinds = [str(each) for each in _WIDTHS if each >= width]
        name = wide.within(partial(_share, kinds=kinds)).hottest
        before, after = (_named(each, name).share_of(*kinds) for each in (base, head))
        what = "lost its vector code" if wide is base else "gained vector code"
        if any(narrow.share_of(str(each)) >= _VECTORISED for each in _WIDTHS if each < width):
            what = f"uses {'narrower' if wide is base else 'wider'} vectors"
        text = f"{width}-bit instructions {shares_moved(before, after)} of its hot loop"
        if any(spot.function == name for spot in narrow.spots):
            if _has_other_instructions(_named(wide, name), _named(narrow, name), kinds):
                yield Finding("vectors", f"{quoted(name)} {what}: {text}.", wide is base)
        elif min(before, after) < max(before, after) / 3 and not _COPYING.search(narrow.hottest):
            subject = f"It {what}, with {quoted(narrow.hottest)} against {quoted(name)}"
            yield Finding("other_vectors", f"{subject}: {text}.", wide is base)
        return


def _has_lost(wide: _Code, narrow: _Code, width: int) -> bool:
    """Whether `narrow` lost `wide`'s vector loops, by their time: added scalar work also lowers their share.

    Loops that compute are also judged alone, since one that only fills or copies may have stayed as it was.
    """
    for suffix, least in (("", _VECTORISED), (" arithmetic", _VECTORISED / 2)):
        kinds = [f"{each}{suffix}" for each in _WIDTHS if each >= width]
        had, kept = (_vectorised(each, kinds, least) for each in (wide, narrow))
        could_be_seen = (
            had.samples > _HOT * wide.samples and had.seconds > _FEWEST_MISSED * narrow.seconds_a_sample
        )
        if could_be_seen and kept.seconds < had.seconds / 3 and kept.samples < _HOT * narrow.samples:
            return True
    return False


def _has_other_instructions(wide: _Code, narrow: _Code, kinds: Sequence[str]) -> bool:
    """Whether the share of vector instructions halved. Fewer samples alone may mean that other work grew."""
    arithmetic = [f"{each} arithmetic" for each in kinds]
    return any(narrow.share_of(*each) < wide.share_of(*each) / 2 for each in (kinds, arithmetic))


def _vectorised(code: _Code, kinds: Sequence[str], least: float) -> _Code:
    return code.within(lambda spot: _share(spot, kinds) >= least)


def _named(code: _Code, name: str) -> _Code:
    """The samples of that function, or all of them if it has none."""
    named = code.within(lambda spot: spot.function == name)
    return named if named.samples else code


def _costly(base: _Code, head: _Code) -> Iterator[Finding]:
    if min(base.samples, head.samples) < _FEWEST_SAMPLES / 2:
        return
    name = head.hottest
    for kind, (title, least) in _COSTLY.items():
        before, after = (_named(each, name).share_of(kind) for each in (base, head))
        if abs(after - before) > least and min(before, after) < max(before, after) / 3:
            text = f"In {quoted(name)}, {title} {shares_moved(before, after)} of the hot loop."
            yield Finding(kind, text, after > before)


def _functions(sides: Sequence[_Code], is_worse: bool, change: float) -> Iterator[Finding]:
    totals = [each.seconds for each in sides]
    if (totals[1] - totals[0]) / change < _MOST_OF_THE_CHANGE:  # the same work on other cores, or a wait
        return
    copying = [
        tally((bool(_COPYING.search(spot.function)), spot.samples) for spot in each.spots) for each in sides
    ]
    if (shift := shifts(copying, totals).get(True)) and shift.share > _MOST_OF_THE_CHANGE:
        name = sides[is_worse].within(lambda spot: _COPYING.search(spot.function)).hottest
        text = f"It copies {'more' if is_worse else 'less'}: the time in {quoted(name)} went"
        yield Finding("copy", f"{text} {shift.with_its_share()}.", is_worse)
        return
    samples = [tally((spot.function, spot.samples) for spot in each.spots) for each in sides]
    for name, shift in list(shifts(samples, totals).items())[:1]:
        is_all_there_is = all(side[name] > NEARLY_ALL * sum(side.values()) for side in samples)
        files = (Path(spot.file).name for spot in sides[is_worse].spots if spot.function == name)
        is_the_interpreters = any(map(_INTERPRETER.fullmatch, [name, *files]))
        if shift.share > _HOT and not is_all_there_is and not is_the_interpreters:
            text = f"Of the machine code, {quoted(name)} moved most: its time on all cores went"
            yield Finding("native_profile", f"{text} {shift.with_its_share()}.", is_worse)
