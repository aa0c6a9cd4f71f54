"""A second comparison compiles nothing, and neither side's first call gains by the cache."""

from pathlib import Path

import pytest

from support.compilers import TRITON_WITHOUT_A_GPU, counting_compilers
from support.projects import finish, start, write

pytestmark = pytest.mark.slow

CLASSES = """
    class Compiled(_Toy):
        def setup(self, *params):
            super().setup(*params)
            self.kernel = self.require("toy.compiled").double
"""
COMPILED = """
import os, torch
from toy import FACTOR

compiled = torch.compile(lambda x: FACTOR * x)

def double(x, y):
    y[:] = compiled(torch.from_numpy(x)).numpy()
"""


@pytest.fixture
def compare(repo, newcomer, libraries_python, tmp_path):
    """Returns the report's cases, and the compilers that ran."""
    variables = counting_compilers(tmp_path / "compilers", libraries_python)
    variables |= dict.fromkeys(["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"], tmp_path / "users")

    def run(base, head, command=("kernelwatch", "compare")):
        write(runs := Path(variables["RUNS"]), "")
        words = [*command, "-E", f"existing:{libraries_python}", base, head]
        done = finish(start(repo.folder, *words, HOME=repo.home, **variables))
        assert done.returncode in (0, 3), done.stdout + done.stderr
        assert newcomer() == [] and not (tmp_path / "users").exists()
        return repo.report()["cases"], runs.read_text().split()

    return run


@pytest.mark.long
def test_torch_compile_builds_nothing_the_second_time(repo, compare):
    repo.configure(CLASSES, threshold=0.99)
    write(repo.folder / "toy/compiled.py", COMPILED)
    base, head = repo.commit("FACTOR = 2"), repo.commit("FACTOR = 2")
    assert "g++" in compare(base, head)[1]
    assert compare(base, head)[1] == []


FIRST_CALLS = """
    class Jitted(_Toy):
        def setup(self, *params):
            super().setup(*params)
            self.kernel = self.require("toy.jitted").double

    def track_compilations():
        from toy.tritons import compilations
        return 1 + compilations()
"""
JITTED = """
import os, jax
from jax._src import compiler

def counted(*given, compile=compiler.backend_compile_and_load, **named):
    with open(os.environ["RUNS"], "a") as runs:
        print("xla", file=runs)
    return compile(*given, **named)

compiler.backend_compile_and_load, jitted = counted, jax.jit(lambda x: 2 * x)
jax.config.update("jax_enable_x64", True)

def double(x, y):
    y[:] = jitted(x)
"""
TRITONS = f"""
import os, triton.language as tl, toy
{TRITON_WITHOUT_A_GPU}

@triton.jit
def fill(y):
    tl.store(y, toy.VALUE)

def compilations():
    before = open(os.environ["RUNS"]).read().count("ptxas")
    fill.warmup(triton.MockTensor(tl.int32), grid=(1,))
    return open(os.environ["RUNS"]).read().count("ptxas") - before
"""


def test_a_side_that_had_to_compile_is_read_again(repo, compare):
    """The tracked value stands for a first call's time: it is 2 where the process compiled, or else 1."""
    repo.configure(FIRST_CALLS, threshold=0.5)
    write(repo.folder / "toy/jitted.py", JITTED)
    write(repo.folder / "toy/tritons.py", TRITONS)
    base, head = (
        repo.commit(f"import triton.language as tl\nVALUE = tl.constexpr({each})") for each in (1, 2)
    )
    one_pair = ("asv", "continuous", "--quick")
    assert sorted(compare(base, base, one_pair)[1]) == ["ptxas", "xla"]
    cases, runs = compare(base, head, one_pair)
    assert runs == ["ptxas"]
    (tracked,) = (case for case in cases if "track" in case["name"])
    assert (tracked["base_value"], tracked["head_value"]) == (1, 1)


@pytest.mark.long
def test_jax_compiles_in_every_process_if_the_first_call_is_gated(repo, compare):
    repo.configure(FIRST_CALLS.partition("def track")[0], gate_on=["first_call"])
    write(repo.folder / "toy/jitted.py", JITTED)
    base = repo.commit("")
    assert compare(base, base, ("asv", "continuous", "--quick"))[1].count("xla") >= 2
