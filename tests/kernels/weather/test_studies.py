"""The studies' command, as a user runs it. NumPy is the variant, since it compiles nothing."""

import os
import pkgutil
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from benchmarks.weather.studies import cli, contenders, convergence
from benchmarks.weather.studies.arguments import parse
from benchmarks.weather.studies.distributed import ANY_RANK_COUNT
from benchmarks.weather.studies.race import Entry, Times, race, require_agreement
from benchmarks.weather.studies.solutions import Grid
from kernelwatch.config.project import find_project
from kernelwatch.experiments import Experiment, ExperimentFailedError
from kernelwatch.experiments.experiment import _ONE_RUN
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.errors import Skip
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.timing import Timing
from kernelwatch.model.worker_options import Options
from kernelzoo.weather.gtbench import Solve
from tests.kernels.devices import ROOT, open_or_skip
from tests.kernels.weather.fields import solved
from tests.kernels.weather.mpi import MPI_VARIABLES, mpiexec_or_skip
from tests.scripts.in_process import workers_in_process

pytestmark = pytest.mark.slow

QUICK = "--device cpu/numpy --size 6x6x3 --runs 1"
EXPERIMENT = "kernelwatch.experiments.experiment"


@pytest.fixture
def experiment():
    unsettled = mock.patch(f"{EXPERIMENT}._ONE_RUN", _ONE_RUN.with_sampling(warmup_seconds=0))
    with (
        workers_in_process(),
        unsettled,
        Side(find_project(ROOT), Interpreter.current(None), Options()) as opened,
    ):
        yield Experiment(opened)


@pytest.fixture
def study(capsys, experiment):
    """Gives the exit code, the table's rows as lists of cells, and what went to standard error."""

    def run(command, *more):
        with mock.patch.object(
            cli, "open_experiment", return_value=nullcontext(experiment)
        ):  # it changes this process
            code = cli.main([*command.split(), *map(str, more)])
        printed = capsys.readouterr()
        return code, [re.split(r"\s{2,}", line) for line in printed.out.splitlines()], printed.err

    return run


def program(folder, script):
    path = folder / "a folder" / "benchmark"
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_the_summary_is_gtbenchs():
    times = Times([each / 99 for each in np.random.default_rng(0).permutation(101) + 1])
    assert (times.median, times.interval) == (pytest.approx(51), "3.00-99.0")
    assert times.columns_per_second((10, 51, 7)) == pytest.approx(10)
    assert times.gb_per_second((1000, 1000, 51), "float32") == pytest.approx(120 * 99 / 1000)


def test_the_contenders_runs_alternate(experiment):
    order = []

    def measure(sides, cases, plan):
        for case in cases:
            order.append(case.variant)
            yield [Measurement(case, "ok", timing=Timing(1, 0, [[{"a": 1, "b": 2}[case.variant]]]))]

    with mock.patch(f"{EXPERIMENT}.measure_cases", measure):
        entries = [Entry(f"cpu/{name}", "float32", (3, 3, 3)) for name in "ab"]
        assert race(experiment, entries, 2) == [Times([1, 1]), Times([2, 2])]
    assert "".join(order) in ("abba", "baab")


def test_a_variants_threads_have_started_before_they_are_pinned(experiment):
    calls = mock.Mock()
    with (
        mock.patch(f"{EXPERIMENT}._ONE_RUN", _ONE_RUN),
        mock.patch("kernelwatch.worker.tasks.Pinning", lambda: calls),
        mock.patch.object(
            contenders, "assemble", return_value=Solve([calls.untimed, calls.timed, calls.last])
        ),
    ):
        race(experiment, [Entry("cpu/numpy", "float32", (3, 3, 3), steps=2)], 1)
    names = " ".join(name for name, *_ in calls.mock_calls)
    assert re.fullmatch("release untimed timed pin (untimed timed )+last release", names)


def test_discovery_does_not_reach_the_studies_classes():
    modules = {module.name for module in pkgutil.iter_modules([ROOT / "benchmarks/weather"])}
    assert modules == {"__main__", "build_cache", "gtbench", "reference"}


@pytest.mark.parametrize(("fault", "message"), [(1e-3, "differ by 0.001"), (np.nan, "is not finite")])
def test_a_contender_with_another_result_is_reported(experiment, fault, message):
    variants = [Entry("cpu/numpy", "float32", (4, 4, 3), steps=1)] * 2
    first, second = race(experiment, variants, 1)
    require_agreement(variants, [first, second])
    result = second.result.copy()
    result[1, 1, 1] += fault
    with pytest.raises(ExperimentFailedError, match=message):
        require_agreement(variants, [first, replace(second, result=result)])


def test_variants_are_relative_to_the_fastest(study):
    code, (header, *rows, note), _ = study("benchmark --device cpu/numpy cpu/numba --size 6x6x3 --runs 1")
    assert (code, header[2:6]) == (0, ["median s", "interval s", "columns/s", "GB/s"])
    assert [row[0] for row in rows] == ["cpu/numpy", "cpu/numba"]
    assert min(rows, key=lambda row: float(row[2]))[-1] == "100.0%"
    assert "the fastest" in note[0]
    grid = Grid.of_benchmark((6, 6, 3))
    scheme = {"spacing": grid.spacing, "dt": 0.001, "diffusivity": 0.05, "steps": 100}
    q = solved(*open_or_skip("cpu/numba"), "float32", grid.initial_fields("float32"), **scheme)
    assert [row[-2] for row in rows] == [f"{grid.error(q, 0.1):.1e}"] * 2


def test_variants_are_relative_to_the_cpp_program(study, tmp_path):
    script = 'test "$*" = "--domain-size 6 6 3 --runs 1" && echo "Median time:   5e-01s"'
    code, (_, cpp, ours, _), _ = study(f"benchmark {QUICK} --cpp", program(tmp_path, script))
    assert (code, cpp[0], cpp[2], cpp[4], cpp[-1]) == (0, "C++", "0.500", "72.0", "100.0%")
    assert float(ours[-1][:-1]) == pytest.approx(200 * float(ours[2]), rel=0.02)


def test_the_cpp_program_runs_at_each_size(study, tmp_path):
    script = program(tmp_path, 'echo "Median time: $2s"')
    _, rows, _ = study("benchmark --device cpu/numpy --size 6x6x3 7x6x3 --runs 1 --cpp", script)
    assert [float(row[2]) for row in rows if row[0] == "C++"] == [6, 7]


@pytest.mark.parametrize(
    ("script", "code", "message"),
    [
        ("echo hello", 2, "printed no 'Median time'"),
        ("echo 'Floating-point type: double'; echo 'Median time: 1s'", 2, "built for double, but --dtype is"),
        ("echo no memory >&2; echo ---- >&2; exit 7", 1, "no memory\n----\n.* exited with status 7"),
    ],
)
def test_a_program_that_is_not_the_peer_is_named(study, tmp_path, script, code, message):
    exit_code, rows, errors = study(f"benchmark {QUICK} --cpp", program(tmp_path, script))
    assert (exit_code, rows) == (code, [])
    assert re.search(message, errors)


def test_a_kernels_refusal_is_bad_input(study):
    with mock.patch.object(contenders, "assemble", side_effect=ValueError("no such back end")):
        code, rows, errors = study(f"benchmark {QUICK}")
    assert (code, rows, errors.splitlines()[-1]) == (2, [], "gtbench: no such back end")


def test_the_tuning_study_has_its_four_rows(study):
    code, (_, *rows), _ = study(f"tuning {QUICK}")
    assert [row[0].split()[-1] for row in rows] == ["untuned", "validation", "syncs", "precision"]
    assert (code, rows[-1][-1]) == (0, "100.0%")


def test_the_sweep_says_where_overhead_takes_over(study):
    times = [Times([seconds]) for seconds in (10e-6, 12.5e-6, 19e-6, 40e-6)]
    with mock.patch("benchmarks.weather.studies.speed.race", lambda *arguments: race(*arguments) and times):
        code, (_, *rows, _), _ = study("sweep --device cpu/numpy --size 16x20x3 --runs 1")
    assert code == 0
    assert [" ".join(row) for row in rows] == [
        "3x3x3 10.0 (100%)",
        "4x5x3 12.5 (80%)",
        "8x10x3 19.0 (53%)",
        "16x20x3 40.0 (25%)",
        "half or more up to 8x10x3",
    ]


def test_the_convergence_table_and_its_exit_code(study):
    code, rows, _ = study("convergence --case hdiff")
    assert (code, rows[2][:3], rows[2][4:]) == (0, ["hdiff", "spatial", "32"], ["6.01", "6", "ok"])
    with mock.patch.object(
        convergence, "REFINEMENTS", [convergence.Refinement("hdiff", "spatial", 5, 0.001, 32)]
    ):
        code, rows, errors = study("convergence")
    assert (code, rows[2][-1], errors.splitlines()[-1]) == (1, "FAILED", "gtbench: 1 of 1 tests failed")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("benchmark --size 128x2x60", "the domain is 128x2x60; it needs at least 3 cells a side"),
        ("benchmark --size 128x128", "'128x128' is not 3 whole numbers such as 128x128x60"),
        ("benchmark --device cpu/numpy --size 99999x99999x999", "GB of memory"),
        ("benchmark --cpp nowhere", "'nowhere' is not a program"),
        ("sweep --runs 0", "whole number of 1 or more"),
        ("tuning --device cpu/numba", "invalid choice"),
        ("scaling --ranks 2 99999", "99999 ranks would share cores"),
        ("mpi --split 2", "'2' is not 2 whole numbers"),
    ],
)
def test_bad_input_gets_one_line(study, command, message):
    code, rows, errors = study(command)
    assert (code, rows, errors.count("\n")) == (2, [], 1)
    assert message in errors


def test_a_variant_that_is_absent_says_what_to_install(study):
    with mock.patch("kernelwatch.worker.devices.find_spec", return_value=None):
        code, _, errors = study("benchmark --device cpu/gt4py --size 6x6x3")
    assert code == 3
    assert "`pip install gt4py`" in errors


def test_a_kind_stands_for_its_variants_that_run_here(study):
    def only_numpy(name):
        if name != "cpu/numpy":
            raise Skip("it is absent")

    with mock.patch("kernelwatch.worker.base_class.benchmark.check_variant", only_numpy):
        code, (_, *rows, _), errors = study(f"benchmark --device cpu {QUICK}")
        assert (code, [row[0] for row in rows]) == (0, ["cpu/numpy"])
        assert re.findall(r"(\S+) is left out", errors) == ["cpu/numba", "cpu/gt4py", "cpu/cxx"]
        code, _, errors = study("benchmark --device cuda")
        assert (code, errors.splitlines()[-1]) == (3, "gtbench: no variant of cuda runs here")


def test_weak_scaling_from_a_renamed_suite_as_in_the_wheel(tmp_path):
    mpiexec_or_skip()
    (tmp_path / "kernelwatch_suite").symlink_to(ROOT / "benchmarks")
    command = [sys.executable, "-m", "kernelwatch_suite.weather", "scaling", *QUICK.split()]
    environment = os.environ | MPI_VARIABLES | {"KERNELWATCH_THREADS": "2"}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=300)
    assert [line.split()[:2] for line in printed.splitlines()[1:3]] == [["1", "6x6x3"], ["2", "6x12x3"]]


def test_ranks_share_their_machines_memory_and_refuse_together():
    """The domain needs 10.5 MB, so half of it would fit. The first rank's limit is far above."""
    rank = ["-n", "1", "env", "KERNELWATCH_MEMORY_GB={}", sys.executable, "-m", "benchmarks.weather", "mpi"]
    rank += ["--device", "cpu/numpy", "--size", "64x64x32"]
    first, second = ([word.format(limit) for word in rank] for limit in (1, 0.008))
    done = subprocess.run(
        [mpiexec_or_skip(), *first, ":", *second],
        cwd=ROOT,
        env=os.environ | MPI_VARIABLES | ANY_RANK_COUNT,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert "this needs 0.0105 GB of memory; 0.008 GB is free" in done.stderr


def test_the_documented_commands_parse_and_the_example_runs():
    page = (ROOT / "kernels/kernelzoo/weather/README.md").read_text()
    commands = re.findall(r"python -m benchmarks\.weather ([^`#\n]+)", page)
    assert len(commands) >= 6
    for command in commands:
        parse(shlex.split(command.replace("PATH", sys.executable)), "weather")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
