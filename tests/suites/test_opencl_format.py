"""Names, work sizes and values, which need no device."""

import numpy as np
import pytest
import yaml

from kernelwatch.suites.opencl.expansion import launch_sizes
from kernelwatch.suites.opencl.format import Argument
from kernelwatch.suites.reading import read_suite
from kernelwatch.worker.sources.yaml_suites.opencl_values import draw, varied


def entry(name="k", **keys):
    return {"name": name, "global_work_size": [64], "local_work_size": [8], "args": []} | keys


@pytest.fixture
def read(tmp_path):
    def run(*kernels, **keys):
        (tmp_path / "s.yaml").write_text(
            yaml.dump(
                [{"suite_name": "s", "kernel_file": "k.cl", "kernels": kernels} | keys],
                Dumper=yaml.SafeDumper,
            )
        )
        return read_suite(tmp_path / "s.yaml", tmp_path)

    return run


def drawn(method=draw, seed=0, **keys):
    return method(Argument.model_validate(keys), np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("total", "local", "expected"),
    [
        ([10], [8], ((16,), (8,))),
        ([1, 1], [1, 1], ((4, 4), (1, 1))),
        ([10, 3], [0, 64], ((12, 4), (1, 4))),
        ([10, 5], [-1, 7], ((12, 8), None)),
    ],
)
def test_work_sizes_are_adjusted_by_the_formats_rules(total, local, expected):
    assert launch_sizes(total, local) == expected


def test_names_join_prefix_name_and_suffix_and_spell_out_only_what_is_swept(read):
    swept = entry("b", local_work_size=[[8], [-1]], definition=["", "-DA=1  -DB"])
    cases = read(entry("a/fast", suffix="v2"), swept, timer={"prefix": "p"}).cases
    labels = ["p.a/fast.v2", "p.b[local8]", "p.b[local8 -DA=1 -DB]", "p.b[local-1]", "p.b[local-1 -DA=1 -DB]"]
    assert [case.label for case in cases] == labels
    assert (cases[0].spec.function, len({case.size for case in cases[1:]})) == ("a", 4)


def test_other_entries_rename_nothing_and_other_inputs_are_another_version(read):
    twin = entry(definition="-DFAST")
    before = read(entry(), twin)
    after = read(entry("new"), entry(), entry(definition="-DOTHER"), twin)
    assert {(c.label, c.size, c.version) for c in before.cases} < {
        (c.label, c.size, c.version) for c in after.cases
    }
    assert "add a suffix" in before.warnings[0]
    assert read(entry(args=[{"type": "int"}])).cases[0].version != before.cases[0].version


@pytest.mark.parametrize(
    ("keys", "low", "high"),
    [
        ({"type": "array", "value": {"method": "random"}}, 0, 1),
        ({"type": "array", "value": {"method": "random", "value": [2, 5]}}, 2, 5),
        ({"type": "array", "dtype": "half", "value": {"method": "random", "value": [-1, 1]}}, -1, 1),
    ],
)
def test_a_random_array_fills_its_range_and_stops_short_of_its_end(keys, low, high):
    values = drawn(shape=[20000], **keys)
    assert low <= values.min() < low + 0.01
    assert high - 0.01 < values.max() < high
    assert np.array_equal(values, drawn(shape=[20000], **keys))


def test_integers_constants_and_defaults():
    between = {"method": "random", "value": [-1, 1]}
    assert set(drawn(type="array", dtype="int8", shape=[99], value=between)) == {-1, 0}
    assert {int(drawn(seed=seed, type="int", value=between)) for seed in range(40)} == {-1, 0, 1}
    assert (
        60000 < max(drawn(seed=seed, type="long", value={"method": "random"}) for seed in range(99)) <= 65534
    )
    assert not drawn(type="array", dtype="int32", shape=[99], value={"method": "random"}).any()
    assert drawn(type="array", shape=[2, 3], value={"value": [1, 2, 3]}).tolist() == [[1, 2, 3]] * 2
    assert drawn(type="unsigned long", shape=[9], value={"value": str(2**64 - 1)}).tolist() == 2**64 - 1
    assert (drawn(type="array").tolist(), drawn(type="array").dtype) == ([0], np.float32)


def test_the_second_input_varies_floating_point_constants_only():
    assert 0 < drawn(varied, type="float") < 1
    assert len(set(drawn(varied, type="array", shape=[9], value={"value": -4}))) == 9
    assert drawn(varied, type="int", value={"value": 7}) == 7
