"""Which cases ran the same code on both sides, judged by the traces of their first pair."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack, closing
from typing import Self

from kernelwatch.change_impact.difference import Difference
from kernelwatch.change_impact.files import CHECKOUT, Files
from kernelwatch.change_impact.opened_files import UNKNOWN, OpenedFiles
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case, module_of
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.traces import Trace

_MOST_NAMED = 3
_NO_GROUP = object()  # of a worker that may serve no further case

TracedTrial = Callable[[tuple[str, ...]], list[Measurement]]  # given the folders whose code is traced


class ChangeImpact:
    """A process does some things only once, such as filling a table, and later cases use the result unseen.

    So a worker that has met changed code serves no case that could still count as the same.
    """

    def __init__(self, sides: Sequence[Side], files: Sequence[Files]) -> None:
        """Base's, then head's."""
        self.sides, self._files, self._difference = sides, files, Difference(files)
        self._watches: list[OpenedFiles] = []
        self._resources = ExitStack()
        self._obstacle = self._why_nothing_is_known()
        self._same: set[Case] = set()
        self._opened_on_head: dict[Case, set[str]] = {}  # by the cases that a side could not run
        self._causes = Counter[str]()
        self._changed_in: dict[str, Hashable] = {}  # by runtime: the group whose changed code its workers met
        self._changed_caches: set[str | None] = set()

    def __enter__(self) -> Self:
        try:
            for files in () if self._obstacle else self._files:
                self._watches.append(self._resources.enter_context(closing(OpenedFiles(files))))
        except OSError as error:
            self._obstacle = f"the files that they use cannot be watched: {error.strerror or error}"
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def ran_same_code(self, case: Case) -> bool:
        return case in self._same

    def may_have_opened(self, case: Case, path: str) -> bool:
        """Whether head did, of a file in the repository."""
        opened = self._opened_on_head.get(case, {UNKNOWN})
        return bool(case.cache_key or opened & {UNKNOWN, f"{CHECKOUT}/{path}"})

    def group_of(self, case: Case) -> Hashable:
        """The cases that may share a worker which has met changed code. They should be visited in a row."""
        if not case.shares_process:  # each runs in a fork, so they share only their imports
            return module_of(case.benchmark, self.sides[0].project.suite_dir)
        return case.benchmark, case.device, case.axes

    def trace(self, case: Case, visit: TracedTrial) -> list[Measurement]:
        self._same.discard(case)
        group, met = self.group_of(case), self._changed_in.get(case.runtime, ())
        # A kernel that changed has most likely done so in its other sizes and dtypes too.
        if self._obstacle or (met == group and case.shares_process):
            return visit(())
        if met not in ((), group):
            self._start_afresh(case)
        for watch in self._watches:
            watch.forget()
        found = visit(tuple({folder for files in self._files for folder in files.own_folders}))
        if all(each.status == "skipped" for each in found) and not case.cache_key:
            if any(self._differences([Trace(), Trace()])):  # what its setup ran is in the next case's trace
                self._changed_in[case.runtime] = _NO_GROUP
        elif len(traces := [each.trace for each in found if each.trace]) < len(found):
            self._changed_in[case.runtime] = _NO_GROUP
            self._changed_caches.add(case.cache_key)
            self._opened_on_head[case] = self._watches[1].take(Counter())
        else:
            in_code, in_files = self._differences(traces)
            self._causes.update(in_code | in_files)
            if in_code or in_files:  # the next fork would not open a file that the import has read
                self._changed_in[case.runtime] = _NO_GROUP if in_files and not case.shares_process else group
                self._changed_caches |= {case.cache_key} if in_files else set()
            elif not case.cache_key or case.cache_key not in self._changed_caches:
                self._same.add(case)
        return found

    def notes(self) -> list[str]:
        """Why no case is identical, where the change itself does not explain it."""
        if self._obstacle:
            return [f"No case counts as identical, since {self._obstacle}."]
        sources = {name.rpartition("/")[2] for name in self._files[1].entries if name.startswith(CHECKOUT)}
        built = [name for name in self._causes if name.rpartition("/")[2] not in sources | {UNKNOWN, ""}]
        checkouts = {name for files in self._files for name in files.entries if name.startswith(CHECKOUT)}
        if self._same or not built or self._difference.in_files(checkouts):
            return []
        names = ", ".join(name.partition("site-packages/")[2] or name for name in built[:_MOST_NAMED])
        return [f"No case is identical, since the two builds differ in {names}."]

    def _differences(self, traces: Sequence[Trace]) -> tuple[set[str], set[str]]:
        """In the modules and libraries that were loaded, and in the other files that were opened."""
        watched = zip(self._watches, traces, strict=True)
        opened = {name for watch, trace in watched for name in watch.take(trace.opened_by_harness)}
        if UNKNOWN in opened:
            return set(), {UNKNOWN}
        others = opened - self._difference.modules_in(traces)
        return self._difference.in_code(traces), self._difference.in_files(others)

    def _start_afresh(self, case: Case) -> None:
        for side in self.sides:
            side.pool.retire(case.runtime)
        del self._changed_in[case.runtime]

    def _why_nothing_is_known(self) -> str | None:
        base, head = self.sides
        if base.interpreter.overrides != head.interpreter.overrides:
            return "the sides have different variables"
        for name, link in sorted(self._files[0].unseen.items() ^ self._files[1].unseen.items()):
            shown = name.partition("site-packages/")[2] or name.partition("/")[2]
            return f"the link {shown} differs" if link else f"only one side has {shown}"
        return None
