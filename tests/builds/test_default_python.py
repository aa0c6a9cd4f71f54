"""The setting `python`."""

import sys

import pytest

from kernelwatch.cli import main
from kernelwatch.config.default_python import with_default_python
from kernelwatch.config.settings import Settings
from support.projects import make_project, write
from support.pythons import bare_environment


def test_a_flag_or_a_toolchain_wins_over_the_setting(tmp_path):
    settings = Settings(python="same")
    assert with_default_python([], settings, tmp_path) == [f"existing:{sys.executable}"]
    assert with_default_python(["virtualenv"], settings, tmp_path) == ["virtualenv"]
    toolchains = {"other": {"devices": ["cpu"], "requirements": []}}
    settings = Settings(python="same", toolchains=toolchains, toolchain="other")
    assert with_default_python([], settings, tmp_path) == []


def test_a_bad_path_is_refused_with_where_it_was_given(tmp_path, monkeypatch, capfd):
    make_project(tmp_path, "", kernelwatch={"python": "env/bin/python"})
    monkeypatch.chdir(tmp_path / "benchmarks")
    assert main(["list"]) == 2
    problem = "env/bin/python: there is no such program"
    assert f"kernelwatch.python in asv.conf.json: {tmp_path}/{problem}" in capfd.readouterr().err
    monkeypatch.setenv("KERNELWATCH_PYTHON", "env/bin/python")
    assert main(["list"]) == 2
    assert f"KERNELWATCH_PYTHON: {tmp_path}/benchmarks/{problem}" in capfd.readouterr().err
    assert main(["compare", "HEAD", "--base-env", sys.executable]) == 2
    assert f"write existing:{sys.executable}" in capfd.readouterr().err


@pytest.mark.slow
def test_asv_and_kernelwatch_measure_in_the_interpreter_that_it_names(repo):
    python, packages = bare_environment(repo.folder / ".asv/mine", sys.executable, "numpy")
    write(packages / "only_here.py", "VALUE = 7")
    classes = "import only_here\nclass Double(_Toy): pass\ndef track_here(): return only_here.VALUE"
    repo.configure(classes)
    base = repo.commit()
    repo.configure(classes, python=".asv/mine/bin/python")  # base's file does not have it
    head = repo.commit()

    assert "double_100" in repo.kernelwatch("list")
    repo.asv("run", "HEAD^!", "--bench", "track_here")
    assert repo.values(head, "track_here") == [7]
    repo.asv("continuous", base, head, "--bench", "track_here")
    (case,) = repo.report()["cases"]
    assert case["base_value"] == case["head_value"] == 7
    assert case["reproduce"].endswith(f"--environment existing:{python}")
