"""The suite as it ships: in the checkout, in the wheel and in the docs."""

import json
import re
import subprocess
import sys
import zipfile

import pytest

from benchmarks.weather.gtbench import Step
from kernelwatch import Benchmark
from kernelwatch.config.project import find_project, project_for_suites
from kernelwatch.records.csv_reader import read_rows
from kernelzoo.weather.gtbench._toolchain import cache_folder
from support.projects import ROOT, kernelwatch, make_project, run_records, write


@pytest.mark.slow
def test_every_variant_that_this_machine_has_is_right_and_timed(tmp_path):
    sizes = ["65536", "256x256x256", "524288"]
    result = kernelwatch(
        ROOT,
        "run",
        "--preset",
        "default",
        "--size",
        *sizes,
        "--iters",
        "3",
        "--save-json",
        tmp_path / "out.json",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    records = json.loads((tmp_path / "out.json").read_text())
    measured = [record for record in records if record["status"] == "ok"]
    assert {record["device"] for record in records if record not in measured} <= {"cuda", "sycl"}
    assert len(measured) >= 18
    assert all(record["fwd_ms"] > 0 and record["roofline_share"] > 0 for record in measured)
    on_opencl = [record for record in measured if record["device"] == "opencl"]
    on_the_host = [record for record in on_opencl if record["timer"] != "events"]
    assert on_opencl and all(record["device_ms"] > 0 for record in on_opencl)
    # On a crowded machine the host's clock may not confirm the events, which the record then says.
    assert all("timed on the host" in str(record["notes"]) for record in on_the_host)


def test_the_harness_does_not_name_the_suite():
    names = re.compile(
        r"kernelzoo|kernelwatch_suite\b|gemm_suite|gtbench|dpbench|built.in (suite|kernel)", re.I
    )
    sources = list((ROOT / "hooks/kernelwatch").rglob("*.py"))
    assert len(sources) > 100
    assert [path for path in sources if names.search(path.read_text())] == []


def test_the_suite_uses_no_private_member_of_the_base_class():
    """import-linter sees only imports."""
    benchmark = Benchmark()
    benchmark.setup("cpu/numpy", "float32", "1")
    private = {name for name in dir(benchmark) if re.match("_[a-z]", name)}
    words = {
        word for path in (ROOT / "benchmarks").rglob("*.py") for word in re.findall(r"\w+", path.read_text())
    }
    assert private
    assert private & words == set()


def test_the_declared_timeout_is_that_of_the_checkout(tmp_path):
    outside, inside = find_project(tmp_path), find_project(ROOT)
    assert (outside.suite_dir, outside.timeout) == (inside.suite_dir, inside.timeout)
    assert project_for_suites(ROOT) == inside


def test_the_solver_builds_in_the_harness_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("KERNELWATCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("KERNELZOO_CACHE_DIR", "elsewhere")
    Step().setup("cpu/numpy", "float32", "4x4x4")
    assert cache_folder() == tmp_path / "kernelzoo"


def test_discovery_loads_no_runtime_and_no_kernel():
    script = """if True:
        import sys
        from pathlib import Path
        from asv_runner.discovery import disc_benchmarks
        from kernelwatch.worker.tasks import Tasks
        catalogue = Tasks(Path("benchmarks").resolve(), Path()).catalogue(["timing_classes"])
        print(len(catalogue.cases), len(list(disc_benchmarks("benchmarks"))))
        print({"pyopencl", "cupy", "numba", "pynvml", "kernelzoo"} & set(sys.modules))
    """
    counts, loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).splitlines()
    assert min(map(int, counts.split())) > 0
    assert loaded == "set()"


@pytest.mark.slow
def test_the_wheel_measures_the_built_in_suite_outside_a_checkout(tmp_path):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT]
    subprocess.run(build, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    packages = {path.name for path in (tmp_path / "site").iterdir() if path.suffix != ".dist-info"}
    assert packages == {"kernelwatch", "kernelzoo", "kernelwatch_suite"}
    selection = ["--size", "65536", "--dtype", "float32", "--device", "opencl"]
    result, records = run_records(tmp_path, *selection, PYTHONPATH=tmp_path / "site")
    assert (result.returncode, records["triad 65536"]["status"]) == (0, "ok")


def test_the_reference_file_holds_only_measured_rows_of_existing_cases():
    names = {line.split()[0] for line in kernelwatch(ROOT, "list", "--preset", "all").stdout.splitlines()}
    rows = read_rows(ROOT / "benchmarks/reference_results.csv")
    assert rows
    assert all(row["status"] == "ok" and row["fwd_ms"] and row["name"] in names for row in rows)


@pytest.mark.parametrize("factor", ["self.factor", "2.001"])
@pytest.mark.slow
def test_the_documented_timing_class_runs_and_catches_a_wrong_kernel(tmp_path, factor):
    kernel, timing_class = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/timing-classes.md").read_text(), re.S
    )[:2]
    make_project(tmp_path, "", project="mykernels")
    write(tmp_path / "mykernels/__init__.py", "")
    write(tmp_path / "mykernels/scale.py", kernel)
    write(tmp_path / "benchmarks/scale.py", timing_class.replace("x, y, self.factor", f"x, y, {factor}"))
    _, records = run_records(tmp_path, "--dtype", "float32")
    assert [record["status"] for record in records.values()] == ["wrong" if factor == "2.001" else "ok"]
