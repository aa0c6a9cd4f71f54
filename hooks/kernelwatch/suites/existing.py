"""Which of a repository's files make up its tests and timer scripts."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from kernelwatch.model.existing_suites import ExistingSuites, SuiteEntry

# A folder with such a name holds no code under test. Of any other, only single files are the suite's.
_SUITE_FOLDER = re.compile(r"(unit|micro|perf|speed)?_?(tests?|bench(es|marks?|marking)?)")
_TEST_FILE = re.compile(r"test_.*|.*_test|conftest")
_DEFINES_A_BENCHMARK = re.compile(
    rb"def (test|bench|time)\w*\([^)]*\b(codspeed_)?benchmark\b|mark\.(codspeed_)?benchmark"
)
_NAMES_A_TIMER = re.compile(rb"do_bench|perf_report|\bTimer\b")
_SETTINGS_OF_TESTS = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_SECTION_OF_PYTEST = re.compile(rb"^\[(?:tool[.:])?pytest\b.*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def places_of(suites: ExistingSuites, roots: Sequence[Path]) -> tuple[str, ...]:
    """The files and folders that are the suite's in any of these versions of the repository."""
    places = set[PurePath]()
    for text in suites.pytest:
        path = PurePath(SuiteEntry.parse(text).path)
        beside = (folder / name for folder in (path, *path.parents) for name in _SETTINGS_OF_TESTS)
        places.update(each for each in beside if any((root / each).is_file() for root in roots))
        shared = (folder / name for folder in (path, *path.parents) for name in _SHARED_SETTINGS)
        places.update(each for each in shared if len({_options_in(root / each) for root in roots}) > 1)
        places.update(_folder_around(path) or (each for root in roots for each in _tests_in(root, path)))
    for entry in map(SuiteEntry.parse, suites.scripts):
        scripts = (PurePath(each.path) for root in roots for each in scripts_in(root, entry))
        places.update(_folder_around(PurePath(entry.path)) or scripts)
    return tuple(sorted(str(each) for each in places if places.isdisjoint(each.parents)))


def scripts_in(root: Path, entry: SuiteEntry) -> list[SuiteEntry]:
    """The script itself, or those in a folder that name a timer or import one that does."""
    if not (root / entry.path).is_dir():
        return [entry]
    texts = {each: (root / each).read_bytes() for each in _modules_in(root, entry.path)}
    timing = [each for each, text in texts.items() if _NAMES_A_TIMER.search(text)]
    for helper in timing:
        imports_it = re.compile(
            rb"^\s*(from|import)\b.*\b%b\b" % re.escape(os.fsencode(helper.stem)), re.MULTILINE
        )
        timing += [each for each, text in texts.items() if each not in timing and imports_it.search(text)]
    return [
        entry._replace(path=str(each)) for each in sorted(timing) if not each.name.startswith(("_", "test_"))
    ]


def _options_in(file: Path) -> tuple[bytes, ...]:
    return tuple(map(bytes.strip, _SECTION_OF_PYTEST.findall(file.read_bytes()))) if file.is_file() else ()


def _folder_around(path: PurePath) -> list[PurePath]:
    outermost_first = (*reversed(path.parents), path)
    return [each for each in outermost_first if _SUITE_FOLDER.fullmatch(each.name)][:1]


def _tests_in(root: Path, path: PurePath) -> Iterator[PurePath]:
    if not (root / path).is_dir():
        yield path
    for each in _modules_in(root, path):
        if _TEST_FILE.fullmatch(each.stem) or _DEFINES_A_BENCHMARK.search((root / each).read_bytes()):
            yield from _folder_around(each) or [each]


def _modules_in(root: Path, folder: PurePath | str) -> Iterator[PurePath]:
    """Leaves out hidden folders and environments."""
    if not (root / folder).is_dir() or (root / folder / "pyvenv.cfg").exists():
        return
    for each in sorted((root / folder).iterdir()):
        if each.suffix == ".py" and each.is_file():
            yield PurePath(folder, each.name)
        elif not each.name.startswith(".") and not each.is_symlink():
            yield from _modules_in(root, PurePath(folder, each.name))
