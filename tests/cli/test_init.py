import json
from types import SimpleNamespace

import json5
import pytest
import yaml

from kernelwatch.cli import main
from kernelwatch.cli.scaffolding.configuration import PLUGIN
from kernelwatch.system.git import git
from support.actions import workflow
from support.projects import run_records, write


@pytest.fixture
def package(tmp_path, monkeypatch):
    git(tmp_path, "init", "--initial-branch=master")
    write(tmp_path / "pyproject.toml", '[project]\nname = "my-kernels"\n')
    monkeypatch.chdir(tmp_path)
    return tmp_path


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_a_new_project_gets_an_example_that_runs_and_a_second_init_changes_nothing(package, capsys):
    (package / ".gitignore").write_bytes(b"build")
    assert main(["init", "--source", "vendor/kernelwatch.whl"]) == 0
    config = json.loads((package / "asv.conf.json").read_text())
    assert (config["project"], config["branches"], config["plugins"]) == ("my-kernels", ["master"], [PLUGIN])
    history = yaml.safe_load((package / ".github/workflows/kernelwatch-history.yml").read_text())
    assert history[True] == {"push": {"branches": ["master"]}}
    assert (
        (package / ".github/kernelwatch-requirements.txt").read_text().endswith("\nvendor/kernelwatch.whl\n")
    )
    assert (package / ".gitignore").read_text() == "build\n.asv/\n"

    (package / ".github/workflows/kernelwatch-gate.yml").write_text("edited")
    before = files_of(package)
    assert main(["init"]) == 0
    assert files_of(package) == before
    assert run_records(package, "--dtype", "float32")[1]["example 1000000"]["status"] == "ok"


@pytest.mark.parametrize(
    "text",
    [
        '{\n    // {"plugins": []}\n    "version": 1,\n    "repo": ".."\n}\n',
        '\ufeff/* a { b */ {\r\n\t"version": 1,\r\n\t"plugins": [".own"], // ours\r\n}\r\n',
        '{"matrix": {"plugins": ["x"]}, "url": "https://a/{", plugins: [/* none */]}',
        '{"version": 1}',
    ],
)
def test_an_asv_project_gains_only_the_plugin_and_the_workflows(package, text):
    write(package / "bench/benchmarks/own.py", "def time_own(): pass")
    write(package / ".gitignore", ".asv")
    (package / "bench/asv.conf.json").write_bytes(text.encode())
    before = files_of(package)
    assert main(["init"]) == 0
    after = files_of(package)
    edited, old = after.pop("bench/asv.conf.json").decode(), json5.loads(text)
    assert json5.loads(edited) == old | {"plugins": [PLUGIN, *old.get("plugins", [])]}
    characters = iter(edited)
    assert all(character in characters for character in text)
    assert {name.partition("/")[0] for name in after if after[name] != before.get(name)} == {".github"}
    gate = yaml.safe_load(after[".github/workflows/kernelwatch-gate.yml"])
    assert gate["defaults"] == {"run": {"working-directory": "bench"}}


def test_a_folder_of_other_scripts_does_not_become_the_suite(package):
    write(package / "benchmarks/plot.py", "raise SystemExit")
    assert main(["init"]) == 0
    assert json.loads((package / "asv.conf.json").read_text())["benchmark_dir"] == "asv_bench"
    assert [path.name for path in (package / "benchmarks").iterdir()] == ["plot.py"]


def test_what_the_workflows_do_not_cover_is_said(package, capsys):
    write(package / "asv.conf.json", '{"branches": ["release"], "environment_type": "conda"}')
    assert main(["init"]) == 0
    said = capsys.readouterr().out
    assert ("measures master" in said, '"environment_type" needs' in said) == (True, True)
    assert main(["init", "--python", "/opt/torch/bin/python"]) == 0
    said = capsys.readouterr().out
    assert ("runners lack /opt/torch/bin/python" in said, "did not change .github/" in said) == (True, True)


def versions_set_up(package):
    jobs = [
        job for name in ("gate", "comment", "history") for job in workflow(name, package)["jobs"].values()
    ]
    return {step.get("with", {}).get("python-version") for job in jobs for step in job["steps"]} - {None}


@pytest.mark.parametrize(
    ("name", "text", "set_up", "pythons"),
    [
        ("pyproject.toml", '[project]\nrequires-python = ">=3.8"', "3.11", None),
        ("pyproject.toml", '\ufeff[project]\r\nrequires-python = ">= 3.12.4, <4"\r\n', "3.12", ["3.12"]),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.11,!=3.11.*,!=3.12.*"', "3.13", ["3.13"]),
        ("pyproject.toml", '[project]\nrequires-python = "==3.12.1"', "3.12.1", ["3.12"]),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.8,<3.11"', "3.10\n3.11", ["3.10"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "^3.12"', "3.12", ["3.12"]),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "~3.10"', "3.10\n3.11", ["3.10"]),
        ("setup.cfg", "[options]\npython_requires = ~=3.13", "3.13", ["3.13"]),
        ("setup.py", "# python_requires='>=3.13',\nsetup(python_requires='>=3.12')", "3.12", ["3.12"]),
        ("setup.py", "setup(python_requires='>=' + OLDEST)", "3.11", None),
    ],
)
def test_the_python_is_one_that_the_package_allows(package, monkeypatch, name, text, set_up, pythons):
    monkeypatch.setattr("platform.python_version", lambda: "3.11.7")
    (package / name).write_bytes(text.encode())
    assert main(["init"]) == 0
    assert versions_set_up(package) == {set_up}
    assert json.loads((package / "asv.conf.json").read_text()).get("pythons") == pythons


@pytest.mark.parametrize(("pythons", "set_up"), [([], "3.12"), (["3.13", "3.10"], "3.10\n3.13")])
def test_an_asv_project_gets_its_own_pythons_or_its_packages(package, pythons, set_up):
    write(package / "python/pyproject.toml", '[project]\nrequires-python = ">=3.12"')
    write(package / "bench/asv.conf.json", json.dumps({"repo_subdir": "python", "pythons": pythons}))
    assert main(["init"]) == 0
    assert versions_set_up(package) == {set_up}


def test_the_suites_of_a_project_become_settings_and_there_is_no_example(package, capsys):
    write(package / "benchmarks/test_speed.py", "def test_speed(benchmark): pass")
    write(package / "benchmarks/matmul.py", "import triton\ntriton.testing.do_bench(print)")
    git(package, "add", ".")
    assert main(["init"]) == 0
    config = json.loads((package / "asv.conf.json").read_text())
    settings = config["kernelwatch"]
    assert (settings["pytest"], settings["scripts"]) == (["benchmarks"], ["benchmarks/matmul.py"])
    assert {"pytest", "torch"} <= set(settings["requirements"])
    assert not (package / config["benchmark_dir"]).exists()
    said = capsys.readouterr().out
    assert "pytest in benchmarks\n" in said and "a timer: benchmarks/matmul.py\n" in said


@pytest.mark.parametrize(
    ("section", "paths"),
    [
        ("", ["tests/test_speed.py"]),
        ("kernelwatch: {/* none */},", ["tests/test_speed.py"]),
        ('"kernelwatch": {"shards": 2},', ["tests/test_speed.py"]),
        ('"kernelwatch": {"pytest": []},', []),
    ],
)
def test_an_existing_configuration_gains_the_suites_that_it_does_not_set(package, section, paths):
    text = f'{{\r\n  // ours\r\n  {section} "plugins": ["{PLUGIN}"]}}'
    write(package / "tests/test_speed.py", "def test_speed(benchmark): pass")
    write(package / "bench/asv.conf.json", text)
    git(package, "add", ".")
    assert main(["init"]) == 0
    edited, old = (package / "bench/asv.conf.json").read_text(), json5.loads(text)
    assert json5.loads(edited) == old | {"kernelwatch": old.get("kernelwatch", {}) | {"pytest": paths}}
    assert "// ours" in edited
    before = files_of(package)
    assert (main(["init"]), files_of(package)) == (0, before)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {"url": "https://example.invalid/k", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["kernelwatch @ git+https://example.invalid/k@abc"],
        ),
        (
            {
                "url": "https://example.invalid/k",
                "vcs_info": {"vcs": "git", "commit_id": "abc"},
                "subdirectory": "a",
            },
            ["kernelwatch @ git+https://example.invalid/k@abc#subdirectory=a"],
        ),
        ({"url": "file:///home/k.whl", "archive_info": {}}, []),
    ],
)
def test_the_workflows_install_this_copy_and_never_a_bare_name(
    package, monkeypatch, capsys, origin, expected
):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("kernelwatch.cli.scaffolding.scaffold.distribution", lambda name: installed)
    main(["init"])
    lines = (package / ".github/kernelwatch-requirements.txt").read_text().splitlines()
    assert [line for line in lines if not line.startswith("#")] == expected
    assert ("need to know where" in capsys.readouterr().out) == (not expected)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"asv.conf.json": "{"}, "cannot read"),
        ({"a/asv.conf.json": "{}", "b/asv.conf.json": "{}"}, "several configurations"),
        ({"pyproject.toml": "[project"}, "cannot read"),
        ({"pyproject.toml": '[project]\nrequires-python = "3.12"'}, "pyproject.toml: Invalid specifier"),
        ({"pyproject.toml": '[project]\nrequires-python = "<3.10"'}, "requires Python <3.10"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(package, capsys, files, cause):
    for name, text in files.items():
        write(package / name, text)
    before = files_of(package)
    assert main(["init"]) == 2
    assert cause in capsys.readouterr().err
    assert files_of(package) == before


@pytest.mark.parametrize(
    ("files", "library"),
    [
        ({"ops/a.py": "import triton.language as tl"}, "torch"),
        ({"csrc/a.cu": "#include <torch/extension.h>"}, "torch"),
        ({"ops/a.py": "from jax import jit\r\n", "tests/a.py": "import torch\nimport torch.nn"}, "jax"),
        ({"pyproject.toml": '[project]\ndependencies = [\n  "JAX[cpu]>=0.4",\n]\n'}, "jax"),
        ({"ops/a.py": "import torchless, jaxtyping  # import torch"}, "numpy"),
    ],
)
def test_the_example_is_for_the_library_that_the_package_uses(package, files, library):
    for name, text in files.items():
        write(package / name, text)
    assert main(["init"]) == 0
    assert f'"cpu/{library}"' in (package / "benchmarks/example.py").read_text()
    assert library in json.loads((package / "asv.conf.json").read_text())["kernelwatch"]["requirements"]
