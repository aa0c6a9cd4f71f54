"""What is particular to GTBench's `prepare`. tests/kernels checks the full step at awkward sizes."""

import tracemalloc
from unittest import mock

import numpy as np
import pytest

from kernelwatch.worker.devices import check_variant
from kernelzoo.weather import gtbench
from kernelzoo.weather.gtbench import _cxx
from kernelzoo.weather.gtbench._problem import Problem
from kernelzoo.weather.gtbench._solver import Tuning, assemble
from tests.kernels.devices import RecordingCuda, open_or_skip, posing
from tests.kernels.families import USUAL_VARIANTS
from tests.kernels.families.weather import SCHEME
from tests.kernels.problems import DTYPES, Case
from tests.kernels.weather.fields import CASES, solved


def problem(size=(9, 8, 7), case="advdiff", steps=1, dtype="float32"):
    return Case("gtbench", (*size, case, steps), dtype).problem()


def arrays(device, given):
    return {name: device.upload(host) for name, host in (given.inputs | {"out": given.inputs["q"]}).items()}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*USUAL_VARIANTS, "cpu/cxx"])
def test_every_case_over_odd_and_even_numbers_of_steps(name, dtype):
    variant, device = open_or_skip(name)
    for case in CASES:
        for size in ((3, 3, 3, case, 3), (35, 7, 16, case, 2)):
            Case("gtbench", size, dtype).check(variant, device)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_c_source_joins_its_vectors_and_strips_on_a_cpu(dtype):
    variant, device = open_or_skip("opencl/kernel")
    for nx in (*range(3, 52), 255, 256, 257, 272):
        Case("gtbench", (nx, 3, 4, "advdiff", 1), dtype).check(variant, device, launches=1)


@pytest.mark.parametrize("is_gpu", [False, True])
def test_the_array_variant_joins_its_slabs(is_gpu):
    variant, device = open_or_skip("cpu/numpy")
    slabs = {"kernelzoo.weather.gtbench._array._SLAB_CELLS": 40}
    Case("gtbench", (5, 41, 4, "advdiff", 2), "float64", slabs).check(variant, posing(device, is_gpu=is_gpu))


@pytest.mark.parametrize("case", ["hadv", "vadv"])
@pytest.mark.parametrize("name", [*USUAL_VARIANTS, "cpu/cxx"])
def test_advection_adds_its_increment_to_a_base(name, case):
    given = problem(case=case, dtype="float64")
    base = np.random.default_rng(1).uniform(-1, 1, given.inputs["q"].shape)
    result = solved(*open_or_skip(name), "float64", given.inputs | {"base": base}, **given.scalars)
    np.testing.assert_allclose(result, base + given.expected["out"] - given.inputs["q"], rtol=0, atol=1e-14)


@pytest.mark.parametrize("name", USUAL_VARIANTS)
def test_stiff_diffusion_ties_the_ends_of_a_tall_column_together(name):
    nz, dt, mixing = 257, 100.0, 100 * 0.05 / (2 * 0.1**2)
    angle = 2 * np.pi / nz
    q = np.broadcast_to(np.cos(angle * np.arange(nz) + 1)[:, None], (3, nz, 3))
    scheme = {"spacing": (1, 1, 0.1), "dt": dt, "diffusivity": 0.05}
    result = solved(*open_or_skip(name), "float64", {"q": q}, case="vdiff", **scheme)
    damping = 4 * mixing * np.sin(angle / 2) ** 2
    np.testing.assert_allclose(result, q * (1 - damping) / (1 + damping), rtol=0, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*USUAL_VARIANTS, "cpu/cxx", "cpu/gt4py"])
def test_the_limiter_acts_on_a_faint_tracer_too(name):
    fields, faint = problem(dtype="float64").inputs, 2.0**-80
    plain, scaled = (
        solved(*open_or_skip(name), "float32", fields | {"q": fields["q"] * each}, **SCHEME)
        for each in (1, faint)
    )
    np.testing.assert_allclose(scaled / faint, plain, rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_infinite_flux_that_is_limited_leaves_no_nan():
    q = np.tile([0, 0, 2, 1, 2, np.inf, 0, 0, 0], (3, 3, 1))
    result = solved(*open_or_skip("cpu/numpy"), "float64", {"q": q}, case="hdiff", **SCHEME)
    assert np.isfinite(result[0, 0, 3])


@pytest.mark.parametrize("argument", SCHEME)
def test_a_float32_scalar_costs_a_float64_solve_no_digits(argument):
    given, single = problem(dtype="float64"), np.float32(SCHEME[argument])
    results = [
        solved(*open_or_skip("cpu/numpy"), "float64", given.inputs, **SCHEME | {argument: value})
        for value in (single, single.tolist())
    ]
    np.testing.assert_array_equal(*results)


def test_the_steps_can_be_taken_one_by_one():
    variant, device = open_or_skip("cpu/numpy")
    given = problem(steps=5, dtype="float64")
    fields = arrays(device, given)
    steps = gtbench.prepare(variant, device, **fields, **given.scalars).steps
    assert len(steps) == 5
    for step in steps:
        step()
    np.testing.assert_allclose(fields["out"], given.expected["out"], rtol=0, atol=1e-13)


def test_a_device_solve_only_launches():
    variant, real = open_or_skip("opencl/kernel")
    given, device = problem(steps=4), mock.Mock(wraps=real, kind="opencl", is_gpu=False, compute_units=2)
    fields = arrays(real, given)
    with (
        mock.patch.object(real, "queue", wraps=real.queue) as queue,
        mock.patch("pyopencl.enqueue_nd_range_kernel") as enqueue,
    ):
        device.empty = device.upload = lambda *_: fields["out"]
        solve = gtbench.prepare(variant, device, **fields, **given.scalars)
        device.reset_mock()
        solve()
    assert (device.mock_calls, queue.mock_calls, enqueue.call_count) == ([], [], 4 * 4)


class Watched(np.ndarray):
    """Notes the dtype of every operation that it, or a result of it, takes part in."""

    dtypes = set()

    def __array_ufunc__(self, ufunc, method, *inputs, out=None, **options):
        outputs = {"out": tuple(map(np.asarray, out))} if out else {}
        inputs = [np.asarray(each) if isinstance(each, Watched) else each for each in inputs]
        self.dtypes.add(np.result_type(*inputs).name)
        return getattr(ufunc, method)(*inputs, **outputs, **options).view(Watched)

    def __array_function__(self, function, types, arguments, options):
        result = super().__array_function__(function, types, arguments, options)
        return result.view(Watched) if isinstance(result, np.ndarray) else result


@pytest.mark.parametrize("in_float64", [False, True])
def test_the_array_variant_keeps_to_float32_unless_untuned(in_float64):
    variant, device = open_or_skip("cpu/numpy")
    watched = posing(device, empty=lambda shape, dtype: np.empty(shape, dtype).view(Watched))
    spacing = np.array(SCHEME["spacing"])  # NumPy's float64 scalars, unlike Python's, would widen an array
    whole = Problem(
        **arrays(watched, problem()),
        base=None,
        spacing=tuple(spacing),
        dt=spacing[0],
        diffusivity=spacing[1],
        case="advdiff",
        steps=1,
    )
    Watched.dtypes.clear()
    assemble(variant, watched, whole, tuning=Tuning(computes_in_float64=in_float64))()
    assert Watched.dtypes - {"bool", "int32", "int64"} == (
        {"float32", "float64"} if in_float64 else {"float32"}
    )


@pytest.mark.parametrize("is_gpu", [False, True])
def test_the_untuned_c_source_computes_in_float64_and_stores_float32(is_gpu):
    variant, device = open_or_skip("opencl/kernel")
    given = problem((19, 5, 9), "hdiff")
    fields = arrays(device, given)
    whole = Problem(**fields, base=None, **given.scalars)
    assemble(variant, posing(device, is_gpu=is_gpu), whole, tuning=Tuning(computes_in_float64=True))()
    assert np.array_equal(device.read(fields["out"]), given.expected["out"].astype(np.float32))


def test_the_untuned_c_source_compiles_for_cuda():
    from tests.kernels.test_cuda_without_gpu import ARCHITECTURES, check_compiled

    device, given = RecordingCuda(), problem()
    whole = Problem(**arrays(device, given), base=None, **given.scalars)
    assemble("kernel", device, whole, tuning=Tuning(computes_in_float64=True))
    for architecture in ARCHITECTURES:
        check_compiled(device.kernels, architecture, "float64")


def test_an_untuned_solve_validates_and_waits_at_every_kernel():
    variant, device = open_or_skip("cpu/numpy")
    given, calls = problem(steps=2), mock.Mock()
    whole = Problem(**arrays(device, given), base=None, **given.scalars)
    with mock.patch.object(Problem, "check", calls.check):
        solve = assemble(variant, device, whole, tuning=Tuning(validates=True, sync=calls.sync))
    calls.reset_mock()
    solve()
    assert calls.mock_calls == [mock.call.check(), mock.call.sync()] * 2 * 8


@pytest.mark.parametrize("name", ["cpu/numpy", "cpu/numba", "opencl/kernel"])
def test_a_solve_takes_under_ten_fields(name):
    variant, device = open_or_skip(name)
    Case("gtbench", (3, 3, 3, "advdiff", 1), "float32").check(variant, device)  # compiling takes memory too
    shapes = {name: (128, 60 + (name == "w"), 128) for name in ("q", "out", "u", "v", "w")}
    fields = {name: device.upload(np.zeros(shape, np.float32)) for name, shape in shapes.items()}
    on_device = []

    def empty(shape, dtype):
        on_device.append(device.empty(shape, dtype))
        return on_device[-1]

    tracemalloc.start()
    try:
        gtbench.prepare(
            variant,
            device if device.kind == "cpu" else posing(device, empty=empty),
            **fields,
            **SCHEME,
            steps=2,
        )()
        device.sync()
        _, on_host = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    used = on_host + sum(array.nbytes for array in [*fields.values(), *on_device])
    assert 7 < used / fields["q"].nbytes < 10


@pytest.mark.parametrize("size", [(2, 3, 3), (3, 2, 3), (3, 3, 2), (1, 9, 9)])
def test_a_domain_under_three_cells_a_side_is_refused(size):
    nx, ny, nz = size
    with pytest.raises(ValueError, match=f"the domain is {nx}x{ny}x{nz}; it needs at least 3 cells a side"):
        solved(*open_or_skip("cpu/numpy"), "float32", {"q": np.zeros((ny, nz, nx))}, case="diff", **SCHEME)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: {"case": "advection"}, "unknown case 'advection'; choose from: hdiff, vdiff"),
        (lambda fields: {"spacing": 0.5}, "spacing is .*; expected three"),
        (lambda fields: {"spacing": (1, 1)}, "spacing is"),
        (lambda fields: {"spacing": (1, 0, 1)}, "spacing is"),
        (lambda fields: {"dt": np.nan}, "dt is nan"),
        (lambda fields: {"diffusivity": -1}, "diffusivity is -1"),
        (lambda fields: {"diffusivity": None}, "diffusivity is missing"),
        (lambda fields: {"steps": 0}, "steps is 0"),
        (lambda fields: {"steps": 2.5}, "steps is 2.5"),
        (lambda fields: {"v": None}, "v is missing"),
        (lambda fields: {"w": fields["u"]}, r"w has shape \(8, 7, 9\); expected \(8, 8, 9\)"),
        (lambda fields: {"out": fields["q"]}, "out overlaps q"),
        (lambda fields: {"base": fields["u"]}, "base is for a single step of hadv or vadv"),
    ],
)
def test_a_bad_argument_is_named(change, message):
    variant, device = open_or_skip("cpu/numpy")
    fields = arrays(device, problem())
    with pytest.raises(ValueError, match=f"^{message}"):
        gtbench.prepare(variant, device, **(fields | SCHEME | change(fields)))


def test_gt4py_names_its_back_ends_and_its_one_case():
    variant, device = open_or_skip("cpu/gt4py")
    fields = arrays(device, problem())
    with pytest.raises(ValueError, match=r"unknown GT4Py back end 'gt:gpu'; choose from: .*gt:cpu_ifirst"):
        gtbench.prepare(variant, device, **fields, **SCHEME, gt4py_backend="gt:gpu")
    with pytest.raises(NotImplementedError, match="no cpu/gt4py variant of hdiff; it has advdiff"):
        gtbench.prepare(variant, device, **fields, **SCHEME, case="hdiff")


@pytest.mark.slow
def test_gt4py_takes_the_whole_domain_at_once_on_a_gpu_and_only_a_gpus_back_end():
    variant, device = open_or_skip("cpu/gt4py")
    slabs = {"kernelzoo.weather.gtbench._gt4py._SLAB_CELLS": 40}
    Case("gtbench", (5, 41, 4, "advdiff", 2), "float64", slabs).check(variant, posing(device, is_gpu=True))
    with pytest.raises(ValueError, match=r"back end 'numpy'; choose from: .*gt:gpu"):
        gtbench.prepare(
            variant, posing(device, kind="cuda"), **arrays(device, problem()), **SCHEME, gt4py_backend="numpy"
        )


def test_without_a_compiler_the_cxx_variant_is_skipped_with_the_reason(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler -O1")
    with pytest.raises(NotImplementedError, match=r"there is no C\+\+ compiler no-such-compiler"):
        _cxx._library.__wrapped__("float")
    check_variant("cpu/cxx")  # a user's own variant of that name may be built already


def test_a_compiler_without_openmp_is_a_skip_and_a_fault_in_the_stencils_is_not(monkeypatch, tmp_path):
    open_or_skip("cpu/cxx")
    (tmp_path / "plain").write_text('#!/bin/sh\n[ "$1" = --version ] || ! echo "no -fopenmp here" >&2\n')
    (tmp_path / "plain").chmod(0o755)
    (tmp_path / "broken.cpp").write_text("not C++")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(_cxx, "_SOURCE", tmp_path / "broken.cpp")
    with pytest.raises(RuntimeError, match=r"broken\.cpp") as fault:
        _cxx._library.__wrapped__("float")
    assert not isinstance(fault.value, NotImplementedError)
    monkeypatch.setenv("CXX", str(tmp_path / "plain"))
    with pytest.raises(NotImplementedError, match=r"with OpenMP; .*plain says: no -fopenmp here$"):
        _cxx._library.__wrapped__("float")


def test_gt4py_on_cuda_is_skipped_without_nvcc(monkeypatch, tmp_path):
    variant, device = open_or_skip("cpu/gt4py")
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(NotImplementedError, match=r"^GT4Py needs nvcc"):
        gtbench.prepare(variant, posing(device, kind="cuda"), **arrays(device, problem()), **SCHEME)
