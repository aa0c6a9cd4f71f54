"""Adding the dashboard to a site that asv has written.

A page must show the data of one publish only, though its tab stays open and caches keep its files. So the
data lies in a folder that is named after its checksum, and `index.html` names that folder.
"""

import hashlib
import json
import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from kernelwatch.history.site.data import SiteData

_STATIC = Path(__file__).with_name("static")
_PLOTLY = "plotly/package_data/plotly.min.js"
_DIGITS = 12  # of a checksum


def add_dashboard(site: Path, data: SiteData, about: dict[str, Any]) -> None:
    parts: dict[str, object] = {"overview": about | data.overview(), "commits": data.commits}
    parts |= {f"case-{number}": each for number, each in enumerate(data.histories)}
    texts = {name: json.dumps(each, separators=(",", ":"), allow_nan=False) for name, each in parts.items()}
    sources = sorted(_STATIC.iterdir())
    publish = _checksum(*map(Path.read_bytes, sources), *map(str.encode, texts.values()))
    _move_asvs_page(site, publish)
    folder = site / "dashboard"
    (folder / "data" / publish).mkdir(parents=True)
    for source in (*sources, Path(str(distribution("plotly").locate_file(_PLOTLY)))):
        if source.name == "index.html":
            (site / source.name).write_bytes(source.read_bytes().replace(b"PUBLISH", publish.encode()))
        else:
            shutil.copyfile(source, folder / source.name)
    for name, text in texts.items():
        # A script, because a page that is opened from a file may not fetch JSON.
        (folder / "data" / publish / f"{name}.js").write_text(f"received({json.dumps(name)},{text});\n")


def _move_asvs_page(site: Path, publish: str) -> None:
    """asv's data stays at its usual paths, where other tools read it. So its page gets their checksums."""
    checksums = " ".join(sorted({_checksum(path.read_bytes()) for path in site.rglob("*.json")}))
    guard = f'<script src="dashboard/asv-guard.js?{publish}" data-checksums="{checksums}"></script>\n</head>'
    page = (site / "index.html").rename(site / "asv.html")
    page.write_bytes(page.read_bytes().replace(b"</head>", guard.encode()))


def _checksum(*contents: bytes) -> str:
    """By MD5, which asv's page has a library for."""
    digest = hashlib.md5(usedforsecurity=False)
    for each in contents:
        digest.update(each)
    return digest.hexdigest()[:_DIGITS]
