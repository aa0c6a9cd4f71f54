"""One side's files, under names that are the same on the other side."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from kernelwatch.builds.build_products import products_among
from kernelwatch.change_impact.binaries import without_debug_info

INSTALLED, CHECKOUT, SUITE = "installed", "checkout", "suite"
WORKING_TREE = "working tree"  # both sides share its files that git does not track

_IN_THE_VIEW = f"{SUITE} in the view"
_UNWATCHED = (".git", ".hg")
_BOOKKEEPING = re.compile(
    r"installed/(project|torch-extensions)(/|$)|installed/[^/]*(asv-|kernelwatch-|\.log)"
)
_METADATA = r"[^/]+\.(dist|egg)-info"
# These files count only where a case is seen to open them.
_DOCS_AND_TESTS = re.compile(r"checkout/(docs?|tests?|\.github)/|.*\.(md|rst)$")
_BY_PRODUCT = re.compile(rf".*\.pyc$|.*/{_METADATA}/")
_LARGEST_TEXT = 2**20


class Files:
    """A file's name is its root's label and its path from there, such as `checkout/src/a.c`."""

    def __init__(
        self, installed: Path, checkout: Path, suite: Path, working_tree: Path, elsewhere: Sequence[Path] = ()
    ) -> None:
        """`elsewhere` holds folders to leave out of the working tree, such as an environment within it."""
        roots = {INSTALLED: installed, CHECKOUT: checkout, SUITE: suite, WORKING_TREE: working_tree}
        self._roots = {label: folder.resolve() for label, folder in roots.items()}
        self._labels = {str(folder.resolve()): "" for folder in elsewhere}
        self._labels |= {str(self._roots[label]): label for label in reversed(roots)}
        self._digests: dict[str, set[str]] = {}
        self._suite_folders: list[Path] = []

    def mirror_checkout_at(self, folder: Path) -> None:
        self._labels[str(folder.resolve())] = CHECKOUT

    def add_suite_places(self, view: Path, places: Iterable[str]) -> None:
        """Tests and scripts lie among the commit's files in the view, but are the same on both sides."""
        self._roots[_IN_THE_VIEW] = view = view.resolve()
        self._labels |= {str(view / place): f"{_IN_THE_VIEW}/{place}" for place in places}
        self._suite_folders = [view / place for place in places if (view / place).is_dir()]

    @property
    def own_folders(self) -> list[str]:
        return [folder for folder, label in self._labels.items() if label in (INSTALLED, CHECKOUT, SUITE)]

    def name_of(self, path: str) -> str | None:
        """The file's name, or None if it is no part of a commit. Symlinks must have been resolved."""
        folder = path
        while folder and folder not in self._labels:
            folder = folder.rpartition("/")[0]
        name = self._labels.get(folder, "") + path[len(folder) :]
        return name if self._labels.get(folder) and not _BOOKKEEPING.match(name) else None

    def names_in_commit(self, paths: Iterable[str]) -> list[str]:
        """The names of these files, without those of the working tree, which both sides share."""
        return [name for name in map(self.name_of, paths) if name and not name.startswith(WORKING_TREE)]

    def path_of(self, name: str) -> Path:
        label, _, rest = name.partition("/")
        return self._roots[label] / rest

    def digests(self, name: str) -> set[str]:
        """The file's digest as it is, and without the side's path, which a build may have written into it.

        A name that ends in a slash stands for the folder's listing.
        """
        if name not in self._digests:
            self._digests[name] = {"absent"}
            with suppress(OSError):
                content = self._content_of(name)
                versions = content, self._without_side_path(content)
                self._digests[name] = {hashlib.sha256(each).hexdigest() for each in versions}
        return self._digests[name]

    def text_of(self, name: str) -> bytes:
        """The file's content. Empty if it is missing, unreadable or large."""
        path = self.path_of(name)
        is_small = os.access(path, os.R_OK) and path.is_file() and not self.is_large(name)
        return path.read_bytes() if is_small else b""

    def is_large(self, name: str) -> bool:
        path = self.path_of(name)
        return path.is_file() and path.stat().st_size >= _LARGEST_TEXT

    @property
    def folders(self) -> list[Path]:
        return self._walked[0]

    @cached_property
    def contents(self) -> dict[str, str]:
        """Maps each file, but for bytecode and package metadata, to its symlink's target, or else to ""."""
        return {name: link for name, link in self._walked[1].items() if not _BY_PRODUCT.match(name)}

    @cached_property
    def relevant_files(self) -> dict[str, str]:
        """The `contents` without documentation, tests and the build's products, but with every link."""
        in_checkout = [name.partition("/")[2] for name in self.contents if name.startswith(CHECKOUT)]
        built = {f"{CHECKOUT}/{name}" for name in products_among(self._roots[CHECKOUT], in_checkout)}
        return {
            name: link
            for name, link in self.contents.items()
            if link or not (name in built or _DOCS_AND_TESTS.match(name))
        }

    @cached_property
    def usable_without_opening(self) -> dict[str, str]:
        """Links and installed data files. C code can follow or test for these without opening them."""
        return {
            name: link
            for name, link in self.relevant_files.items()
            if link or not (name.startswith(CHECKOUT) or name.endswith(".py"))
        }

    def names_with(self, word: str) -> list[str]:
        """The files with this base name, and the modules of this name."""
        return self._by_word.get(word, [])

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self._walked[1]:
            *_, folder, file = name.split("/")
            names.setdefault(file, []).append(name)
            if file.endswith((".py", ".so")) and not name.startswith(CHECKOUT):
                stem = file.partition(".")[0]
                names.setdefault(folder if stem == "__init__" else stem, []).append(name)
        return names

    @cached_property
    def _walked(self) -> tuple[list[Path], dict[str, str]]:
        folders, files = [self._roots[label] for label in (INSTALLED, CHECKOUT, SUITE)], {}
        folders += self._suite_folders
        for folder in folders:
            for entry in os.scandir(folder):
                if entry.name in _UNWATCHED or not (name := self.name_of(entry.path)):
                    continue
                if entry.is_symlink():
                    files[name] = self._without_side_path(os.fsencode(Path(entry).readlink())).hex()
                elif not entry.is_dir():
                    files[name] = ""
                elif "/" in name:
                    folders.append(Path(entry))
        return folders, files

    def _content_of(self, name: str) -> bytes:
        path = self.path_of(name)
        if name.endswith("/"):
            listed = (each.name for each in path.iterdir() if not re.fullmatch(_METADATA, each.name))
            return ascii(sorted(set(listed) - {"__pycache__"})).encode()
        status = path.stat()
        if not S_ISREG(status.st_mode):
            return b"a folder" if S_ISDIR(status.st_mode) else b"a special file"
        if status.st_size < _LARGEST_TEXT:
            content = path.read_bytes()
        else:
            with path.open("rb") as stream:
                content = hashlib.file_digest(stream, "sha256").digest()
        return content + bytes([bool(status.st_mode & 0o100)])

    def _without_side_path(self, content: bytes) -> bytes:
        return without_debug_info(content).replace(os.fsencode(self._roots[INSTALLED]), b"\0side\0")


def differ(sides: Sequence[Files], name: str) -> bool:
    base, head = sides
    return base.digests(name).isdisjoint(head.digests(name))
