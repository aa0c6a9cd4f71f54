"""Axes beyond device, dtype and size, and values that a class does not list."""

import csv
import json

import pytest

from kernelwatch.measuring.selection import Selection, with_value
from kernelwatch.model.cases import Axis, Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.sources import TIMING_CLASSES
from support.projects import kernelwatch, make_project

TILED = """
    class Tiled(_Toy):
        param_names = ("device", "dtype", "size", "BLOCK", "cache")
        params = (["cpu/numpy", "cpu/other"], ["float64"], ["100"], [16, 32, 64], ["on"])
        presets = {"default": {"BLOCK": [16, 32]}}

        def setup(self, device, dtype, size, block, cache):
            super().setup(device, dtype, size, block, cache)
            assert type(block) is int and type(cache) is str

        def time_forward(self, device, dtype, size, block, cache):
            self.kernel(self.x, self.y)
            self.y[0] += block == 7

    class Square(_Toy):
        params = (["cpu/numpy"], ["float64"], ["4x4"])
"""
BRIEF = ("--iters", "1")


def cases_of(workload, sizes, blocks=None):
    def presets(block):
        return frozenset(["all"] + ["default"] * (block != 64))

    return [
        Case(
            *(f"m.{workload}.time_forward", 0, workload, "cpu/numpy", "float32", size),
            presets=presets(block),
            axes=(Axis.of("block", block),) if block else (),
            source=TIMING_CLASSES,
        )
        for size in sizes
        for block in blocks or [None]
    ]


SUITE = [*cases_of("a", ["10", "20"], [16, 64]), *cases_of("b", ["10"], [32]), *cases_of("c", ["4x4"])]


def chosen(**selection):
    return [case.name.replace("_float32_cpu_numpy", "") for case in Selection(**selection).apply(SUITE)]


@pytest.mark.parametrize(
    ("selection", "names"),
    [
        ({"where": {"block": ["16"]}}, ["a_10_block16", "a_20_block16"]),
        ({"where": {"block": ["64", "32"]}, "sizes": ["10"]}, ["a_10_block64", "b_10_block32"]),
        ({"where": {"block": ["8"]}, "sizes": ["10"]}, ["a_10_block8", "b_10_block8"]),
        ({"where": {"block": ["32"]}, "name": "a_10"}, ["a_10_block32"]),
        ({"where": {"block": ["8", "8"]}, "sizes": ["7"], "name": "b_"}, ["b_7_block8"]),
        ({"sizes": ["20"], "preset": "all"}, ["a_20_block16", "a_20_block64"]),
        ({"sizes": ["5x6"]}, ["c_5x6"]),
        ({"sizes": ["20"], "name": "b_"}, ["b_20_block32"]),
    ],
)
def test_a_value_goes_to_the_classes_that_list_it_or_else_to_those_that_can_take_it(selection, names):
    assert chosen(takes_unlisted=True, **selection) == names


@pytest.mark.parametrize(
    ("selection", "said"),
    [
        ({"where": {"blok": ["16"]}}, "unknown axis 'blok'; choose from: block"),
        ({"where": {"block": ["8"]}}, "unknown block '8'; choose from: 16, 32, 64"),
        ({"where": {"block": ["big"]}, "takes_unlisted": True}, "unknown block 'big'"),
        ({"where": {"block": ["1.5"]}, "takes_unlisted": True}, "unknown block '1.5'"),
        ({"sizes": ["2x2x2"], "takes_unlisted": True}, "unknown size '2x2x2'"),
        ({"sizes": ["7"]}, "unknown size '7'"),
        *(
            ({"sizes": [text], "takes_unlisted": True}, "unknown size")
            for text in ("1e6", "4k", "1_000", "1.5", "")
        ),
    ],
)
def test_a_value_that_no_case_can_take_is_refused(selection, said):
    with pytest.raises(BadInputError, match=said):
        chosen(**selection)


@pytest.mark.parametrize(
    ("listed", "text", "spelled"),
    [
        (1, "12", "12"),
        (0.5, "2", "2.0"),
        (True, "False", "False"),
        (True, "false", "False"),
        ("fast", "12", "'12'"),
        ((8, 8), "16x4", "(16, 4)"),
        (None, "3", "3"),
        (float, "int", None),
        (1, "__import__('os')", None),
    ],
)
def test_an_unlisted_value_has_the_type_of_the_listed_ones(listed, text, spelled):
    case = with_value(Case("m.time_a", 0, axes=(Axis.of("k", listed),)), "k", text)
    assert (case and case.axes[0].spelled) == spelled
    assert case is None or case.index is None


def test_a_size_may_combine_the_settings_that_its_class_lists():
    cases = cases_of("d", ["8x8_b2", "8x8_c4_tc0.03"])
    assert len(Selection(sizes=["6x6_b3_tc0.125", "6x6"], takes_unlisted=True).apply(cases)) == 2


def test_a_pattern_finds_another_presets_cases_although_it_matches_a_plain_benchmark():
    cases = [*SUITE, Case("m.time_block64", 0)]
    assert len(Selection(patterns=["block64"]).apply(cases)) == 3


@pytest.mark.slow
def test_axes_reach_the_names_the_files_and_the_report(tmp_path):
    make_project(tmp_path, TILED)
    files = ("--save-csv", "out.csv", "--save-json", "out.json", *BRIEF)
    assert kernelwatch(tmp_path, "run", "--where", "BLOCK=16", *files).returncode == 0
    done = kernelwatch(tmp_path, "run", "--where", "BLOCK=64,7", "device=cpu/numpy", "--size", "50", *files)
    records = json.loads((tmp_path / "out.json").read_text())
    assert done.returncode == 1
    assert [(each["name"], each["BLOCK"], each["axis_cache"], each["status"]) for each in records] == [
        ("tiled_50_float64_cpu_numpy_BLOCK64_cacheon", 64, "on", "ok"),
        ("tiled_50_float64_cpu_numpy_BLOCK7_cacheon", 7, "on", "wrong"),
    ]
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [row["BLOCK"] for row in csv.DictReader(file)] == ["16", "16", "64", "7"]
    assert not (tmp_path / "results").exists()

    assert (
        "tiled 50 float64 BLOCK=64 cache=on"
        in kernelwatch(tmp_path, "report", "out.csv", "--save-csv", "r.csv").stdout
    )
    with (tmp_path / "r.csv").open(newline="") as file:
        rows = [(row["variant"], row["BLOCK"], row["baseline"]) for row in csv.DictReader(file)]
    assert rows[:3] == [
        (name, block, "cpu/numpy")
        for name, block in [("cpu/numpy", "16"), ("cpu/other", "16"), ("cpu/numpy", "64")]
    ]
    assert kernelwatch(tmp_path, "list").stdout.split()[3:7] == ["size", "BLOCK", "cache", "tags"]


@pytest.mark.parametrize(
    ("members", "said"),
    [
        ("params = (*_Toy.params, [1])", "param_names must give each of the 4 lists"),
        ("params = (*_Toy.params, [1]); param_names = (*_Toy.param_names, 'Size')", "a word of its own"),
        ("params = (*_Toy.params, [1, '1']); param_names = (*_Toy.param_names, 'k')", "print differently"),
        ("params = (*_Toy.params, []); param_names = (*_Toy.param_names, 'k')", "one or more"),
    ],
)
def test_a_class_with_unclear_axes_is_refused(tmp_path, members, said):
    done = kernelwatch(make_project(tmp_path, f"class Odd(_Toy): {members}"), "list")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert said in done.stderr
