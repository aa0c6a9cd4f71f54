"""Listing a side's tests and scripts. Each path gets a worker of its own, since it may change anything."""

from collections.abc import Callable
from pathlib import Path

from kernelwatch.measuring.worker_process import TaskError
from kernelwatch.model.cases import Catalogue
from kernelwatch.model.existing_suites import ExistingSuites, SuiteEntry
from kernelwatch.model.sources import PYTEST_TESTS, TIMER_SCRIPTS
from kernelwatch.suites.existing import scripts_in

_TIMERS = "triton.testing's do_bench, or a torch.utils.benchmark.Timer"


def list_existing(suites: ExistingSuites, ask: Callable[[str, SuiteEntry], Catalogue]) -> Catalogue:
    """`ask` lists one entry, given its source's folder."""
    root, catalogue = Path(suites.root), Catalogue()
    for source, texts in ((PYTEST_TESTS, suites.pytest), (TIMER_SCRIPTS, suites.scripts)):
        for entry in map(SuiteEntry.parse, dict.fromkeys(texts)):
            listed = Catalogue()
            if not (root / entry.path).exists():
                listed.unlisted[str(entry)] = f"there is no {entry.path}"
                parts = []
            else:
                parts = scripts_in(root, entry) if source is TIMER_SCRIPTS else [entry]
            for part in parts:
                try:
                    listed.add(ask(source.folder, part))
                except TaskError as error:
                    listed.unlisted[str(part)] = f"{part} cannot be listed: {error}"
            if not listed.cases and not listed.unlisted:
                listed.unlisted[str(entry)] = f"{entry} calls no timer; it must call {_TIMERS}"
            catalogue.add(listed)
    return catalogue
