"""A snapshot is the working tree as it is, whatever git has been told, and leaves the repository alone."""

import os

import pytest

from kernelwatch.builds.checkouts import check_out
from kernelwatch.builds.snapshots import snapshot
from support.projects import write


def files_of_the_snapshot(repo, tmp_path):
    def inside_git():
        return {path: path.read_bytes() for path in (repo.folder / ".git").rglob("*") if path.is_file()}

    before = inside_git()
    check_out(repo.folder, snapshot(repo.folder, [], tmp_path / "sto:res"), side := tmp_path / "side")
    assert inside_git() == before
    return {str(path.relative_to(side)): path.read_text() for path in side.glob("[!.]*/*")}


@pytest.mark.parametrize(
    "told",
    [
        "status",
        "update-index --assume-unchanged toy/__init__.py toy/gone.py",
        "update-index --skip-worktree toy/__init__.py",
        "update-index --split-index",
        "config core.trustctime false",
        "config core.fileMode false",
    ],
)
def test_an_edit_that_keeps_a_files_size_and_time_is_seen(repo, tmp_path, told):
    kernel = repo.folder / "toy/__init__.py"
    write(kernel, "N = 1"), write(repo.folder / "toy/gone.py", "")
    os.utime(kernel, (1e9, 1e9))
    repo.commit_all()
    repo.git(*told.split())
    write(kernel, "N = 2"), write(repo.folder / "toy/new.py", "new")
    os.utime(kernel, (1e9, 1e9))
    (repo.folder / "toy/gone.py").unlink()
    assert files_of_the_snapshot(repo, tmp_path) == {"toy/__init__.py": "N = 2", "toy/new.py": "new"}


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_what_a_sparse_checkout_leaves_out_is_not_taken_for_deleted(repo, tmp_path, index):
    write(repo.folder / "far/away.py", "far")
    repo.commit("N = 1")
    repo.git("sparse-checkout", "set", "--cone", index, "toy")
    write(repo.folder / "toy/__init__.py", "N = 2")
    assert files_of_the_snapshot(repo, tmp_path) == {"toy/__init__.py": "N = 2", "far/away.py": "far"}


def test_in_a_hook_of_gits_the_users_index_stays_as_it_is(repo, tmp_path, monkeypatch):
    repo.commit("N = 1")
    write(repo.folder / "toy/__init__.py", "N = 2")
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo.folder / ".git/index"))
    assert files_of_the_snapshot(repo, tmp_path) == {"toy/__init__.py": "N = 2"}


def test_the_objects_of_a_killed_command_are_removed_and_those_of_a_running_one_stay(repo, tmp_path):
    repo.commit()
    snapshot(repo.folder, [], stores := tmp_path / "stores")
    (running,) = stores.iterdir()
    write(stores / "killed/lock", "")
    for folder in stores.iterdir():
        os.utime(folder, (1e9, 1e9))
    snapshot(repo.folder, [], stores)
    assert running.exists()
    assert not (stores / "killed").exists()
