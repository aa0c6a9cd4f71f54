"""A plain benchmark cannot look fast by describing its work: that is timed, or is found undone."""

import json
import subprocess
import sys
from pathlib import Path

import asv_runner
import pytest

from kernelwatch.worker.sources.plain import asv_runner_patches
from support.projects import write
from support.pythons import find_python

LIBRARY = """
    import io, itertools, sqlite3, time

    def work(*_):
        time.sleep(0.01)

    def generator():
        yield work()

    async def async_generator():
        yield work()

    async def coroutine():
        work()

    class Iterator:
        left = 1
        def __iter__(self): return self
        def __next__(self):
            if not self.left:
                raise StopIteration
            self.left = work()

    def expression(): return (work() for _ in [0])
    def mapped(): return map(work, [0])
    def chained(): return itertools.starmap(work, [()])
    def wrapped(): return generator()

    def cursor():
        work()
        return sqlite3.connect(":memory:").execute("select 1")

    def holder():
        work()
        return io.StringIO(), {"numbers": (each for each in [0])}.keys()

    def pair(): return 1, generator()

    def finished():
        return iter([work()])
"""
LAZY = ["generator", "async_generator", "coroutine", "Iterator", "expression", "mapped", "chained", "wrapped"]
DROPPED = {
    **{f"dropped_{name}": f"lib.{name}()" for name in LAZY},
    "pair": "lib.pair()",
    "assigned": "_ = lib.mapped()",
    "kept": "self.result = lib.mapped()",
    "asserted": "rows = lib.generator(); assert rows",
    "in_a_loop": "for _ in range(3): lib.generator()",
    "in_a_list": "[lib.generator() for _ in range(3)]",
    "through_a_helper": "helper(lib.mapped)",
    "mapped_in_a_list": "[lib.mapped() for _ in range(3)]",
    "mapped_asserted": "assert lib.mapped()",
    "endless": "return lib.itertools.count()",
    "after_other_work": "sum(each for each in range(9999)); lib.generator()",
}
TIMED = {
    **{f"returned_{name}": f"return lib.{name}()" for name in LAZY},
    "in_a_tuple": "return 1, lib.generator()",
    "yields": "yield lib.work()",
    "consumed": "rows = lib.mapped(); list(rows)",
    "consumed_elsewhere": "self.rows = lib.mapped(); self.consume()",
    "first_only": "next(lib.generator())",
    "looped_over": "for _ in zip(lib.generator(), range(9)): pass",
    "unused_argument": "lib.work(each for each in [0])",
    **{name: f"lib.{name}()" for name in ("cursor", "holder", "finished")},
}
SUITE = """
import lib

def helper(function):
    return function()

async def time_yields_asynchronously():
    yield lib.work()

async def time_drops_asynchronously():
    lib.generator()

def time_making():
    lib.generator()
    return lib.itertools.count()
time_making.drains_iterators = False

def time_once(calls=[]):
    calls.append(1 / (not calls))

class Suite:
    def consume(self):
        list(self.rows)
""" + "".join(f"    def time_{name}(self):\n        {body}\n" for name, body in (DROPPED | TIMED).items())
# In the place of asv's script, with all benchmarks in one process.
SCRIPT = """
    import json, os, sys
    from asv_runner import run
    found = {}
    for name in sys.argv[1:]:
        how = {"number": 1, "repeat": 1, "warmup_time": 0, "min_run_count": 1}
        benchmark = run.get_benchmark_from_name(os.path.abspath("benchmarks"), f"plain.{name}", how)
        benchmark.do_setup()
        try:
            found[name] = benchmark.do_run()["samples"][0]
            if name != "time_once":
                mends = sys.modules["kernelwatch_patches.lazy_results"]
                with mends.finding_lazy_results(benchmark, os.path.abspath("benchmarks")) as unused:
                    benchmark.func()
                found[name] = f"{unused[0]} is never run" if unused else found[name]
        except Exception as error:
            found[name] = str(error)
    print(json.dumps(found))
"""


@pytest.mark.parametrize("version", [None, "3.8", "3.10", "3.12", "3.13"])
def test_lazy_work_is_timed_or_found(tmp_path, version):
    python = find_python(version) if version else sys.executable
    for name, text in {
        "lib": LIBRARY,
        "benchmarks/__init__": "",
        "benchmarks/plain": SUITE,
        "script": SCRIPT,
    }.items():
        write(tmp_path / f"{name}.py", text)
    (tmp_path / "asv_runner").symlink_to(Path(asv_runner.__file__).parent)
    timed = [*(f"Suite.time_{name}" for name in TIMED), "time_yields_asynchronously"]
    dropped = [*(f"Suite.time_{name}" for name in DROPPED), "time_drops_asynchronously"]
    done = subprocess.run(
        [python, "-B", asv_runner_patches.__file__, *timed, *dropped, "time_making", "time_once"],
        cwd=tmp_path,
        env={"KERNELWATCH_ASV_SCRIPT": "script.py", "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr
    found = json.loads(done.stdout)
    assert {name: found[name] for name in timed if isinstance(found[name], str) or found[name] < 0.01} == {}
    assert [name for name in dropped if "is never run" not in str(found[name])] == []
    assert found["Suite.time_dropped_generator"].startswith("the generator made at plain.py:")
    assert isinstance(found["time_making"], float)
    assert isinstance(found["time_once"], float)
