"""Sizes such as `360x720_to180x360_c64_tc0.03_fused`: the input grid, then settings in this order."""

import re
from typing import NamedTuple

_SIZE = re.compile(
    r"(?P<source>\d+x\d+)(_to(?P<target>\d+x\d+))?(_b(?P<batch>\d+))?(_c(?P<channels>\d+))?"
    r"(_o(?P<outputs>\d+))?(_g(?P<groups>\d+))?(_h(?P<heads>\d+))?(_tc(?P<cutoff>[\d.]+))?(?P<fused>_fused)?"
)


class Size(NamedTuple):
    source: tuple[int, int]
    target: tuple[int, int]
    batch: int
    channels: int
    outputs: int
    groups: int
    heads: int
    cutoff: float | None
    fused: bool

    @classmethod
    def parse(cls, text: str) -> "Size":
        if not (parts := _SIZE.fullmatch(text)):
            raise ValueError(f"size {text!r} is not like 360x720_to180x360_b2_c8_o4_g2_h2_tc0.03_fused")
        return cls(
            source=_grid(parts["source"]),
            target=_grid(parts["target"] or parts["source"]),
            batch=int(parts["batch"] or 1),
            channels=int(parts["channels"] or 1),
            outputs=int(parts["outputs"] or parts["channels"] or 1),
            groups=int(parts["groups"] or 1),
            heads=int(parts["heads"] or 1),
            cutoff=float(parts["cutoff"]) if parts["cutoff"] else None,
            fused=bool(parts["fused"]),
        )


def _grid(text: str) -> tuple[int, int]:
    rows, columns = text.split("x")
    return int(rows), int(columns)
