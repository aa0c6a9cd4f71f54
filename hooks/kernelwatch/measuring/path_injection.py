"""Making the harness and a few of its packages importable in a measured environment, through links.

The folder that holds the harness may hold the kernels too, so it cannot go on the import path whole.
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from kernelwatch.model.errors import BadInputError
from kernelwatch.system.files import replacing_folder

_AHEAD = ("kernelwatch", "asv_runner")
# These are used only if the environment lacks them. The compiled ones need the same version of Python.
_BEHIND = ("pympler", "annotated_types", "typing_extensions", "typing_inspection")
_COMPILED = ("ml_dtypes", "yaml", "pydantic", "pydantic_core")


def harness_import_path(cache_dir: Path, version: Sequence[int]) -> tuple[Path, Path]:
    """A folder for the start of the import path, and one for its end."""
    compiled = _COMPILED if tuple(version) == sys.version_info[:2] else ()
    return links_to(_AHEAD, cache_dir), links_to((*_BEHIND, *compiled), cache_dir)


def bundled_package(name: str, python: str, version: Sequence[int], cache_dir: Path) -> list[str]:
    """The import path of virtualenv's copy of setuptools or pip. It has none for an old Python."""
    from virtualenv.seed.wheels.embed import get_embed_wheel

    series = ".".join(map(str, version))
    if not (wheel := get_embed_wheel(name, series)):
        return []
    unpacked = cache_dir / "injected" / f"{wheel.path.stem}-{series}"
    if not unpacked.exists():
        with replacing_folder(unpacked) as draft:
            shutil.unpack_archive(wheel.path, draft, "zip")
            subprocess.run([python, "-B", "-m", "compileall", "-qq", draft], capture_output=True)
    return [str(unpacked)]


def links_to(modules: Sequence[str], cache_dir: Path) -> Path:
    origins = [Path(spec.origin).resolve() for spec in map(find_spec, modules) if spec and spec.origin]
    return folder_of_links([each.parent if each.stem == "__init__" else each for each in origins], cache_dir)


def folder_of_links(targets: Sequence[Path], cache_dir: Path) -> Path:
    folder = cache_dir / "injected" / hashlib.sha256(repr(targets).encode()).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        advice = "set `cache_dir` in asv.conf.json, or KERNELWATCH_CACHE_DIR, to a folder that can be written"
        raise BadInputError(f"cannot write to the cache {cache_dir}: {error.strerror}; {advice}") from None
    for target in targets:
        with suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
    return folder
