"""`asv publish`: builds asv's site from validated results, adds the dashboard, and swaps it in atomically."""

import copy
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from asv import feed
from asv.console import log

from kernelwatch.asv_plugin.patches import Patch, patched
from kernelwatch.asv_plugin.step_detector import StepDetector
from kernelwatch.builds.workspace import Workspace
from kernelwatch.github.context import commit_url
from kernelwatch.history.branches import branches_of, read_results
from kernelwatch.history.site.asv_copy import save_for_asv
from kernelwatch.history.site.data import SiteData
from kernelwatch.history.site.feed import FeedEntry, feed_entries
from kernelwatch.history.site.writing import add_dashboard
from kernelwatch.model.cases import MARK
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.files import replacing_folder
from kernelwatch.verdicts.accuracy import LESS_ACCURATE_FACTOR


def publish(
    workspace: Workspace,
    original: Any,
    conf: Any,
    range_spec: str | list[str] | None = None,
    pull: bool = True,
) -> None:
    site = Path(conf.html_dir).resolve()
    for needed in (Path.cwd(), Path(conf.results_dir).resolve(), Path(conf.benchmark_dir).resolve()):
        if needed.is_relative_to(site):
            raise BadInputError(f"the site replaces {site} whole, which would remove {needed}")
    if pull:
        workspace.repository.pull()
    commits = workspace.repository.commits_in(range_spec) if isinstance(range_spec, str) else range_spec
    inputs, detector = read_results(workspace, None if commits is None else set(commits)), StepDetector()
    branches = branches_of(workspace, inputs.history, detector)

    def detect_steps(stock: Any, graphs: Any, *args: Any, **kwargs: Any) -> None:
        stock(graphs, *args, **kwargs)
        detector.learn(graphs)

    with replacing_folder(site) as draft, TemporaryDirectory() as checked:
        save_for_asv(inputs, Path(checked))
        staged = _configured(conf, inputs.suite)
        staged.results_dir, staged.html_dir = checked, str(draft)
        staged.branches = [each.name for each in branches]
        with patched({Patch.DETECT_STEPS: detect_steps}):
            original(staged, pull=False)
        log.info("Writing the dashboard")
        data = SiteData(inputs.history, branches)
        add_dashboard(draft, data, {"project": str(conf.project), "commit_url": str(staged.show_commit_url)})
        _replace_feed(draft / "regressions.xml", str(conf.project), feed_entries(branches))
    log.info(f"The site is at {site / 'index.html'}")


def _replace_feed(path: Path, project: str, entries: Iterable[FeedEntry]) -> None:
    """asv's own feed knows only of rises in plain values. The new one keeps its title, and so its id."""
    items = [
        feed.FeedEntry(title, datetime.fromtimestamp(date, UTC), link, html, identity)
        for title, date, link, html, identity in entries
    ]
    feed.write_atom(
        str(path), items, "Airspeed Velocity", f"{project} performance regressions", f"{project}.asv"
    )


def _configured(conf: Any, suite: Mapping[str, Any]) -> Any:
    staged = copy.copy(conf)
    if conf.show_commit_url == "#":  # asv's default
        staged.show_commit_url = commit_url() or "#"
    errors = (name for name, each in suite.items() if each.get(MARK) and each.get("type") == "track")
    staged.regressions_thresholds = conf.regressions_thresholds | {
        re.escape(f"{name}("): LESS_ACCURATE_FACTOR - 1 for name in errors
    }
    return staged
