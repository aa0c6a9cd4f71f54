"""What the harness lends to a measured environment, through folders of links.

The harness's own neighbours may include the kernels, so the folder that holds it cannot be lent whole.
"""

import hashlib
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from kernelwatch.model.errors import BadInputError
from kernelwatch.system.files import replacing_folder

_AHEAD = ("kernelwatch", "asv_runner")
# These serve only where the environment has none of its own. The compiled ones need this very Python.
_BEHIND = ("pympler", "annotated_types", "typing_extensions", "typing_inspection")
_COMPILED = ("ml_dtypes", "yaml", "pydantic", "pydantic_core")


def harness_import_path(cache_dir: Path, version: Sequence[int]) -> tuple[Path, Path]:
    """A folder for the start of the import path, and one for its end."""
    compiled = _COMPILED if tuple(version) == sys.version_info[:2] else ()
    return links_to(_AHEAD, cache_dir), links_to((*_BEHIND, *compiled), cache_dir)


def build_tools(cache_dir: Path, python: str, version: Sequence[int]) -> list[str]:
    """For the end of a build's import path: virtualenv's setuptools and pip, and the harness's own tools."""
    from virtualenv.seed.wheels.embed import get_embed_wheel

    folders = []
    for name in ("setuptools", "pip"):
        wheel = get_embed_wheel(name, series := ".".join(map(str, version)))
        assert wheel
        folders.append(unpacked := cache_dir / "lent" / f"{wheel.path.stem}-{series}")
        if not unpacked.exists():
            with replacing_folder(unpacked) as draft:
                shutil.unpack_archive(wheel.path, draft, "zip")
                subprocess.run([python, "-B", "-m", "compileall", "-qq", draft], capture_output=True)
    return [str(folders[0]), sysconfig.get_path("purelib"), str(folders[1])]


def links_to(modules: Sequence[str], cache_dir: Path) -> Path:
    origins = [Path(spec.origin).resolve() for spec in map(find_spec, modules) if spec and spec.origin]
    folder = cache_dir / "lent" / hashlib.sha256(repr(origins).encode()).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        advice = "set `cache_dir` in asv.conf.json, or KERNELWATCH_CACHE_DIR, to a folder that can be written"
        raise BadInputError(f"cannot write to the cache {cache_dir}: {error.strerror}; {advice}") from None
    for target in (origin.parent if origin.stem == "__init__" else origin for origin in origins):
        with suppress(FileExistsError):
            (folder / target.name).symlink_to(target)
    return folder
