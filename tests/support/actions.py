"""GitHub's runners, as far as the workflows need them: expressions, and `run` steps in a fresh clone."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import yaml

from kernelwatch.system.git import git
from support.projects import ROOT

_WORD = re.compile(r"'(?:[^']|'')*'|&&|\|\||!(?!=)|[A-Za-z_][\w.*-]*\(?")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
_FUNCTIONS = {
    "always": lambda: True,
    "cancelled": lambda: False,
    "contains": lambda items, item: item.casefold() in map(str.casefold, items or []),
    "format": str.format,
    "toJSON": json.dumps,
}


def workflow(name, repository=ROOT):
    return yaml.safe_load((repository / f".github/workflows/kernelwatch-{name}.yml").read_text())


def evaluate(expression, contexts):
    def in_python(match):
        word = match[0]
        if word[0] == "'":
            return repr(word[1:-1].replace("''", "'"))
        return _OPERATORS.get(word) or (
            word if word[-1] == "(" else repr(_look_up(contexts, word.split(".")))
        )

    source = _WORD.sub(in_python, expression.strip().removeprefix("${{").removesuffix("}}"))
    return eval(f"({source})", dict(_FUNCTIONS))


def _look_up(value, keys):
    if value is None or not keys:
        return value
    if keys[0] == "*":
        return [_look_up(each, keys[1:]) for each in value]
    return _look_up(value.get(keys[0]), keys[1:])


def filled_in(text, contexts):
    def value_of(match):
        value = evaluate(match[0], contexts)
        return json.dumps(value) if isinstance(value, bool) else str(value or "")

    return re.sub(r"\$\{\{.*?\}\}", value_of, text)


def contexts_of(event_name, event, **others):
    github = {"event_name": event_name, "event": event, "token": "token", "run_attempt": 1}
    return {"github": github, "inputs": event.get("inputs")} | others


class Runners:
    """Artifacts and the cache are folders. The steps that install something are left out."""

    def __init__(self, repo, tmp_path, workflows=ROOT, **repository_variables):
        self.remote, self._numbers, self._cache = tmp_path / "remote", count(), tmp_path / "saved"
        self._workflows, self._vars = workflows, repository_variables
        git(tmp_path, "init", "--bare", "--initial-branch=main", "remote")
        repo.git("remote", "add", "origin", str(self.remote))

    def job(self, name, job, event_name, event, commit, downloads=None, matrix=None, **variables):
        """Returns the job's exit codes, its outputs, and its temporary folder."""
        home = self.remote.with_name(f"job{next(self._numbers)}")
        git(self.remote, "clone", "--quiet", "--no-checkout", ".", str(home / "clone"))
        git(home / "clone", "checkout", "--quiet", commit)
        if commit != "main":
            git(home / "clone", "branch", "--delete", "--force", "main")
        (home / "event.json").write_text(json.dumps(event))
        variables = os.environ | variables
        for variable, file in {"OUTPUT": "outputs", "STEP_SUMMARY": "summary", "ENV": "variables"}.items():
            (home / file).touch()
            variables[f"GITHUB_{variable}"] = str(home / file)
        variables |= {"GITHUB_EVENT_NAME": event_name, "GITHUB_EVENT_PATH": str(home / "event.json")}
        variables |= {"RUNNER_TEMP": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        described, codes, to_save = workflow(name, self._workflows)["jobs"][job], [], None
        contexts = contexts_of(event_name, event, vars=self._vars, matrix=matrix, runner={"temp": str(home)})
        contexts["job"] = {"container": {"id": "1"}} if "container" in described else {}
        for step in described["steps"]:
            contexts["env"] = _assignments(home / "variables")
            contexts["steps"] = {"store": {"outputs": _assignments(home / "outputs")}}
            if not evaluate(step.get("if", "always()"), contexts):
                continue
            action, path = (
                step.get("uses", ""),
                Path(filled_in(step.get("with", {}).get("path", ""), contexts)),
            )
            if "download-artifact" in action:
                for place, artifact in downloads.items():
                    shutil.copytree(artifact, path / place)
            elif "actions/cache" in action:
                _copy_matches(self._cache / path.name, path.parent)
                to_save = None if "/restore@" in action else path
            elif "run" in step and step.get("name") != "Install kernelwatch":
                own = contexts["env"] | {
                    key: filled_in(text, contexts) for key, text in step.get("env", {}).items()
                }
                done = subprocess.run(["sh", "-ec", step["run"]], cwd=home / "clone", env=variables | own)
                codes += [] if step.get("continue-on-error") else [done.returncode]
        if to_save:
            _copy_matches(to_save, self._cache)
        return codes, _assignments(home / "outputs"), home

    def matrix(self, name, event_name, event, commit):
        """The exit code and the artifact of each job that the plan asks for."""
        _, outputs, _ = self.job(name, "plan", event_name, event, commit)
        codes, artifacts = [], {}
        for entry in json.loads(outputs["matrix"])["include"]:
            code, _, home = self.job(name, "measure", event_name, event, commit, matrix=entry)
            codes += code
            artifacts[entry["name"]] = home / "shard"
        return codes, artifacts


def _assignments(file):
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def _copy_matches(pattern, folder):
    for each in pattern.parent.glob(pattern.name):
        shutil.copytree(each, folder / each.name, dirs_exist_ok=True)
