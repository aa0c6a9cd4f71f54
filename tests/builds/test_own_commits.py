"""Each side has its own submodules, dependencies and way of building."""

import json
import os
import sys

import pytest
from asv.config import Config
from asv.plugins.conda import Conda
from asv.plugins.virtualenv import Virtualenv

from kernelwatch.asv_plugin.commands import configuration_of
from kernelwatch.asv_plugin.environments import build_environment
from kernelwatch.asv_plugin.services import Asv, AsvEnvironment
from kernelwatch.builds import checkouts, pins, snapshots
from kernelwatch.builds.asv_services import Command
from kernelwatch.builds.workspace import Workspace
from support.projects import finish, write
from support.repositories import INSTALL, Repository
from support.wheels import wheel

TRACK = "import toy\ndef track_cost(): return toy.COST\n"
OWN_BACK_END = (
    '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "back_end"\nbackend-path = ["tools"]'
)
SEEING = """
    import setuptools
    from importlib.util import find_spec
    cost = 1 + 10 * bool(find_spec("kw_tool")) + 100 * bool(find_spec("numpy"))
    print("COST =", cost, file=open("toy/__init__.py", "w"), flush=True)
    setuptools.setup(name="toy", version="1", packages=["toy"], include_package_data=False)
"""
SKIPPING = """
class Left:
    def setup(self):
        try: import toy.left
        except ImportError: raise NotImplementedError
    def track_it(self): return 1
def track_needy(): import toy.needy; return 1
"""
ASKING = """
    from setuptools import build_meta
    def get_requires_for_build_wheel(config_settings=None): return ["kw_tool"]
    def build_wheel(*arguments, **named):
        import kw_tool
        return build_meta.build_wheel(*arguments, **named)
"""


def reconfigure(repo, **config):
    path = repo.folder / "asv.conf.json"
    merged = json.loads(path.read_text()) | config
    write(path, json.dumps({key: value for key, value in merged.items() if value is not None}))


@pytest.fixture
def with_submodule(repo, tmp_path):
    (tmp_path / "inner").mkdir()
    inner = Repository(tmp_path / "inner", None)
    inner.commit("COST = 1")
    repo.configure(TRACK)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.folder), "toy/inner")
    repo.commit("from toy.inner.toy import COST")
    return repo


@pytest.mark.slow
def test_uncommitted_work_in_a_shallow_clones_submodule_is_measured_while_another_gate_runs(with_submodule):
    repo = with_submodule
    repo.git("commit", "--allow-empty", "-m", "Deepen")
    clone = ["clone", "--depth=1", "--recursive", repo.folder.as_uri(), "../shallow"]
    repo.git("-c", "protocol.file.allow=always", *clone)
    repo.folder = repo.folder.with_name("shallow")
    write(repo.folder / "toy/inner/toy/__init__.py", "from .new import COST")
    write(repo.folder / "toy/inner/toy/new.py", "COST = 3")
    other = repo.start_asv("continuous", "HEAD", "HEAD")
    output = repo.kernelwatch("compare", "HEAD", expect=1)
    assert finish(other).returncode == 0
    assert "toy.track_cost: slower" in output
    assert "its own commit of the submodule toy/inner" in output
    assert "shallow, with a depth of 1" in repo.kernelwatch("compare", "HEAD^", expect=2)


def test_a_submodule_that_is_not_checked_out_comes_from_its_address(with_submodule, tmp_path):
    repo = with_submodule
    repo.git("clone", ".", "../bare")
    head = repo.git("rev-parse", "HEAD")
    assert snapshots.snapshot(tmp_path / "bare", [], tmp_path / "stores") == head
    checkouts.check_out(tmp_path / "bare", head, tmp_path / "side")
    assert (tmp_path / "side/toy/inner/toy/__init__.py").read_text() == "COST = 1"


def test_a_partial_clone_fetches_what_a_side_needs(repo, tmp_path):
    old = repo.commit("COST = 1")
    repo.commit("COST = 2")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.folder.as_uri(), "../partial")
    checkouts.check_out(tmp_path / "partial", old, tmp_path / "side")
    assert (tmp_path / "side/toy/__init__.py").read_text() == "COST = 1"


@pytest.mark.slow
def test_each_side_is_built_with_its_own_commands_scripts_and_variables(repo):
    def commit(cost):
        repo.configure("import toy\n" + "".join(f"def track_{at}(): return toy.{at}\n" for at in "abc"))
        write(repo.folder / "make.py", f"print('b = {cost}', file=open('toy/__init__.py', 'a'))")
        flag = f"python -c \"print('a = {cost}', file=open('toy/__init__.py', 'a'))\""
        commands = [flag, "python {conf_dir}/make.py", INSTALL]
        reconfigure(repo, install_command=commands, matrix={"env_nobuild": {"COST": [str(cost)]}})
        repo.commit("import os; c = int(os.environ['COST'])\n")

    commit(1)
    commit(2)
    output = repo.kernelwatch("compare", "HEAD^", "HEAD", expect=1)
    assert repo.verdicts() == {f"toy.track_{at}": "slower" for at in "abc"}
    assert "install_command, matrix in asv.conf.json; each side was built with its own" in output


@pytest.mark.slow
def test_each_side_runs_the_dependencies_that_it_pins_and_the_matrix_holds(repo, tmp_path):
    names = ["declared", "constrained", "listed", "held"]
    for name in names:
        for version in (1, 2):
            wheel(tmp_path / "index", f"kw_{name}", version, f"COST = {version}")
    links = {"PIP_FIND_LINKS": f"{os.environ.get('PIP_FIND_LINKS', '')} {tmp_path / 'index'}"}

    def commit(version):
        suite = "".join(f"def track_{name}(): import kw_{name}; return kw_{name}.COST\n" for name in names)
        repo.configure("", requirements=["kw_constrained"], constraints="pins.txt")
        write(repo.folder / "benchmarks/toy.py", suite)
        write(repo.folder / "pins.txt", f"kw_constrained=={version}  # a comment")
        wheel(repo.folder / "dist", "toy", 1, "", f"kw_declared<={version}", "kw_held")
        copy = (
            "python -c \"import shutil; shutil.copytree('dist', r'{build_cache_dir}', dirs_exist_ok=True)\""
        )
        matrix = {"req": {"kw_held": "1", "kw_listed": [str(version)]}}
        reconfigure(repo, build_command=[copy], install_command=None, uninstall_command=None, matrix=matrix)
        return repo.commit()

    commit(1)
    head = commit(2)
    output = repo.kernelwatch("compare", "HEAD^", "HEAD", expect=1, **links)
    assert repo.verdicts() == {f"toy.track_{name}": "slower" for name in names} | {
        "toy.track_held": "unchanged"
    }
    assert "kw-constrained 1 -> 2, kw-declared 1 -> 2, kw-listed 1 -> 2." in output
    assert [len(found) for found in repo.report()["sources"].values()] == [1, 1]

    repo.asv("run", "HEAD^!", "--bench", "held", **links)
    assert repo.values(head, "track_held") == [1]


@pytest.mark.slow
def test_a_build_stays_isolated_gets_the_tools_that_it_asks_for_and_may_not_leave_a_module_out(
    repo, tmp_path
):
    wheel(tmp_path / "index", "kw_tool", 1, "")
    links = {"PIP_FIND_LINKS": f"{os.environ.get('PIP_FIND_LINKS', '')} {tmp_path / 'index'}"}
    repo.configure(TRACK + SKIPPING)
    build = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]
    reconfigure(repo, build_command=build, install_command=None, uninstall_command=None)
    write(repo.folder / "pyproject.toml", OWN_BACK_END)
    write(repo.folder / "tools/back_end.py", "from setuptools.build_meta import *")
    write(repo.folder / "setup.py", SEEING)
    (
        write(repo.folder / "toy/left/__init__.py", ""),
        write(repo.folder / "toy/needy.py", "import annotated_types"),
    )
    repo.commit("")
    write(repo.folder / "tools/back_end.py", ASKING)
    head = repo.commit("")
    repo.kernelwatch("compare", "HEAD^", "HEAD", expect=1, **links)
    cases = {case["name"]: case for case in repo.report()["cases"]}
    assert cases["toy.track_cost"]["ratio"] == pytest.approx(11)
    assert "No module named 'annotated_types'" in cases["toy.track_needy"]["reason"]
    assert "tracked but not installed" in cases["toy.Left.track_it"]["reason"]
    assert "tracked but not installed" in repo.asv("run", f"{head}^!", "-eb", "Left", expect=2, **links)


@pytest.mark.parametrize(
    ("tool", "listed", "wanted"),
    [
        ("virtualenv", {"numpy": "1.26", "pip+scipy": ">=1,<2", "six": ""}, ["numpy==1.26", "scipy<2,>=1"]),
        (
            "conda",
            {"numpy": "1.26", "pip+scipy": "1.11", "libblas": "*mkl"},
            ["numpy==1.26.*", "scipy==1.11"],
        ),
    ],
)
def test_the_matrix_is_read_as_its_tool_reads_it(tool, listed, wanted):
    conf = Config.from_json({"repo": "."})
    environment = {"virtualenv": Virtualenv, "conda": Conda}[tool](
        conf, "{}.{}".format(*sys.version_info), listed, {}
    )
    environment._base_requirements["pip+a>1"] = ""
    assert list(map(str, pins.pins_of(AsvEnvironment(environment)))) == wanted


def test_under_conda_a_build_finds_conda_and_nothing_sees_the_users_packages(tmp_path, monkeypatch):
    conf = Config.from_json({"repo": ".", "env_dir": str(tmp_path)})
    conda = Conda(conf, "3.11", {}, {})
    for program in (tmp_path / "conda", tmp_path / conda.dir_name / "bin/python"):
        write(program, '#!/bin/sh\necho "$1 $PYTHONNOUSERSITE"')
        program.chmod(0o755)
    monkeypatch.setenv("CONDA_EXE", str(tmp_path / "conda"))
    monkeypatch.setattr(os, "environ", dict(os.environ))  # a workspace sets the installers' caches there
    environment = build_environment(Workspace(configuration_of(conf, None), Asv(conf)), conda)
    build = environment.new_build("side")
    assert build.run(Command(["conda", "list"], dict(os.environ))).strip() == "list True"
    for each in (environment, build):
        assert each.interpreter().variables["PYTHONNOUSERSITE"] == "True"
