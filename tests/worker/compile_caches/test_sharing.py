"""Who finds whose files in the folders that the libraries are told to use."""

import sys
from collections import defaultdict

import pytest

from support.projects import write

pytestmark = pytest.mark.slow

TUNERS = ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"]
BENCHMARKS = f"""
    import toy

    def visit():
        for name in {[*TUNERS, "TORCH_EXTENSIONS_DIR"]}:
            os.makedirs(folder := os.environ[name], exist_ok=True)
            with open(os.environ["LOG"], "a") as log:
                print(name, toy.COMMIT, *sorted(os.listdir(folder)), file=log)
            open(f"{{folder}}/{{toy.COMMIT}}", "w").close()

    def track_plain(case):
        return visit() or 1
    track_plain.params = [1, 2]

    class Classy(_Toy):
        params = (["cpu/numpy"], ["float64"], ["10", "20"])
        arrays, shares_process = "numpy", False
        def setup(self, *params):
            super().setup(*params)
            visit()
"""


@pytest.fixture
def visits(repo, tmp_path):
    """Runs a command of asv's. For each variable, who came and whose files were there."""
    repo.configure(BENCHMARKS, threshold=0.99)
    repo.commit("")
    repo.commit("COMMIT = 'base'"), repo.commit("COMMIT = 'head'")

    def run(command, *arguments):
        write(log := tmp_path / "log", "")
        code = 3 if command == "continuous" else 0  # one pair clears nothing
        repo.asv(command, "-E", f"existing:{sys.executable}", "--quick", *arguments, LOG=log, expect=code)
        found = defaultdict(list)
        for name, *commits in map(str.split, log.read_text().splitlines()):
            found[name].append(tuple(commits))
        for name in TUNERS:
            assert len(found[name]) >= 8 and set(found[name]) == {("base",), ("head",)}
        return set(found["TORCH_EXTENSIONS_DIR"])

    return run


def test_a_comparison_shares_no_tuning_and_an_extension_only_within_its_side(visits):
    kept = {("base", "base"), ("head", "head")}
    assert visits("continuous", "HEAD~", "HEAD") == {("base",), ("head",), *kept}
    assert visits("continuous", "HEAD~", "HEAD") == kept


@pytest.mark.parametrize("method", ["forkserver", pytest.param("spawn", marks=pytest.mark.long)])
def test_nor_does_the_history(visits, method):
    found = visits("run", f"--launch-method={method}", "HEAD~2..HEAD")
    assert found == {("base",), ("head",), ("base", "base"), ("head", "head")}
