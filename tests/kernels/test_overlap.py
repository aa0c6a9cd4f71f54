"""An output that shares memory with another argument is refused, or else right."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from kernelzoo._arguments import check_outputs
from kernelzoo.linalg import gemm_ex, triad
from tests.kernels.devices import RecordingCuda, open_or_skip
from tests.kernels.problems import WORKLOADS, Case, compare

SPHERE = ("sht", "isht", "disco", "attention", "neighborhood_attention")
IN_PLACE = [
    ("triad", 4099, {"a": "b"}),
    ("triad", 4099, {"a": "c"}),
    ("black_scholes", 131, {"call": "price", "put": "strike"}),
    ("black_scholes", 131, {"call": "maturity", "put": "price"}),
    ("disco", "6x10_c3_tc0.9", {"y": "x", "grad_x": "grad_y"}),
    ("attention", "4x6_b2_c4_h2", {"y": "query", "grad_query": "grad_y"}),
    ("neighborhood_attention", "4x6_b2_c4_h2_tc1.2", {"y": "query", "grad_query": "grad_y"}),
]


def meet(workload, output, other):
    """Whether one pass has both arrays. A backward pass reads the parameters, but not the forward fields."""
    if workload not in SPHERE or output.startswith("grad_") == other.startswith("grad_"):
        return True
    return output.startswith("grad_") and ("weight" in other or "bias" in other)


def in_one_buffer(first, second, shared_bytes):
    memory, start = np.zeros(first.nbytes + second.nbytes, np.uint8), first.nbytes - shared_bytes
    return [np.ndarray(like.shape, like.dtype, memory, at) for like, at in ((first, 0), (second, start))]


def small_call(workload):
    case = Case(workload, WORKLOADS[workload].sizes[1], "float32")
    device, problem = open_or_skip("cpu/numpy")[1], case.problem()
    arrays = case.arrays(device, problem)
    return (
        problem,
        arrays,
        lambda **changes: case.prepare("numpy", device, arrays | problem.scalars | changes),
    )


@pytest.mark.parametrize("workload", WORKLOADS)
def test_one_shared_byte_is_refused_and_neighbours_are_not(workload):
    problem, arrays, prepare = small_call(workload)
    for output, other in itertools.product(problem.expected, arrays):
        if output == other or not meet(workload, output, other):
            continue
        for names in ((output, other), (other, output)):
            touching, overlapping = (
                dict(zip(names, in_one_buffer(*map(arrays.get, names), shared), strict=True))
                for shared in (0, 1)
            )
            prepare(**touching)
            with pytest.raises(ValueError, match=f"^({output} overlaps {other}|{other} overlaps {output}); "):
                prepare(**overlapping)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_read_only_output_is_refused(workload):
    problem, arrays, prepare = small_call(workload)
    for output in problem.expected:
        with pytest.raises(ValueError, match=f"^{output} is read-only"):
            prepare(**{output: np.broadcast_to(arrays[output], arrays[output].shape)})


@pytest.mark.parametrize(
    ("workload", "size", "output", "other"),
    [
        ("gemm", (4, 4, 4), "c", "b"),
        ("gemm_ex", (4, 4, 4), "c", "a"),
        ("black_scholes", 5, "put", "call"),
        ("pairwise_distance", (3, 3, 3), "distances", "first"),
        ("gtbench", (3, 3, 3, "advdiff", 1), "out", "u"),
    ],
)
@pytest.mark.parametrize("name", ["cpu/numpy", "opencl/kernel"])
def test_the_same_array_is_refused_where_the_result_would_be_wrong(name, workload, size, output, other):
    (variant, device), case = open_or_skip(name), Case(workload, size, "float32")
    arrays = case.arrays(device, problem := case.problem())
    with pytest.raises(ValueError, match=f"^{output} overlaps {other}"):
        case.prepare(variant, device, arrays | problem.scalars | {output: arrays[other]})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workload", "size", "places", "name"),
    [(*each, name) for each in IN_PLACE for name in WORKLOADS[each[0]].variants],
    ids=str,
)
def test_working_in_place_is_right(workload, size, places, name):
    (variant, device), case = open_or_skip(name), Case(workload, size, "float32")
    arrays = case.arrays(device, problem := case.problem())
    arrays |= {output: arrays[other].reshape(arrays[other].shape) for output, other in places.items()}
    case.prepare(variant, device, arrays | problem.scalars)()
    device.sync()
    compare(problem, {output: device.read(arrays[output]) for output in problem.expected}, case)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cpu/numpy", "cpu/numba", "cuda/cupy"])
@pytest.mark.parametrize(("m", "n", "k"), [(1, 70, 9), (67, 1, 5), (131, 301, 600)])
def test_a_product_may_be_added_to_the_matrix_that_it_replaces(name, m, n, k):
    (variant, device), random = open_or_skip(name), np.random.default_rng(0)
    a, b, old = (random.integers(-4, 5, shape).astype(np.float32) for shape in ((m, k), (k, n), (m, n)))
    *factors, c = (device.upload(each.ravel()) for each in (a, b, old))

    def prepare(kind, role, operand):
        operations = [gemm_ex.Operation("relu"), gemm_ex.Operation(kind, {role: operand})]
        return gemm_ex.prepare(variant, device, *factors, c, gemm_ex.Product(m, n, k), operations)

    prepare("matrix_add", "matrix", c.reshape(m, n))()
    np.testing.assert_array_equal(device.read(c).reshape(m, n), np.maximum(a @ b, 0) + old)
    with pytest.raises(ValueError, match=r"^c overlaps bias of bias \(operation 2\)"):
        prepare("bias", "bias", c[:n].reshape(1, n))


def sub_buffers(whole):
    import pyopencl.array

    def part(start, size):
        region = whole.get_sub_region(4 * start, 4 * size)
        return pyopencl.array.Array(open_or_skip("opencl/kernel")[1].queue, size, np.float32, data=region)

    return part


def parts_of(memory, device):
    """Given a start and a size, a stretch of one allocation of 4096 floats."""
    if memory == "sub-buffer":
        return sub_buffers(device.empty(4096, np.float32).data)
    if memory == "host buffer":
        import pyopencl as cl

        host, flag = np.zeros(4096, np.float32), cl.mem_flags.USE_HOST_PTR
        return lambda start, size: sub_buffers(cl.Buffer(device.context, flag, hostbuf=host[start:]))(0, size)
    whole = device.empty(4096, np.float32)
    if memory == "address":
        return lambda start, size: SimpleNamespace(
            **vars(device.empty(size, np.float32)) | {"data": SimpleNamespace(ptr=whole.data.ptr + 4 * start)}
        )
    return lambda start, size: whole[start : start + size]


@pytest.mark.parametrize(
    ("name", "memory"),
    [
        ("opencl/kernel", "sub-buffer"),
        ("opencl/kernel", "host buffer"),
        ("cuda/cupy", "slice"),
        ("sycl/dpnp", "slice"),
        (None, "address"),
    ],
)
def test_each_library_s_parts_of_one_allocation(name, memory):
    part = parts_of(memory, open_or_skip(name)[1] if name else RecordingCuda())
    check_outputs({"a": part(1024, 1024)}, {"b": part(0, 1024), "c": part(2048, 1024)})
    with pytest.raises(ValueError, match=r"^a overlaps c"):
        check_outputs({"a": part(1024, 1025)}, {"b": part(0, 1024), "c": part(2048, 1024)})


def test_opencl_s_whole_buffers_offsets_and_read_only_buffers():
    variant, device = open_or_skip("opencl/kernel")
    import pyopencl.array

    whole, other = device.empty(4096, np.float32), device.empty(1024, np.float32)
    fixed = pyopencl.Buffer(device.context, pyopencl.mem_flags.READ_ONLY, other.nbytes)
    for a, b, message in [
        (sub_buffers(whole.data)(512, 1024), whole[:1024], "a overlaps b"),
        (other, whole[1:1025], "b starts within its OpenCL buffer"),
        (pyopencl.array.Array(device.queue, 1024, np.float32, data=fixed), other, "a is read-only"),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            triad.prepare(variant, device, a, b, b, 1)
