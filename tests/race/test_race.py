import json
import math
import random
from xml.etree import ElementTree

import pytest

from kernelwatch.race.ranking import Ranking
from support.projects import kernelwatch, make_project

BLOCKS = """
class Blocks(_Toy):
    param_names = ("device", "dtype", "size", "block")
    params = (["cpu/numpy"], ["float64"], ["100"], ["<a&b>", "twin", "slow", "wrong"])

    def time_forward(self, device, dtype, size, block):
        end = time.perf_counter() + {"slow": 1e-3, "wrong": 0}.get(block, 1e-4)
        self.kernel(self.x, self.y)
        self.y[-1] += block == "wrong"
        while time.perf_counter() < end:
            pass
"""


def test_the_fastest_share_a_place_a_loser_leaves_early_and_a_wrong_one_has_none(tmp_path):
    files = ("--save-json", "race.json", "--save-plot", "race.svg")
    done = kernelwatch(make_project(tmp_path, BLOCKS), "race", "--over", "block", *files)
    assert done.returncode == 1, done.stderr
    rows = {row["value"]: row for row in json.loads((tmp_path / "race.json").read_text())}
    assert {value: row["place"] for value, row in rows.items()} == {
        "<a&b>": 1,
        "twin": 1,
        "slow": 3,
        "wrong": None,
    }
    assert 5 < rows["slow"]["low"] <= rows["slow"]["ratio"] <= rows["slow"]["high"]
    assert rows["slow"]["rounds"] < rows["twin"]["rounds"] and next(iter(rows.values()))["ratio"] == 1
    assert "wrong: y is wrong" in done.stdout
    assert "<a&b>" in "".join(ElementTree.parse(tmp_path / "race.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("axis", "message"),
    [("blocks", "choose from: variant, device, dtype, size, block"), ("dtype", "a race needs two or more")],
)
def test_an_axis_without_rivals_is_refused(tmp_path, axis, message):
    done = kernelwatch(make_project(tmp_path, BLOCKS), "race", "--over", axis)
    assert done.returncode == 2 and message in done.stderr


def raced(times, noise, chance):
    ranking, names = Ranking(), list(times)
    while names:
        ranking.add_round({name: math.log(times[name]) + chance.gauss(0, noise) for name in names})
        names = ranking.undecided()
    return ranking.places()


def test_in_simulation_equals_share_a_place_and_a_fifth_more_does_not():
    chance = random.Random(0)
    places = [raced({"a": 1, "b": 1, "c": 1.2, "d": 4}, 0.02, chance) for _ in range(200)]
    assert sum(each == {"a": 1, "b": 1, "c": 3, "d": 4} for each in places) >= 196
