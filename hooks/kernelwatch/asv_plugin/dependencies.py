"""The dependencies of two commits. They share what they agree on, and each gets its own of the rest."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from asv import util
from asv.console import log
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kernelwatch.asv_plugin.environments import cuda_requirements
from kernelwatch.asv_plugin.side_environment import SideEnvironment, python_of
from kernelwatch.builds import pins
from kernelwatch.builds.configurations import DEPENDENCY_SETTINGS, in_repository, with_own
from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.errors import BadInputError, NotComparableError

_STAMP = "kernelwatch-declared"
_MOST_NAMED = 12


class _Wants(NamedTuple):
    declared: list[Requirement]  # by the package itself
    configured: list[Requirement]  # by asv's matrix and the settings
    constraints: list[Requirement]

    def of(self, name: str) -> set[str]:
        return {str(each) for kind in self for each in kind if _name(each) == name}


def install(
    conf: Any,
    settings: Settings,
    sides: Sequence[SideEnvironment],
    rebuild: Callable[[SideEnvironment], None],
) -> list[str]:
    """Returns notes on what differs."""
    base, head = wants = [_wants_of(conf, settings, side) for side in sides]
    names = {_name(each) for want in wants for kind in want for each in kind}
    moved = {name for name in names if base.of(name) != head.of(name)}
    if not sides[0].is_borrowed:
        if conf.install_command is None and _install_shared(sides[0].shared, base, head):
            for side in sides:  # or else what they brought themselves would have them built again
                side.note_conditions()
        for side, want in zip(sides, wants, strict=True):
            _install_own(side, want, moved, rebuild)
    return list(_notes(sides, moved))


def _wants_of(conf: Any, settings: Settings, side: SideEnvironment) -> _Wants:
    required = pins.parsed(line for each in side.own_distributions() for line in each.requires or ())
    declared = [each for each in required if "extra" not in str(each.marker)]
    if side.is_borrowed:  # the settings do not apply to it
        return _Wants(declared, [], [])
    if side.recipe.settings is not None:
        with suppress(BadInputError):  # the change may be what mends them
            keys = (*DEPENDENCY_SETTINGS, "toolchains")
            settings = read_settings(with_own(getattr(conf, "kernelwatch", {}), side.recipe.settings, keys))
    chosen = settings.chosen_toolchain or settings
    listed = [*chosen.requirements, *([] if settings.toolchain else cuda_requirements(settings))]
    changes = {name: pin for (kind, name), pin in side.recipe.matrix.items() if kind == "req"}
    place = chosen.constraints and in_repository(conf, chosen.constraints)
    file = side.checkout / place if place and side.recipe.settings is not None else chosen.constraints
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file and file.is_file() else ""
    configured = pins.requirements_in(side.shared, changes) + pins.parsed(listed)
    return _Wants(declared, configured, pins.parsed(text.splitlines()))


def _install_shared(shared: Any, base: _Wants, head: _Wants) -> bool:
    """What asv's default install_command would bring, where both commits need it. Whether there was any."""
    held = pins.pins_of(shared)
    names = set(map(_name, base.declared)) - set(map(_name, held))
    wanted = sorted({str(each) for each in head.declared if _name(each) in names})
    stamp = Path(shared._path, _STAMP)
    if wanted and not (stamp.exists() and stamp.read_text() == repr(wanted)):
        stamp.unlink(missing_ok=True)
        _pip(shared, [wanted], held)
        stamp.write_text(repr(wanted))
        return True
    return False


def _install_own(
    side: SideEnvironment, wants: _Wants, moved: set[str], rebuild: Callable[[SideEnvironment], None]
) -> None:
    shared = _versions_in(Path(probe(python_of(side.shared)).packages))
    own = [each for each in (*wants.configured, *wants.declared) if _name(each) in moved]
    own += [Requirement(each.name) for each in wants.constraints if _name(each) in moved & shared.keys()]
    if side.shared.tool_name in pins.CONDA_TYPES:  # it also installs what pip cannot, such as compilers
        own = [each for each in own if _name(each) in shared or each in wants.declared]
    stamp, wanted = Path(side._path, _STAMP), repr([own, wants.constraints, shared]) if own else ""
    installed = stamp.read_text() if stamp.exists() else ""
    if installed == wanted:
        return
    if installed:  # for a comparison with some other commit
        rebuild(side)
    if own:
        stamp.write_text("unfinished")
        held = [each for each in pins.pins_of(side.shared) if _name(each) not in moved] + wants.constraints
        rest = [each for each in wants.declared if _name(each) not in moved | set(map(_name, held))]
        as_they_are = [f"{name}=={shared[name]}" for name in map(_name, rest) if name in shared]
        # As in a new environment, it gets the newest that it allows. The rest move only if they must.
        attempts = [["--upgrade", *map(str, own), *as_they_are], [*map(str, own + rest)]]
        if at_odds := set(map(_name, own)).intersection(map(_name, wants.declared)):
            # A pin that the package moves past the matrix's is what the change is about.
            alone = [each for each in own if each in wants.declared or _name(each) not in at_odds]
            attempts.append([*map(str, alone + rest)])
        _pip(side, attempts, held)
        stamp.write_text(wanted)


def _pip(environment: Any, attempts: Sequence[list[str]], held: Sequence[Requirement]) -> None:
    log.info(f"Installing {' '.join(attempts[0])}")
    variables = {**os.environ, **environment.build_env_vars, **pins.holding(held, Path(environment._path))}
    for arguments in attempts:
        try:
            command = ["-m", "pip", "install", *arguments]
            environment.run_executable("python", command, env=variables, display_error=False)
            return
        except util.ProcessError as error:
            said = error.stdout + error.stderr
    raise NotComparableError("the dependencies do not install", said)


def _notes(sides: Sequence[SideEnvironment], moved: set[str]) -> Iterator[str]:
    lender = probe(python_of(sides[0].shared))
    shared = _versions_in(*map(Path, lender.path if sides[0].is_borrowed else [lender.packages]))
    base, head = (shared | _versions_in(side.packages) for side in sides)
    own = {canonicalize_name(each.name) for side in sides for each in side.own_distributions()}
    apart = [name for name in sorted((base | head).keys() - own) if base.get(name) != head.get(name)]
    named = [f"{name} {base.get(name, 'none')} -> {head.get(name, 'none')}" for name in apart[:_MOST_NAMED]]
    if apart:
        more = f" and {len(apart) - _MOST_NAMED} more" if len(apart) > _MOST_NAMED else ""
        yield f"Each side ran its own dependencies: {', '.join(named)}{more}."
    if alike := sorted(name for name in moved.difference(apart) if name in head):
        yield f"The change edits the dependency on {', '.join(alike)}, but both sides shared one version."


def _versions_in(*folders: Path) -> dict[str, str]:
    """The first folder's come first on the import path."""
    found = [each.metadata for each in distributions(path=list(map(str, folders)))]
    return dict(
        sorted({canonicalize_name(each["Name"] or ""): each["Version"] for each in found[::-1]}.items())
    )


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
