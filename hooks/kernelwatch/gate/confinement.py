"""Refusing a comparison in which a side read the working tree, as by an absolute path."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from kernelwatch.builds.working_tree import WorkingTree, with_paths_redirected
from kernelwatch.change_impact.change import COMPILED_SOURCE
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.model.errors import NotComparableError
from kernelwatch.system.git import git

_LIBRARY = re.compile(r".*\.so(\.[\d.]+)?")
_ELF = b"\x7fELF"
_ROLES = ("base", "head")


class _View(NamedTuple):
    side: int
    folder: Path
    is_primary: bool

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".opened")


class TreeGuard:
    def __init__(self, tree: WorkingTree, edited: list[str], packages: set[str]) -> None:
        """`edited` names the files in which the commits differ. `packages` include the suite."""
        self._packages = packages
        self._tree, self._edited, self._views = tree, edited, list[_View]()

    def confine(self, interpreter: Interpreter, side: int, folder: Path, is_primary: bool) -> Interpreter:
        """An interpreter that sees the files in `folder` in the place of the working tree's."""
        tree = self._tree
        self._views.append(view := _View(side, folder, is_primary))
        redirect = partial(tree.counterpart, view=folder)
        variables, overrides = (
            {name: with_paths_redirected(value, tree.root, redirect) for name, value in each.items()}
            for each in (interpreter.variables, interpreter.overrides)
        )
        places = [str(tree.root), str(folder), list(map(str, tree.excluded)), str(view.log)]
        return replace(interpreter, variables=variables, overrides=overrides).starting_with(confined=places)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """On exit, even an early one, raises NotComparableError if a side has read the working tree."""
        with _watched([self._tree.root / name for name in self._edited]) as opened:
            try:
                yield
            finally:
                for complaint in self._complaints(opened):
                    raise NotComparableError(complaint)

    def _complaints(self, opened: Iterator[Path]) -> Iterator[str]:
        tree = self._tree
        tracked = tree.staged.union(*tree.committed)
        advice = "reach it from the benchmark's `__file__` or from ASV_CONF_DIR"
        for view in self._views:
            lines = os.fsdecode(view.log.read_bytes()).split("\0")[:-1] if view.log.exists() else []
            for kind, _, name in (line.partition(":") for line in dict.fromkeys(lines)):
                role = _ROLES[view.side]
                if kind == "absent" and view.is_primary and name in tree.untracked:
                    yield (
                        f"{role} tried to read {name}, which git neither tracks nor ignores; "
                        "ignore it to share it between the sides, or `git add` it to make it head's alone"
                    )
                elif kind == "opened" and name in tracked and not tree.is_the_same_in(view.folder, name):
                    yield f"{role} read {name} from the working tree, not its own commit's; {advice}"
                elif kind == "opened" and self._is_built_by_hand(name):
                    yield (
                        f"{role} loaded {name}, which was built in the working tree, and the change edits "
                        "compiled sources; let build_command build it"
                    )
        # Native code opens files unseen by Python, and the system does not say who opened one.
        if (path := next(opened, None)) and (source := self._file_that_names_the_tree()):
            name = path.relative_to(tree.root).as_posix()
            yield f"{name} was read from the working tree, which {source} names by its full path; {advice}"

    def _is_built_by_hand(self, name: str) -> bool:
        """Whether this binary was built in the tree. A downloaded one's symbols name none of our sources."""
        path, edits_compiled = self._tree.root / name, any(map(COMPILED_SOURCE.fullmatch, self._edited))
        if not edits_compiled or "site-packages/" in name or name in self._tree.staged or not path.is_file():
            return False
        with path.open("rb") as stream:
            if stream.read(len(_ELF)) != _ELF:
                return False
            content = stream.read()
        if b".symtab" not in content:  # stripped, so there is no telling
            return bool(_LIBRARY.fullmatch(name))
        sources = (Path(each).name for each in self._tree.staged if COMPILED_SOURCE.fullmatch(each))
        return any(os.fsencode(f"\0{each}\0") in content for each in sources)

    def _file_that_names_the_tree(self) -> str | None:
        root = self._tree.root
        spellings = [str(root)]
        if Path.home() in root.parents:
            spellings.append(f"~/{root.relative_to(Path.home())}")
        patterns = [word for each in spellings for word in ("-e", each)]
        endings = ("/*.py", "/*.yaml", "/*.yml", "/*.sh", "/*.c*", "/*.h", ".py")
        code = [f"*{package}{ending}" for package in self._packages for ending in endings]
        for checkout in (*self._tree.checkouts, root):
            command = ["grep", "-lIFz", *patterns, "--", *code]
            for name in git(checkout, *command, ":!*asv.conf.json*", check=False).split("\0")[:-1]:
                return name
        return None


@contextmanager
def _watched(paths: list[Path]) -> Iterator[Iterator[Path]]:
    """Yields an iterator over the paths that any process has opened so far. It is empty without inotify."""
    try:
        from inotify_simple import INotify, flags

        inotify = INotify()
    except (ImportError, OSError):
        yield iter(())
        return
    watches: dict[int, Path] = {}

    def opened() -> Iterator[Path]:
        yield from (watches[each.wd] for each in inotify.read(0) if each.mask & flags.OPEN)

    with inotify:
        for path in paths:
            with suppress(OSError):
                watches[inotify.add_watch(path, flags.OPEN | flags.ONESHOT)] = path
        yield opened()
