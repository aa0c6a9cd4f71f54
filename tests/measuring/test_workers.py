"""Kernels that misbehave, through real workers."""

import os

import pytest

from support.projects import (
    finish,
    kernelwatch,
    make_project,
    run_records,
    start,
)

pytestmark = pytest.mark.slow

NO_CUDA = {"CUDA_VISIBLE_DEVICES": ""}


def test_a_crash_a_hang_or_a_print_costs_only_its_own_case(tmp_path):
    classes = """
        import ctypes
        class Before(_Toy): pass
        class Segfault(_Toy):
            def kernel(self, x, y): ctypes.string_at(0)
        class Exit(_Toy):
            def kernel(self, x, y): os._exit(0)
        class Hang(_Toy):
            timeout = 0.3
            def kernel(self, x, y):
                while True: print("stuck" * 1000)
        class Raise(_Toy):
            def kernel(self, x, y): raise KeyError("\\x1b[2J [red]lost")
        class Chatty(_Toy):
            def kernel(self, x, y):
                ctypes.CDLL(None).puts(b"hello from C")
                super().kernel(x, y)
        class After(_Toy): pass
    """
    result, records = run_records(make_project(tmp_path, classes))
    statuses = [record["status"] for record in records.values()]
    assert statuses == ["ok", "failed", "failed", "timeout", "failed", "ok", "ok"]
    assert result.returncode == 1
    assert "SIGSEGV" in records["segfault 100"]["reason"]
    assert "exited with status 0" in records["exit 100"]["reason"]
    assert records["hang 100"]["reason"].startswith("its setup and first call took over 3 s")
    assert "[red]lost" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr
    assert "hello from C" in records["chatty 100"]["notes"]
    assert "printed" not in (records["after 100"]["notes"] or "")


@pytest.mark.parametrize(("cap_gb", "workers"), [(2.0, 1), (0.2, 3)])
def test_a_shared_process_lives_across_cases_until_it_passes_its_memory_cap(tmp_path, cap_gb, workers):
    classes = f"""
        leaked = []
        class Leak(_Toy):
            shares_process = True
            params = (["cpu/numpy"], ["float64"], ["1", "2", "3"])
            def setup(self, *params):
                super().setup(*params)
                leaked.append(np.ones(30_000_000))
                open({str(tmp_path)!r} + f"/pid-{{os.getpid()}}", "w").close()
    """
    result, _ = run_records(make_project(tmp_path, classes, kernelwatch={"worker_memory_gb": cap_gb}))
    assert result.returncode == 0
    assert len(list(tmp_path.glob("pid-*"))) == workers


def test_buffers_are_freed_and_thread_counts_are_fixed(tmp_path):
    classes = """
        import weakref
        earlier = []
        class Tidy(_Toy):
            shares_process = True
            params = (["cpu/numpy"], ["float64"], ["1", "2"])
            def setup(self, *params):
                assert all(array() is None for array in earlier)
                assert os.environ["OMP_NUM_THREADS"] == os.environ["NUMBA_NUM_THREADS"] == "1"
                super().setup(*params)
                self.cycle = [self, self.x]
                earlier.append(weakref.ref(self.x))
    """
    result, records = run_records(make_project(tmp_path, classes), OMP_NUM_THREADS=7, KERNELWATCH_THREADS=1)
    assert result.returncode == 0, result.stderr
    assert records["tidy 2"]["compute_units"] == 1


def test_an_absent_device_is_a_skip_unless_it_is_required(tmp_path):
    make_project(tmp_path, 'class Gpu(_Toy):\n    params = (["cuda/cupy"], ["float64"], ["100"])')
    skipped, records = run_records(tmp_path, **NO_CUDA)
    assert (skipped.returncode, records["gpu 100"]["status"]) == (3, "skipped")
    assert any(advice in skipped.stdout for advice in ("install", "nvidia-smi"))
    required, records = run_records(tmp_path, KERNELWATCH_REQUIRE="cuda", **NO_CUDA)
    assert (required.returncode, records["gpu 100"]["status"]) == (1, "failed")
    assert kernelwatch(tmp_path, "doctor", KERNELWATCH_REQUIRE="cuda", **NO_CUDA).returncode == 1


def test_pocl_without_a_linker_is_a_skip_that_says_what_to_install(tmp_path):
    make_project(tmp_path, 'class Cl(_Toy):\n    params = (["opencl/kernel"], ["float64"], ["100"])')
    (tmp_path / "empty").mkdir()
    hidden = dict.fromkeys(["PATH", "OCL_ICD_VENDORS", "KERNELWATCH_CACHE_DIR"], tmp_path / "empty")
    result, records = run_records(tmp_path, **hidden)
    assert (result.returncode, records["cl 100"]["status"]) == (3, "skipped")
    assert "needs a linker" in records["cl 100"]["reason"]


def test_a_busy_machine_is_noted(tmp_path):
    spin = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
    (tmp_path / "spin.py").write_text(spin)
    spinners = [start(tmp_path, "spin") for _ in range(os.cpu_count())]
    try:
        _, records = run_records(make_project(tmp_path, "class Calm(_Toy): pass"))
    finally:
        for spinner in spinners:
            spinner.kill()
            finish(spinner)
    assert "kept the machine busy" in records["calm 100"]["notes"]
