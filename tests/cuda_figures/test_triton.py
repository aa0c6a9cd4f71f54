"""The real Triton, which compiles for GPUs that are not there."""

import re
from pathlib import Path

import pytest

from kernelwatch.config.project import find_project
from kernelwatch.cuda_figures.compiler import CudaCompiler
from kernelwatch.cuda_figures.pairing import paired
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.worker_options import Options
from support.projects import make_project, write

pytestmark = pytest.mark.slow

PACKAGE = Path(__file__).with_name("triton_project.py").read_text()
CLASSES = """
    class Call(_Toy):
        params = ({devices}, ["float32"], ["1024"])
        arrays = "torch"
        def kernel(self, x, y):
            getattr(self.require("toy"), self.variant)(x)
"""
BOTH = ("sm_80", "sm_90")


def configure(folder, variants, architectures):
    classes = CLASSES.format(devices=[f"cuda/{each}" for each in variants])
    settings = {"cuda_architectures": architectures, "gate_on": ["spills"]}
    write(folder / "toy/__init__.py", PACKAGE)
    write(folder / "pyproject.toml", '[project]\nname = "toy"\nversion = "1"\n')
    make_project(
        folder, classes, branches=["main"], plugins=[".kernelwatch.asv_plugin"], kernelwatch=settings
    )


@pytest.fixture(scope="module")
def compiled(tmp_path_factory, libraries_python):
    """Gives the figures of one of the package's functions."""
    folder = tmp_path_factory.mktemp("triton")
    configure(folder, re.findall(r"^def (\w+)\(x\):", PACKAGE, re.MULTILINE), BOTH)
    project = find_project(folder)
    python = Interpreter.existing(str(libraries_python), project.settings.cache_dir).importing_from(folder)
    # As a CI without a GPU may have it.
    python = Interpreter(python.python, {**python.variables, "TRITON_INTERPRET": "1"}, prefix=python.prefix)
    compiler = CudaCompiler(project.settings)
    with Side(project, python, Options()) as side, compiler.recorder_for(side) as recorder:
        cases = {case.variant: case for case in side.discover()}

        def figures_of(name, in_new_processes=False):
            for each in recorder.values() if in_new_processes else ():
                each.pool.close()
            return compiler.of_case(compiler.recorded(recorder, cases[name]))

        yield figures_of


def tuned(kernel, *sizes, on=BOTH):
    return {f"{kernel}(SIZE={size}, num_warps=4, num_stages=3) for {each}" for size in sizes for each in on}


def plain(*names, on=BOTH):
    return {f"{name} for {each}" for name in names for each in on}


KERNELS = {
    "with_a_stored_choice": tuned("fill", 32, 64),
    "with_a_descriptor": tuned("copy", 32, 64),
    "with_hooks": tuned("fill", 32, 64),
    "pruned": plain("fill(SIZE=32, num_stages=3)", "fill(SIZE=64, num_stages=3)"),
    "partly_failing": tuned("fill", 32) | tuned("fill", 16, on=["sm_90"]),
    "partly_too_large": plain("product(SIZE=64, num_warps=4, num_stages=2)")
    | plain("product(SIZE=64, num_warps=4, num_stages=12)", on=["sm_90"]),
    "with_a_fallback": plain("fill"),
    "training": plain("fill"),
    "keeping_state": plain("fill"),
    "warmed_up": plain("fill"),
    "asking_about_the_device": plain("fill", "fill #2") | plain("fill #3", on=["sm_90"]),
}


@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_that_a_gpu_would_run_has_figures(compiled, name):
    found = compiled(name)
    assert (found.error, found.obstacle) == (None, None)
    assert found.kernels.keys() == KERNELS[name]
    assert all(each.registers for each in found.kernels.values())


@pytest.mark.parametrize(
    ("name", "error"),
    [
        ("all_failing", r"fill\(SIZE=4.*\): ptxas: .*nonsense"),
        ("failing_on_ampere", r"fill\(SIZE=16.*\): ptxas: .*sm_90"),
        ("mistaken", r"fill\(SIZE=8.*\): .*power of 2"),
        ("too_large", r"product: out of resource: shared memory.*166912"),
    ],
)
def test_a_kernel_fails_where_triton_would_raise(compiled, name, error):
    assert re.match(f"for sm_80: {error}", compiled(name).error)


def test_code_that_times_kernels_gets_no_time(compiled):
    found = compiled("timing_itself")
    assert not found.error and "times kernels itself" in found.obstacle


def test_the_line_that_needs_a_gpu_is_named(compiled):
    found = compiled("reading_the_choice")
    assert found.kernels.keys() == tuned("fill", 32, 64)
    assert found.obstacle.endswith("(at `next(iter(tuner.cache.values()))` in reading_the_choice)")


def test_a_specialisation_is_known_wherever_it_is_launched(compiled):
    base, head = compiled("small_first"), compiled("large_first")
    base.kernels["fill for sm_80"] = base.kernels["fill for sm_80"]._replace(spills=8)
    former = {name: old.spills for name, (old, _) in paired(base, head).items() if "sm_80" in name}
    assert former == {"fill for sm_80": 0, "fill #2 for sm_80": 8}
    assert {"SIZE=32", "y=*fp32", "num_warps=4"} <= base.specialisations["fill for sm_80"]


def test_a_later_process_gets_the_same_figures_without_compiling(compiled):
    first = compiled("launching_more_once_cached").kernels
    second = compiled("launching_more_once_cached", in_new_processes=True).kernels
    assert (first.keys(), second.keys()) == (plain("fill"), plain("fill", "fill #2"))
    assert first.items() <= second.items()


def test_a_renamed_variable_changes_nothing_and_a_lost_configuration_is_named(repo, libraries_python):
    configure(repo.folder, ["with_a_stored_choice", "with_a_descriptor"], ["sm_80"])
    repo.commit_all()
    edited = re.sub(r"\bvalue\b", "ones", PACKAGE).replace("[1] == SIZE", "[1] == SIZE and SIZE < 64")
    write(repo.folder / "toy/__init__.py", edited)
    repo.kernelwatch("compare", "HEAD", "-E", f"existing:{libraries_python}", TRITON_CACHE_AUTOTUNING=1)
    descriptor, stored = sorted(
        (case for case in repo.report()["cases"] if case["compiled"]), key=lambda case: case["name"]
    )
    assert (stored["verdict"], stored["explanation"]) == ("unchanged", [])
    assert descriptor["verdict"] == "unchanged"
    assert "now passes over `copy(SIZE=64" in descriptor["explanation"][0]["text"]
    assert not list(repo.home.parent.rglob("*.autotune.json"))
