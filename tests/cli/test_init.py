import json
from types import SimpleNamespace

import json5
import pytest
import yaml

from kernelwatch.cli import main
from kernelwatch.cli.scaffolding.configuration import PLUGIN
from kernelwatch.system.git import git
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
    write(package / "asv.conf.json", '{"branches": ["release"], "pythons": ["3.9"]}')
    assert main(["init"]) == 0
    said = capsys.readouterr().out
    assert ("measures master" in said, "Python 3.11 only" in said) == (True, True)


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (
            {"url": "https://example.invalid/k", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["kernelwatch @ git+https://example.invalid/k@abc"],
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
