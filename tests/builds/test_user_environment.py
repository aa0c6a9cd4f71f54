"""`-E existing:PYTHON`, and benchmark environments on other Pythons."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version

import pytest

from support.projects import ROOT, write
from support.pythons import bare_environment, contents_of, find_python
from support.repositories import RIGHT
from support.wheels import wheel

CLASSES = """
    import only_here
    class Double(_Toy):
        params = (["cpu/numpy"], ["float64", "bfloat16"], ["100"])
        def kernel(self, x, y): self.require("toy").double(x, y)
    class Added(_Toy):
        def setup(self, *params): super().setup(*params); self.require("toy.added")
    def track_extra(): import extra; return 1
    def mem_list(): return [0] * 100
    def track_hook(): import sitecustomize; return sitecustomize.VALUE
"""
PYPROJECT = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "toy"
    version = "1"
    dependencies = ["numpy", "a-package-that-no-index-has"]
    [tool.setuptools]
    packages = ["toy"]
"""
# As meson-python and scikit-build-core make it: a finder that comes before the import path.
EDITABLE = """
    import importlib.machinery, sys
    class Finder:
        def find_spec(self, name, path=None, target=None):
            if name.partition(".")[0] == "toy":
                return importlib.machinery.PathFinder.find_spec(name, [{tree!r} + "/toy" * ("." in name)])
    sys.meta_path.insert(0, Finder())
"""
OFFLINE = {
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": "",
    "PIP_CONFIG_FILE": "/dev/null",
    "PYTHONDONTWRITEBYTECODE": "",
}
NEEDING_TOOLS = """
    import kw_listed, only_here, setuptools, sys
    if "bdist_wheel" in sys.argv:
        import kw_requested
        print("VALUE =", kw_listed.VALUE + kw_requested.VALUE, file=open("toy/__init__.py", "w"), flush=True)
    setuptools.setup(setup_requires=["kw_requested"])
"""
WRONG = "def double(x, y):\n    y[:] = 3 * x\n"


def configure(repo, classes, **config):
    repo.configure(classes, threshold=0.9)
    path = repo.folder / "asv.conf.json"
    kept = {key: value for key, value in json.loads(path.read_text()).items() if not key.endswith("_command")}
    write(path, json.dumps(kept | {"environment_type": "conda", "env_dir": ".asv/env"} | config))
    write(repo.folder / "pyproject.toml", PYPROJECT)


@pytest.fixture
def own(repo, tmp_path):
    """An environment with NumPy, and with the working tree installed as an editable package in two ways."""
    python, packages = bare_environment(tmp_path / "my env", sys.executable, "numpy")
    write(packages / "only_here.py", "")
    write(packages / "sitecustomize.py", "VALUE = 7")
    write(packages / "toy_finder.py", EDITABLE.format(tree=str(repo.folder)))
    write(packages / "toy.pth", f"{repo.folder}\nimport toy_finder\n")
    before = contents_of(tmp_path / "my env")
    yield f"existing:{python}"
    assert contents_of(tmp_path / "my env") == before


@pytest.mark.slow
def test_each_commit_runs_ahead_of_an_editable_install_offline(repo, own):
    configure(repo, CLASSES)
    base = repo.commit()
    write(repo.folder / "toy/added.py", "")
    write(repo.folder / "extra.py", "")
    write(repo.folder / "pyproject.toml", PYPROJECT + '    py-modules = ["extra"]\n')
    head = repo.commit(WRONG)
    repo.asv("continuous", "-E", own, base, head, expect=1, **OFFLINE)
    assert repo.verdicts() == {
        "double_100_float64_cpu_numpy": "wrong",
        "double_100_bfloat16_cpu_numpy": "wrong",
        "added_100_float64_cpu_numpy": "new",
        "toy.track_extra": "fixed",
        "toy.mem_list": "unchanged",
        "toy.track_hook": "unchanged",
    }
    assert all(".asv/env" in source for side in repo.report()["sources"].values() for source in side)
    assert own in repo.report()["cases"][0]["reproduce"]

    write(repo.folder / "toy/__init__.py", RIGHT)
    repo.kernelwatch("compare", head, "-E", own, "--name", "double", **OFFLINE)
    assert set(repo.verdicts().values()) == {"fixed"}

    repo.asv("run", "ALL", "-E", own, "--bench", "float64|hook", expect=2, **OFFLINE)
    assert [repo.values(commit, "Double.time_forward")[0] is None for commit in (base, head)] == [False, True]
    assert repo.values(base, "track_hook") == [7]


@pytest.mark.slow
def test_run_measures_the_working_tree_there(repo, own, tmp_path):
    configure(repo, CLASSES)
    repo.commit()
    output = repo.kernelwatch("run", "-E", own, "--name", "double", "--iters", "1", **OFFLINE)
    assert "2 ok." in output
    assert "only_here" in repo.kernelwatch("run", expect=2)
    for python in (tmp_path / "absent", "/bin/false"):
        assert repo.kernelwatch("run", "-E", f"existing:{python}", expect=2).count("\n") == 1
    assert "double_100" in repo.asv("run", "-E", own, "--quick", "--bench", "Double", **OFFLINE)


@pytest.mark.slow
def test_an_environment_whose_own_tools_cannot_build_a_wheel_still_builds_offline(repo, tmp_path):
    python, packages = bare_environment(tmp_path / "env", sys.executable)
    write(packages / "setuptools/__init__.py", "")
    configure(repo, "")
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef track_value(): return toy.VALUE")
    repo.commit("VALUE = 1"), repo.commit("VALUE = 5")
    repo.asv("continuous", "-E", f"existing:{python}", "HEAD", expect=1, **OFFLINE)
    assert repo.verdicts() == {"toy.track_value": "slower"}


@pytest.mark.slow
def test_a_namespace_package_does_not_load_what_the_commit_lacks_from_the_working_tree(repo, own):
    configure(repo, "def track_value(): import space.part; return 1")
    pyproject = PYPROJECT.replace('["toy"]', '["toy", "space"]')
    write(repo.folder / "pyproject.toml", pyproject.replace('["setuptools"]', '["setuptools", "ninja"]'))
    for name in ("part", "other"):
        write(repo.folder / f"space/{name}.py", "")
    repo.commit()
    (repo.folder / "space/part.py").unlink()
    repo.commit()
    write(repo.folder / "space/part.py", "")
    repo.asv("continuous", "-E", own, "HEAD", expect=1, **OFFLINE)
    assert repo.verdicts() == {"toy.track_value": "failed"}


@pytest.mark.slow
def test_run_keeps_the_compiled_modules_of_an_editable_install_of_the_working_tree(repo, tmp_path):
    python, packages = bare_environment(tmp_path / "env", sys.executable, "numpy")
    write(tmp_path / "build/built.py", RIGHT)
    places = f"[{str(repo.folder)!r}, {str(tmp_path / 'build')!r}]"
    write(packages / "toy_finder.py", re.sub(r"\[\{tree.*\]", places, EDITABLE))
    write(packages / "toy.pth", "import toy_finder")
    configure(repo, 'class Built(_Toy):\n    def kernel(self, x, y): self.require("toy.built").double(x, y)')
    repo.commit()
    assert "1 ok." in repo.kernelwatch("run", "-E", f"existing:{python}", "--iters", "1")


def test_python_3_9_is_refused_with_the_oldest_version_that_works(repo):
    python = find_python("3.9")
    repo.configure("class Double(_Toy): pass")
    repo.commit()
    outputs = [
        repo.kernelwatch("run", "-E", f"existing:{python}", expect=2),
        repo.kernelwatch("compare", "main", "-E", f"existing:{python}", expect=2),
        repo.asv("continuous", "main", "main", "-E", "virtualenv:3.9", expect=2, PATH=path_with(python)),
        repo.asv("run", "-E", "virtualenv:3.9", expect=2, PATH=path_with(python)),
    ]
    assert all("has Python 3.9; kernelwatch needs 3.10 or later" in each for each in outputs)


@pytest.mark.slow
def test_asv_run_builds_a_plain_suites_commits_on_python_3_9_or_says_what_it_lacks(repo, tmp_path):
    python, _ = bare_environment(tmp_path / "env", find_python("3.9"))
    configure(repo, "")
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef track_value(): return toy.VALUE")
    write(repo.folder / "pyproject.toml", PYPROJECT.partition("[project]")[0])
    write(repo.folder / "setup.py", "import setuptools; setuptools.setup(name='toy', packages=['toy'])")
    head = repo.commit("VALUE = 5")
    command = ("run", "HEAD^!", "-E", f"existing:{python}")
    assert "has no pip, and is too old for kernelwatch's" in repo.asv(*command, expect=1, **OFFLINE)
    subprocess.run([python, "-m", "ensurepip"], check=True, capture_output=True)
    repo.asv(*command)
    assert repo.values(head, "track_value") == [5]


@pytest.mark.slow
def test_a_build_gets_the_tools_that_the_environment_lacks_and_still_sees_its_packages(repo, own, tmp_path):
    configure(repo, "")
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef track_value(): return toy.VALUE")
    write(repo.folder / "pyproject.toml", PYPROJECT.replace('["setuptools"]', '["setuptools", "kw_listed"]'))
    write(repo.folder / "setup.py", NEEDING_TOOLS)
    repo.commit("")
    output = repo.kernelwatch("compare", "main", "-E", own, expect=3, **OFFLINE)
    assert "lacks kw_listed, and pip could not fetch that; install it there" in output

    for name in ("kw_listed", "kw_requested"):
        wheel(tmp_path / "index", name, 1, "VALUE = 2")
    variables = OFFLINE | {"PIP_FIND_LINKS": tmp_path / "index"}
    repo.kernelwatch("compare", "main", "-E", own, **variables)
    shutil.rmtree(tmp_path / "index")  # the tools are kept
    write(repo.folder / "setup.py", NEEDING_TOOLS.replace("+", "* 3 *"))
    repo.kernelwatch("compare", "main", "-E", own, expect=1, **variables)
    assert repo.report()["cases"][0]["ratio"] == pytest.approx(3)


BUILD = "python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"
# As cythonize does, it leaves a generated file alone once that exists.
GENERATING = """
    import os, pathlib, setuptools
    if not (generated := pathlib.Path("toy/generated.py")).exists():
        generated.write_text(f"VALUE = {os.environ.get('VALUE', 0)}")
    setuptools.setup(setup_requires=["setuptools"])
"""


@pytest.mark.slow
def test_every_environment_gets_a_build_with_the_current_commands_variables(repo, tmp_path):
    pythons = [bare_environment(tmp_path / name, sys.executable)[0] for name in "ab"]
    flags = [f"--environment=existing:{python}" for python in pythons]
    for value, jobs in ((1, "1"), (2, "2")):
        configure(repo, "", build_command=["python -c pass", f"VALUE={value} {BUILD}"])
        write(
            repo.folder / "benchmarks/toy.py", "def track_it(): from toy.generated import VALUE; return VALUE"
        )
        if value == 1:
            write(repo.folder / "setup.py", GENERATING)
            repo.commit("")
        repo.asv("run", "HEAD^!", *flags, "--parallel", jobs, **OFFLINE)
        files = repo.folder.glob("**/results/*/*-existing*.json")
        assert [json.loads(each.read_text())["results"]["toy.track_it"][0] for each in files] == [[value]] * 2


@pytest.mark.slow
def test_a_package_in_a_subfolder_gets_its_own_tools_even_those_that_the_system_has(repo, tmp_path):
    python, _ = bare_environment(tmp_path / "env", sys.executable)
    configure(repo, "", build_command=[f"{BUILD}/python"])
    (repo.folder / "pyproject.toml").unlink()
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef track_value(): return toy.VALUE")
    requires = '["setuptools", "cmake==0.0.7"]'
    write(repo.folder / "python/pyproject.toml", PYPROJECT.replace('["setuptools"]', requires))
    write(repo.folder / "python/toy/__init__.py", "")
    generating = "print('VALUE =', cmake.VALUE, file=open('toy/__init__.py', 'w'), flush=True)"
    write(repo.folder / "python/setup.py", f"import cmake, setuptools; {generating}; setuptools.setup()")
    head = repo.commit("")
    wheel(tmp_path / "index", "cmake", "0.0.7", "VALUE = 7")
    (tmp_path / "index/cmake").symlink_to("/bin/true")
    variables = OFFLINE | {"PIP_FIND_LINKS": tmp_path / "index", "PATH": path_with(tmp_path / "index/cmake")}
    repo.asv("run", "HEAD^!", "-E", f"existing:{python}", **variables)
    assert repo.values(head, "track_value") == [7]


def path_with(python):
    return os.pathsep.join([os.path.dirname(python), os.environ["PATH"]])  # noqa: PTH120


@pytest.mark.slow
def test_python_3_10_works_and_a_bfloat16_class_needs_no_requirement_of_its_own(repo):
    python, bfloat16 = (
        find_python("3.10"),
        CLASSES.replace("import only_here", "").partition("    class Added")[0],
    )
    repo.configure(bfloat16 + "    def time_plain(): time.sleep(0.001)\n", threshold=0.9)
    write(
        repo.folder / "benchmarks/suites/__init__.py", "import kernelwatch; kernelwatch.load_suites(__name__)"
    )
    for name in ("opencl_examples.cl", "opencl_examples.yaml", "references.py"):
        shutil.copy(ROOT / "benchmarks/suites" / name, repo.folder / "benchmarks/suites")
    repo.commit(), repo.commit(WRONG)
    variables = {"PATH": path_with(python), "KERNELWATCH_MEASURE_ALL": 1}
    repo.asv("continuous", "HEAD", "-E", "virtualenv:3.10", "--quick", expect=1, **variables)
    verdicts = repo.verdicts()
    assert [verdicts.pop(f"double_100_{dtype}_cpu_numpy") for dtype in ("float64", "bfloat16")] == [
        "wrong"
    ] * 2
    assert len(verdicts) > 1
    assert set(verdicts.values()) == {"inconclusive"}


@pytest.mark.slow
def test_asvs_environment_gets_our_asv_runner_and_our_ml_dtypes(repo, env_dir):
    runner = (
        f"assert __import__('importlib.metadata').metadata.version('asv_runner') == {version('asv_runner')!r}"
    )
    repo.configure(CLASSES.replace("import only_here", runner).partition("    class Added")[0])
    repo.commit(WRONG), repo.commit()
    repo.asv("continuous", "HEAD")
    assert list(repo.verdicts().values()) == ["fixed"] * 2
    stamps = [path.read_text() for path in env_dir.glob("*/kernelwatch-requirements")]
    assert stamps
    assert all(f"asv_runner=={version('asv_runner')}" in stamp for stamp in stamps)


@pytest.mark.slow
def test_a_module_that_is_left_out_or_only_injected_fails_even_without_a_home(repo, tmp_path):
    python, _ = bare_environment(tmp_path / "env", sys.executable, "numpy")
    classes = """
        import typing_extensions
        class Left(_Toy):
            def setup(self, *params): super().setup(*params); self.require("toy.left.out")
        class Skipping:
            def setup(self):
                try: from toy.left import out
                except ImportError: raise NotImplementedError
            def track_left(self): return 1
        class Deeper:
            def setup(self):
                try: import toy.through
                except ImportError: raise NotImplementedError
            def track_it(self): return 1
        class Absent(_Toy):
            def setup(self, *params): super().setup(*params); self.require("toy.absent")
        def track_needy(): import toy.needy; return 1
        def track_fine(): import toy, yaml; return 1
    """
    configure(repo, classes, build_command=["python -m build --wheel -o {build_cache_dir} {build_dir}"])
    write(repo.folder / "pyproject.toml", PYPROJECT + "    include-package-data = false\n")
    (
        write(repo.folder / "toy/left/out.py", ""),
        write(repo.folder / "toy/needy.py", "import typing_extensions"),
        write(repo.folder / "toy/through.py", "import toy.left.out"),
    )
    head = repo.commit()
    variables = OFFLINE | {"KERNELWATCH_CACHE_DIR": "", "XDG_CACHE_HOME": "/dev/null/cache"}
    repo.kernelwatch("compare", "main", "-E", f"existing:{python}", expect=1, **variables)
    cases = {case["name"].partition("_100")[0]: case for case in repo.report()["cases"]}
    for name in ("left", "toy.Skipping.track_left", "toy.Deeper.track_it"):
        assert "toy.left is tracked but not installed" in cases[name]["reason"]
    assert "No module named 'typing_extensions'" in cases["toy.track_needy"]["reason"]
    assert [cases[name]["verdict"] for name in ("absent", "toy.track_fine")] == ["skipped", "unchanged"]

    output = repo.asv("run", f"{head}^!", "-E", f"existing:{python}", "-eb", "[Ll]eft", expect=2, **variables)
    assert output.count("tracked but not installed") >= 2
    assert "set `cache_dir`" in repo.kernelwatch("run", "-E", f"existing:{python}", expect=2, **variables)
