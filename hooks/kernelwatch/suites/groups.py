"""A file's cases, sorted into what become timing classes."""

import re
import zlib
from collections.abc import Iterable
from functools import cache

from kernelwatch.model.cases import EVERYTHING, Case
from kernelwatch.model.sources import YAML_SUITES
from kernelwatch.suites.entries import SuiteCase
from kernelwatch.suites.folder import PACKAGE

_LONGEST_WORD = 100  # asv uses a class's name in a file's name
_PRESETS = frozenset([EVERYTHING])

ClassCases = dict[str, SuiteCase]  # by size


@cache
def class_name(workload: str, dtype: str) -> str:
    text = f"{workload}_{dtype}"
    word = re.sub(r"\W", "_", text, flags=re.ASCII)[:_LONGEST_WORD]
    # The checksum keeps two groups apart whose names differ only in the replaced or cut characters.
    return f"Suite_{word}" + (f"_{zlib.crc32(ascii(text).encode()):08x}" if word != text else "")


def case_for(case: SuiteCase, device: str) -> Case:
    """The case as a worker would discover it, if it loaded only this file."""
    benchmark = f"{PACKAGE}.{class_name(case.workload, case.dtype)}.time_forward"
    params, tags = (device, case.dtype, case.size), frozenset([case.workload])
    return Case(benchmark, None, case.workload, *params, tags, _PRESETS, label=case.label, source=YAML_SUITES)


def groups_of(cases: Iterable[SuiteCase]) -> dict[tuple[str, str], ClassCases]:
    """By workload and dtype. Equal cases are measured once, and invalid ones never."""
    groups: dict[tuple[str, str], ClassCases] = {}
    for case in cases:
        group = groups.setdefault((case.workload, case.dtype), {})
        if not case.invalid:
            group.setdefault(case.size, case)
    return {key: group for key, group in groups.items() if group}
