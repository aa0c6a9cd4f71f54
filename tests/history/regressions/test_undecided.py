"""`kernelwatch regressions` exits 0 only if it has cleared the newest result of every case."""

import json
import math
from dataclasses import asdict

import pytest

from kernelwatch.verdicts.statistics import Estimate
from scripts.site_figures.generated import Reading
from support.projects import kernelwatch
from support.sites import data_of, publish, small_history

LAST = 7


def regressions(folder, expect):
    done = kernelwatch(folder, "regressions", "--save-json", "causes.json", "--save-markdown", "causes.md")
    assert done.returncode == expect, done.stdout + done.stderr
    assert ("No open regressions" in done.stdout + (folder / "causes.md").read_text()) == (expect == 0)
    return done.stdout


def file_of(generated, commit, suffix):
    (path,) = generated.results.glob(f"box/{commit[:8]}-*{suffix}")
    return path


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def asv_name(workload):
    return f"suite.{workload.title()}.time_forward('cpu/numpy', 'float32', '100')"


def test_each_case_that_is_not_cleared_is_named_with_its_reason(tmp_path):
    newest = {
        "calm": Reading(ratio=1.03),
        "noisy": Reading(ratio=1.0),
        "unpaired": Reading(),
        "unfinished": Reading(status="absent"),
        "lost": Reading(status="absent"),
        "coarse": Reading(ratio=1.0, error=1e-3),
        "spike": Reading(5e-3),
        "plain": Reading(1.08e-3),
    }

    def reading(position, machine, case):
        is_paired = case.workload not in ("spike", "plain")
        return newest[case.workload] if position == LAST else Reading(ratio=1.0 if is_paired else None)

    def spoil(details):
        details["paired"][asv_name("noisy")]["ratios"]["host"] = asdict(Estimate.of(math.log(1.04), 0.04))
        details |= {"unfinished": [asv_name("unfinished"), "suite.time_retired"], "shards": ["1/2"]}

    generated, commits = small_history(tmp_path, LAST + 1, reading, list(newest))
    edit(file_of(generated, commits[LAST], ".kernelwatch"), spoil)
    *entries, headline = regressions(tmp_path, 3).split("\n\n")
    reasons = {entry.split("cases:")[1].split("_")[0].strip(): entry for entry in entries}
    assert headline == "No verdict: 6 cases undecided.\n"
    for workload, reason in {
        "noisy": "does not rule out",
        "unpaired": "no ratio",
        "unfinished": "run is unfinished",
        "lost": "shard 2/2 left no results",
        "coarse": "less accurate",
        "spike": "5.00x",
    }.items():
        assert reason in reasons[workload]
    publish(tmp_path)
    assert len(data_of(tmp_path / ".asv/html")["doubts"]) == 6


def test_a_slowdown_stays_undecided_when_its_anchors_file_is_gone(tmp_path):
    generated, commits = small_history(tmp_path, 2, lambda at, *_: Reading(ratio=1.0 + 4 * at))
    file_of(generated, commits[0], ".json").unlink()
    assert "its anchor" in regressions(tmp_path, 3)


@pytest.mark.parametrize(
    ("position", "suffix", "damage"),
    [
        (1, ".json", lambda text: text[:300]),
        (0, ".json", lambda text: ""),
        (1, ".json", lambda text: text.replace('"commit_hash": "', '"commit_hash": "x')),
        (1, ".kernelwatch", lambda text: f"<<<<<<< HEAD\n{text}\n=======\n>>>>>>> theirs\n"),
        (None, "machine.json", lambda text: "[]"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, position, suffix, damage):
    generated, commits = small_history(tmp_path, 2, lambda at, *_: Reading(ratio=1.0 + 4 * at))
    path = (
        generated.results / "box" / suffix
        if position is None
        else file_of(generated, commits[position], suffix)
    )
    path.write_text(damage(path.read_text()))
    assert path.name in regressions(tmp_path, 2)
    assert path.name in (tmp_path / "causes.md").read_text()


@pytest.mark.parametrize("update", ["driver", "package"])
def test_an_update_that_slows_the_anchor_too_is_a_cause_of_its_own(tmp_path, update):
    def reading(position, machine, case):
        slowed = {"hit": position >= 4, "undone": 4 <= position < LAST, "drift": position >= 2}
        seconds = 1e-3 * (1.5 if slowed.get(case.workload) else 1)
        ratio = 1.5 if case.workload == "edited" and position >= 4 else 1.0
        return Reading(
            seconds * ratio, ratio=ratio, driver="2.0" if update == "driver" and position >= 4 else "1.0"
        )

    generated, commits = small_history(tmp_path, LAST + 1, reading, ["hit", "undone", "drift", "edited"])
    for position, commit in enumerate(commits if update == "package" else ()):
        software = {"software": {"einops": "2.0" if position >= 4 else "1.0"}}
        edit(file_of(generated, commit, ".kernelwatch"), lambda details: details.update(software))  # noqa: B023
    assert "from 1.0 to 2.0" in regressions(tmp_path, 1)
    causes = json.loads((tmp_path / "causes.json").read_text())
    found = {each["kind"]: (each["cases"], each["commits"], each["ratio"]) for each in causes}
    assert found == {
        kind: ([f"{workload}_100_float32_cpu_numpy"], [commits[4]], pytest.approx(1.5))
        for kind, workload in (("environment", "hit"), ("slower", "edited"))
    }
    publish(tmp_path)
