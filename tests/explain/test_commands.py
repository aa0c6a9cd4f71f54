"""Real commits, through the commands."""

import json
import pstats
import re

import pytest

from scripts.planted_causes.__main__ import PLANTED
from scripts.planted_causes.projects import make
from support.projects import kernelwatch

pytestmark = pytest.mark.slow


def test_a_failing_gate_names_the_cause_and_draws_it(tmp_path):
    planted = PLANTED["c gains an early exit"]
    environment = make(folder := tmp_path / "repo", planted)
    result = kernelwatch(folder, "compare", "main", "planted", *environment, KERNELWATCH_EXPLAIN=1)
    assert result.returncode == 1, result.stdout + result.stderr
    report = json.loads((folder / ".asv/reports/latest.json").read_text())
    first, *others = report["cases"][0]["explanation"]
    assert re.match(planted.is_named_by, f"{first['kind']}: {first['text']}")
    assert any("`src/kernel.c`" in each["text"] and "Tidy the kernel" in each["text"] for each in others)
    assert first["text"] in result.stdout
    assert first["text"] in (folder / ".asv/reports/latest.md").read_text()
    assert ">run<" in (folder / report["flame_graph"]).read_text()


def test_explain_places_a_wrong_tail_finds_nothing_in_a_comment_and_profiles(repo):
    repo.configure(
        """
        import toy
        class Double(_Toy):
            def kernel(self, x, y):
                toy.double(x, y)
        """
    )
    base = repo.commit(right := "def double(x, y):\n    y[:] = 2 * x\n")

    def explained(kernel):
        repo.commit(kernel)
        flags = "--measure-all", "--threshold", "0.5", "--save-json", ".asv/a.json"
        output = repo.kernelwatch("explain", base, "HEAD", *flags)
        return output, json.loads((repo.folder / ".asv/a.json").read_text())["cases"][0]["explanation"]

    _, (mistakes, files) = explained("def double(x, y):\n    y[:96] = 2 * x[:96]\n")
    assert "4 of the 100 elements of `y` are wrong, in the last 4 elements" in mistakes["text"]
    assert "`y[:] = 2 * x` became `y[:96] = 2 * x[:96]`" in files["text"]
    output, findings = explained(f"# A comment.\n{right}")
    assert findings == [] and "No finding" in output
    assert not (repo.folder / ".asv/reports/latest.json").exists()

    repo.asv("profile", "toy.Double.time_forward", "main", "--output", ".asv/profile")
    functions = {name for *_, name in pstats.Stats(str(repo.folder / ".asv/profile")).stats}
    assert "double" in functions and "reference" not in functions
    repo.commit(
        "import sys\ndef double(x, y):\n    assert not sys.getprofile(), 'watched'\n    y[:] = 2 * x\n"
    )
    assert "AssertionError: watched" in repo.asv("profile", "toy.Double.time_forward", "main", expect=2)
