"""The results branch, on a local bare repository."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelwatch.history.storage import results_branch
from kernelwatch.history.storage.result_file import ResultFile, result_paths
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git
from scripts.site_figures.generated import Generated, Reading

SIZES = [str(number) for number in range(1, 9)]


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote")
    git(tmp_path / "remote", "config", "receive.denyNonFastForwards", "true")
    return tmp_path / "remote"


def job(remote, size):
    """A checkout whose results hold one case of the same commit's file."""
    generated = Generated(
        remote.with_name(size), ["kernel"], (["cpu/numpy"], ["float32"], SIZES), {"box": "none"}
    )
    generated.make(
        ["Only"], lambda *at: Reading(float(size), status="ok" if at[2].size == size else "absent")
    )
    git(generated.folder, "remote", "add", "origin", str(remote))
    shutil.move(generated.results, generated.folder / "shard")
    return generated.folder


def store(checkout):
    return results_branch.store(checkout, [checkout / "shard"], checkout / "history")


def test_eight_jobs_publish_at_once_and_all_results_survive(remote):
    checkouts = [job(remote, size) for size in SIZES]
    before = git(checkouts[0], "status", "--short", "--branch", "--untracked-files=no")
    with ThreadPoolExecutor(8) as pool:
        assert [merged.problems for merged in pool.map(store, checkouts)] == [[]] * 8
    store(checkouts[0])  # which adds nothing, and so makes no commit
    assert git(remote, "rev-list", "--count", results_branch.NAME).strip() == "8"
    (path,) = result_paths(checkouts[0] / "history")
    assert ResultFile.read(path).rows["suite.Kernel.time_forward"]["result"] == [*map(float, SIZES)]
    assert git(checkouts[0], "status", "--short", "--branch", "--untracked-files=no") == before


def test_a_refused_push_is_reported_and_not_repeated(remote):
    hook = remote / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho once >> attempts; echo the branch is protected; exit 1\n")
    hook.chmod(0o755)
    with pytest.raises(BadInputError, match="the branch is protected"):
        store(job(remote, "1"))
    assert (remote / "attempts").read_text() == "once\n"
