"""The C sources on Oclgrind, a simulated OpenCL device that reports data races and overruns."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kernels.devices import run_python
from tests.kernels.problems import build_cases

pytestmark = pytest.mark.skipif(
    not shutil.which("oclgrind"), reason="Oclgrind is absent: `apt install oclgrind`"
)


RUNS = {
    "gpu": ("gpu",),
    "cpu": ("cpu",),
    "no barrier": ("gpu", "gemm", "barrier(CLK_LOCAL_MEM_FENCE)", ""),
    "gpu overrun": ("gpu", "triad", "if (count > 0) *to", "if (count >= 0) *to"),
    "cpu overrun": ("cpu", "triad", "lane < count", "lane <= count"),
}


def report(arguments):
    under = ("oclgrind", "--data-races", "--uniform-writes", "--max-errors", "3")
    return run_python("-m", "tests.kernels.under_oclgrind", *arguments, under=under, PYOPENCL_NO_CACHE="1")


@pytest.fixture(scope="module")
def reports():
    with ThreadPoolExecutor(2) as pool:  # looking for races keeps Oclgrind to one thread
        return {name: pool.submit(report, arguments) for name, arguments in RUNS.items()}


@pytest.mark.parametrize("layout", ["cpu", "gpu"])
@pytest.mark.slow
@pytest.mark.long
def test_no_race_and_no_overrun(reports, layout):
    assert reports[layout].result().splitlines() == [
        f"checked {case}" for case in build_cases(layout == "gpu")
    ]


@pytest.mark.parametrize(
    ("fault", "finding"),
    [("no barrier", "data race"), ("gpu overrun", "Invalid write"), ("cpu overrun", "Invalid write")],
)
@pytest.mark.slow
@pytest.mark.long
def test_a_planted_fault_is_reported(reports, fault, finding):
    assert finding in reports[fault].result()
