"""A lock that a process keeps until it ends stands in for a device's memory."""

import pytest

from support.projects import write

pytestmark = pytest.mark.slow

KERNEL = """
import fcntl, time
held = []
def work():
    if not held:
        held.append(open({lock!r}, "w"))
        fcntl.flock(held[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
    time.sleep({seconds})  # {comment}
"""


def test_a_comment_passes_and_a_slowdown_does_not(repo, tmp_path):
    def commit(seconds, comment):
        repo.commit(KERNEL.format(lock=str(tmp_path / "gpu"), seconds=seconds, comment=comment))

    repo.configure("", threshold=0.25)
    write(repo.folder / "benchmarks/toy.py", "import toy\ndef time_work(): toy.work()")
    commit(0.004, "one")
    commit(0.004, "another")
    repo.asv("continuous", "HEAD")
    assert repo.verdicts() == {"toy.time_work": "unchanged"}
    commit(0.02, "another")
    output = repo.asv("continuous", "HEAD", expect=1)
    assert repo.verdicts() == {"toy.time_work": "slower"}
    (mention,) = (line for line in output.splitlines() if "BlockingIOError" in line)
    assert mention.startswith("1 noted: ran one process at a time")
