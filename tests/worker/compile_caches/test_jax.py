"""JAX's executables for the processor are kept for a comparison's first calls, and nothing else is."""

import pytest

pytestmark = pytest.mark.slow

CASE = """
import os, jax, numpy as np
from types import SimpleNamespace
from jax._src import compilation_cache, compiler
from kernelwatch.worker.compile_caches.jax_cache import keeping_executables
from helper import FACTOR, TABLE

jax.config.update("jax_enable_compilation_cache", True)
jax.config.update("jax_compilation_cache_dir", os.environ["LASTING"])
{before}
runs, compile = [], compiler.backend_compile_and_load
compiler.backend_compile_and_load = lambda *given, **named: runs.append(1) or compile(*given, **named)
with keeping_executables({keeps}):
    value = jax.jit(lambda x: (FACTOR * x + TABLE).sum())(np.ones(1000, np.float32))
    assert compilation_cache._get_cache(SimpleNamespace(platform="gpu", runtime_type="")) is None
    options = compiler.get_compile_options(1, 1).executable_build_options.debug_options
assert not options.xla_gpu_per_fusion_autotune_cache_dir
assert "autotune_cache_dir" not in os.environ["XLA_FLAGS"] and "autotune_level=2" in os.environ["XLA_FLAGS"]
RESULT = [float(value), len(runs)]
"""


def case(factor=2, last=0, keeps=True, before=""):
    helper = f"import numpy as np\nFACTOR, TABLE = {factor}, np.float32([0] * 999 + [{last}])"
    return {"case.py": CASE.format(keeps=keeps, before=before), "helper.py": helper}


def test_a_program_is_compiled_once_and_again_after_any_edit(worker, tmp_path):
    cases = {"first": case(), "same": case(), "global": case(factor=3), "array": case(last=1)}
    cases["flag"] = case(before="os.environ['XLA_FLAGS'] += ' --xla_cpu_enable_fast_math=true'")
    cases["threads"] = case(before="os.environ['PJRT_NPROC'] = '3'")
    cases["timed"] = case(keeps=False)
    flags = f"--xla_gpu_per_fusion_autotune_cache_dir={tmp_path / 'lasting'} --xla_gpu_autotune_level=2"
    assert worker("import jax", cases, XLA_FLAGS=flags) == {
        "first": [2000, 1],
        "same": [2000, 0],
        "global": [3000, 1],
        "array": [2001, 1],
        **dict.fromkeys(["flag", "threads", "timed"], [2000, 1]),  # noqa: RUF024
    }
    assert not (tmp_path / "lasting").exists()
