"""The SYCL device itself. `test_toolchains.py` runs these where it exists."""

import time

import numpy as np
import pytest

from tests.kernels.applications.running import prepared
from tests.kernels.devices import open_or_skip
from tests.kernels.families.applications import l2_norm_of
from tests.kernels.problems import WORKLOADS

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
