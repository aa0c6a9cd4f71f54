import json
import os
import subprocess
from itertools import count

import pytest

from support.compilers import counting_compilers
from support.projects import ROOT, write


@pytest.fixture
def worker(libraries_python, tmp_path):
    """Runs a worker of a new side. Each case is a folder's files by name, and gives what case.py found."""
    numbers, cache_dir = count(), tmp_path / "cache"
    variables = os.environ | counting_compilers(tmp_path / "compilers", libraries_python)
    variables |= {"PYTHONPATH": str(ROOT / "hooks"), "KERNELWATCH_CACHE_DIR": str(cache_dir)}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1", "LASTING": str(tmp_path / "lasting")}

    def run(importing, cases, **more):
        (scratch := tmp_path / f"side-{next(numbers)}").mkdir()
        for case, files in cases.items():
            for name, text in files.items():
                write(scratch / case / name, text)
        command = [libraries_python, ROOT / "tests/support/as_a_worker.py", scratch, importing]
        command += [scratch / case / "case.py" for case in cases]
        env = variables | {"TMPDIR": str(scratch)} | more
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return dict(zip(cases, json.loads(done.stdout.splitlines()[-1]), strict=True))

    return run
