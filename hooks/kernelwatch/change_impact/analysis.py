"""Which cases ran the same code on both sides, judged by the traces of their first pair."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import ExitStack, closing
from itertools import zip_longest
from typing import Self

from kernelwatch.change_impact.difference import Difference
from kernelwatch.change_impact.files import CHECKOUT, Files
from kernelwatch.change_impact.opened_files import UNKNOWN, OpenedFiles
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.traces import Reach, Trace

_MOST_NAMED = 3
_NO_GROUP = object()  # in place of a group, for workers that must be restarted before the next case

# Runs one pair, and traces the code in these folders.
TracedTrial = Callable[[tuple[str, ...]], list[Measurement]]


class ChangeImpact:
    """Traces each case's first pair, to find the cases that are identical.

    A process does some things only once, such as filling a table, and later cases use the result without
    a trace of it. So a worker that has run changed code is restarted before a case that may be identical.
    """

    def __init__(self, sides: Sequence[Side], files: Sequence[Files], may_skip: bool) -> None:
        """Both sequences hold base's, then head's. Without `may_skip`, traces serve only explanations."""
        self.sides, self._files, self._difference = sides, files, Difference(files)
        self._watches: list[OpenedFiles] = []
        self._resources = ExitStack()
        self._may_skip, self._why_unavailable = may_skip, may_skip and self._incomparable_sides()
        self._identical: set[Case] = set()
        self.reaches: dict[Case, Reach] = {}
        self._opened_before: dict[Hashable, Collection[str]] = {}  # by a group, or by a `setup_cache`
        self._last_traces: dict[str, Sequence[Trace | None]] = {}  # for each runtime
        self._opened_on_head: dict[Case, set[str]] = {}  # opened files of cases that a side could not run
        self._differing_files = Counter[str]()
        # For each runtime, the group of cases whose changed code its workers have run.
        self._changed_group: dict[str, Hashable] = {}
        self._changed_caches: set[str | None] = set()

    def __enter__(self) -> Self:
        try:
            for files in self._files:
                self._watches.append(self._resources.enter_context(closing(OpenedFiles(files))))
        except OSError as error:
            self._watches.clear()
            self._why_unavailable = f"the files that they use cannot be watched: {error.strerror or error}"
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def ran_same_code(self, case: Case) -> bool:
        return case in self._identical

    def may_reach_changed_code(self, case: Case) -> bool:
        """Whether other inputs might run changed code. An identical case may have a path for odd sizes."""
        if case not in self._identical:
            return True
        return self._difference.may_reach_a_change(list(filter(None, self.reaches[case].traces)))

    def may_have_opened(self, case: Case, path: str) -> bool:
        """Whether head's run of the case may have opened this file of the repository."""
        opened = self._opened_on_head.get(case, {UNKNOWN})
        return bool(case.cache_key or opened & {UNKNOWN, f"{CHECKOUT}/{path}"})

    def group_of(self, case: Case) -> Hashable:
        """The case's group, whose cases may share a worker that ran changed code. Measure them in a row."""
        if not case.shares_process:  # each runs in a fork, so they share only their imports
            return self.sides[0].module_of(case)
        return case.benchmark, case.device, case.axes

    def trace(self, case: Case, run_trial: TracedTrial) -> list[Measurement]:
        """Runs the first pair of a case, and returns its measurements."""
        self._identical.discard(case)
        group, changed_group = self.group_of(case), self._changed_group.get(case.runtime, ())
        # A kernel that changed has most likely done so in its other sizes and dtypes too.
        if changed_group == group and case.shares_process:
            self.reaches[case] = Reach(self._last_traces[case.runtime], self._opened_before[group], True)
            return run_trial(())
        if changed_group not in ((), group):
            self._restart_workers(case)
        for watch in self._watches:
            watch.forget()
        measurements = run_trial(tuple({folder for files in self._files for folder in files.own_folders}))
        traces = [each.trace for each in measurements]
        opened = [
            watch.take(trace.opened_by_harness if trace else Counter())
            for watch, trace in zip_longest(self._watches, traces[: len(self._watches)])
        ]
        self._record(case, traces, {name for names in opened for name in names})
        if self._may_skip and not self._why_unavailable:
            self._judge(case, measurements, opened)
        return measurements

    def _record(self, case: Case, traces: Sequence[Trace | None], opened: set[str]) -> None:
        """A file that a worker reads once is seen only by the first case, and so is kept for the others."""
        for owner in filter(None, [case.shares_process and self.group_of(case), case.cache_key]):
            opened = opened.union(self._opened_before.setdefault(owner, opened))
        self._last_traces[case.runtime] = traces
        self.reaches[case] = Reach(traces, opened)

    def _judge(self, case: Case, measurements: Sequence[Measurement], opened: Sequence[set[str]]) -> None:
        if all(each.status == "skipped" for each in measurements) and not case.cache_key:
            # What its setup ran is in the next case's trace.
            if any(self._differences([Trace(), Trace()], opened)):
                self._changed_group[case.runtime] = _NO_GROUP
        elif len(traces := [each.trace for each in measurements if each.trace]) < len(measurements):
            self._changed_group[case.runtime] = _NO_GROUP
            self._changed_caches.add(case.cache_key)
            self._opened_on_head[case] = opened[1]
        else:
            in_code, in_files = self._differences(traces, opened)
            self._differing_files.update(in_code | in_files)
            if in_code or in_files:  # a later fork would not reopen a file that was read at import
                self._changed_group[case.runtime] = (
                    _NO_GROUP if in_files and not case.shares_process else self.group_of(case)
                )
                if in_files:
                    self._changed_caches.add(case.cache_key)
            elif not case.cache_key or case.cache_key not in self._changed_caches:
                self._identical.add(case)

    def notes(self) -> list[str]:
        """Why no case is identical, where the change itself does not explain it."""
        if not self._may_skip:
            return []
        if self._why_unavailable:
            return [f"No case counts as identical, since {self._why_unavailable}."]
        base, head = (
            {name for name in files.relevant_files if name.startswith(CHECKOUT)} for files in self._files
        )
        sources = {name.rpartition("/")[2] for name in head} | {UNKNOWN, ""}
        built = [name for name in self._differing_files if name.rpartition("/")[2] not in sources]
        if self._identical or not built or self._difference.in_files(base | head):
            return []
        names = ", ".join(name.partition("site-packages/")[2] or name for name in built[:_MOST_NAMED])
        return [f"No case is identical, since the two builds differ in {names}."]

    def _differences(self, traces: Sequence[Trace], by_side: Sequence[set[str]]) -> tuple[set[str], set[str]]:
        """The loaded modules and libraries that differ, and the other opened files that differ."""
        opened = by_side[0] | by_side[1]
        if UNKNOWN in opened:
            return set(), {UNKNOWN}
        others = opened - self._difference.modules_in(traces)
        return self._difference.in_code(traces), self._difference.in_files(others)

    def _restart_workers(self, case: Case) -> None:
        for side in self.sides:
            side.pool.retire(case.runtime)
        del self._changed_group[case.runtime]

    def _incomparable_sides(self) -> str | None:
        base, head = self.sides
        if base.interpreter.overrides != head.interpreter.overrides:
            return "the sides have different variables"
        on_base, on_head = (files.usable_without_opening.items() for files in self._files)
        if differing := on_base ^ on_head:
            name, link = min(differing)
            short_name = name.partition("site-packages/")[2] or name.partition("/")[2]
            return f"the link {short_name} differs" if link else f"only one side has {short_name}"
        return None
