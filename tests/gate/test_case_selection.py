from types import SimpleNamespace

from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.sources import TIMING_CLASSES


def test_choosing_takes_both_sides_cases_and_shards_them_without_overlap():
    def ours(size, presets):
        return Case(
            "m.Toy.time_toy",
            0,
            "toy",
            "cpu/numpy",
            "float32",
            size,
            frozenset(["toy"]),
            presets,
            source=TIMING_CLASSES,
        )

    def names(*patterns, **selection):
        selection = Selection(patterns=patterns, **selection)
        suites = Suites([SimpleNamespace(catalogue=each) for each in (base, head)])
        return {case.name for case in selection.share(suites.cases(selection))}

    small, large = ours("1", frozenset(["default", "all"])), ours("9", frozenset(["all"]))
    base = Catalogue({each.name: each for each in (small, large, Case("m.time_old", 0))})
    head = Catalogue({each.name: each for each in (small, large, Case("m.time_new", 0))})
    assert names() == {small.name, "m.time_old", "m.time_new"}
    assert names(tags=["toy"]) == names("Toy") == names("track_toy_error") == {small.name}
    assert names("'9'") == {large.name}
    assert names(shard="1/2") ^ names(shard="2/2") == names()
