"""Plain suites, run both ways: whatever stock asv catches or stores, the plugin does too."""

import json
import math
import re

import pytest
from asv.results import iter_results

from support.projects import write

pytestmark = pytest.mark.slow

FEATURES = """
    import time
    from asv_runner.benchmarks.mark import skip_for_params
    import toy

    repeat, rounds, warmup_time, sample_time = 8, 1, 0.002, 0.001

    def setup(*params): toy.is_ready = True

    class Option:
        def setup(self): toy.options["fast"] = True
        def time_switched(self): toy.work()

    class Usual:
        def time_default(self):
            assert toy.is_ready
            toy.work()

    class Cached:
        params = [[(1, 2)], [len, None], [object()]]
        def setup_cache(self): return toy.FACTOR
        def track_product(self, cached, pair, function, thing): return cached * sum(pair)

    class Skips:
        params = [1, 2, 3]
        def setup(self, number):
            if number == 2: raise NotImplementedError
        @skip_for_params([(3,)])
        def track_number(self, number): return number

    def time_first_call(): toy.warm()
    time_first_call.repeat, time_first_call.number, time_first_call.warmup_time = 1, 1, 0

    def timeraw_start(): return "toy.work()", "import toy"
    timeraw_start.repeat = 1
    timeraw_start.warmup_time = 0
    def track_from_zero(): return toy.FACTOR - 1
    def mem_list(): return [0] * 1000 * toy.FACTOR
    def peakmem_bytes(): b"x" * 10**7 * toy.FACTOR
    def time_breaks(): assert toy.FACTOR == 1
    def renamed(): return toy.FACTOR
    renamed.benchmark_name = "elsewhere.track_renamed"
"""
SWITCHES_AT_IMPORT = """
    import toy
    toy.options["fast"] = True
    def time_fast(): toy.work()
    time_fast.repeat, time_fast.rounds, time_fast.warmup_time = 2, 1, 0.001
"""
TOY = """
import functools, time
FACTOR, options = {}, {{}}
def work(): time.sleep(0.002 if options else 0.002 * FACTOR)
warm = functools.cache(lambda: time.sleep(0.02 * FACTOR))
"""
UNAFFECTED = {"a.time_fast", "toy.Option.time_switched", "toy.Skips.track_number(1)"}


def stored(repo, folder):
    """For each commit and benchmark: its parameters, its version, and what kind of value each case has."""

    def kinds(result, name):
        values = result.get_result_value(name, result.get_result_params(name))
        return [value if value is None or "track" in name else "time" for value in values]

    return {
        (result.commit_hash, result.env_name, json.dumps(result.params, sort_keys=True), name): (
            result.get_result_params(name),
            result.benchmark_version[name],
            [
                "skip" if isinstance(each, float) and math.isnan(each) else each
                for each in kinds(result, name)
            ],
        )
        for result in iter_results(str(repo.folder / ".asv" / folder))
        for name in result.get_all_result_keys()
    }


def worse_in(table):
    return set(re.findall(r"^\| [+!] .*\| (\S.*?) *\|$", table, re.MULTILINE))


def test_the_gate_catches_and_stores_what_stock_asv_does(repo):
    repo.configure("", threshold=0.5)
    write(repo.folder / "benchmarks/toy.py", FEATURES)
    write(repo.folder / "benchmarks/a.py", SWITCHES_AT_IMPORT)
    commits = [repo.commit(TOY.format(factor)) for factor in (1, 6)]
    stock = repo.asv("continuous", "--factor", "1.5", "--no-stats", *commits, expect=2, KERNELWATCH_STOCK=1)
    ours = repo.asv("continuous", *commits, expect=1)

    listed = repo.asv("compare", "--factor", "1.5", "--no-stats", *commits, KERNELWATCH_STOCK=1)
    failing = {name for name, verdict in repo.verdicts().items() if verdict in ("slower", "failed")}
    assert len(failing) == 10
    assert failing == worse_in(listed) - UNAFFECTED
    assert failing == worse_in(repo.asv("compare", "--factor", "1.5", "--no-stats", *commits)) - UNAFFECTED
    assert stored(repo, "results") == stored(repo, "results-stock")
    assert "failed" in stock and "failed" in ours
    assert "PERFORMANCE DECREASED" in ours


ORDERLESS = """
    import asyncio, toy
    from kernelwatch import Benchmark

    class Orderless:
        params = list({*"abcdefgh", int, float, str})
        def track_text(self, value): return sum(map(ord, repr(value)))

    def track_set(letters): return len(letters)
    track_set.params = [set("abcdef")]

    class Waits:
        repeat, rounds, warmup_time = 3, 1, 0.001
        async def setup(self): self.loop = asyncio.get_running_loop()
        async def time_sleep(self):
            assert self.loop is asyncio.get_running_loop()
            await asyncio.sleep(toy.SECONDS)

    def time_returned(): return asyncio.sleep(toy.SECONDS)
    time_returned.repeat, time_returned.rounds, time_returned.warmup_time = 3, 1, 0.001

    def track_nothing(value): pass
    track_nothing.params = [[]]

    class Sized(_Toy):
        params = (["cpu/numpy"], ["float64"], list({"1", "2", "3", "4", "5"}))
        def kernel(self, x, y): y[:] = 2 * x + (len(x) == 3)

    class Empty(_Toy):
        params = (["cpu/numpy"], [], ["1"])
"""


def test_cases_go_by_their_values_and_coroutines_are_awaited(repo):
    repo.configure(ORDERLESS, threshold=0.5)
    base, head = (repo.commit(f"SECONDS = {seconds}") for seconds in (0.003, 0.02))

    def by_value(name):
        result = repo.results()[head]
        params = result.get_result_params(f"toy.{name}")
        return dict(zip(params[-1], result.get_result_value(f"toy.{name}", params), strict=True))

    for command, code in (
        (["run", "-a", "repeat=1", f"{head}^!"], 2),
        (["continuous", "--quick", "-b", "track_[st]e|time_[rs]", base, head], 1),
    ):
        output = repo.asv(*command, expect=code)
        assert "toy.track_nothing has no cases, since its list of values for param1 is empty" in output
        assert "toy.Empty has no cases, since its list of values for dtype is empty" in output
        found = by_value("Orderless.track_text")
        assert len(found) == 11
        assert found == {text: sum(map(ord, text)) for text in found}
        assert repo.values(head, "Waits.time_sleep")[0] >= 0.02
    assert [size for size, value in by_value("Sized.time_forward").items() if value is None] == ["'3'"]
    changed = {name: verdict for name, verdict in repo.verdicts().items() if verdict != "inconclusive"}
    assert changed == {"toy.Waits.time_sleep": "slower", "toy.time_returned": "slower"}
