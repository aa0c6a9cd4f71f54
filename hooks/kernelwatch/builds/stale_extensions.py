"""Refusing a working tree whose compiled extensions are older than their sources or their recipes."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from kernelwatch.builds.extension_recipes import RECIPES, flags_now, recipes_of
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.files import write_json

_UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx")  # what a compiler is given
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".ipp", ".tpp", ".pxd", ".pxi")
_BINARY = re.compile(r"[^.]+(\.abi3|\.cpython-(?P<python>\d+)[^.]*)?\.(so|dylib)")
# Environments, and setuptools' own copies of what it builds.
_ELSEWHERE = re.compile(r"\..*|__pycache__|node_modules|site-packages|(lib|temp|bdist)\.(linux|macosx).*")
_INCLUDE = re.compile(rb"""^[ \t]*(?:\#\s*include|include|cdef\s+extern\s+from)\s*["'<]+([^"'<>\n]+)""", re.M)
_CIMPORT = re.compile(rb"^[ \t]*(?:from\s+([\w.]+)\s+)?cimport\s+([^\n#]+)", re.M)
_PATTERN = re.compile(r"\*\.(c|cc|cpp|cxx|cu|pyx)\b")


def require_fresh_extensions(root: Path, build_dir: Path, python: Sequence[int], cache_dir: Path) -> None:
    """Raises BadInputError for a stale extension.

    Sources are compared by mtime at first, and by content once it has passed, so a `touch` does not count.
    """
    tree = _Tree(root.resolve())
    for binary in tree.binaries(f"{python[0]}{python[1]}"):
        sources = tree.sources_of(binary)
        digests = {str(each): hashlib.sha256(each.read_bytes()).hexdigest() for each in sources}
        record = cache_dir / "extensions" / f"{hashlib.sha256(bytes(binary)).hexdigest()[:16]}.json"
        status, recorded, flags = binary.stat(), {}, flags_now()
        build = f"{status.st_mtime_ns} {status.st_size}"
        with suppress(OSError, ValueError):
            recorded = json.loads(record.read_bytes()).get(build, {})
        # setuptools copies an extension into place with its time cut to the second.
        built = status.st_mtime if status.st_mtime % 1 else min(status.st_ctime, status.st_mtime + 1)
        changed = [
            os.path.relpath(source)
            for source, digest in digests.items()
            if (recorded[source] != digest if source in recorded else Path(source).stat().st_mtime > built)
        ]
        # A variable that is unset says nothing: it may have been given to the build's command alone.
        changed += [name for name in flags if recorded and flags[name] != recorded.get(name)]
        if changed:
            name = os.path.relpath(binary)
            raise BadInputError(
                f"{changed[0]} has changed since {name} was built; run `{_command(build_dir)}`, "
                f"or `touch {shlex.quote(name)}` if the build does not depend on it"
            )
        with suppress(OSError):
            write_json(record, {build: recorded | digests | flags if sources else {}})


def _command(build_dir: Path) -> str:
    place = os.path.relpath(build_dir)
    if (build_dir / "setup.py").exists():  # setuptools would overlook a header
        command = "python setup.py build_ext --inplace --force"
    elif (build_dir / "Makefile").exists():
        command = "make --always-make"
    else:
        command = "python -m pip install --no-deps --editable ."
    return command if place == "." else f"cd {shlex.quote(place)} && {command}"


class _Tree:
    def __init__(self, root: Path) -> None:
        self._root, self._files = root, sorted(_files_in(root))

    def binaries(self, python: str) -> list[Path]:
        """The extensions that this Python would import, and libraries that the code names, as for ctypes."""
        named = ((each, _BINARY.fullmatch(each.name)) for each in self._files)
        loadable = [each for each, match in named if match and match["python"] in (None, python)]
        placed = [each for each in loadable if self._is_importable(each)]
        others = (each for each in loadable if each.name not in {binary.name for binary in placed})
        return placed + [each for each in others if _mentions(self._program, each.name.partition(".")[0])]

    def sources_of(self, binary: Path) -> list[Path]:
        content = binary.read_bytes()
        has_symbols = b"\0.symtab\0" in content  # the symbol table names each compiled file
        units = [each for each in self._units if has_symbols and _is_named_in(content, each)]
        sources = units or self._likely_units(content)
        for source in sources:  # the loop appends to this list
            sources += [each for each in self._included_by(source) if each not in sources]
        compiled = [each for each in sources if each.suffix in _UNITS]
        return sources + recipes_of(self._files, [binary, *compiled]) if sources else []

    def _likely_units(self, content: bytes) -> list[Path]:
        """A stripped binary's likely sources: those the build files name, else all not read at run time."""
        named = [each for each in self._units if _mentions(self._recipes, each.name)]
        if named and not _PATTERN.search(self._recipes):
            return named
        compiles_cuda = b".nv_fatbin" in content or "*.cu" in self._recipes
        reads_cuda = not compiles_cuda and re.search(r"""\.cu["']""", self._program)
        read = {
            each
            for each in self._units
            if _mentions(self._program, each.name) or (reads_cuda and each.suffix == ".cu")
        }
        return [each for each in self._units if each in named or each not in read]

    def _included_by(self, source: Path) -> set[Path]:
        text = source.read_bytes()
        names = [os.fsdecode(name) for name in _INCLUDE.findall(text)]
        if source.suffix in (".pyx", ".pxd", ".pxi"):
            modules = re.findall(
                rb"\w+", b" ".join(part for groups in _CIMPORT.findall(text) for part in groups)
            )
            names += [f"{module}.pxd" for module in (source.stem, *map(os.fsdecode, modules))]
        files = set()
        for name in names:
            if (beside := source.parent / name).is_file():
                files.add(beside.resolve())
            else:  # on an include path
                ending = "/" + name.rpartition("../")[2]
                files |= {
                    each for each in self._by_name.get(Path(name).name, ()) if str(each).endswith(ending)
                }
        return files

    def _is_importable(self, binary: Path) -> bool:
        folders = binary.relative_to(self._root).parts[:-1]
        is_in_package = any((each / "__init__.py").exists() for each in binary.parents[: len(folders)])
        return is_in_package or ("build" not in folders and (".cpython" in binary.name or not folders))

    @cached_property
    def _units(self) -> list[Path]:
        return [each for each in self._files if each.suffix in _UNITS]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        by_name: dict[str, list[Path]] = {}
        for each in self._files:
            if each.suffix in _UNITS + _HEADERS:
                by_name.setdefault(each.name, []).append(each)
        return by_name

    @cached_property
    def _recipes(self) -> str:
        return _text_of([each for each in self._files if each.name in RECIPES])

    @cached_property
    def _program(self) -> str:
        return _text_of([each for each in self._files if each.suffix == ".py" and each.name not in RECIPES])


def _files_in(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        is_environment = Path(folder) != root and ("pyvenv.cfg" in names or "conda-meta" in folders)
        folders[:] = [name for name in folders if not is_environment and not _ELSEWHERE.fullmatch(name)]
        yield from filter(Path.is_file, (Path(folder, name) for name in names))


def _is_named_in(content: bytes, unit: Path) -> bool:
    """Whether the binary names the source, or the file that Cython or nvcc generates from it."""
    ending = {".pyx": r"\.(pyx|c|cpp|cxx)\0", ".cu": r"\.(cu\0|(compute_\w+\.)?cudafe1\.)"}.get(unit.suffix)
    name = re.escape(unit.stem) + (ending or re.escape(unit.suffix) + r"\0")
    before = b"\0/_" if unit.suffix == ".cu" else b"\0/"
    return any(content[each.start() - 1] in before for each in re.finditer(os.fsencode(name), content))


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)) if name in text else False


def _text_of(files: Sequence[Path]) -> str:
    return "\n".join(each.read_text(errors="replace") for each in files)
