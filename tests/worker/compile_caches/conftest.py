import json
import os
import re
import subprocess
import sys
import venv
from itertools import count
from pathlib import Path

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


@pytest.fixture(scope="session")
def python_with_all(libraries_python, tmp_path_factory):
    """A user's environment with PyTorch, Triton, JAX, Numba and PoCL."""
    folder = tmp_path_factory.mktemp("all")
    venv.create(folder, symlinks=True)
    lenders = (sys.prefix, libraries_python.parents[1])
    own, *lent = (next(Path(each).glob("lib/*/site-packages")) for each in (folder, *lenders))
    write(own / "lent.pth", "\n".join(map(str, lent)))
    return folder / "bin/python"


@pytest.fixture
def newcomer(repo, tmp_path, monkeypatch):
    """Gives the commands a new home and temporary folder. Lists what is there, but for our cache."""
    for name in list(os.environ):
        if re.search("^XDG_|CACHE|^TRITON_|^TORCH|^PYTHONDONTWRITE", name):
            monkeypatch.delenv(name)
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))

    def appeared():
        own = repo.home / ".cache/kernelwatch"
        found = {*repo.home.rglob("*"), *temporary.rglob("*")} - {own.parent, own, *own.rglob("*")}
        return sorted(str(each.relative_to(tmp_path)) for each in found)

    return appeared
