"""What says how an extension in the working tree is compiled: its build files, and the compilers' flags."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

RECIPES = (
    *("setup.py", "setup.cfg", "build.py", "hatch_build.py", "build.sh", "pyproject.toml"),
    *("CMakeLists.txt", "CMakePresets.json", "CMakeCache.txt"),
    *("meson.build", "meson.options", "meson_options.txt", "Makefile", "makefile", "GNUmakefile"),
)
_PART = re.compile(r"[\w./-]+\.(?:py|sh|mk|cmake|txt|cfg|ini|json|toml|ya?ml|in|rsp)\b")
_INCLUDED = re.compile(r"^\s*-?include\s*\(?\s*([^)\n]+)", re.M)  # in make and CMake
_IMPORTED = re.compile(r"^\s*(?:from\s+([\w.]+)\s+)?import\s+([^\n#]+)", re.M)
_FLAGS = re.compile(
    r"CC|CXX|CUDACXX|(C|CXX|CPP|LD|ARCH|CUDA|NVCC|NVCC_PREPEND|NVCC_APPEND)_?FLAGS"
    r"|CMAKE_(ARGS|BUILD_TYPE)|CUDAARCHS|TORCH_CUDA_ARCH_LIST"
)


def recipes_of(files: Collection[Path], built: Collection[Path]) -> list[Path]:
    """The build files in any folder above a file of `built`, and the other `files` that they read."""
    folders = {folder for each in built for folder in each.parents}
    recipes = [each for each in files if each.name in RECIPES and each.parent in folders]
    by_name: dict[str, list[Path]] = {}
    for each in files:
        # Build scripts read the package's __init__.py only for its version, and most edits are unrelated.
        if not (each.name == "__init__.py" and each.parent in folders):
            by_name.setdefault(each.name, []).append(each)
    for recipe in recipes:  # the loop appends to this list
        for name in _names_in(recipe):
            ending = "/" + name.rpartition("./")[2].lstrip("/")
            named = (each for each in by_name.get(Path(name).name, ()) if str(each).endswith(ending))
            # Every folder has its own of these, and the ones that matter were found above.
            is_common = ending[1:] in (*RECIPES, "__init__.py")
            recipes += [each for each in named if each not in recipes and not is_common]
    return recipes


def _names_in(recipe: Path) -> Iterator[str]:
    if recipe.suffix in (".toml", ".cfg", ".json") or recipe.name == "CMakeCache.txt":
        return  # the files that these name belong to other tools
    text = recipe.read_text(errors="replace")
    yield from _PART.findall(text)
    for name in " ".join(_INCLUDED.findall(text)).split():
        yield from (name, f"{name}.cmake")
    for package, names in _IMPORTED.findall(text) if recipe.suffix == ".py" else ():
        for module in (package, *(f"{package}.{name}" for name in re.findall(r"[\w.]+", names))):
            for file in (f"{module.strip('.').replace('.', '/')}{end}" for end in (".py", "/__init__.py")):
                if (recipe.parent / file.lstrip("/")).is_file():
                    yield f"{recipe.parent.name}/{file.lstrip('/')}"


def flags_now() -> dict[str, str]:
    """A digest for each variable of the compilers that is set."""
    chosen = {name: value for name, value in os.environ.items() if _FLAGS.fullmatch(name) and value}
    return {name: hashlib.sha256(os.fsencode(value)).hexdigest() for name, value in chosen.items()}
