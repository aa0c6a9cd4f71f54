import pytest

from kernelwatch.config.settings import read_settings
from kernelwatch.cuda_figures import tools
from kernelwatch.cuda_figures.changes import judge
from kernelwatch.cuda_figures.figures import figures_in
from kernelwatch.model.architectures import occupancy
from kernelwatch.model.compiled import Compiled, CudaSource, Figures
from kernelwatch.model.errors import BadInputError

PLAIN = Figures(32, 0, 0, 0, 1.0, 256, 0, 0)
CLEAN, SPILLING = Compiled({"k for sm_80": PLAIN}), Compiled({"k for sm_80": PLAIN._replace(spills=64)})
BROKEN = Compiled({}, "error: no such name")


@pytest.mark.parametrize(
    ("architecture", "threads", "registers", "shared", "share"),
    [
        ("sm_80", 256, 32, 0, 1.0),
        ("sm_80", 256, 64, 0, 0.5),
        ("sm_80", 256, 255, 0, 0.125),
        ("sm_80", 32, 16, 0, 0.5),  # at most 32 blocks
        ("sm_80", 256, 32, 48 * 1024, 0.375),
        ("sm_86", 1024, 32, 0, 2 / 3),
        ("sm_90a", 128, 40, 0, 0.75),
    ],
)
def test_occupancy(architecture, threads, registers, shared, share):
    assert occupancy(architecture, threads, registers, shared) == pytest.approx(share)


@pytest.mark.parametrize(
    ("base", "head", "gates_spills", "verdict"),
    [
        (CLEAN, SPILLING, True, "slower"),
        (CLEAN, SPILLING, False, "unchanged"),
        (SPILLING, SPILLING, True, "unchanged"),
        (SPILLING, Compiled({"renamed for sm_80": PLAIN._replace(spills=64)}), True, "unchanged"),
        (Compiled({}), SPILLING, True, "slower"),
        (CLEAN, BROKEN, False, "failed"),
        (Compiled({}), BROKEN, False, "failed"),
        (BROKEN, BROKEN, False, "skipped"),
        (BROKEN, CLEAN, False, "fixed"),
    ],
)
def test_verdicts(base, head, gates_spills, verdict):
    assert judge("k", base, head, gates_spills).verdict == verdict


def spilling(kernels):
    """A name may be followed by a colon and what Triton specialised it for."""
    names = {each: each.partition(":")[0] + " for sm_80" for each in kernels}
    return Compiled(
        {names[each]: PLAIN._replace(spills=spills) for each, spills in kernels.items()},
        specialisations={name: frozenset(each.split(":")[1:]) for each, name in names.items()},
    )


TUNED = {"k(N=1, stages=3)": 0, "k(N=9, stages=3)": 900}


@pytest.mark.parametrize(
    ("base", "head", "moves"),
    [
        ({"k": 0, "k #2": 900}, {"k": 900, "k #2": 0}, []),
        ({"k": 0, "k #2": 900}, {"k": 900}, []),
        ({"k": 900}, {"k": 0, "k #2": 900}, []),
        ({"k": 100, "k #2": 200}, {"k": 110, "k #2": 10}, ["fell from 200 to 110", "fell from 100 to 10"]),
        ({"k:N=1": 0, "k #2:N=9": 900}, {"k:N=9": 800}, ["fell from 900 to 800"]),
        ({"k:N=9": 900, "k #2:N=1": 0}, {"k:N=1": 800}, ["rose from 0 to 800"]),
        (TUNED, {"k(N=1, stages=2)": 0, "k(N=9, stages=2)": 900}, []),
        (TUNED, {"k(N=1, stages=2)": 8, "k(N=9, stages=2)": 900}, ["rose from 0 to 8"]),
        (TUNED, {"k(N=9, stages=2)": 900, "k(N=9, stages=4)": 900}, ["rose from 0 to 900"]),
        (TUNED, {"k(N=1, stages=3)": 0, "other": 8}, ["are 8"]),
        (TUNED, {"j(N=1, stages=3)": 0, "j(N=9, stages=3)": 800}, ["fell from 900 to 800"]),
        ({"k<1, 3>": 0, "k<3, 3>": 900}, {"k<1, 2>": 8, "k<3, 2>": 900}, ["rose from 0 to 8"]),
        ({"a": 8, "b": 900}, {"c": 900, "d": 8}, []),
    ],
)
def test_each_kernel_meets_the_one_whose_place_it_takes(base, head, moves):
    found = judge("k", spilling(base), spilling(head), True)
    said = [each.text.partition("register spills ")[2].removesuffix(" bytes.") for each in found.explanation]
    assert sorted(said) == sorted(moves)
    assert found.verdict == ("unchanged" if all("fell" in each for each in moves) else "slower")


def test_kernels_that_could_not_be_looked_at_do_not_pass():
    unseen, half_seen = Compiled({}, obstacle="no GPU"), Compiled(CLEAN.kernels, obstacle="no GPU")
    pairs = [(BROKEN, BROKEN), (CLEAN, unseen), (CLEAN, half_seen), (unseen, unseen), (CLEAN, Compiled({}))]
    assert [judge("k", *pair, True).blocks_pass for pair in pairs] == [True, True, True, False, False]


def test_each_kernel_of_a_source_has_its_own_figures(tmp_path):
    pytest.importorskip("cuda.bindings.nvrtc")
    text = """
        extern "C" __global__ void plain(float *y) { y[threadIdx.x] *= 0.3f; }
        __device__ __noinline__ float widened(float x) { return x * 0.3; }
        extern "C" __global__ void mixed(float *y) {
            __shared__ float tile[512];
            tile[threadIdx.x] = widened(y[threadIdx.x]);
            __syncthreads();
            atomicAdd(y, tile[511 - threadIdx.x]);
        }"""
    found = figures_in(
        tools.assemble_source(CudaSource(text, ()), "sm_90", tmp_path), "sm_90", {"mixed": 512}
    )
    assert found["plain"]._replace(registers=32) == PLAIN
    assert found["mixed"]._replace(registers=32) == Figures(32, 0, 0, 2048, 1.0, 512, 3, 1)


def test_kept_figures_follow_the_compilers_variables_and_files_of_options(tmp_path, monkeypatch):
    def instructions():
        try:
            assembly = tools.assemble_file(
                tmp_path, "k.cu", "sm_80", ["--options-file", "flags"], tmp_path, []
            )
        except tools.MissingToolError as lack:
            pytest.skip(str(lack))
        return figures_in(assembly, "sm_80", {})["k"].double_instructions

    (tmp_path / "k.cu").write_text('extern "C" __global__ void k(double *y) { y[0] = y[1] * y[2] + y[3]; }')
    (tmp_path / "flags").write_text("--fmad=true")
    fused = instructions()
    (tmp_path / "flags").write_text("--fmad=false")
    assert instructions() == fused + 1
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "--fmad=true")
    assert instructions() == fused


def test_a_missing_compiler_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setattr(tools, "_wheel_toolkits", list)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tools.MissingToolError, match=r"pip install 'kernelwatch\[cuda-tools\]'"):
        tools.assemble_file(tmp_path, "k.cu", "sm_80", [], tmp_path, [])


@pytest.mark.parametrize("settings", [{"cuda_architectures": ["8.0"]}, {"cuda_sources": ["/src/*.cu"]}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(BadInputError, match=f"{next(iter(settings))}.*such as"):
        read_settings(settings)


def test_an_obstacle_on_one_architecture_hides_no_new_one_on_another():
    base = Compiled({"j for sm_90": PLAIN, "k for sm_90": PLAIN}, obstacle="for sm_80: needs Hopper")
    head = Compiled({"j for sm_90": PLAIN}, obstacle="for sm_80: needs Hopper; for sm_90: no GPU")
    assert [judge("k", base, each, True).blocks_pass for each in (base, head)] == [False, True]
