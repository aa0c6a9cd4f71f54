"""From the entries of a file to its cases."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

from kernelwatch.suites.entries import MOST_CASES, Location, SuiteCase, SuiteError, Warn
from kernelwatch.suites.gemm.fills import fills_of
from kernelwatch.suites.gemm.models import Entry, GemmFile, Range, Tolerances, as_list
from kernelwatch.suites.gemm.naming import digest_of_fills, extras_of, size_of
from kernelwatch.suites.gemm.operations import Chains
from kernelwatch.suites.gemm.spec import DTYPES, Chain, GemmSpec, canonical_type, least_strides, precision_of

AXES = (
    "a_type", "b_type", "c_type", "acc_type", "storage_format", "m", "n", "k", "lda", "ldb", "ldc",
    "alpha", "beta", "transA", "transB", "mtagA", "mtagB", "group_size",
)  # fmt: skip


def expand(file: GemmFile, warn: Warn) -> Iterator[SuiteCase]:
    """Checks and counts every entry at once, then makes the cases as they are asked for."""
    sweeps, total = [], 0
    for key in ("gemm_tests", "batch_gemm_tests"):
        for index, entry in enumerate(getattr(file, key)):
            sweeps.append(_Sweep(entry, (key, index), warn))
            total += sweeps[-1].count
            if total > MOST_CASES:
                reached = f"{total:,}" if total < 10**15 else f"about 1e{math.log10(total):.0f}"
                problem = f"this entry brings the file to {reached} cases; the limit is {MOST_CASES:,}"
                raise SuiteError((key, index), problem)
    return itertools.chain.from_iterable(sweep.cases() for sweep in sweeps if sweep.count)


class _Sweep:
    """The cases of one entry."""

    def __init__(self, entry: Entry, location: Location, warn: Warn) -> None:
        self._entry, self._location = entry, location
        self._is_batch = location[0] == "batch_gemm_tests"
        self._is_simple = as_list(entry.product_type)[0] == "simple"
        self._axes = {axis: getattr(entry, axis) for axis in AXES}
        self._chains = Chains(entry, location, warn)
        fills_of(entry, location)  # only to validate: a file may have too many patterns to keep
        lengths = {
            axis: value.count if isinstance(value, Range) else len(value)
            for axis, value in self._axes.items()
            if isinstance(value, list | Range)
        }
        if self._is_batch and not self._is_simple and lengths.get("group_size", 1) > 1:
            raise SuiteError((*location, "group_size"), "several groups need `product_type: simple`")
        self.count = 0
        if empty := [axis for axis, length in lengths.items() if not length]:
            warn((*location, empty[0]), "the range is empty, so the entry has no cases")
        elif self._is_simple:
            self.count = self._count_in_step(lengths, warn)
        elif self._chains.is_empty_list:
            warn(self._chains.location, "the list of operations is empty, so the entry has no cases")
        else:
            self.count = math.prod(lengths.values()) * self._chains.count

    def _count_in_step(self, lengths: dict[str, int], warn: Warn) -> int:
        count, variants = min(lengths.values(), default=1), self._chains.count
        if cut := [f"{axis} ({length:,} items)" for axis, length in lengths.items() if length > count]:
            shortest = min(lengths, key=lengths.__getitem__)
            cases = f"{count:,} cases" if count > 1 else "1 case"
            advice = "; a plain value would repeat" if count == 1 else ""
            warn(
                (*self._location, shortest),
                f"`simple` stops at the end of its shortest list, {shortest}, after {cases}, "
                f"which cuts short {', '.join(cut)}{advice}",
            )
        if variants not in (1, count):
            if count > 1 or variants > MOST_CASES:
                problem = f"`simple` cannot pair {variants:,} variants of the operations with {count:,} cases"
                raise SuiteError(self._chains.location, problem)
            warn(self._chains.location, f"`simple` takes only the first of {variants:,} operation variants")
        return count

    def cases(self) -> Iterator[SuiteCase]:
        fills = fills_of(self._entry, self._location)
        digest = digest_of_fills(fills)
        extras = cache(lambda chain: extras_of(chain, digest))
        stated = self._entry.tolerances
        tolerances = cache(lambda *types: _stricter(stated, precision_of(*types)))
        for values, chain in self._combinations():
            *types, storage, m, n, k, lda, ldb, ldc, alpha, beta, trans_a, trans_b, tag_a, tag_b, group = (
                values
            )
            a, b, c, acc = map(canonical_type, types)
            column_major = storage[0] in "cC"
            # Equal cases get equal specs, however they were written.
            if acc == "s32":
                alpha, beta = math.trunc(alpha), math.trunc(beta)
            least_a, least_b, least_c = least_strides(m, n, k, column_major, trans_a, trans_b)
            spec = GemmSpec(
                a, b, c, acc, m, n, k, column_major,
                -1 if lda == least_a else lda, -1 if ldb == least_b else ldb, -1 if ldc == least_c else ldc,
                float(alpha), float(beta), trans_a, trans_b, tag_a, tag_b,
                group if self._is_batch else 1, chain, fills, tolerances(a, b, c),
            )  # fmt: skip
            size, invalid = size_of(spec, extras(chain)), spec.fault()
            parameters, flops = partial(self._parameters, values, spec), 0.0 if invalid else spec.flops
            yield SuiteCase(f"gemm_{spec.combination}", DTYPES[a], size, spec, parameters, invalid, flops)

    def _parameters(self, values: tuple[Any, ...], spec: GemmSpec) -> dict[str, object]:
        entry = self._entry
        return {
            "name": entry.name or f"yaml_{self._location[1]}",
            **dict(zip(AXES, values, strict=True)),
            **{f"ld{name}": storage.stride for name, storage in zip("abc", spec.storages, strict=True)},
            "operations": " -> ".join(map(str, spec.operations)) or "none",
            **{f"fill_{name}": str(fill) for name, fill in zip("ABC", spec.fills, strict=True)},
            **({"tolerances": entry.tolerances.model_dump(exclude_none=True)} if entry.tolerances else {}),
        }

    def _combinations(self) -> Iterable[tuple[tuple[Any, ...], Chain]]:
        if self._is_simple:
            in_step = zip(*(_values(axis, self.count) for axis in self._axes.values()), strict=False)
            return zip(in_step, itertools.cycle(self._chains), strict=False)
        combinations = itertools.product(*(_values(axis, 1) for axis in self._axes.values()))
        chains = list(self._chains)
        return ((values, chain) for values in combinations for chain in chains)


def _values(axis: object, repeats: int) -> Iterable[Any]:
    if isinstance(axis, Range):
        return axis.values()
    return axis if isinstance(axis, list) else itertools.repeat(axis, repeats)


def _stricter(stated: Tolerances | None, precision: str) -> tuple[float, float] | None:
    """The stated multipliers, or None unless one is below the format's default."""
    if stated is None:
        return None
    usual = 10.0 if precision == "fp16" else 50.0
    relative, absolute = (usual if each is None else each for each in (stated.relative, stated.absolute))
    return (relative, absolute) if min(relative, absolute) < usual else None
