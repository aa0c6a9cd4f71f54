"""Real commits, through the commands."""

import json
import pstats
import re
import shlex
import signal
import time

import pytest

from scripts.planted_causes.__main__ import PLANTED
from scripts.planted_causes.projects import make
from support.projects import finish, kernelwatch, start, wait_until, write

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


PLAIN = """
    from pathlib import Path
    import toy

    def time_short(): toy.wait(1)
    def time_long(): toy.wait(2)
    def timeraw_import(): return "import toy.late"
    def track_size(): return len((Path(toy.__file__).parent / "table.txt").read_text())
"""
WAIT = "import time\ndef unused(): return 1\ndef wait(n):\n    check(n)\n    time.sleep(n * 0.001)\n"
WAIT += "def check(n): assert n\n"


def test_each_kind_of_plain_benchmark_is_explained_by_what_it_ran(repo):
    repo.configure("", compare_results=False)
    write(repo.folder / "benchmarks/toy.py", PLAIN)
    write(repo.folder / "toy/table.txt", "a")
    write(repo.folder / "toy/late.py", "import time\ndef idle(): return 1\n")
    base = repo.commit(WAIT)
    write(repo.folder / "toy/table.txt", "abc")
    write(repo.folder / "toy/late.py", "import time\ndef idle(): return 2\ntime.sleep(0.2)\n")
    repo.commit(
        WAIT.replace("0.001", "0.004").replace("return 1", "return 2").replace("assert n", "assert +n")
    )
    output = repo.kernelwatch("compare", base, "HEAD", expect=1, KERNELWATCH_EXPLAIN=1)
    cases = {case["name"].removeprefix("toy."): case for case in repo.report()["cases"]}
    assert {name: case["cause"] for name, case in cases.items()} == {
        "time_short": "toy/__init__.py::wait",
        "time_long": "toy/__init__.py::wait",
        "timeraw_import": "toy/late.py",
        "track_size": "toy/table.txt",
    }
    assert output.count("It runs `wait` in") == 1 and "`time.sleep(0.2)` was added" in output
    assert "`unused`" not in output and "`idle`" not in output and "No finding" not in output


def test_the_command_in_the_report_finds_the_commit_within_a_merged_branch(repo):
    repo.configure("")
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef track_cost(): return toy.cost()\n")
    repo.commit("def cost(): return 1\n")
    repo.git("switch", "--create", "topic")
    repo.commit("def cost(): return 1\n# early\n")
    repo.git("switch", "main")
    write(repo.folder / "toy/other.py", "")
    base = repo.commit(
        "def cost(): return 3\n"
    )  # the branch gets this by a merge, but is not to blame for it
    repo.git("switch", "topic")
    repo.git("merge", "--no-edit", "--strategy-option=theirs", "main")
    guilty = repo.commit("def cost(): return 4\n")
    repo.commit("def cost(): return 2 + 2\n")
    repo.git("switch", "main")
    repo.git("merge", "--no-ff", "--no-edit", "topic")
    repo.kernelwatch("compare", base, "HEAD", expect=1)
    (case,) = repo.report()["cases"]
    assert case["to_bisect"] in (repo.folder / ".asv/reports/latest.md").read_text()
    assert f"Bisection names {guilty[:10]} " in repo.kernelwatch(*shlex.split(case["to_bisect"])[1:])


def test_a_spent_budget_leaves_the_edit_named_with_the_command_for_the_rest(repo, tmp_path):
    repo.configure(
        """
        import toy
        class Double(_Toy):
            def kernel(self, x, y): toy.double(x, y)
        class Late(_Toy):
            def kernel(self, x, y): toy.wait(); super().kernel(x, y)
        """
    )
    base, reached = repo.commit("def double(x, y): y[:] = 2 * x\ndef wait(): pass\n"), tmp_path / "reached"
    waiting = f"import time\ndef wait(): open({str(reached)!r}, 'w'); time.sleep(50)\n"
    repo.commit(f"def double(x, y): y[:] = 3 * x\n{waiting}")
    gate = start(repo.folder, "kernelwatch", "compare", base, "HEAD", "--budget", "999", HOME=repo.home)
    while not reached.exists() and gate.poll() is None:
        time.sleep(0.1)
    gate.send_signal(signal.SIGALRM)  # as the budget's timer does
    output = finish(gate).stdout
    assert "y[:] = 2 * x` became `def double(x, y): y[:] = 3 * x`" in output
    assert "It was not profiled, since the budget ran out." in output
    assert "look further: kernelwatch explain " in output


def test_a_search_that_the_budget_cuts_short_says_so(repo, tmp_path):
    repo.configure("class Double(_Toy):\n    def kernel(self, x, y): import toy; toy.double(x, y)\n")
    base, reached = repo.commit(), tmp_path / "reached"
    repo.commit(f"import time\ndef double(x, y): open({str(reached)!r}, 'w'); time.sleep(50)\n")
    search = start(repo.folder, "kernelwatch", "explain", base, "HEAD", "--budget", "999", HOME=repo.home)
    wait_until(reached.exists)
    search.send_signal(signal.SIGALRM)  # as the budget's timer does
    result = finish(search)
    assert result.returncode == 3
    assert "the budget of 999 s ran out" in result.stdout and "Nothing was found" not in result.stdout
