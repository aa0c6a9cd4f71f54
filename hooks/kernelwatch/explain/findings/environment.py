"""Findings in what the code is built with and runs on: dependencies, compilers' flags and thread pools."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kernelwatch.change_impact.change import Change
from kernelwatch.explain.findings import Finding
from kernelwatch.formatting.sentences import listed, moved, quoted
from kernelwatch.model.profiles import Loaded

# GCC leaves its options in a library's debugging information.
_PRODUCER = re.compile(rb"GNU (?:C|Fortran)[\w+]* \d[\d.]* [\d ]*(-[ -~]*)\0")
_NAMES_A_PLACE = re.compile(r"-I|--include|-f[\w-]+-prefix-map|-frandom-seed|-DKERNELWATCH_|/")
_LARGEST_LIBRARY = 200_000_000


def environment_findings(change: Change, base: Loaded, head: Loaded) -> Iterator[Finding]:
    versions = [
        f"{quoted(name)} went from {quoted(version)} to {quoted(head.versions[name])}"
        for name, version in sorted(base.versions.items())
        if head.versions.get(name, version) != version and name not in change.distributions
    ]
    if versions and change.packages is None:  # two environments have a finding of their own
        yield Finding("dependencies", f"A dependency's version changed: {listed(versions)}.")
    before, after = (_flags_of(change, each) for each in (base, head))
    for name in sorted(before.keys() & after.keys()):
        ways = {"with": after[name] - before[name], "without": before[name] - after[name]}
        if parts := [f"{way} {listed(sorted(map(quoted, flags)))}" for way, flags in ways.items() if flags]:
            yield Finding("flags", f"{name[0].upper()}{name[1:]} is now compiled {', and '.join(parts)}.")
    for pool, count in base.threads.items():
        if (now := head.threads.get(pool, count)) != count:
            yield Finding(
                "threads", f"The threads of {quoted(pool)} {moved(count, now)} from {count} to {now}."
            )


def _flags_of(change: Change, loaded: Loaded) -> dict[str, set[str]]:
    flags_by_name = dict(loaded.flags)
    for path in (Path(each) for each in loaded.files if ".so" in each and change.is_own(each)):
        with suppress(OSError):
            if path.stat().st_size < _LARGEST_LIBRARY and (lines := _PRODUCER.findall(path.read_bytes())):
                flags_by_name[quoted(path.name.partition(".")[0])] = b" ".join(lines).decode().split()
    return {
        name: {each for each in flags if not _NAMES_A_PLACE.match(each)}
        for name, flags in flags_by_name.items()
    }
