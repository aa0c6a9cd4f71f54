"""`asv run` under `paired_history`. The kernels wait, so their times hold on a busy machine."""

import json
import signal

import pytest

from support.projects import finish, write

pytestmark = pytest.mark.slow

CLASSES = """
class Waits(_Toy):
    version = "{version}"

    def setup(self, *params):
        super().setup(*params)
        self.kernel = self.require("toy.waits").double
"""
PLAIN = """
class Plain:
    def setup(self):
        from toy.plain import wait
        self.wait = wait

    def time_wait(self):
        self.wait()
"""
WAIT = """import time

def wait():
    end = time.perf_counter() + {}
    while time.perf_counter() < end: pass
"""
DOUBLE = "\ndef double(x, y):\n    wait()\n    y[:] = 2 * x\n"
WAITS = "toy.Waits.time_forward('cpu/numpy', 'float64', '100')"


@pytest.fixture
def story(repo):
    class Story:
        def configure(self, version=1, more=""):
            # A wide threshold is settled in the fewest pairs.
            repo.configure(CLASSES.format(version=version) + more, paired_history=True, threshold=0.2)

        def commit(self, ticks, remark=""):
            # A longer wait would outlast its time slice on a busy machine.
            write(repo.folder / "toy/waits.py", WAIT.format(ticks / 5000) + DOUBLE + remark)
            return repo.commit("")

        def run(self, commit, **variables):
            self.output = repo.asv("run", f"{commit}^!", **variables)
            return self.paired(commit).get(WAITS)

        def paired(self, commit):
            return repo.stored(f"*/{commit[:8]}-*.kernelwatch").get("paired", {})

    Story().configure()
    return Story()


def about(ratio):
    return pytest.approx(ratio, rel=0.08)


def ratio_of(point, key="ratios"):
    return point[key]["host"]["ratio"]


def test_a_plain_history_goes_on_paired_and_every_case_is_timed_on_every_commit(repo, story):
    write(repo.folder / "toy/plain.py", WAIT.format(0.001))
    first = story.commit(2)
    assert story.run(first, KERNELWATCH_PAIRED_HISTORY=0) is None

    story.configure(more=PLAIN)
    slower = story.commit(3)
    point = story.run(slower)
    assert (point["anchor"], ratio_of(point)) == (first, about(1.5))
    assert point["ratios"]["host"]["low"] < ratio_of(point) < point["ratios"]["host"]["high"]
    assert story.paired(slower)["toy.Plain.time_wait"]["anchor"] == slower  # a new case is its own

    write(repo.folder / "toy/plain.py", WAIT.format(0.0005))
    faster = repo.commit_all()
    untouched = story.run(faster)
    assert (untouched["same_as"], ratio_of(untouched)) == (None, about(1.5))
    assert untouched["ratios"] != point["ratios"]
    assert repo.values(faster, "Waits.time_forward") != repo.values(slower, "Waits.time_forward")
    assert ratio_of(story.paired(faster)["toy.Plain.time_wait"]) == about(0.5)

    repo.kernelwatch("regressions", "--save-json", ".asv/causes.json", expect=1)
    (cause,) = json.loads((repo.folder / ".asv/causes.json").read_text())
    assert (cause["commits"], cause["cases"]) == ([slower], ["waits_100_float64_cpu_numpy"])


def test_commits_out_of_order_share_an_anchor_and_a_raised_version_gets_its_own(story):
    earlier, later = story.commit(2), story.commit(4)
    story.run(later)
    point = story.run(earlier)
    assert (point["anchor"], ratio_of(point)) == (later, about(0.5))

    story.configure(version=2)
    raised = story.commit(4)
    point = story.run(raised)
    assert (point["anchor"], point["origin"], point["same_as"]) == (raised, raised, None)


@pytest.mark.parametrize("loss", ["rewritten", "does not build", "cannot run"])
def test_a_lost_anchor_is_replaced_through_a_careful_link(repo, story, loss):
    anchor = story.commit(2)
    story.run(anchor)
    if loss == "rewritten":
        repo.git("checkout", "--orphan", "other")
    write(repo.folder / "toy/newer.py", "")
    bridge = story.commit(3)
    assert story.run(bridge)["anchor"] == anchor
    if loss == "rewritten":
        repo.git("branch", "--force", "--move", "main")
        repo.git("reflog", "expire", "--expire=now", "--all")
        repo.git("gc", "--prune=now")
    elif loss == "does not build":
        config = json.loads((repo.folder / "asv.conf.json").read_text())
        config["install_command"].append("python toy/newer.py")
        write(repo.folder / "asv.conf.json", json.dumps(config))
    else:
        story.configure(more="        self.require('toy.newer')\n")

    moved = story.commit(6)
    point = story.run(moved)
    assert (point["anchor"], point["origin"], ratio_of(point, "link")) == (moved, anchor, about(3))
    assert point["pairs"] >= 12 and anchor[:10] in point["moved"] and "is now the anchor" in story.output
    point = story.run(story.commit(3, "# again"))
    assert (point["anchor"], point["moved"], ratio_of(point) * ratio_of(point, "link")) == (
        moved,
        None,
        about(1.5),
    )


def test_an_anchor_that_is_gone_with_nothing_to_link_starts_a_new_series(repo, story):
    story.run(story.commit(2))
    story.commit(3)
    repo.git("checkout", "--orphan", "other")
    rewritten = repo.commit_all()
    repo.git("branch", "--force", "--move", "main")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")
    point = story.run(rewritten)
    assert (point["anchor"], point["origin"]) == (rewritten, rewritten)
    assert "a new series starts" in " ".join(story.output.split())


def test_a_wrong_commit_gets_no_ratio_and_leaves_the_anchor_where_it_is(repo, story):
    anchor = story.commit(2)
    story.run(anchor)
    wrong = story.commit(2, "    y += 1\n")
    repo.asv("run", f"{wrong}^!", expect=2)
    assert story.paired(wrong) == {}
    assert story.run(story.commit(2))["anchor"] == anchor


def test_a_commit_that_fails_only_in_a_pair_does_not_cost_the_anchor(repo, story):
    anchor = story.commit(2)
    story.run(anchor)
    assert story.run(story.commit(4, "    assert '/sides/' not in __file__\n")) is None
    assert "gets no ratio" in " ".join(story.output.split())
    assert "waits_100_float64_cpu_numpy" in repo.kernelwatch("regressions", expect=3)
    point = story.run(story.commit(4))
    assert (point["anchor"], ratio_of(point)) == (anchor, about(2))


def test_an_interrupted_pairing_is_undecided_until_any_way_of_resuming_has_finished_it(repo, story):
    def interrupt(how, *arguments):
        process = repo.start_asv("run", *arguments, PYTHONUNBUFFERED=1)
        assert any("beside the anchor" in line for line in process.stdout)
        process.send_signal(how)
        finish(process)
        assert "its run is unfinished" in repo.kernelwatch("regressions", expect=3)

    story.run(story.commit(2))
    slower = story.commit(6)
    interrupt(signal.SIGKILL, "main^!")
    interrupt(signal.SIGTERM, "--skip-existing", "main^!")
    interrupt(signal.SIGINT, "--skip-existing-commits", "main^!")
    story.run(story.commit(6))
    repo.asv("run", "NEW")  # which asv would end at the newer commit
    assert ratio_of(story.paired(slower)[WAITS]) == about(3)
    assert f"slower at {slower[:8]}" in repo.kernelwatch("regressions", expect=1)
    assert "No commit hashes selected" in repo.asv("run", "NEW", expect=1)


def test_a_damaged_anchor_starts_no_new_series_and_a_second_mode_replaces_nothing(repo, story):
    anchor = story.commit(2)
    story.run(anchor)
    files = {path: path.read_bytes() for path in repo.folder.glob(f".asv/results/*/{anchor[:8]}-*")}
    for path in files:
        path.write_text("")
    slower = story.commit(4)
    assert story.run(slower) is None
    for path, content in files.items():
        path.write_bytes(content)
    repo.asv("run", "--skip-existing", "main^!")
    assert ratio_of(story.paired(slower)[WAITS]) == about(2)

    warm = repo.stored(f"*/{slower[:8]}-*.json")["results"]
    repo.asv("run", "main^!", KERNELWATCH_COLD_CACHE=1)
    assert repo.stored(f"*/{slower[:8]}-*[0-9].json")["results"] == warm
    cold = repo.stored(f"*/{slower[:8]}-*+cold.kernelwatch")
    assert (cold["paired"][WAITS]["version"], cold["unfinished"]) == ("1+cold", [])
    assert cold["software"]["numpy"] == cold["cases"]["waits_100_float64_cpu_numpy"]["libraries"]["numpy"]
    assert "Checking and timing" not in repo.asv("run", "--skip-existing", "main^!", KERNELWATCH_COLD_CACHE=1)
    assert f"slower at {slower[:8]}" in repo.kernelwatch("regressions", expect=1)


def test_environments_that_share_a_folder_each_get_the_project(repo, story):
    config = json.loads((repo.folder / "asv.conf.json").read_text())
    write(
        repo.folder / "asv.conf.json", json.dumps(config | {"matrix": {"env_nobuild": {"MODE": ["a", "b"]}}})
    )
    repo.asv("run", "--parallel", "2", f"{story.commit(2)}^!")
    stored = [json.loads(path.read_text()) for path in repo.folder.glob(".asv/results/*/*-*.kernelwatch")]
    assert [list(each["paired"]) for each in stored] == [[WAITS]] * 2
