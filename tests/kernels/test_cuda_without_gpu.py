"""CUDA C through NVRTC, and `@cuda.jit` kernels to machine code and through the simulator."""

import importlib
import itertools
import re
from dataclasses import replace
from functools import cache
from unittest import mock

import ml_dtypes
import numpy as np
import pytest

from benchmarks.applications import clustering, elementwise, neighbours
from kernelwatch import Benchmark
from kernelzoo.linalg.gemm import _kernel as gemm
from tests.kernels import discovery, under_sanitizer
from tests.kernels.devices import CUPY_OPTIONS, RecordingCuda, open_or_skip, posing, run_python
from tests.kernels.problems import DTYPES, WORKLOADS, Case, build_cases

pytestmark = pytest.mark.slow

nvrtc = pytest.importorskip("cuda.bindings.nvrtc", reason="NVRTC comes with the `dev` extra, on Linux")

ARCHITECTURES = ("sm_80", "sm_90")
JIT_WORKLOADS = [name for name, workload in WORKLOADS.items() if "cuda/numba" in workload.variants]
APPLICATIONS = [
    each
    for module in (clustering, elementwise, neighbours)
    for each in vars(module).values()
    if "cuda/kernel" in getattr(each, "variants", ())
]
FLOAT64_INSTRUCTION = re.compile(r"\.f64\b")
SIMULATE = """
from numba import cuda
from kernelwatch.worker.devices import open_device
from tests.kernels.devices import posing
from tests.kernels.problems import DTYPES, WORKLOADS, Case
cuda.as_cuda_array = lambda array, sync: array  # the simulator lacks it, and takes NumPy arrays
for dtype in DTYPES:
    Case({0!r}, WORKLOADS[{0!r}].sizes[3], dtype).check("numba", posing(open_device("cpu"), kind="cuda"))
    print(dtype)
"""


def prepared(case, variant, device):
    problem = case.problem()
    return case.prepare(variant, device, case.arrays(device, problem) | problem.scalars)


def kernels_of(case, is_gpu=True):
    device = posing(RecordingCuda(), is_gpu=is_gpu)
    prepared(case, "kernel", device)
    return device.kernels


@cache  # a workload's kernels may share one source
def compile_to_ptx(source, options, architecture):
    """Compiles all the way to machine code. Returns the PTX and the assembler's report."""
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    flags = [
        flag.encode() for flag in (*options, *CUPY_OPTIONS, f"-arch={architecture}", "--ptxas-options=-v")
    ]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(flags), flags)

    def fetch(size_of, copy):
        text = bytearray(size_of(program)[1])
        copy(program, text)
        return text.decode()

    log = fetch(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log
    return fetch(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), log


def stack_bytes(ptx, architecture):
    """Assembles a kernel, as Numba does. Its stack holds what it spills, and its local arrays."""
    from cuda.bindings import nvjitlink

    options = [f"-arch={architecture}", "-verbose", "-no-cache"]
    linker = nvjitlink.create(len(options), options)
    nvjitlink.add_data(linker, nvjitlink.InputType.PTX, ptx.encode(), len(ptx), "kernel.ptx")
    nvjitlink.complete(linker)
    log = bytearray(nvjitlink.get_info_log_size(linker))
    nvjitlink.get_info_log(linker, log)
    nvjitlink.destroy(linker)
    return int(re.search(r"registers.*? (\d+) stack", log.decode())[1])


def check_compiled(kernels, architecture, dtype):
    assert kernels
    for kernel in kernels:
        ptx, log = compile_to_ptx(kernel.source, tuple(kernel.options), architecture)
        assert "warning" not in log
        assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", log)) == {"0"}
        assert bool(FLOAT64_INSTRUCTION.search(ptx)) == (dtype == "float64")
        # CuPy passes arguments by their own size, and checks nothing.
        parameters = re.search(rf"\.entry {kernel.name}\((.*?)\)", ptx, re.DOTALL)[1]
        sizes = [arg.itemsize if isinstance(arg, np.generic) else 8 for arg in kernel.args]
        assert [int(bits) // 8 for bits in re.findall(r"\.param \.[a-z](\d+)", parameters)] == sizes


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("case", build_cases(is_gpu=True), ids=str)
def test_c_source_compiles_as_prepared(case, architecture):
    check_compiled(kernels_of(case), architecture, case.dtype)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("application", APPLICATIONS, ids=lambda each: each.__name__)
def test_c_source_compiles_as_its_timing_class_asks(application, dtype, architecture):
    """A build depends on the axes, radii and neighbours, which all presets share."""
    benchmark, device = application(), RecordingCuda()
    benchmark.input = lambda name, draw, own=dtype: device.empty(draw(np.random.default_rng(0)).shape, own)
    benchmark.output = lambda name, shape, own=dtype: device.empty(shape, own)
    benchmark.device, benchmark.variant, benchmark.dtype = device, "kernel", np.dtype(dtype)
    benchmark.shape = tuple(map(int, application.sizes["tiny"].split("x")))
    with mock.patch.object(Benchmark, "setup"):
        benchmark.setup("cuda/kernel", dtype, application.sizes["tiny"])
    check_compiled(device.kernels, architecture, dtype)


@pytest.mark.long
@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dtype", [*DTYPES, "int32"])
def test_every_build_of_the_tiled_product_compiles(dtype, architecture):
    device, itemsize = RecordingCuda(), np.dtype(dtype).itemsize
    for tiling, batch, side in itertools.product(gemm.TILINGS[itemsize], (1, 2), (3, 4)):
        with mock.patch.dict(gemm.TILINGS, {itemsize: (tiling,)}):
            gemm.bind_tiled(device, *(device.empty((batch, side, side), dtype) for _ in "abc"), (side,) * 3)
    assert len({tuple(kernel.options) for kernel in device.kernels}) == len(device.kernels)
    check_compiled(device.kernels, architecture, dtype)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_c_source_compiles_for_fields_of_16_bits(dtype, architecture):
    case = next(case for case in build_cases(is_gpu=True) if case.workload == "disco")
    check_compiled(kernels_of(replace(case, dtype=np.dtype(dtype).name)), architecture, "float32")


def test_a_local_array_of_a_jit_kernel_shows_on_its_stack():
    from numba import cuda, int32

    def indexed(values):
        held = cuda.local.array(16, int32)
        held[values[0]] = values[1]
        values[2] = held[values[3]]

    assert stack_bytes(cuda.compile_ptx(indexed, (int32[::1],), cc=(9, 0))[0], "sm_90") == 64


def test_subnormals_are_flushed_as_cupy_compiles():
    ptx, _ = compile_to_ptx('extern "C" __global__ void square(float *x) { *x *= *x; }', (), "sm_90")
    assert "mul.ftz.f32" in ptx


def test_the_faults_that_are_planted_for_the_sanitizer_survive_the_compiler():
    device = posing(
        RecordingCuda(), sync=lambda: None, launcher=lambda program, *_: lambda: built.append(program)
    )
    built = []
    under_sanitizer.plant_faults(device)
    ((source, options),) = built
    ptx, _ = compile_to_ptx(source, tuple(options), "sm_90")
    assert re.findall(r"(?:st|ld)\.shared|st\.global|bar\.", ptx) == ["st.shared", "ld.shared", "st.global"]


def test_a_broken_source_fails_with_the_log():
    with pytest.raises(AssertionError, match='"missing" is undefined'):
        compile_to_ptx("__global__ void broken() { missing(); }", (), "sm_90")


def test_the_build_cases_reach_every_c_source():
    built = ""
    for is_gpu in (True, False):
        for case in build_cases(is_gpu):
            built += "".join(kernel.source for kernel in kernels_of(case, is_gpu))
    assert discovery.c_sources()
    assert [path.name for path in discovery.c_sources() if path.read_text() not in built] == []


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_jit_kernel_compiles_for_the_arguments_that_it_gets(dtype):
    from numba import cuda, typeof
    from numba.cuda.dispatcher import CUDADispatcher

    compiled = set()

    def configure(kernel, configuration):
        def launch(*args):
            for architecture in ARCHITECTURES:
                capability = divmod(int(architecture.removeprefix("sm_")), 10)
                ptx, _ = cuda.compile_ptx(kernel, tuple(map(typeof, args)), cc=capability)
                assert bool(FLOAT64_INSTRUCTION.search(ptx)) == (dtype == "float64")
                assert stack_bytes(ptx, architecture) == 0, kernel
            compiled.add(kernel)

        return launch

    device = posing(open_or_skip("cpu/numpy")[1], kind="cuda")
    with (
        mock.patch.object(cuda, "as_cuda_array", lambda array, sync: array),
        mock.patch.object(CUDADispatcher, "__getitem__", configure),
    ):
        for name in JIT_WORKLOADS:
            prepared(Case(name, WORKLOADS[name].sizes[0], dtype), "numba", device)()

    modules = map(importlib.import_module, discovery.modules("*cuda*.py"))
    found = {
        value for module in modules for value in vars(module).values() if isinstance(value, CUDADispatcher)
    }
    assert compiled
    assert compiled == {kernel for kernel in found if not kernel.targetoptions.get("device")}


@pytest.mark.parametrize("workload", JIT_WORKLOADS)
def test_jit_kernel_is_right_in_the_simulator(workload):
    assert run_python("-c", SIMULATE.format(workload), NUMBA_ENABLE_CUDASIM="1").split() == list(DTYPES)
