import shutil

import pytest

from scripts.planted_causes.first_half import PLANTED
from support.projects import ROOT, write

pytestmark = pytest.mark.slow
pytest.importorskip("cuda.bindings.nvrtc", reason="the compilers come with the `dev` extra, on Linux")

SPILL = PLANTED["cuda spills"]
CLASSES = """
    import toy
    class Window(_Toy):
        params = (["cuda/kernel"], ["float32"], ["256"])
        def setup(self, *params):
            super().setup(*params)
            program = self.device.build(toy.SOURCE)
            self.launch = self.device.launcher(program, "run", (1,), (256,), (self.x, self.y))
"""
FILE = '#include "lib/factor.h"\n__global__ void scale(float *y) { y[threadIdx.x] *= FACTOR + EXTRA; }\n'


def test_spills_and_errors_fail_the_gate_and_the_history_keeps_the_figures(repo):
    settings = {"cuda_sources": ["csrc/*.cu"], "cuda_options": ["-DEXTRA=1"], "gate_on": ["spills"]}
    repo.configure(CLASSES, cuda_architectures=["sm_80"], **settings)
    for name in ("a b", "broken"):
        write(repo.folder / f"csrc/{name}.cu", FILE)
    write(repo.folder / "include/lib/factor.h", "#define FACTOR 0.3f\n")
    repo.commit(f"SOURCE = {SPILL.source!r}")
    write(repo.folder / "include/lib/factor.h", "#define FACTOR 0.3\n")
    write(repo.folder / "csrc/broken.cu", FILE.replace("threadIdx", "thread"))
    repo.commit(f"SOURCE = {SPILL.source.replace(*SPILL.edit)!r}")

    output = repo.asv("continuous", "HEAD", expect=1)
    cases = {
        case["name"].removesuffix(" (compiled)"): case for case in repo.report()["cases"] if case["compiled"]
    }
    window = "window_256_float32_cuda_kernel"
    verdicts = {window: "slower", "csrc/broken.cu": "failed", "csrc/a b.cu": "unchanged"}
    assert {name: case["verdict"] for name, case in cases.items()} == verdicts
    assert 'identifier "thread" is undefined' in cases["csrc/broken.cu"]["reason"]
    assert "register spills rose from 0 to" in output
    assert [each["kind"] for each in cases["csrc/a b.cu"]["explanation"]] == ["double_instructions"]

    repo.asv("run", "HEAD^!", expect=3)  # nothing is timed
    stored = repo.stored("*/*.kernelwatch")["compiled"]
    assert stored[window]["run for sm_80"]["spills"] > 0
    assert stored["csrc/a b.cu"]["scale for sm_80"]["double_instructions"] > 0

    write(repo.folder / "README.md", "Only words.")
    assert "compiles on neither commit" in repo.kernelwatch("compare", "HEAD", expect=3)
    assert [case["name"] for case in repo.report()["cases"] if case["identical"]] == [f"{window} (compiled)"]


def test_triton_kernels_are_compiled(repo, libraries_python):
    shutil.copytree(ROOT / "examples/pytorch", repo.folder, dirs_exist_ok=True)
    repo.commit_all()
    kernels = repo.folder / "fastnorm/with_triton.py"
    kernels.write_text(kernels.read_text().replace("tl.float32", "tl.float64"))
    selection = ["--device", "cuda/triton", "--dtype", "float32", "-E", f"existing:{libraries_python}"]
    repo.kernelwatch("compare", "main", *selection, KERNELWATCH_CUDA_ARCHITECTURES="sm_90")
    texts = [each["text"] for case in repo.report()["cases"] for each in case["explanation"]]
    for kernel in ("_forward", "_backward"):
        assert any(f"`{kernel}`" in text and "(float64) instructions rose from 0" in text for text in texts)
