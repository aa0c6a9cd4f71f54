"""How long the gate takes to build head after an edit of one C file, with each compiler cache and with none.

Run it as `python -m scripts.build_speed`. The comparisons select no case, so they only build and list.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from kernelwatch.builds.compiler_launcher import CACHE_PROGRAMS
from scripts.common import ROOT

_FURTHER_FILES, _FUNCTIONS_A_FILE = 8, 30
_FUNCTION = """
void f{file}_{number}(double *restrict y, const double *restrict x, int n) {{
    for (int i = 2; i < n - 2; i++) y[i] = {number}.5 * x[i - 2] + x[i - 1] * x[i] - x[i + 1] / x[i + 2];
}}
"""
_SETUP = """
import glob
from setuptools import Extension, setup
setup(ext_modules=[Extension("fastvec._native", sorted(glob.glob("src/*.c")), extra_compile_args=["-O3"])])
"""


def _make_project(folder: Path) -> None:
    """The example, with enough further files for compiling to take most of a build."""
    shutil.copytree(ROOT / "examples/c-extension", folder)
    (folder / "setup.py").write_text(_SETUP)
    for file in range(_FURTHER_FILES):
        functions = (_FUNCTION.format(file=file, number=number) for number in range(_FUNCTIONS_A_FILE))
        (folder / f"src/more{file}.c").write_text("#include <Python.h>\n" + "".join(functions))
    for command in ("init -q -b main", "add .", "-c user.name=a -c user.email=a@b commit -qm Start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def _link_programs(folder: Path, cache: str) -> None:
    """All that are on the path, but for the other compiler caches."""
    folder.mkdir()
    programs = {each.name: each for place in reversed(os.get_exec_path()) for each in Path(place).glob("*")}
    for name, program in programs.items():
        if name == cache or name not in CACHE_PROGRAMS:
            (folder / name).symlink_to(program.absolute())


def _seconds_after_an_edit(folder: Path, number: int) -> float:
    with (folder / "project/src/smooth.c").open("a") as source:
        source.write(f"int edit{number} = {number};\n")
    command = [sys.executable, "-m", "kernelwatch", "compare", "main", "-E", "existing", "--name", "none"]
    variables = os.environ | {"PATH": str(folder / "bin"), "KERNELWATCH_CACHE_DIR": str(folder / "cache")}
    started = time.perf_counter()
    run = subprocess.run(command, cwd=folder / "project", env=variables, capture_output=True, text=True)
    if "head loaded" not in run.stdout:
        sys.exit(run.stdout + run.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    seconds: dict[str, list[float]] = {name: [] for name in ("none", *filter(shutil.which, CACHE_PROGRAMS))}
    with TemporaryDirectory() as top:
        for cache in seconds:
            _make_project(Path(top, cache, "project"))
            _link_programs(Path(top, cache, "bin"), cache)
        for number in range(1 + rounds):  # the first also builds base
            for cache, times in seconds.items():
                times.append(_seconds_after_an_edit(Path(top, cache), number))
    for cache, (first, *later) in seconds.items():
        share = median(later) / median(seconds["none"][1:])
        print(f"{cache}: both commits {first:.1f} s, head alone {median(later):.1f} s ({share:.2f} of none)")


if __name__ == "__main__":
    main()
