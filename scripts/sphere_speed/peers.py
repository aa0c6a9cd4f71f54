"""Serves the peer that the argument names, in the peer's own Python."""

import os
import sys
from importlib import import_module
from typing import Any

from scripts.sphere_speed.serving import Pass, serve

THREADS = int(os.environ["OMP_NUM_THREADS"])


def torch_harmonics(
    workload: str,
    source: list[int],
    batch: int,
    channels: int,
    cutoff: float | None,
    fused: bool,
    **_: object,
) -> dict[str, Pass]:
    torch, library = import_module("torch"), import_module("torch_harmonics")
    torch.set_num_threads(THREADS)
    for part in ("disco", "attention"):
        if not import_module(f"torch_harmonics.{part}").optimized_kernels_is_available():
            raise SystemExit(f"this torch-harmonics lacks its compiled {part} kernels")
    grid = tuple(source)
    x, shapes = torch.randn(batch, channels, *grid), {"in_shape": grid, "out_shape": grid}
    if workload == "disco":
        basis = {"kernel_shape": (3, 3), "basis_type": "harmonic", "basis_norm_mode": "mean"}
        layer = library.DiscreteContinuousConvS2(
            channels, channels, **shapes, **basis, theta_cutoff=cutoff, fused=fused
        )
    elif workload == "attention":
        layer = library.AttentionS2(channels, num_heads=1, **shapes)
    elif workload == "neighborhood_attention":
        layer = library.NeighborhoodAttentionS2(channels, **shapes, theta_cutoff=cutoff)
    else:
        x, layer = x[:, 0], library.RealSHT(*grid).float()
        if workload == "isht":
            x, layer = layer(x).contiguous(), library.InverseRealSHT(*grid).float()
    inputs = [x.requires_grad_(), *layer.parameters()]
    kept = [layer(x)]
    grad_y = torch.randn_like(kept[0]).contiguous()

    def forward() -> None:
        kept[0] = layer(x)

    return {
        "forward": Pass(forward, lambda: kept.__setitem__(0, None)),
        "backward": Pass(lambda: torch.autograd.grad(kept[0], inputs, grad_y), forward),
    }


def ducc0(workload: str, source: list[int], batch: int, **_: object) -> dict[str, Pass]:
    if workload != "sht" or batch != 1:
        return {}
    sht: Any = import_module("ducc0").sht
    field = import_module("numpy").random.default_rng(0).normal(size=(1, *source)).astype("float32")
    settings = {"spin": 0, "lmax": (source[0] + 1) // 2 - 1, "geometry": "CC", "nthreads": THREADS}
    return {"forward": Pass(lambda: sht.analysis_2d(map=field, **settings))}


if __name__ == "__main__":
    serve(ducc0 if sys.argv[1] == "ducc0" else torch_harmonics)
