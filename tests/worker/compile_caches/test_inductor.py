"""Inductor's libraries are kept, and nothing else passes from one process's `torch.compile` to the next."""

import os

import pytest

from kernelwatch.worker.compile_caches.cxx_key import key_of, listing_of
from support.projects import write

# Each of these is asked for what an earlier process stored, and then stores something itself.
STORES = """
import os, torch
from torch._dynamo import pgo
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch._inductor import codecache
from torch._inductor.runtime.autotune_cache import AutotuneCache
from torch._inductor.runtime.triton_compat import Config
from pathlib import Path

{before}
class Choice:
    hash_key = staticmethod(lambda: "choice")

(timing,) = codecache.PersistentCache().lookup([Choice], "mm", "sizes", lambda _: {{Choice: {own}}}).values()

config = Config({{"XBLOCK": {own}}})
tuner = AutotuneCache.create({{}}, codecache.write("kernel", "py")[1], "configurations")
RESULT = {{"timing": timing, "best_config": tuner._read()}}
tuner.save(config, 1)
assert tuner._read()["XBLOCK"] == {own}

for name, path in [
    ("graphs", codecache.FxGraphCache._get_tmp_dir()),
    ("autograd", AOTAutogradCache._get_tmp_dir()),
    ("dynamic_shapes", pgo.code_state_path("job")),
]:
    RESULT[name] = os.path.exists(path)
    Path(path).mkdir(parents=True, exist_ok=True)
"""


@pytest.mark.slow
def test_no_choice_passes_to_another_fork(worker, tmp_path):
    ways = {
        "plain": "",
        "lasting": "os.environ['TORCHINDUCTOR_CACHE_DIR'] = os.environ['LASTING']",
        "fixed_temporary": "os.environ['TORCHINDUCTOR_CACHE_DIR'] = os.environ['TMPDIR'] + '/ours'",
    }
    cases = {
        f"{way}-{own}": {"case.py": STORES.format(before=line, own=own)}
        for way, line in ways.items()
        for own in (1, 2)
    }
    importing = (
        "import torch._inductor.compile_fx, torch._inductor.codecache as c; c.torch_key(); c.LocalCache()"
    )
    importing += ".get_local_cache()"
    found = worker(importing, cases, TORCHINDUCTOR_CACHE_DIR=str(tmp_path / "lasting"))
    nothing = {"best_config": None, "graphs": False, "autograd": False, "dynamic_shapes": False}
    assert list(found.values()) == [nothing | {"timing": own} for own in (1, 2)] * len(ways)
    assert not (tmp_path / "lasting").exists()


LIBRARY = """
import os, torch
from pathlib import Path
from torch._inductor.codecache import CppCodeCache
from torch._inductor.utils import fresh_cache

def value():
    source = '#include <factor.h>\\nextern "C" int value() {{ return FACTOR + FLAG + {own}; }}'
    flags = ["-I" + os.environ["HEADERS"], "-DFLAG={flag}"]
    return CppCodeCache.load(source, extra_flags=flags, needs_vec_isa=False).value()

Path(os.environ["HEADERS"]).mkdir(exist_ok=True)
if {header}:
    Path(os.environ["HEADERS"], "factor.h").write_text("#define FACTOR {header}")
runs = Path(os.environ["RUNS"]).read_text()
with fresh_cache() if {cold} else torch.no_grad():
    RESULT = [value(), Path(os.environ["RUNS"]).read_text() != runs]
"""


@pytest.mark.slow
def test_a_library_is_built_once_and_again_after_any_edit(worker, tmp_path):
    def case(header=0, flag=10, own=100, cold=False):
        return {"case.py": LIBRARY.format(header=header, flag=flag, own=own, cold=cold)}

    cases = {"first": case(1), "same": case(), "cold": case(cold=True)}
    cases |= {"source": case(own=200), "flag": case(flag=20), "header": case(2)}
    importing = "import torch._inductor.codecache"
    assert worker(importing, cases, HEADERS=str(tmp_path / "include")) == {
        "first": [111, True],
        "same": [111, False],
        "cold": [111, True],
        "source": [211, True],
        "flag": [121, True],
        "header": [112, True],
    }


COMPILED = """
import os, torch
from pathlib import Path
from helper import FACTOR

runs = Path(os.environ["RUNS"]).read_text()
value = torch.compile(lambda x: FACTOR * x)(torch.ones(3)).sum().item()
RESULT = [value, Path(os.environ["RUNS"]).read_text() != runs]
"""


@pytest.mark.slow
def test_torch_compile_runs_no_compiler_until_a_global_changes(worker):
    factors = {"first": 2, "same": 2, "edited": 3}
    cases = {name: {"case.py": COMPILED, "helper.py": f"FACTOR = {each}"} for name, each in factors.items()}
    importing = "import torch._inductor.compile_fx as c; c.config.cpp.vec_isa_ok = False"  # which is quicker
    found = worker(importing, cases)
    assert found == {"first": [6, True], "same": [6, False], "edited": [9, True]}


def test_the_key_of_a_library_holds_what_ends_up_in_it(tmp_path):
    def key(process, source, header="", inputs=()):
        own = tmp_path / process
        write(own / "main.cpp", source.replace("OWN", str(own)))
        write(own / "prefix.h", header)
        for name in inputs:
            write(own / name, "")
        command = [
            "g++",
            str(own / "main.cpp"),
            *(str(own / name) for name in inputs),
            "-o",
            str(own / "o.so"),
        ]
        return key_of(command, own / "o.so", str(own))

    including = '#include "OWN/prefix.h"'
    assert key("a", including) == key("b", including) != key("b", including, "int edited;")
    assert key("a", 'auto path = "OWN/kernel.cubin";') != key("b", 'auto path = "OWN/kernel.cubin";')
    assert key("a", "", inputs=["part.o"]) == key("b", "", inputs=["part.o"])
    assert key("a", "", inputs=["part.so"]) != key("b", "", inputs=["part.so"])


def test_a_header_that_keeps_its_size_and_time_counts_as_edited(tmp_path):
    def listing(text):
        write(tmp_path / "draft", text)
        os.utime(tmp_path / "draft", (1, 1))  # as in a Nix store, or from an archive
        (tmp_path / "draft").replace(tmp_path / "header.h")
        return listing_of.__wrapped__(str(tmp_path))

    assert listing("1") != listing("2")
