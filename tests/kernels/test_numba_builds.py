"""The Numba kernels as they compile: cached, vectorised, and for other processors."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kernels.devices import open_or_skip, run_python
from tests.kernels.problems import WORKLOADS, Case

pytestmark = [pytest.mark.slow, pytest.mark.long]

CHECK_ALL = """
from kernelwatch.worker.devices import open_device
from tests.kernels.problems import WORKLOADS, Case
for name, workload in WORKLOADS.items():
    for size in workload.sizes:
        Case(name, size, "float32").check("numba", open_device("cpu"), launches=1)
"""
# LLVM splits vectors that are too wide for the processor, so AVX-512's shapes can run on any.
AS_AVX512 = "from kernelzoo import _simd; _simd.REGISTER_BYTES, _simd.REGISTER_COUNT = 64, 32"
PRINT_IR = """
from kernelzoo.applications.black_scholes._numba import _black_scholes
from kernelzoo.weather.gtbench._numba import _pass
print(*_black_scholes.inspect_llvm().values(), *_pass.inspect_llvm().values())
"""


def test_a_second_process_loads_every_kernel_from_the_cache():
    variant, device = open_or_skip("cpu/numba")
    for name, workload in WORKLOADS.items():
        for size in workload.sizes:
            Case(name, size, "float32").check(variant, device, launches=1)
    log = run_python("-c", CHECK_ALL, NUMBA_DEBUG_CACHE="1")
    assert log.count("data loaded from") >= len(WORKLOADS)
    assert "data saved to" not in log


@pytest.fixture(scope="module")
def foreign_builds(tmp_path_factory):
    """Checks every kernel with the narrowest and the widest registers. The two compile side by side."""

    def start(program, **environment):
        cache = str(tmp_path_factory.mktemp("cache"))
        program += PRINT_IR
        return pool.submit(
            run_python, "-c", program, NUMBA_CACHE_DIR=cache, NUMBA_NUM_THREADS="1", **environment
        )

    with ThreadPoolExecutor() as pool:
        return {16: start(CHECK_ALL, NUMBA_CPU_NAME="generic"), 64: start(AS_AVX512 + CHECK_ALL)}


@pytest.mark.parametrize("register_bytes", [16, 64])
def test_kernels_are_right_and_vectorised_with_other_registers(foreign_builds, register_bytes):
    ir = foreign_builds[register_bytes].result()
    operands = set(re.findall(r"= f(?:add|sub|mul|div) (?:contract )?(<.*?>|\w+)", ir))
    assert f"<{2 * register_bytes // 4} x float>" in operands
    assert not [operand for operand in operands if "double" in operand]
    assert not re.search(r"@(llvm\.)?(exp|log|erf)", ir)
