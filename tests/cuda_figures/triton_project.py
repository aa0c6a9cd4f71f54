"""The package of a toy project. Each function is a case, and its assertions hold on a real GPU too."""

from concurrent.futures import ThreadPoolExecutor

import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = triton.runtime.driver.active.get_active_torch_device()
IS_HOPPER = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)


@triton.jit
def fill(y, SIZE: tl.constexpr):
    tl.static_assert(SIZE != 2, "two is too few")
    value = tl.full([SIZE], 1.0, tl.float32)
    if SIZE == 4:
        value = tl.inline_asm_elementwise("nonsense $0, $1;", "=r,r", [value], tl.float32, True, 1)
    if SIZE == 8:
        value = tl.arange(0, 3)
    if SIZE == 16:  # an instruction that came with sm_90
        tl.inline_asm_elementwise("griddepcontrol.wait; // $0", "=r", [], tl.int32, False, 1)
    tl.store(y + tl.arange(0, SIZE), value)


@triton.jit
def product(x, steps, SIZE: tl.constexpr):
    tile = x + tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    total = tl.zeros([SIZE, SIZE], tl.float32)
    for step in range(steps):
        total = tl.dot(tl.load(tile + step * 4096), tl.load(tile + step * 8192), total)
    tl.store(tile, total.to(tl.float16))


@triton.jit
def copy(described, SIZE: tl.constexpr):
    tl.static_assert(described.block_shape[1] == SIZE)
    described.store([0, SIZE], described.load([0, 0]))


def tuned(kernel, sizes, hook=None, **how):
    configs = [triton.Config({"SIZE": size}, pre_hook=hook) for size in sizes]
    return triton.autotune(configs, key=[], **how)(kernel)


def with_a_stored_choice(x):
    tuner = tuned(fill, [32, 64], cache_results=True, do_bench=lambda *_, **__: 1 / 0)
    tuner.cache[(str(x.dtype),)] = tuner.configs[1]
    tuner[(1,)](x)
    assert list(tuner.cache.values()) == [tuner.configs[1]] and not hasattr(tuner, "configs_timings")


def with_a_descriptor(x):
    def resize(arguments):
        arguments["described"].block_shape = [8, arguments["SIZE"]]

    tuned(copy, [32, 64], resize)[(1,)](TensorDescriptor.from_tensor(x.view(8, -1), [1, 1]))


def with_hooks(x):
    calls = []
    tuned(
        fill,
        [2, 32],
        pre_hook=lambda _, reset_only=False: calls.append(reset_only),
        post_hook=lambda _, exception: calls.append(type(exception).__name__),
    )[(1,)](x)
    assert calls == [False, "CompileTimeAssertionFailure", False, "NoneType", True]
    tuned(fill, [32, 64], reset_to_zero=["y"])[(1,)](y := torch.ones(64, device="cuda"))
    assert not y[32:].any()


def pruned(x):
    how = {
        "early_config_prune": lambda configs, *_, **__: configs[1:],
        "perf_model": lambda **named: named["SIZE"],
        "top_k": 2,
    }
    warps = triton.heuristics({"num_warps": lambda named: named["SIZE"] // 32})(fill)
    configs = [triton.Config({"SIZE": size}, num_warps=None) for size in (8, 32, 64, 128)]
    triton.autotune(configs, key=[], prune_configs_by=how)(warps)[(1,)](x)


def partly_failing(x):
    tuned(fill, [2, 4, 16, 32, 4])[(1,)](x)


def partly_too_large(x):
    configs = [triton.Config({"SIZE": 64}, num_stages=stages) for stages in (12, 2)]
    triton.autotune(configs, key=[])(product)[(1,)](x.half(), 5)


def with_a_fallback(x):
    try:
        fill[(1,)](x, 32, num_warps=64)
    except triton.TritonError:
        fill[(1,)](x, 32)


def warmed_up(x):
    kernel = fill.warmup(torch.float32, 32, grid=(1,))
    kernel._init_handles()
    limits = triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)
    assert 0 < kernel.n_regs < 64 and limits["max_shared_mem"] == (227 if IS_HOPPER else 163) * 1024
    kernel[(1, 1, 1)](x, 32)


@torch.library.custom_op("toy::fill", mutates_args=["y"], device_types="cuda")
def custom_fill(y: torch.Tensor) -> None:
    assert y.is_cuda
    fill[(1,)](y, 128)


class Filled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.clone()

    @staticmethod
    def backward(ctx, upstream):
        fill[(1,)](upstream, 64 if upstream.device.type == "cuda" else 8)
        return upstream


@torch.compile
def asking_about_the_device(x):
    assert x.is_cuda and x.device == DEVICE == torch.ones(1).cuda().to("cuda:0").device
    with torch.cuda.device(x.device), torch.cuda.stream(torch.cuda.Stream()):
        assert torch.cuda.get_device_properties(x.device).major == (9 if IS_HOPPER else 8)
    torch.mm(*[x.view(32, 32).half()] * 2, out_dtype=torch.float32)  # which PyTorch has only on a GPU
    if IS_HOPPER:
        fill[(1,)](x, 16)
    custom_fill(x)
    checkpoint(
        lambda x: Filled.apply(x).sin(), x.clone().requires_grad_(), use_reentrant=False
    ).sum().backward()


def training(x):
    with torch.device("cuda"), torch.cuda.nvtx.range("step"):
        layer = torch.nn.Linear(8, 8).cuda()
        noise = torch.randn(8, generator=torch.Generator(x.device).manual_seed(0))
        layer(noise).sum().backward()
        torch.optim.Adam(layer.parameters()).step()
    fill[(1,)](x, 32 + int(torch.empty(4096, dtype=torch.int32, pin_memory=True).max()))


def launching_more_once_cached(x):
    hits = []
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.listener = lambda cache_hit, **_: hits.append(cache_hit)
        fill[(1,)](x, 512)
    if hits == [True]:
        fill[(1,)](x, 32)


def keeping_state(x):
    with torch.random.fork_rng(devices=[x.device]):
        torch.cuda.set_rng_state_all(torch.cuda.get_rng_state_all())
        generator = torch.cuda.default_generators[x.device.index]
        _seed, offset = generator.get_state().view(torch.int64)
        generator.set_offset(int(offset) + 4)
    torch.cuda.reset_peak_memory_stats()
    assert torch._C._cuda_getCurrentRawStream(0) == torch.cuda.current_stream().cuda_stream
    assert torch.cuda.get_device_properties(0).clock_rate > 0
    with ThreadPoolExecutor() as threads:
        threads.submit(lambda: fill[(1,)](torch.ones(32, device="cuda"), 32)).result()


def reading_the_choice(x):
    (tuner := tuned(fill, [32, 64]))[(1,)](x)
    next(iter(tuner.cache.values()))


def small_first(x):
    fill[(1,)](x, 32)
    fill[(1,)](x, 64)


def large_first(x):
    fill[(1,)](x, 64)
    fill[(1,)](x, 32)


def timing_itself(x):
    triton.testing.do_bench(lambda: fill[(1,)](x, 32))


def all_failing(x):
    tuned(fill, [4, 2])[(1,)](x)


def failing_on_ampere(x):
    tuned(fill, [16, 2])[(1,)](x)


def mistaken(x):
    tuned(fill, [32, 8])[(1,)](x)


def too_large(x):
    product[(1,)](x.half(), 5, 64, num_stages=12)
