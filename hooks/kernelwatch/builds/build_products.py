"""Telling what an earlier build left in a tree from the project's own files."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from kernelwatch.builds.compiler_launcher import BY_CYTHON

_PRODUCT = re.compile(
    r"\.(so(\.\d+)*|dylib|pyd|o|a|gch|pyc)$|(^|/)(CMakeCache\.txt|\.ninja_(log|deps)|dist/[^/]+\.(whl|tar\.gz))$"
    r"|(^|/)(build/(lib|(lib|temp|bdist)\.[^/]+)|[^/]+\.egg-info|CMakeFiles|_skbuild|\.mesonpy-[^/]+)/"
)
_MARKS_A_BUILD_FOLDER = re.compile(r"(.+)/(CMakeCache\.txt|meson-private/coredata\.dat)")


def products_among(root: Path, files: Collection[str]) -> set[str]:
    """The build products among `files`, which are relative to `root`, as git lists them."""
    marked = {match[1] for match in map(_MARKS_A_BUILD_FOLDER.fullmatch, files) if match}
    recipes = ("CMakeLists.txt", "meson.build")  # a folder that has one holds sources too
    folders = tuple(f"{each}/" for each in marked if not any((root / each / r).exists() for r in recipes))
    return {
        name for name in files if _PRODUCT.search(name) or name.startswith(folders) or _is_cythons(root, name)
    }


def _is_cythons(root: Path, name: str) -> bool:
    file = root / name
    if PurePosixPath(name).suffix not in (".c", ".cpp") or not file.is_file():
        return False
    with file.open("rb") as stream:
        has_source = any(file.with_suffix(suffix).exists() for suffix in (".pyx", ".py"))
        return has_source and stream.read(len(BY_CYTHON)) == BY_CYTHON
