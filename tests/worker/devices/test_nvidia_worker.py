"""The worker's side of NVIDIA's software: NVML, numba-cuda's cache, and the versions that it records."""

import ctypes
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.model.cases import PLAIN_RUNTIME
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices import library_versions, nvml
from tests.kernels.devices import ROOT, run_python

# Handle 1 is a card that is hot and at its power cap, 2 a slice of it, and 3 a card that does not say.
FAKE_NVML = """
#include <string.h>
int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned room) { strncpy(text, "580.1", room); return 0; }
int nvmlDeviceGetHandleByUUID(const char *uuid, long *gpu) { *gpu = uuid[4] - '0'; return *gpu > 3 ? 6 : 0; }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(long gpu, long *card) { return gpu == 2 ? !(*card = 1) : 2; }
int REASONS(long gpu, unsigned long long *bits) { return gpu == 1 ? !(*bits = 0x45) : 3; }
"""
KERNEL = """
from numba import cuda
from .helper import STEP

@cuda.jit(cache=True)
def add(x):
    x[0] += STEP
"""
# Without a GPU nothing can be compiled for the cache, so a note takes a kernel's place in it.
USE_CACHE = """
import kernelwatch.worker.__main__
from mine.kernel import STEP, add
if (kept := add._cache._cache_file.load("key")) is None:
    add._cache._impl.locator.ensure_cache_path()
    add._cache._cache_file.save("key", STEP)
print(kept)
"""


@pytest.mark.parametrize("name", ["Event", "Throttle"])
def test_throttling_is_read_from_new_drivers_and_old(tmp_path, monkeypatch, name):
    library, macro = tmp_path / "nvml.so", f"-DREASONS=nvmlDeviceGetCurrentClocks{name}Reasons"
    command = ["cc", "-shared", "-fPIC", "-xc", macro, "-o", library, "-"]
    subprocess.run(command, input=FAKE_NVML, text=True, check=True)
    monkeypatch.setattr(nvml, "_library", lambda: ctypes.CDLL(library))
    answers = [nvml.throttling(uuid) for uuid in ("GPU-1", "MIG-2", "GPU-3", "GPU-4")]
    assert answers == ["power cap, temperature", "power cap, temperature", None, None]
    assert nvml.loaded_driver_version() == "580.1"


def test_a_machine_without_nvml_says_nothing(monkeypatch):
    monkeypatch.setattr(nvml, "_library", lambda: None)
    assert (nvml.loaded_driver_version(), nvml.throttling("GPU-1")) == ("", None)


@pytest.mark.parametrize("is_independent", [False, True])
@pytest.mark.slow
def test_a_cuda_kernel_outlasts_a_command_only_in_an_independent_family(tmp_path, is_independent):
    pytest.importorskip("numba_cuda")
    (package := tmp_path / "mine").mkdir()
    (package / "__init__.py").write_text("__independent_families__ = True" * is_independent)
    (package / "kernel.py").write_text(KERNEL)
    variables = Interpreter.current(tmp_path).variables_for(
        PLAIN_RUNTIME, Options(cache_dir=str(tmp_path / "cache"))
    )
    served = []
    for step in (1, 1, 20):
        (package / "helper.py").write_text(f"STEP = {step}\n")
        served.append(run_python("-c", USE_CACHE, **variables).strip())
    assert served == ["None", "1" if is_independent else "None", "None"]


def test_nvrtc_and_cublas_are_recorded_beside_cupy(monkeypatch):
    modules = {
        "cupy": SimpleNamespace(__version__="14.2.0"),
        "cupy_backends.cuda.libs.nvrtc": SimpleNamespace(getVersion=lambda: (13, 5)),
        "cupy_backends.cuda.libs.cublas": SimpleNamespace(getVersion=lambda handle: 131100),
    }
    for name, module in modules.items():
        monkeypatch.setitem(sys.modules, name, module)
    assert library_versions().items() >= {"cupy": "14.2.0", "nvrtc": "13.5", "cublas": "13.11.0"}.items()
    monkeypatch.setitem(sys.modules, "cupy_backends.cuda.libs.cublas", None)
    assert library_versions().keys() & {"nvrtc", "cublas"} == {"nvrtc"}


@pytest.mark.parametrize("suffix", ["", "-cu12"])
@pytest.mark.parametrize("part", ["cuda-nvrtc", "cublas", "cufft", "cusolver", "nvjitlink"])
def test_the_toolkit_is_pinned_for_both_majors(part, suffix):
    assert re.search(
        rf"^nvidia-{part}{suffix}==[\d.]+$", (ROOT / "constraints.txt").read_text(), re.MULTILINE
    )
