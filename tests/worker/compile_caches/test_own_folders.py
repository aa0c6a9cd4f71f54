"""No command leaves anything in the home folder, the temporary folder or the user's own caches."""

import json
import shutil

import pytest

from kernelwatch.cli import _COMMANDS
from support.compilers import TRITON_WITHOUT_A_GPU
from support.projects import ROOT, finish, make_project, run_records, start, write

pytestmark = pytest.mark.slow

LIBRARIES = f"""
import os, tempfile, numba, numpy as np, jax, torch, torch._dynamo, triton.language as tl
{TRITON_WITHOUT_A_GPU}

@numba.njit(cache=True)
def double(x, y):
    y[0] = 2 * x[0]

@triton.autotune(
    [triton.Config({{"BLOCK": size}}) for size in (32, 64)], ["n"], do_bench=lambda *_, **__: [1.0],
    cache_results=True,
)
@triton.jit
def fill(y, n, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), n)

def use_all():
    from torch._inductor.codecache import write
    from torch.utils.cpp_extension import _get_build_directory

    double(np.ones(1), np.ones(1))
    fill.run(triton.MockTensor(tl.int32), 3, grid=(1,), warmup=True)
    jax.jit(lambda x: 2 * x)(np.ones(1)).block_until_ready()
    torch.compile(lambda x: 2 * x, backend="eager")(torch.ones(1))
    write("a kernel of Inductor's", "py"), _get_build_directory("extension", False)
    tempfile.mkdtemp()
    with open(os.environ["USES"], "a") as uses:
        uses.write(".")
"""
CLASSES = """
    class Libraries(_Toy):
        def setup(self, *params):
            super().setup(*params)
            self.require("toy.libraries").use_all()

    class Light(_Toy):
        params = (["cpu/numpy", "cpu/numba"], ["float64"], ["100"])
        def setup(self, *params):
            super().setup(*params)
            self.kernel = self.require("toy").double

    def track_libraries():
        from toy.libraries import use_all
        return use_all() or 1
"""
USERS_CACHES = [
    *("TRITON_CACHE_DIR", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "POCL_CACHE_DIR"),
    *("JAX_COMPILATION_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"),
]


@pytest.fixture
def command(repo, newcomer, python_with_all, tmp_path):
    """Runs one, checks what it left, and returns how often the libraries were used."""
    repo.configure(CLASSES, threshold=0.9, cuda_architectures=["sm_80"])
    write(repo.folder / "toy/libraries.py", LIBRARIES)
    shutil.copytree(
        ROOT / "tests/data/release-1/commits/1/benchmarks/suites", repo.folder / "benchmarks/suites"
    )
    repo.commit(), repo.commit()

    def run(line, codes=(0,), **variables):
        write(uses := tmp_path / "uses", "")
        words = line.replace("-E", f"-E existing:{python_with_all}").split()
        done = finish(start(repo.folder, *words, HOME=repo.home, USES=uses, **variables))
        assert done.returncode in codes, line + done.stdout + done.stderr
        assert newcomer() == [], line
        run.names.add(words[1])
        return len(uses.read_text())

    run.names = set()
    return run


@pytest.mark.long
def test_every_command_writes_to_its_own_folders_alone(command, repo, tmp_path):
    command("kernelwatch doctor -E")
    command("kernelwatch list -E")
    assert command("kernelwatch run -E --name libraries --iters 2 --save-csv ../run.csv")
    command("kernelwatch report ../run.csv")
    command("kernelwatch suite benchmarks/suites/tiny.yaml -E --iters 2")
    command("kernelwatch race -E --name light --over device --save-plot ../race.svg", (0, 3))
    assert command("kernelwatch compare -E --bench Libraries HEAD~ HEAD", (0, 3))
    command("kernelwatch merge .asv/reports/latest.json", (0, 3))
    command(
        "kernelwatch explain -E --name light --device cpu/numba --measure-all --budget 1 HEAD~ HEAD", (0, 3)
    )
    command("kernelwatch calibrate -E --name light --device cpu/numba --trials 1 --budget 1", (0, 3))
    command("asv check -E")
    assert command("asv run -E --bench track_libraries HEAD^!")
    command("asv continuous -E --quick --bench Light HEAD~ HEAD", (0, 3))
    command("asv profile -E toy.Light.time_forward", PYTHONPATH=repo.folder)
    command("asv publish")
    command("kernelwatch regressions")
    write(event := tmp_path / "event.json", json.dumps({"after": repo.git("rev-parse", "HEAD")}))
    github = {"GITHUB_EVENT_NAME": "push", "GITHUB_EVENT_PATH": event, "GITHUB_OUTPUT": tmp_path / "output"}
    command("kernelwatch ci plan", **github)
    command("kernelwatch init")
    assert command.names >= set(_COMMANDS)


@pytest.mark.long
def test_the_caches_that_the_user_has_named_stay_untouched(command, tmp_path):
    variables = dict.fromkeys(USERS_CACHES, tmp_path / "users") | {"TRITON_CACHE_AUTOTUNING": "1"}
    variables["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    assert command("asv run -E --quick --bench ibraries|shift HEAD^!", **variables) >= 2
    assert not (tmp_path / "users").exists()


@pytest.mark.long
def test_pip_and_virtualenv_write_to_our_cache(repo, newcomer, tmp_path):
    repo.configure("def track_one(): return 1")
    write(
        repo.folder / "pyproject.toml",
        "[project]\nname = 'toy'\nversion = '1'\n[tool.setuptools]\npackages = ['toy']",
    )
    config = json.loads((repo.folder / "asv.conf.json").read_text())
    with_pip = {key: value for key, value in config.items() if "command" not in key}
    write(repo.folder / "asv.conf.json", json.dumps(with_pip | {"env_dir": ".asv/env"}))
    repo.commit()
    repo.asv("run", "--quick", "HEAD^!", RUSTUP_HOME=tmp_path / "rustup")  # pip asks rustc for its version
    assert newcomer() == []


def test_opencl_runs_where_the_cache_cannot_be_written(tmp_path):
    classes = """
        class Cl(_Toy):
            params = (["opencl/kernel"], ["float64"], ["100"])
            def setup(self, *params):
                super().setup(*params)
                source = "__kernel void run(__global double *x, __global double *y)"
                source += "{ y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
                program = self.device.build(source, [])
                launch = self.device.launcher(program, "run", (10,), (10,), (self.x, self.y))
                self.kernel = lambda x, y: launch()
    """
    make_project(tmp_path, classes)
    _, records = run_records(tmp_path, "--iters", 2, KERNELWATCH_CACHE_DIR="/dev/null/cache")
    assert records["cl 100"]["status"] == "ok"
