"""The finding that names the packages in which two environments differ."""

from collections.abc import Iterator, Sequence

from packaging.utils import canonicalize_name

from kernelwatch.explain.findings import Finding
from kernelwatch.formatting.sentences import listed, quoted
from kernelwatch.model.environments import PYTHON, PackageChange
from kernelwatch.model.profiles import Loaded

_MOST_LOADED = 8


def package_findings(changes: Sequence[PackageChange], profiles: Sequence[Loaded] = ()) -> Iterator[Finding]:
    """What the case loaded on either side comes first. Without a profile, that is not known."""
    by_name = {each.name: each for each in changes}
    names = [str(canonicalize_name(name)) for each in profiles for name in each.versions]
    loaded = [by_name.pop(name) for name in dict.fromkeys(names) if name in by_name]
    if profiles and PYTHON in by_name:
        loaded.insert(min(len(loaded), _MOST_LOADED - 1), by_name.pop(PYTHON))
    others = listed([_described(each) for each in by_name.values()])
    if loaded:
        used = listed([_described(each) for each in loaded], _MOST_LOADED)
        rest = f"; the environments also differ in {others}" if others else ""
        yield Finding("dependencies", f"What the case loads differs in {used}{rest}.")
    elif others:
        unseen = ", none of which the case was seen to import" if profiles else ""
        yield Finding("dependencies", f"The environments differ in {others}{unseen}.")


def _described(change: PackageChange) -> str:
    name = PYTHON if change.name == PYTHON else quoted(change.name)
    base, head = (quoted(each) if each else "none" for each in (change.base, change.head))
    return f"{name} ({base} to {head})"
