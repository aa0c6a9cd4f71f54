"""The names of torch-harmonics' benchmark entries, as the shapes of this family's cases."""

import re

_WORKLOADS = {
    "sht_fwd_bwd": "sht",
    "isht_fwd_bwd": "isht",
    "disco_s2_opt": "disco",
    "disco_s2_prod": "disco",
    "attn_s2_global": "attention",
    "nattn_s2_opt": "neighborhood_attention",
}
_GRIDS = {
    "1deg": "180x360",
    "hdeg": "360x720",
    "h1deg": "360x720_to180x360",
    "1hdeg": "180x360_to360x720",
    "encoder": "721x1440_to360x720",
    "aux_encoder": "721x1440_to360x720",
    "decoder": "721x1440",
    "local_conv": "360x720",
}
_PRODUCTION_CUTOFF = "0.02772"
_NAME = re.compile(
    rf"(?P<workload>{'|'.join(_WORKLOADS)})_(?P<grids>{'|'.join(_GRIDS)})_b(?P<b>\d+)(_c(?P<c>\d+))?"
    r"(_o(?P<o>\d+))?(_g(?P<g>\d+))?(_h(?P<h>\d+))?(_tc0(?P<decimals>\d+))?"
    r"_(?P<dtype>b?float\d+|fp16)_(cpu|cuda)(?P<fused>_fused)?"
)


def shape_of(name: str) -> tuple[str, str, str] | None:
    """The workload, size and dtype."""
    if not (parts := _NAME.fullmatch(name)):
        return None
    counts = {letter: parts[letter] for letter in "bcogh"}
    if parts["workload"].endswith("_fwd_bwd") and counts["b"] == "4096":
        counts["b"] = "8"  # what these entries really run
    if counts["o"] == counts["c"]:
        del counts["o"]
    settings = [f"{letter}{count}" for letter, count in counts.items() if count not in (None, "1")]
    if parts["decimals"]:
        settings.append(f"tc0.{parts['decimals']}")
    elif parts["workload"] == "disco_s2_prod":
        settings.append(f"tc{_PRODUCTION_CUTOFF}")
    size = "_".join([_GRIDS[parts["grids"]], *settings]) + (parts["fused"] or "")
    return _WORKLOADS[parts["workload"]], size, parts["dtype"].replace("fp", "float")
