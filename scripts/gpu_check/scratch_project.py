"""A scratch repository with one module of `project/benchmarks`, and kernelwatch's commands in it."""

import json
import os
import shutil
import site
import time
from pathlib import Path
from typing import Any, NamedTuple

from scripts.gpu_check.commands import KERNELWATCH, commit, saved_by
from scripts.gpu_check.jobs import GRACE_SECONDS, EndOfJob, Result, Shell

_PROJECT, _SIMULATED = (Path(__file__).with_name(name) for name in ("project", "simulated"))
_CONFIGURATION = {"version": 1, "project": "planted", "repo": ".", "plugins": [".kernelwatch.asv_plugin"]}
_PACKAGING = """
build-system = {requires = ["setuptools"], build-backend = "setuptools.build_meta"}
project = {name = "planted", version = "0"}
tool.setuptools.packages = ["planted"]
"""
# A user who has set one of these has a cache there, and not at home.
_USERS_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")


class Libraries(NamedTuple):
    python: str  # which has PyTorch, Triton and JAX
    kind: str  # where their arrays are. None has any on OpenCL, so a rehearsal takes the CPU

    def require(self, shell: Shell, *names: str) -> None:
        for name in names:
            search = f"import importlib.util as u; exit(not u.find_spec({name!r}))"
            if shell.run(self.python, "-c", search).code == 1:
                raise EndOfJob(
                    Result("skipped", f"{self.python} has no {name}; --libraries names another Python")
                )

    def gpu_variables(self, shell: Shell) -> dict[str, str]:
        """In a rehearsal, those that give PyTorch a simulated GPU."""
        if self.kind == "cuda":
            return {}
        return {"PYTHONPATH": f"{_SIMULATED}{os.pathsep}{shell.variables['PYTHONPATH']}"}


class ScratchProject:
    """Its commands have a home folder of their own, which must stay empty."""

    def __init__(self, shell: Shell, libraries: Libraries, module: str, **configuration: object) -> None:
        self._shell, self._python = shell, libraries.python
        self.folder, self._home, self._facts = (shell.folder / name for name in ("project", "home", "facts"))
        for name in ("__init__", "doubling", module):
            _write(self.folder / f"benchmarks/{name}.py", (_PROJECT / f"benchmarks/{name}.py").read_text())
        shutil.copytree(
            _PROJECT / "planted", self.folder / "planted", ignore=shutil.ignore_patterns("__pycache__")
        )
        _write(self.folder / "asv.conf.json", json.dumps(_CONFIGURATION | configuration))
        _write(self.folder / "pyproject.toml", _PACKAGING)
        self._home.mkdir()
        self._facts.touch()
        self._variables = {
            **{name: str(self._home / name.lower()) for name in _USERS_CACHES},
            "HOME": str(self._home),
            "PYTHONUSERBASE": site.getuserbase(),
            "RUSTUP_HOME": str(shell.folder / "rustup"),  # pip asks rustc for its version
            "PIP_NO_INDEX": "1",
            "KERNELWATCH_REQUIRE": "",
            "KERNELWATCH_EXPLAIN": "0",
            "GPU_CHECK_FACTS": str(self._facts),
            "GPU_CHECK_KIND": libraries.kind,
        }

    def run(self, *flags: str, **variables: str) -> list[dict[str, Any]]:
        """The records."""
        return list(self._saved("run", "--warmup", "1", "--iters", "10", *flags, **variables))

    def compare(self, file: str, old: str, new: str, *flags: str, **variables: str) -> dict[str, Any]:
        """The gate's report on a commit that replaces `old` with `new` in a file of the package."""
        path = self.folder / "planted" / file
        commit(self._shell, self.folder, "Start")
        path.write_text(path.read_text().replace(old, new))
        commit(self._shell, self.folder, "Change")
        budget = f"{max(1, self._shell.deadline - time.monotonic() - GRACE_SECONDS):.0f}"
        report = dict(self._saved("compare", "HEAD~1", "HEAD", "--budget", budget, *flags, **variables))
        if time.monotonic() > self._shell.deadline - 2 * GRACE_SECONDS and report["exit_code"] not in (0, 1):
            raise EndOfJob(Result("not reached", report["headline"], report))
        return report

    def facts(self) -> list[dict[str, Any]]:
        """What the package has noted, in order."""
        return [json.loads(line) for line in self._facts.read_text().splitlines()]

    def result(self, faults: list[str], detail: str, data: object) -> Result:
        written = sorted(
            str(path.relative_to(self._home)) for path in self._home.rglob("*") if path.is_file()
        )
        if written:
            faults = [*faults, f"{len(written)} files were written at home, such as {written[0]}"]
        return Result("failed" if faults else "passed", "; ".join(faults) or detail, data)

    def _saved(self, *arguments: str, **variables: str) -> Any:
        command = *KERNELWATCH, *arguments, "-E", f"existing:{self._python}"
        ended, saved = saved_by(self._shell, *command, cwd=self.folder, **self._variables | variables)
        if ended.code is None or not saved:
            raise EndOfJob(ended.unexplained()._replace(data=saved))
        return saved


def not_ok(records: list[dict[str, Any]]) -> list[str]:
    return ["{name} is {status}: {reason}".format(**each) for each in records if each["status"] != "ok"]


def not_among(verdicts: tuple[str, ...], cases: list[dict[str, Any]]) -> list[str]:
    return [
        "{name} is {verdict}: {reason}".format(**each) for each in cases if each["verdict"] not in verdicts
    ]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
