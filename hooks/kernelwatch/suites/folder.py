"""The package of a benchmark folder that holds YAML files."""

from pathlib import Path

from kernelwatch.model.errors import BadInputError

PACKAGE = "suites"
# With these variables, the package loads one file from anywhere, in place of the files in its folder.
FILE_VARIABLE, FOLDER_VARIABLE = "KERNELWATCH_SUITE_FILE", "KERNELWATCH_SUITE_FOLDER"
# What asv's environments need, to read such files and to run their kernels.
REQUIREMENTS = (
    "numpy",
    "pocl-binary-distribution; sys_platform == 'linux' and platform_machine == 'x86_64'",
    "pydantic",
    "pyopencl",
    "pyyaml",
)


def suite_files(folder: Path) -> dict[str, Path]:
    """The folder's YAML files, by stem."""
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in (".yaml", ".yml") and files.setdefault(path.stem, path) != path:
            raise BadInputError(f"{files[path.stem]} and {path.name} would give the same names; rename one")
    return files
