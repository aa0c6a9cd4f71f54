"""The workflows that `init` writes, with each combination of its flags."""

import json
import os
import shutil
import subprocess
import sys
import venv
from functools import cache
from itertools import product
from pathlib import Path

import pytest
import yaml

from kernelwatch.cli.scaffolding.workflows import WorkflowOptions, workflow_files
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git
from support.actions import contexts_of, evaluate, filled_in
from support.projects import ROOT, write
from support.wheels import stand_in_wheel

AWKWARD = "it's: #1 🚀"
FLAGS = {
    "container": "registry.invalid/image:1",
    "python": "/opt/a b/python",
    "runner": "ours",
    "label": AWKWARD,
}
EVERY = [
    WorkflowOptions(**{name: FLAGS[name] for name, is_on in zip(FLAGS, chosen, strict=True) if is_on})
    for chosen in product([False, True], repeat=len(FLAGS))
]
CHECK = "kernelwatch verdict"


def texts_for(options, **others):
    return workflow_files(options, ".", "main", ["{}.{}".format(*sys.version_info)], **others)


@cache
def written(options, **others):
    texts = texts_for(options, **others).items()
    return {
        Path(name).stem.removeprefix("kernelwatch-"): yaml.load(text, yaml.CSafeLoader)
        for name, text in texts
    }


def pull_request(source=1, labels=()):
    request = {"head": {"repo": {"id": source}}, "labels": [{"name": name} for name in labels]}
    return "pull_request", {"repository": {"id": 1}, "pull_request": request}


QUEUE, APPROVAL = ("merge_group", {}), ("workflow_dispatch", {"inputs": {"commit": "b" * 40}})


def outcome(options, happening, **variables):
    """Where the gate measures, and whether the required check is judged, passed unmeasured, or left open."""
    gate = written(options)["gate"]
    assert happening[0] in gate[True]  # YAML reads `on` so
    contexts, jobs = contexts_of(*happening, vars=variables, matrix={"gpu": True}), gate["jobs"]
    started = {name for name, job in jobs.items() if evaluate(job.get("if", "always()"), contexts)}
    # GitHub leaves the name of a skipped job as it is written.
    names = {
        key: filled_in(job["name"], contexts) if key in started else job["name"] for key, job in jobs.items()
    }
    checks = [key for key in jobs if names[key] == CHECK]
    assert len(checks) <= 1 and ("verdict" in started) == ("plan" in started)
    check = "open" if not checks else "judged" if checks == ["verdict"] and "verdict" in started else "passed"
    return filled_in(jobs["measure"]["runs-on"], contexts) if "plan" in started else None, check


def test_this_repository_runs_the_default_workflows():
    for name, text in workflow_files(WorkflowOptions(), ".", "main", ["3.11"]).items():
        assert (ROOT / ".github/workflows" / name).read_text() == text


@pytest.mark.parametrize(
    ("flags", "happening", "expected"),
    [
        ([], pull_request(), ("gpu", "judged")),
        ([], pull_request(source=2), ("ubuntu-latest", "judged")),
        ([], QUEUE, ("gpu", "judged")),
        ([], APPROVAL, ("gpu", "judged")),
        (["runner"], pull_request(), ("gpu", "judged")),
        (["runner"], pull_request(source=2), (None, "open")),
        (["runner"], pull_request(source=None), (None, "open")),
        (["runner"], QUEUE, ("gpu", "judged")),
        (["runner"], APPROVAL, ("gpu", "judged")),
        (["label"], pull_request(labels=["docs"]), (None, "passed")),
        (["label"], pull_request(labels=["docs", AWKWARD]), ("gpu", "judged")),
        (["label"], pull_request(source=2, labels=[AWKWARD]), ("ubuntu-latest", "judged")),
        (["label"], QUEUE, (None, "passed")),
        (["label"], APPROVAL, ("gpu", "judged")),
        (["label", "runner"], pull_request(), (None, "passed")),
        (["label", "runner"], pull_request(labels=[AWKWARD]), ("gpu", "judged")),
        (["label", "runner"], pull_request(source=2, labels=[AWKWARD]), (None, "open")),
        (["label", "runner"], QUEUE, (None, "passed")),
        (["label", "runner"], APPROVAL, ("gpu", "judged")),
    ],
)
def test_who_is_measured_where_and_what_becomes_of_the_required_check(flags, happening, expected):
    options = WorkflowOptions(**{name: FLAGS[name] for name in flags})
    assert outcome(options, happening, KERNELWATCH_GPU_RUNNER="gpu") == expected


@pytest.mark.parametrize("options", EVERY)
def test_no_job_that_can_write_takes_a_pull_requests_code_or_a_cache(options):
    workflows = written(options)
    for name, described in workflows.items():
        for job in described["jobs"].values():
            can_write = "write" in job.get("permissions", described["permissions"]).values()
            takes_code = any("ref" in step.get("with", {}) for step in job["steps"])
            caches = [step["uses"] for step in job["steps"] if "actions/cache" in step.get("uses", "")]
            assert not can_write or (name != "gate" and not takes_code and not caches)
            assert name != "gate" or all("/restore@" in each for each in caches)
            assert not any("${{" in step.get("run", "") for step in job["steps"])
    assert workflows["comment"][True]["workflow_run"]["workflows"] == [workflows["gate"]["name"]]


@pytest.mark.parametrize("options", [each for each in EVERY if each.runner])
def test_with_a_runner_nothing_is_hosted_and_a_second_one_keeps_the_gate_from_the_tokens(options):
    for name, described in written(options).items():
        for key, job in described["jobs"].items():
            places = [
                filled_in(job["runs-on"], {"vars": each}) for each in ({}, {"KERNELWATCH_GPU_RUNNER": "gpu"})
            ]
            takes_code = key == "measure" or (name == "gate" and key != "unlabelled")
            assert places == ["ours", "gpu" if takes_code else "ours"]
            assert ("container" in job) == bool(options.container)


@pytest.mark.parametrize("name", ["gate", "history"])
@pytest.mark.parametrize(
    ("flags", "names_python", "python"),
    [
        (["container"], False, "python3"),
        (["container"], True, None),
        (["container", "python"], True, FLAGS["python"]),
        (["python"], False, FLAGS["python"]),
        ([], True, None),
    ],
)
def test_the_projects_own_python_measures_and_no_other_comes_first(name, flags, names_python, python):
    options = WorkflowOptions(**{flag: FLAGS[flag] for flag in flags})
    job = written(options, names_python=names_python)[name]["jobs"]["measure"]
    (step,) = [each for each in job["steps"] if "ci measure" in each.get("run", "")]
    assert (step["env"].get("KERNELWATCH_PYTHON"), "setup-python" in json.dumps(job)) == (python, False)
    for gpu, kind, gets_gpu in [(True, None, True), (True, "cpu", False), (False, None, False)] * (
        "container" in flags
    ):
        contexts = {"matrix": {"gpu": gpu}, "vars": {"KERNELWATCH_GPU_KIND": kind}}
        assert ("--gpus all" in filled_in(job["container"]["options"], contexts)) == gets_gpu


@pytest.mark.parametrize("text", ["", " ", "a\nb", "${{ secrets.KEY }}"])
def test_a_flag_that_could_not_stay_text_is_refused(text):
    with pytest.raises(BadInputError, match="--label"):
        WorkflowOptions(label=text)


@pytest.mark.slow
def test_the_linters_accept_every_combination(tmp_path):
    for number, options in enumerate(EVERY):
        for name, text in texts_for(options).items():
            write(tmp_path / f".github/workflows/{number}-{name}", text)
    zizmor = Path(sys.executable).with_name("zizmor")
    subprocess.run([zizmor, "--offline", "--quiet", tmp_path / ".github"], check=True)
    if not shutil.which("actionlint"):
        pytest.skip("zizmor passed, but actionlint is not on the path")
    write(tmp_path / "labels.yml", "self-hosted-runner: {labels: [ours]}")
    files = tmp_path.glob(".github/workflows/*")
    subprocess.run(
        ["actionlint", "-shellcheck=", "-config-file", tmp_path / "labels.yml", *files], check=True
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [WorkflowOptions(), WorkflowOptions(container="image")])
def test_a_moved_pin_reaches_a_runner_that_keeps_its_files(tmp_path, options):
    (step,) = [
        each for each in written(options)["gate"]["jobs"]["plan"]["steps"] if "pip" in each.get("run", "")
    ]
    git(tmp_path, "init")
    variables = os.environ | {"HOME": str(tmp_path), "RUNNER_TEMP": str(tmp_path / "temporary files")}
    variables |= {"GITHUB_PATH": str(tmp_path / "path"), "UV_OFFLINE": "1", "PIP_NO_INDEX": "1"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if options.container:
        variables |= {
            name: filled_in(text, {"job": {"container": {"id": "1"}}}) for name, text in step["env"].items()
        }
        variables["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    old, new = (stand_in_wheel(tmp_path / pin, f"def main(): print({pin!r})") for pin in ("old", "new"))
    venv.create(kept := tmp_path / "temporary files/kernelwatch", symlinks=True)
    shutil.unpack_archive(old, next(kept.glob("lib/*/site-packages")), "zip")
    write(tmp_path / ".github/kernelwatch-requirements.txt", str(new.relative_to(tmp_path)))
    script = step["run"] + 'PATH="$(cat path):$PATH"; git status >&2; kernelwatch; asv; command -v python'
    printed = subprocess.check_output(["sh", "-ec", script], cwd=tmp_path, env=variables, text=True)
    assert printed.splitlines()[-3:] == ["new", "new", str(Path(sys.executable).with_name("python"))]
