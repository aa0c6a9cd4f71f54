"""The gate in a project that has only added the plugin line."""

import json

import pytest

from support.projects import write

pytestmark = pytest.mark.slow

SUITE = """
    import fcntl, os, time
    from asv_runner.benchmarks.mark import SkipNotImplemented
    import toy

    class Cached:
        params = ["same", "slow", "skip"]
        def setup_cache(self):
            open("made-here", "w").close()
            return toy.DELAYS
        def setup(self, delays, name):
            assert os.path.exists("made-here")
            if name == "skip":
                raise NotImplementedError
            self.once = [delays[name]]
        def time_sleep(self, delays, name):
            time.sleep(self.once.pop())  # fails unless setup runs before every call

    class FromTheCommit:
        params = toy.METHODS
        def track_length(self, method): return len(method)

    class Polluter:
        def time_first(self): toy.spoilt = time.sleep(0.002)
        def time_second(self):
            assert not hasattr(toy, "spoilt")
            time.sleep(0.002)

    class Exclusive:
        def setup(self):
            self.lock = open(__file__)
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        def teardown(self): self.lock.close()
        def time_locked(self): time.sleep(0.002)

    def time_hang(): time.sleep(toy.HANG)
    time_hang.timeout = 0.5
    def time_unsupported(): raise SkipNotImplemented("not here")
    def track_count(): return toy.COUNT
    def peakmem_bytes(): b"x" * toy.COUNT
"""
BASE = "DELAYS = {'same': .002, 'slow': .002}; METHODS = ['old', 'kept']; HANG = 0.001; COUNT = 10**6"
HEAD = "DELAYS = {'same': .002, 'slow': .01}; METHODS = ['kept', 'newer']; HANG = 99; COUNT = 3 * 10**7"


def test_a_plain_suite_runs_under_asvs_own_rules(repo):
    repo.configure("", threshold=0.25)
    write(repo.folder / "benchmarks/toy.py", SUITE)
    write(repo.folder / "benchmarks/later.py", "from toy import added\ndef time_added(): pass")
    write(repo.folder / "benchmarks/earlier.py", "from toy import removed\ndef time_removed(): pass")
    repo.commit(BASE + "; removed = 1")
    repo.commit(HEAD + "; added = 1")
    repo.asv("continuous", "HEAD", expect=1)
    assert repo.verdicts() == {
        "toy.Cached.time_sleep('same')": "unchanged",
        "toy.Cached.time_sleep('slow')": "slower",
        "toy.Cached.time_sleep('skip')": "skipped",
        "toy.FromTheCommit.track_length('old')": "missing",
        "toy.FromTheCommit.track_length('kept')": "unchanged",
        "toy.FromTheCommit.track_length('newer')": "new",
        "toy.Polluter.time_first": "unchanged",
        "toy.Polluter.time_second": "unchanged",
        "toy.Exclusive.time_locked": "unchanged",
        "toy.time_hang": "failed",
        "toy.time_unsupported": "skipped",
        "toy.track_count": "slower",
        "toy.peakmem_bytes": "slower",
        "later.time_added": "new",
        "earlier.time_removed": "failed",
    }


def test_asvs_default_build_shares_the_dependencies_and_says_when_they_change(repo, tmp_path):
    def commit(dependency, seconds):
        write(
            repo.folder / "pyproject.toml",
            f"[project]\nname='toy'\nversion='1'\ndependencies=['{dependency}']",
        )
        repo.commit(f"import six, time\ndef work(): time.sleep({seconds})")

    config = {
        "version": 1,
        "project": "toy",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "virtualenv",
    }
    config |= {"plugins": [".kernelwatch.asv_plugin"], "env_dir": str(tmp_path / "env")}
    write(repo.folder / "asv.conf.json", json.dumps(config))
    write(repo.folder / "benchmarks/__init__.py", "def timeraw_work(): return 'toy.work()', 'import toy'")
    commit("six", 0.05)
    commit("six>=1.16", 0.005)
    output = repo.asv("continuous", "HEAD")
    assert repo.verdicts() == {"timeraw_work": "faster"}
    assert "edits the dependency on six, but both sides shared one version" in output
    assert len(list((tmp_path / "env").glob("**/site-packages/six.py"))) == 1
