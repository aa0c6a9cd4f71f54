"""The version, as the build backend gives it for each form in which the source travels."""

import shutil
import tarfile

import pytest
from hatchling.builders.sdist import SdistBuilder
from packaging.version import Version

from kernelwatch.system.git import git
from support.projects import ROOT

NEEDED = ("pyproject.toml", "README.md", ".gitattributes", "scripts/package_version.py")


def version_of(folder):
    return SdistBuilder(str(folder)).metadata.version


def commit(folder, date):
    git(folder, "add", ".")
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    git(folder, *author, "commit", "--allow-empty", "--message", "A", GIT_COMMITTER_DATE=date)
    return version_of(folder)


def unpacked(archive, folder):
    shutil.unpack_archive(archive, folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return next(folder.glob("**/pyproject.toml")).parent


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source/scripts").mkdir(parents=True)
    for name in NEEDED:
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    git(tmp_path / "source", "init")
    return tmp_path / "source"


def test_the_version_moves_with_each_commit_and_is_the_same_in_every_copy(source, tmp_path):
    first, twin = (commit(source, "2026-01-02T03:04:05+01:00") for _ in range(2))
    last = commit(source, "2026-01-02T02:04:06+00:00")
    assert last == f"0.1.20260102020406+g{git(source, 'rev-parse', 'HEAD')[:10]}"
    assert first != twin and Version("0.1.0") < Version(first) < Version(last)

    git(tmp_path, "clone", "--depth=1", "--no-tags", source.as_uri(), "shallow")
    git(source, "worktree", "add", "--detach", "../worktree")
    git(source, "archive", "--output=../archive.tar", "HEAD")
    (sdist,) = SdistBuilder(str(source)).build(directory=str(tmp_path))
    copies = [tmp_path / "shallow", tmp_path / "worktree"]
    copies += [unpacked(tmp_path / "archive.tar", tmp_path / "archive"), unpacked(sdist, tmp_path / "sdist")]
    assert list(map(version_of, copies)) == [last] * 4


def test_a_bare_copy_still_builds_and_takes_no_other_repositorys_commit(source, monkeypatch):
    commit(source, "2026-01-02T03:04:05+00:00")
    vendored = shutil.copytree(source, source / "vendor", ignore=shutil.ignore_patterns(".git"))
    assert version_of(vendored) == "0.1.0+unknown"
    monkeypatch.setenv("PATH", "")
    assert version_of(source) == "0.1.0+unknown"
