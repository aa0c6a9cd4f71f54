"""Making the repositories that the scripts measure."""

import re
import subprocess
from pathlib import Path

from kernelwatch.model.cases import Case
from scripts.common import ROOT, opened, side_on

EDITED = "kernels/kernelzoo/applications/black_scholes/__init__.py"


def git(folder: Path, *arguments: str | Path) -> None:
    identity = ["-c", "user.name=figures", "-c", "user.email="]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder: Path, branch: str, files: dict[str, str], mode: str = "a") -> None:
    git(folder, "checkout", "-B", branch)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        with (folder / name).open(mode) as file:
            file.write(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", branch)
    git(folder, "checkout", "main")


def clone_this_repository(folder: Path) -> None:
    git(ROOT, "clone", "--quiet", ROOT, folder)
    commit(folder, "main", {})


def hundred_cases() -> str:
    """A pattern for ten kernels at their two smallest sizes: NumPy and Numba in two dtypes, OpenCL in one."""
    with opened(side_on()) as (side,):
        cases = [case for case in side.discover() if "applications" in case.tags or case.workload == "gemm"]

    def is_chosen(case: Case) -> bool:
        sizes = list(dict.fromkeys(each.size for each in cases if each.benchmark == case.benchmark))
        is_opencl = (case.device, case.dtype) == ("opencl/kernel", "float32")
        is_listed = case.benchmark.startswith(("applications.", "linalg.")) and case.size in sizes[:2]
        return is_listed and (is_opencl or case.device in ("cpu/numpy", "cpu/numba"))

    return "|".join(f"^{re.escape(case.asv_name)}$" for case in cases if is_chosen(case))
