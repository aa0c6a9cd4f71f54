"""The SYCL device itself. `test_toolchains.py` runs these where it exists."""

import faulthandler
import time

import numpy as np
import pytest

from kernelwatch import WrongResultError
from kernelwatch.worker.base_class.guards import Guards
from tests.kernels.applications.running import prepared
from tests.kernels.devices import open_or_skip
from tests.kernels.families.applications import l2_norm_of
from tests.kernels.problems import WORKLOADS, Case, compare

VARIANTS = [name for name in WORKLOADS["l2_norm"].variants if name.startswith("sycl/")]


@pytest.mark.parametrize("name", VARIANTS)
def test_events_cover_the_work_that_a_sync_waits_for(name):
    _, device = open_or_skip(name)
    launch, _ = prepared("l2_norm", name, l2_norm_of(np.ones((2**23, 3), np.float32)))
    device.event_seconds(launch, 1, 0)
    device.flush_cache()
    device.sync()
    started = time.perf_counter()
    by_events = device.event_seconds(launch, 5, 0)
    assert 0.5 < by_events / (time.perf_counter() - started) <= 1.05


@pytest.mark.parametrize("name", ["sycl/native"])
def test_a_broken_source_fails_with_the_compilers_log(name):
    with pytest.raises(RuntimeError, match="undeclared identifier 'missing'"):
        open_or_skip(name)[1].build("void broken() { missing(); }")


@pytest.mark.parametrize("name", VARIANTS)
def test_a_guard_zone_shows_a_write_past_the_end(name):
    _, device = open_or_skip(name)
    guards = Guards(device)
    array = guards.allocate("y", (5,), np.float32, is_written=True)
    device.fill_bytes(array, 1)
    guards.require_intact()
    memory = array.get_array().usm_data
    assert memory.copy_to_host()[:20].tolist() == [1] * 20
    memory.copy_from_host(np.zeros(21, np.uint8))
    with pytest.raises(WrongResultError, match="after y"):
        guards.require_intact()


@pytest.mark.parametrize("name", ["sycl/dpnp"])
def test_many_small_operations_on_guarded_arrays_do_not_deadlock(name):
    variant, device = open_or_skip(name)
    case, guards = Case("gpairs", (128, 128, 20), "float32"), Guards(device)
    problem = case.problem()
    arrays = {"counts": guards.allocate("counts", (20,), np.float32, is_written=True)}
    for label, host in problem.inputs.items():
        arrays[label] = guards.allocate(label, host.shape, host.dtype, is_written=False)
        device.write(arrays[label], host)
    launch = case.prepare(variant, device, arrays)
    faulthandler.dump_traceback_later(300, exit=True)  # a deadlock holds the GIL
    try:
        for _ in range(100):
            launch()
            device.sync()
    finally:
        faulthandler.cancel_dump_traceback_later()
    compare(problem, {"counts": device.read(arrays["counts"])}, case)
