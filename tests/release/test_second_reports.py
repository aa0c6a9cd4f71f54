"""The reports that the second release saved are read as they were meant, and new ones have their keys."""

import pytest

from kernelwatch.cli import main
from release.files import (
    assert_first_columns,
    assert_has_keys,
    assert_holds,
    by_name,
    only,
    read_csv,
    read_json,
)
from release.project import SECOND, ToyProject


@pytest.mark.parametrize(("name", "code"), [("failed", 1), ("passed", 0)])
def test_a_report_keeps_its_exit_code_and_all_that_it_said_of_each_case(tmp_path, name, code):
    files = ["--save-json", tmp_path / "new.json", "--save-csv", tmp_path / "new.csv"]
    assert main(list(map(str, ["merge", SECOND / f"{name}.json", *files]))) == code
    new, old = read_json(tmp_path / "new.json"), read_json(SECOND / f"{name}.json")
    assert_holds(by_name(new["cases"]), by_name(old["cases"]))
    # The flame graph is a file beside one job's report, and the headline is worded anew.
    assert_holds(new, only(old, *old.keys() - {"cases", "flame_graph", "headline"}))
    new, old = read_csv(tmp_path / "new.csv"), read_csv(SECOND / f"{name}.csv")
    assert_holds(by_name(new), by_name(old))
    named = [key for key in old[0] if not key.startswith(("base_first", "head_first"))]
    assert_first_columns(new, [dict.fromkeys(named)])


@pytest.mark.slow
def test_a_race_and_an_explanation_have_every_key(tmp_path):
    project = ToyProject(tmp_path, SECOND, commits=2)
    project.kernelwatch("race", "--over", "dtype", "--name", "steady", "--save-json", tmp_path / "race.json")
    new, old = (by_name(read_json(folder / "race.json")) for folder in (tmp_path, SECOND))
    assert_has_keys(new, old)
    assert_holds(new, {name: only(row, "value", "group", "status", "format") for name, row in old.items()})

    saved = ["--save-json", tmp_path / "explain.json"]
    project.kernelwatch("explain", *project.commits, "--bench", "^slowed", *saved)
    new, old = (read_json(folder / "explain.json") for folder in (tmp_path, SECOND))
    assert_holds(new, only(old, "format", "base", "head", "problem"))
    assert new.keys() >= old.keys()
    new, old = new["cases"][0], old["cases"][0]
    assert_holds(new, only(old, "name", "verdict", "identical", "compiled", "explained"))
    assert_has_keys(
        new | {"explanation": new["explanation"][:1]}, old | {"explanation": old["explanation"][:1]}
    )
