"""The wall time of `asv run` beside stock asv on the same cases, environments built and caches warm.

It works in a scratch clone of HEAD. Arguments are passed on to `asv run`, in place of its selection.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from scripts.common import ROOT

THIRTY_CASES = r"^(linalg|.*BlackScholes).*'(cpu/numpy|cpu/numba|opencl/kernel|cuda/\w+)'"


def asv_run(clone: Path, *arguments: str, stock: bool) -> float:
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "asv", "run", "HEAD", *arguments],
        cwd=clone,
        env=os.environ | {"KERNELWATCH_STOCK": str(int(stock))},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.perf_counter() - started


def main(arguments: list[str]) -> None:
    with TemporaryDirectory() as folder:
        clone = Path(folder)
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        asv_run(clone, "--quick", *arguments, stock=False)
        asv_run(clone, "--quick", "--bench", r"time_.*numba.*'(65536|256x256x256|524288)'", stock=True)
        ours, stock = (asv_run(clone, *arguments, stock=stock) for stock in (False, True))
    print(f"asv run: {ours:.1f} s; stock: {stock:.1f} s; ratio {ours / stock:.3f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["--bench", THIRTY_CASES])
