"""Reading the documented files, and holding a new one against the release's."""

import csv
import itertools
import json
import sys

from release.project import MACHINE, STORED

_PER_CASE = ("result", "stats_", "samples")
RECORDED_PYTHON = "3.11"
PYTHON = "{}.{}".format(*sys.version_info)


def copy_old_results(target, stored=STORED):
    """asv starts a series for each version of Python, so the copy names the one that runs the tests."""
    for path in (stored / "results").rglob("*.*"):
        name, text = str(path.relative_to(stored / "results")), path.read_text()
        for form in ("-py{}", '"{}"'):
            name, text = (
                each.replace(form.format(RECORDED_PYTHON), form.format(PYTHON)) for each in (name, text)
            )
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text(text)
    return target


def read_json(path):
    """NaN, which is asv's skip, becomes text so that it equals itself."""
    return json.loads(path.read_text(), parse_constant=str)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def by_name(rows):
    found = {row["name"]: row for row in rows}
    assert len(found) == len(rows) > 0
    return found


def as_cell(value):
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return "" if value is None else str(value)


def only(mapping, *keys):
    return {key: mapping[key] for key in keys}


def file_of(results, commit, suffix):
    (path,) = (results / MACHINE).glob(f"{commit[:8]}-*{suffix}")
    return path


def read_result(results, commit):
    """asv's result file, with each benchmark's columns by name and its values by case."""
    stored = read_json(file_of(results, commit, ".json"))
    columns = stored.pop("result_columns")
    for name, values in stored["results"].items():
        row = dict(itertools.zip_longest(columns, values))
        lists = {column: row.pop(column) for column in columns if column.startswith(_PER_CASE)}
        row["cases"] = {
            case: {column: each and each[position] for column, each in lists.items()}
            for position, case in enumerate(itertools.product(*row["params"]))
        }
        stored["results"][name] = row
    return stored


def read_details(results, commit):
    return read_json(file_of(results, commit, ".kernelwatch"))


def assert_holds(new, old, where="the top"):
    """Every value of `old` is in `new`, which may have further keys at any depth."""
    _compare(new, old, where, lambda ours, theirs: ours == theirs)


def assert_has_keys(new, old, where="the top"):
    """Like `assert_holds`, for measured values: each need only be of the same kind."""
    _compare(new, old, where, lambda ours, theirs: theirs is None or _kind(ours) is _kind(theirs))


def assert_first_columns(new_rows, old_rows):
    assert list(new_rows[0])[: len(old_rows[0])] == list(old_rows[0])


def _kind(value):
    return float if type(value) is int else type(value)


def _compare(new, old, where, agree):
    if isinstance(old, dict):
        assert isinstance(new, dict), where
        for key, value in old.items():
            assert key in new, f"{where} has lost {key!r}"
            _compare(new[key], value, f"{where} > {key}", agree)
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        assert len(new) == len(old), where
        for position, (ours, theirs) in enumerate(zip(new, old, strict=True)):
            _compare(ours, theirs, f"{where} > {position}", agree)
    else:
        assert agree(new, old), f"{where} is {new!r}, and was {old!r}"
