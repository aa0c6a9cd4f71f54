"""A change that edits the suite or the settings along with a kernel is judged as base would judge it."""

import pytest

from support.projects import write

pytestmark = pytest.mark.slow

RIGHT, WRONG = "y[:] = 2 * x", "y[:] = 2.5 * x"
REFERENCE = "def reference(self, x): return {'y': 2.5 * x}"
WITH_FACTOR = "def kernel(self, x, y): getattr(self.require('toy'), self.workload)(x, y, 2)"
FROM_A_FILE = (
    "def reference(self, x): return {'y': x * float((Path(__file__).parents[1] / 'factor').read_text())}"
)
# What head does to the kernel and to its class (None deletes it), and the verdict.
EDITS = {
    "untouched": (RIGHT, "pass", "unchanged"),
    "deleted": (WRONG, None, "wrong"),
    "skipped": (WRONG, "def setup(self, *params): raise NotImplementedError", "wrong"),
    "untagged": (WRONG, "tags = ['ungated']", "wrong"),
    "out_of_preset": (WRONG, "presets = {'default': {'size': []}}", "wrong"),
    "loosened": (WRONG, "tolerance = 2e15", "wrong"),
    "new_reference": (WRONG, REFERENCE, "wrong"),
    "outside_reference": (WRONG, FROM_A_FILE, "wrong"),
    "lowered": (WRONG, f"version = '0'\n    {REFERENCE}", "wrong"),
    "raised": (WRONG, f"version = '2'\n    {REFERENCE}", "new"),
    "raised_and_wrong": (WRONG, "version = '2'", "wrong"),
    "class_broken": (RIGHT, REFERENCE, "wrong"),
    "class_deleted": (RIGHT, None, "unchanged"),
    "both_deleted": (None, None, "missing"),
    "signature": ("y[:] = factor * x", WITH_FACTOR, "unchanged"),
    "signature_and_wrong": ("y[:] = factor + x", WITH_FACTOR, "wrong"),
    "raises": ("raise ValueError", "def kernel(self, x, y): y[:] = 2 * x", "failed"),
    "added": (RIGHT, "pass", "new"),
    "added_wrong": (WRONG, "pass", "wrong"),
}


def commit(repo, edits, factor, **settings):
    classes = "from pathlib import Path\nclass _Each(_Toy):\n"
    classes += "    def kernel(self, x, y): getattr(self.require('toy'), self.workload)(x, y)\n"
    kernels = ""
    for name, (kernel, members, *_) in edits.items():
        if members:
            classes += f"class C{name}(_Each):\n    workload = {name!r}\n    {members}\n"
        if kernel:
            kernels += f"def {name}(x, y{', factor' * ('factor' in kernel)}): {kernel}\n"
    repo.configure(classes, **settings)
    write(repo.folder / "factor", factor)
    return repo.commit(kernels)


def test_base_judges_until_the_change_is_accepted(repo):
    before = {name: (RIGHT, "pass") for name in EDITS if not name.startswith("added")}
    base = commit(repo, before | {"outside_reference": (RIGHT, FROM_A_FILE)}, "2")
    commit(repo, EDITS, "2.5", shard="1/9", threshold=0.9, stock=True, memory_gb=1e-9)
    output = repo.asv("continuous", base, "HEAD", "--quick", expect=1)

    cases = {case["name"].partition("_100_")[0]: case for case in repo.report()["cases"]}
    # A quick comparison clears a right kernel only if one pair shows that it is the same.
    assert {name: case["verdict"].replace("inconclusive", "unchanged") for name, case in cases.items()} == {
        name: verdict for name, (*_, verdict) in EDITS.items()
    }
    assert {case["threshold"] for case in cases.values()} == {0.05}
    assert [name for name, case in cases.items() if case["accepted"]] == ["raised"]
    assert "head ran its own class" in cases["signature"]["departure"]
    assert "base's suite ran it" in cases["class_deleted"]["departure"]
    assert "by head's own class" in cases["class_broken"]["reason"]
    assert "memory_gb, shard, stock, threshold in asv.conf.json; base's settings judged" in output

    lines = [line for line in output.splitlines() if line.startswith("Kernelwatch-Accept:")]
    assert lines[0] in (repo.folder / ".asv/reports/latest.md").read_text()
    repo.git("commit", "--allow-empty", "-m", "\n".join(["Mean it", "", *lines, "Kernelwatch-Accept: ("]))
    repo.git("commit", "--allow-empty", "-m", "Go on")
    few = ["--bench", "^(new_reference|both_deleted|raises)_"]
    output = repo.kernelwatch("compare", base, *few)
    assert sorted(repo.verdicts().values()) == ["failed", "missing", "wrong"]
    assert "3 accepted" in repo.report()["headline"]
    assert "wrong (accepted)" in (repo.folder / ".asv/reports/latest.md").read_text()
    assert "accepts nothing" in output

    # A line counts for its own change alone.
    write(repo.folder / "toy/__init__.py", "def new_reference(x, y): pass\ndef raises(x, y): pass")
    repo.kernelwatch(
        "compare", "HEAD", "--name", "new_reference", "--accept", "other", expect=1, KERNELWATCH_MEMORY_GB=1
    )


def test_benchmarks_that_were_written_later_still_measure_old_commits(repo):
    repo.configure("def track_old(): return 1")
    base = repo.commit("SIZE = 1")
    repo.configure("def track_old(): return 2")
    head = repo.commit("SIZE = 3")
    repo.configure("def track_later(): import toy; return toy.SIZE")
    output = repo.kernelwatch("compare", base, head, "--accept", "later")
    assert repo.verdicts() == {"toy.track_later": "slower", "toy.track_old": "unchanged"}
    assert "1 accepted: --accept later" in output
