"""Triton's kernels are kept, and its autotuner's choices are not."""

import pytest

from support.compilers import TRITON_WITHOUT_A_GPU

pytestmark = pytest.mark.slow

IMPORTING = f"{TRITON_WITHOUT_A_GPU}\ntriton.runtime.cache.triton_key()"
KERNEL = """
import os, re, triton, triton.language as tl
import helper, settings
from pathlib import Path

GLOBAL = tl.constexpr({own})

@triton.constexpr_function
def computed():
    return settings.READ

@triton.jit
def kernel(y):
    tl.store(y, GLOBAL + helper.called() + helper.defaulted() + settings.ATTRIBUTE + computed())

{before}
runs = Path(os.environ["RUNS"]).read_text()
compiled = kernel.warmup(triton.MockTensor(tl.int32), grid=(1,), num_warps={warps})
RESULT = {{
    "stores": int(re.search(r"mov.b32\\s+%r\\d+, (\\d+);", compiled.asm["ptx"])[1]),
    "threads": int(re.search(r".reqntid (\\d+)", compiled.asm["ptx"])[1]),
    "compiled": Path(os.environ["RUNS"]).read_text() != runs,
    "cubin": hash(tuple(compiled.asm["cubin"])),
}}
"""
HELPER = """
import triton, triton.language as tl
import settings

@triton.jit
def called():
    return {called}

@triton.jit
def defaulted(value: tl.constexpr = settings.DEFAULT):
    return value
"""
SETTINGS = (
    "import triton.language as tl\nATTRIBUTE, DEFAULT, READ = tl.constexpr({attribute}), {default}, {read}"
)
ROUTES = ["own", "called", "attribute", "default", "read"]
NAMING_A_FOLDER = {
    "variable": "os.environ['TRITON_CACHE_DIR'] = os.environ['LASTING']",
    "knob": "triton.knobs.cache.dir = os.environ['LASTING']",
    "fixed_temporary": "os.environ['TRITON_CACHE_DIR'] = os.environ['TMPDIR'] + '/ours'",
}


def case(before="", warps=4, **edits):
    values = dict.fromkeys(ROUTES, 1) | edits | {"before": before, "warps": warps}
    texts = {"case.py": KERNEL, "helper.py": HELPER, "settings.py": SETTINGS}
    return {name: text.format(**values) for name, text in texts.items()}


def test_a_kernel_is_compiled_once_and_again_after_any_edit(worker, tmp_path):
    first = worker(IMPORTING, {"first": case(), "fork": case()})
    assert first["first"]["compiled"] and first["first"]["stores"] == 5
    assert first["fork"] == first["first"] | {"compiled": False}

    cases = {route: case(**{route: 10 + at}) for at, route in enumerate(ROUTES)}
    cases |= {"same": case(), "warps": case(warps=2)}
    cases["flag"] = case("os.environ['DISABLE_PTXAS_OPT'] = '1'")
    cases["cold"] = case("import tempfile; os.environ['TRITON_CACHE_DIR'] = tempfile.mkdtemp()")
    for way, line in NAMING_A_FOLDER.items():
        cases |= {way: case(line), f"{way}_edited": case(line, attribute=12)}
    found = worker(IMPORTING, cases)
    assert found["same"] == first["fork"]
    assert [found[route]["stores"] for route in ROUTES] == [14, 15, 16, 17, 18]
    assert (found["same"]["threads"], found["warps"]["threads"]) == (128, 64)
    assert found["flag"]["cubin"] != found["same"]["cubin"]
    assert found["cold"]["compiled"]
    for way in NAMING_A_FOLDER:
        assert (found[way]["stores"], found[f"{way}_edited"]["stores"]) == (5, 16)
    assert not (tmp_path / "lasting").exists()
    assert len(list(tmp_path.glob("side-1/compiled/*/processes/*-triton"))) <= 1  # no copies pile up

    for entry in (tmp_path / "cache/machine-code").iterdir():
        entry.write_bytes(entry.read_bytes().replace(b"ELF", b"FLE"))
    damaged = worker(IMPORTING, {"first": case()})["first"]
    assert damaged["compiled"] and damaged["stores"] == 5


TUNED = """
import os, triton, triton.language as tl
times = iter({times})

@triton.autotune(
    [triton.Config({{"BLOCK": size}}) for size in (32, 64)], ["n"], do_bench=lambda *_, **__: [next(times)],
    {option}
)
@triton.jit
def kernel(y, n, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), n)

{before}
kernel.run(triton.MockTensor(tl.int32), 3, grid=(1,), warmup=True)
RESULT = kernel.best_config.kwargs["BLOCK"]
"""


@pytest.mark.parametrize(("option", "variable"), [("cache_results=True", "0"), ("", "1")])
def test_each_process_tunes_for_itself(worker, tmp_path, option, variable):
    ways = {"plain": "", **NAMING_A_FOLDER}
    cases = {
        f"{way}-{best}": {"case.py": TUNED.format(times=times, option=option, before=line)}
        for way, line in ways.items()
        for best, times in ((32, [1, 2]), (64, [2, 1]))
    }
    variables = {"TRITON_CACHE_AUTOTUNING": variable, "TRITON_CACHE_DIR": str(tmp_path / "lasting")}
    assert list(worker(IMPORTING, cases, **variables).values()) == [32, 64] * len(ways)
    assert not (tmp_path / "lasting").exists()
