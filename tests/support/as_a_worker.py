"""A program that sets its caches up as a worker does, imports a library, and runs each file in a fork.

The arguments are the side's folder, the code that imports, and the files. Each leaves its `RESULT`.
"""

import json
import os
import runpy
import sys
from functools import partial
from pathlib import Path

from kernelwatch.worker.compile_caches import compile_into
from kernelwatch.worker.forking import in_a_fork


def run(file):
    sys.path.insert(0, str(file.parent))
    os.chdir(file.parent)
    try:
        return runpy.run_path(str(file))["RESULT"]
    except Exception:
        sys.excepthook(*sys.exc_info())
        raise SystemExit(1) from None


if __name__ == "__main__":
    compile_into(Path(sys.argv[1]))
    exec(sys.argv[2])
    print(json.dumps([in_a_fork(partial(run, Path(file))) for file in sys.argv[3:]]))
