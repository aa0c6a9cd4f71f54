"""Array libraries: choosing one, and counting what it allocates."""

from unittest import mock

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

from kernelwatch.worker import arrays
from kernelwatch.worker.arrays import pyopencl_arrays
from kernelwatch.worker.devices import open_device
from tests.kernels.devices import open_or_skip, run_python

KIB = 1024


@pytest.fixture
def opencl():
    return open_or_skip("opencl/kernel")[1]


def test_a_library_is_chosen_by_name():
    assert open_device("cpu", arrays="numpy") is open_device("cpu")
    assert open_device("cpu").xp is np
    with pytest.raises(ValueError, match="unknown array library 'numpi'"):
        open_device("cpu", arrays="numpi")
    with pytest.raises(ValueError, match="pyopencl has no arrays on cpu, only on: opencl"):
        open_device("cpu", arrays="pyopencl")


def test_a_new_library_is_one_module(tmp_path, monkeypatch):
    (tmp_path / "scipy_arrays.py").write_text(
        "import scipy\nfrom kernelwatch.worker.arrays import numpy_arrays\n"
        "class Library(numpy_arrays.Library):\n    xp = scipy\n"
    )
    monkeypatch.setattr(arrays, "__path__", [*arrays.__path__, str(tmp_path)])
    device = open_device("cpu", arrays="scipy")
    assert (device.xp.__name__, open_device("cpu").xp.__name__) == ("scipy", "numpy")
    assert device.read(device.upload(np.arange(3))).tolist() == [0, 1, 2]


@pytest.mark.parametrize("changed", [None, 0, 2**20 - 1, 2**20, -1])
def test_an_array_that_is_compared_in_parts_is_compared_whole(opencl, changed):
    host = np.arange(3 * 700_001, dtype=np.float32).reshape(3, -1)
    array = opencl.upload(host)
    if changed is not None:
        host.flat[changed] = -1
    assert opencl.arrays.holds(array, host) == (changed is None)
    assert not opencl.arrays.holds(array, host[:2])


def test_the_hosts_arrays_are_not_device_memory():
    with open_device("cpu").counting_memory() as count:
        assert count is None


@pytest.mark.parametrize("name", ["opencl/kernel", "cuda/kernel"])
def test_kept_and_peak_are_the_blocks_own(name):
    device = open_or_skip(name)[1]
    earlier = [device.empty(64 * KIB, np.uint8)]
    with device.counting_memory() as count:
        earlier.clear()
        kept = [device.empty(KIB, np.float32)]
        for _ in range(3):
            device.empty(8 * KIB, np.uint8)
    kept.clear()
    device.empty(64 * KIB, np.uint8)
    assert (count.kept, count.peak) == (4 * KIB, 12 * KIB)


def test_a_kernels_own_opencl_arrays_and_buffers_count(opencl):
    x, plain = opencl.upload(np.ones(KIB, np.float32)), cl.Buffer
    with opencl.counting_memory() as outer:
        with opencl.counting_memory() as temporaries:
            y = (x + x) * x
            view = y[:10]
        with opencl.counting_memory() as buffers:
            scratch = cl.Buffer(opencl.context, cl.mem_flags.READ_WRITE, size=KIB)
            scratch.release()
            copied = cl.Buffer(opencl.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ones(8))
            assert isinstance(x.data, cl.Buffer)
            assert isinstance(copied, plain)
    assert view.get().tolist() == [2] * 10
    assert [(count.kept, count.peak) for count in (temporaries, buffers, outer)] == [
        (4 * KIB, 8 * KIB),
        (64, KIB),
        (4 * KIB + 64, 8 * KIB),
    ]
    assert cl.Buffer is plain


def test_counting_ends_with_a_block_that_fails(opencl):
    plain = cl.Buffer
    with pytest.raises(cl.Error), opencl.counting_memory() as count:
        cl.Buffer(opencl.context, cl.mem_flags.READ_WRITE, size=0)
    assert (cl.Buffer, count.peak) == (plain, 0)


def test_no_fill_reaches_two_gibibytes(opencl):
    with mock.patch.object(cl, "enqueue_fill_buffer") as fill:
        opencl.fill_bytes(mock.Mock(nbytes=2**31 + 8), 0xFF)
    assert [call.args[3:] for call in fill.call_args_list] == [(0, 2**30), (2**30, 2**30), (2**31, 8)]


def test_a_fill_in_parts_covers_the_array(opencl, monkeypatch):
    monkeypatch.setattr(pyopencl_arrays, "_LARGEST_FILL", 256)
    array = pyopencl.array.to_device(opencl.queue, np.zeros(1001, np.uint8))
    opencl.fill_bytes(array, 7)
    assert set(opencl.read(array)) == {7}


def test_a_runtime_is_loaded_only_for_its_variants_and_needs_no_runner():
    printed = run_python(
        "-c",
        """
import sys
from kernelwatch.worker.devices import library_versions, load_runtime
for device in ("cpu/numpy", "cpu/gt4py", "cpu/mine"):
    load_runtime(device)
print("numba" in library_versions(), "numpy" in library_versions())
load_runtime("cpu/numba-array")
print("numba.np.arraymath" in sys.modules, library_versions()["numba"] == sys.modules["numba"].__version__)
for device in ("cuda/numba", "sycl/dpex-kernel"):
    load_runtime(device)
print(any(name.startswith(("kernelwatch.measuring", "pynvml")) for name in sys.modules))
""",
    )
    assert printed.split() == ["False", "True", "True", "True", "False"]
