"""Changes that must not pass although no case is measured as slower, through the real commands."""

import pytest

from support.projects import write
from support.repositories import RIGHT

pytestmark = pytest.mark.slow

CLASSES = """
class Double(_Toy):
    def kernel(self, x, y):
        self.require("toy").double(x, y)
"""


def test_a_suite_that_imports_on_neither_commit_gives_no_verdict_whatever_is_accepted(repo):
    repo.configure(CLASSES)
    write(repo.folder / "benchmarks/__init__.py", "import absent")
    repo.commit()
    output = repo.kernelwatch("compare", "main", "--accept", ".", expect=3)
    assert "imports on neither commit" in output and "Kernelwatch-Accept" not in output


def test_a_module_that_imports_on_neither_commit_is_no_decrease(repo):
    repo.configure(CLASSES, threshold=0.9)
    write(repo.folder / "benchmarks/optional.py", "import absent")
    repo.commit()
    output = repo.asv("continuous", "main", "main", "--bench", "double", expect=1)
    assert "(base fails too)" in output and "PERFORMANCE DECREASED" not in output


def test_a_case_that_does_not_fit_in_memory_is_not_cleared_and_kept_memory_is_shown(repo):
    huge = "class Huge(_Toy):\n    params = (['cpu/numpy'], ['float64'], ['1000000000000'])"
    repo.configure(f"{CLASSES}\n{huge}", threshold=0.9)
    repo.commit()
    keeping = "kept = []\ndef double(x, y):\n    kept or kept.append(b'x' * 100_000_000)\n    y[:] = 2 * x"
    write(repo.folder / "toy/__init__.py", keeping)
    output = repo.kernelwatch("compare", "main", expect=3)
    assert "huge_1000000000000_float64_cpu_numpy: not cleared: needs" in output
    assert "double_100_float64_cpu_numpy: its peak memory went from 0 MB to 100 MB" in output


def test_a_kernel_that_is_wrong_only_in_a_later_process_is_wrong(repo, tmp_path):
    repo.configure(CLASSES, threshold=0.9)
    repo.commit()
    counting = (
        f"with open({str(tmp_path / 'count')!r}, 'ab') as log: log.write(b'.'); N = 2 + (log.tell() == 3)"
    )
    write(repo.folder / "toy/__init__.py", f"{counting}\ndef double(x, y): y[:] = N * x")
    assert "wrong: in another process" in repo.kernelwatch("compare", "main", expect=1)


def test_a_new_argument_does_not_let_a_change_rewrite_its_reference(repo):
    repo.configure(CLASSES, threshold=0.9)
    repo.commit()
    edited = CLASSES.replace("(x, y)\n", "(x, y, True)\n") + "    def reference(self, x): return {'y': 3 * x}"
    repo.configure(edited, threshold=0.9)
    write(repo.folder / "toy/__init__.py", "def double(x, y, fast): y[:] = 3 * x")
    assert "its result differs from base's" in repo.kernelwatch("compare", "main", expect=1)


PLAIN = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import toy
try:
    from tools.helpers import N
except ImportError:
    N = 1
ROOT = Path(__file__).parents[1]

def time_rows(): [toy.rows() for _ in range(3)]
def time_pool():
    with ThreadPoolExecutor(1) as pool: pool.map(abs, [N])

class Downloaded:
    def setup(self):
        if not (ROOT / "data/input").exists(): raise NotImplementedError
    def track_it(self): return len((ROOT / "data/input").read_bytes())

class Planned:
    def setup_cache(self): (ROOT / "local/plan").write_text(str(toy.PLAN))
    def track_it(self): return int((ROOT / "local/plan").read_text())

class Inside(_Toy):
    def kernel(self, x, y): self.require("benchmarks.kernels").double(x, y)
"""


def test_neither_lazy_results_nor_untracked_or_shared_files_hide_a_change(repo):
    repo.configure(PLAIN, threshold=0.9)
    for name, text in {"tools/__init__.py": "", "tools/helpers.py": "N = 2", "notes": ""}.items():
        write(repo.folder / name, text)
    write(repo.folder / ".gitignore", ".asv\n__pycache__\nlocal\n")
    write(repo.folder / "benchmarks/kernels.py", RIGHT)
    repo.commit("PLAN = 1\ndef rows(): return list(map(abs, range(99)))")
    write(repo.folder / "toy/__init__.py", "PLAN = 5\ndef rows(): return map(abs, range(99))")
    write(repo.folder / "benchmarks/kernels.py", f"import time\n{RIGHT}    time.sleep(0.001)")
    (repo.folder / "notes").unlink()
    for name in ("data/input", "local/plan", "notes/first"):
        write(repo.folder / name, "0")
    output = repo.kernelwatch("compare", "main", expect=1)
    assert repo.verdicts() == {
        "toy.time_rows": "failed",
        "toy.time_pool": "unchanged",
        "toy.Downloaded.track_it": "new",
        "toy.Planned.track_it": "slower",
        "inside_100_float64_cpu_numpy": "slower",
    }
    assert "is never run, so its work is not timed" in output and "base lacks data/input" in output
    assert (repo.folder / "local/plan").read_text() == "0"

    write(repo.folder / "pyproject.toml", "broken [")
    assert "cannot read pyproject.toml" in repo.kernelwatch("compare", "main", expect=2)
