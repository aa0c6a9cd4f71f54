"""Flags, files and exit codes of `run`, `list` and `doctor`."""

import csv
import json
from importlib import metadata

import pytest

from kernelwatch.cli import main
from support.projects import ROOT, kernelwatch, make_project, run_records

pytestmark = pytest.mark.slow

CONTRACT_KEYS = ["name", "architecture", "device", "dtype", "fwd_ms", "bwd_ms", "ref_error"]
CONTRACT_KEYS += ["workload", "variant", "size", "status", "reason", "gflops", "gb_per_s"]
TWINS = """
    class Twins(_Toy):
        def time_backward(self, *params): self.kernel(self.x, self.y)
"""


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line in the checkout, in this process."""
    monkeypatch.chdir(ROOT)

    def run(line):
        return main(line.split()), *capsys.readouterr()

    return run


def names(output):
    return [line.split()[0] for line in output.splitlines()[1:]]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("--name triad --device cpu/numba --dtype float32", ["triad_65536", "triad_16777216"]),
        (
            "--tags compute transcendental --device opencl --dtype float64 --size 524288,256x256x256",
            ["black_scholes_524288", "gemm_256x256x256", "gpairs_524288"],
        ),
        ("--name gemm --preset large --device cuda/cupy --dtype float32", ["gemm_4096x4096x4096"]),
        ("--tags linalg --size 268435456 --device cpu/numpy --dtype float32", ["triad_268435456"]),
    ],
)
def test_filters_combine(command, filters, expected):
    code, out, _ = command(f"list {filters}")
    assert (code, sorted(name.rsplit("_", 3)[0] for name in names(out))) == (0, sorted(expected))


def test_shards_divide_the_selection(command):
    shards = [names(command(f"list --shard {number}/3")[1]) for number in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == sorted(names(command("list")[1]))
    assert max(map(len, shards)) - min(map(len, shards)) <= 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run --device tpu", "unknown device 'tpu'; choose from: cpu, cpu/"),
        ("list --dtype float8", "float32, float64"),
        ("list --tags gemm --size 7", "256x256x256, "),
        ("list --tags nope", "linalg"),
        ("list --preset huge", "all, default, exhaustive, large"),
        ("list --shard 0/2", "I from 1 to N"),
        ("run --iters 0", "1 or more"),
        ("run --warmup -1", "0 or more"),
        ("run --regression-tol 5%", "such as 0.05"),
        ("run --regression-tol nan", "such as 0.05"),
        ("run --reference-csv absent.csv", "No such file"),
        ("run --reference-csv docs", "directory"),
        ("run --reference-arch H100", "needs --reference-csv"),
        ("run --reference-csv benchmarks/reference_results.csv --reference-arch Z80", "choose from: "),
        ("run --save-csv README.md", "no header row"),
        ("run --save-json README.md/out.json", "cannot write"),
        ("run --fast", "--iters"),
        ("walk", "doctor"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(command, line, said):
    code, out, err = command(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert said in err


@pytest.mark.parametrize(
    ("variable", "value", "said"),
    [
        ("THREADS", "many", "KERNELWATCH_THREADS"),
        ("REQUIRE", "gpu", "cuda"),
        ("OPENCL_DEVICE", "nope", "0 = "),
    ],
)
def test_a_bad_variable_is_named(command, monkeypatch, variable, value, said):
    monkeypatch.setenv(f"KERNELWATCH_{variable}", value)
    code, _, err = command("run")
    assert (code, err.count("\n")) == (2, 1)
    assert said in err


@pytest.mark.parametrize(
    ("classes", "config", "said"),
    [
        ("", {"kernelwatch": {"treads": 2}}, "kernelwatch.treads in asv.conf.json: unknown setting"),
        ("", {"benchmark_dir": "nowhere"}, "no __init__.py"),
        ("import absent_module", {}, "No module named 'absent_module'"),
        ("class A(_Toy): params = (['cpu/numpy'], ['float64'], [100])", {}, "three lists of strings"),
        ("class A(_Toy): params = (['gpu'], ['float64'], ['1'])", {}, "<kind>/<variant>"),
        ("class A(_Toy): presets = {'big': {'size': ['7']}}", {}, "preset 'big'"),
        ("class A(_Toy): pass\nclass B(_Toy): workload = 'a'", {}, "two cases are called a_100"),
    ],
)
def test_a_mistake_in_the_project_is_named(tmp_path, classes, config, said):
    result = kernelwatch(make_project(tmp_path, classes, **config), "list")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert said in result.stderr


def test_an_empty_selection_is_never_a_pass(command):
    assert command("run --name absent")[0] == command("list --name gemm --size 65536")[0] == 3


def test_twins_share_one_record_in_both_files(tmp_path):
    result, records = run_records(
        make_project(tmp_path, TWINS), "--save-csv", "out.csv", "--iters", "7", "--cold-cache"
    )
    (record,) = records.values()
    assert result.returncode == 0
    assert list(record)[: len(CONTRACT_KEYS)] == CONTRACT_KEYS
    assert (record["name"], record["samples"], record["cache"]) == ("twins_100_float64_cpu_numpy", 7, "cold")
    assert record["gb_per_s"] == pytest.approx(1600 / record["fwd_ms"] / 1e6)
    assert record["bwd_ms"] > 0
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.DictReader(file)) == [
            {key: "" if value is None else str(value) for key, value in record.items()}
        ]
    assert "[2/2] twins_100_float64_cpu_numpy" in result.stderr
    assert "ref_l_inf" not in result.stdout


@pytest.mark.parametrize(
    ("row", "code", "shown"),
    [
        (",1000,1000", 0, "1 matched"),
        (",1000,1e-9", 1, "0.00x !"),
        ("Z80,1,1", 3, "no reference row matched"),
    ],
)
def test_the_comparison_with_a_reference_decides_the_exit_code(tmp_path, row, code, shown):
    (tmp_path / "old.csv").write_text(f"name,architecture,fwd_ms,bwd_ms\ntwins_100_float64_cpu_numpy,{row}\n")
    result, _ = run_records(make_project(tmp_path, TWINS), "--reference-csv", "old.csv", "--check-outputs")
    assert result.returncode == code
    assert shown in result.stdout
    assert {"ref_l_inf", "fwd_spd", "bwd_spd"} <= set(result.stdout.splitlines()[0].split())


def test_a_wrong_kernel_has_an_error_and_no_time(tmp_path):
    make_project(tmp_path, "class Bad(_Toy):\n    def kernel(self, x, y): y[:] = np.inf")
    result, records = run_records(tmp_path)
    assert (result.returncode, records["bad 100"]["status"], records["bad 100"]["fwd_ms"]) == (
        1,
        "wrong",
        None,
    )
    json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)


def test_doctor_shows_tags_ceilings_and_advice():
    result = kernelwatch(ROOT, "doctor", CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 0
    assert all(
        text in result.stdout for text in ("gpu_arch", "GFLOP/s in float64", "opencl: ", "cuda: missing")
    )


def test_cases_of_another_preset_are_pointed_out():
    result = kernelwatch(ROOT, "list", "--device", "cpu/python")
    assert result.returncode == 3
    assert "in another --preset: all, tiny" in result.stderr


def test_a_toolchain_selects_its_own_variants():
    listed = kernelwatch(ROOT, "list", "--name", "rambo", KERNELWATCH_TOOLCHAIN="sycl").stdout
    assert {line.split()[1] for line in listed.splitlines()[1:]} == {"sycl/dpnp", "sycl/native"}
    assert "choose from: sycl, dpex" in kernelwatch(ROOT, "list", KERNELWATCH_TOOLCHAIN="mlir").stderr


def test_the_version_is_the_installed_one(tmp_path):
    result = kernelwatch(tmp_path, "--version")
    assert (result.returncode, result.stdout) == (0, f"kernelwatch {metadata.version('kernelwatch')}\n")
