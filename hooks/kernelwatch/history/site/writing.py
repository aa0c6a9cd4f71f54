"""Adding the dashboard to a site that asv has written."""

import json
import shutil
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from kernelwatch.history.site.data import SiteData

_STATIC = Path(__file__).with_name("static")
_PLOTLY = "plotly/package_data/plotly.min.js"


def add_dashboard(site: Path, data: SiteData, about: dict[str, Any]) -> None:
    (site / "index.html").rename(site / "asv.html")
    folder = site / "dashboard"
    (folder / "data").mkdir(parents=True)
    for source in (*_STATIC.iterdir(), Path(str(distribution("plotly").locate_file(_PLOTLY)))):
        shutil.copyfile(source, (site if source.name == "index.html" else folder) / source.name)
    parts: dict[str, object] = {"overview": about | data.overview(), "commits": data.commits}
    parts |= {f"case-{number}": each for number, each in enumerate(data.histories)}
    for name, content in parts.items():
        # A script, because a page that is opened from a file may not fetch JSON.
        text = json.dumps(content, separators=(",", ":"), allow_nan=False)
        (folder / "data" / f"{name}.js").write_text(f"received({json.dumps(name)},{text});\n")
