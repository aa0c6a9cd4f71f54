"""`asv run`: measuring one commit after another, and handing the results to the writer."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelwatch.builds.workspace import Workspace
from kernelwatch.config.project import find_config, repository_of
from kernelwatch.cuda_figures.compiler import CudaCompiler
from kernelwatch.formatting.terminal import printable, progress, show
from kernelwatch.gate.suite_layout import lay_out_existing
from kernelwatch.history.software import software_of
from kernelwatch.history.storage.commit_results import StoredKey
from kernelwatch.history.storage.details import DetailsFile
from kernelwatch.history.storage.durations import durations_in, read_durations, record_durations
from kernelwatch.history.storage.result_file import ResultFile, is_skip
from kernelwatch.history.storage.writer import Cell, Description, ResultWriter, SampleStorage, stored_key
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.hardware.load import LoadWatch, descendants_seconds
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.precompiling import Precompiler
from kernelwatch.measuring.retakes import MOST_RETAKES, Patience, retake
from kernelwatch.measuring.selection import Selection
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case, error_series
from kernelwatch.model.errors import BadInputError, plainly
from kernelwatch.model.measurements import OBSERVERS, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.shards import Shard
from kernelwatch.records.overview import overview_of_records
from kernelwatch.records.record import make_records
from kernelwatch.records.table import outputs_of_failures
from kernelwatch.system.cache_folders import last_compilation, remove
from kernelwatch.system.interrupts import uninterrupted


@dataclass(frozen=True)
class RunFlags:
    """The flags of `asv run` that affect a timing class."""

    attributes: Mapping[str, Any]
    is_quick: bool
    shows_stderr: bool
    samples: SampleStorage


def selection_by_settings(workspace: Workspace) -> Selection:
    """asv's commands take no new flags, so the preset and the shard come from the settings."""
    settings = workspace.settings
    durations = read_durations(Path(workspace.config.results_dir)) if settings.shard else {}
    return Selection(preset=settings.preset, shard=settings.shard, durations=durations)


class SelectedClasses:
    """The selected cases that the harness measures, and not asv's runner, and the sides that run them."""

    def __init__(self, workspace: Workspace, resources: ExitStack) -> None:
        self.workspace, self._resources = workspace, resources
        self.cases: dict[Case, bool] = {}  # whether each is to be timed, or only checked
        self._sides: dict[str, Side] = {}

    def side_in(self, environment: str, interpreter: Interpreter, checkout: Path | None = None) -> Side:
        """The environment's side. It lasts for the whole command, so that commits share reference results.

        The working tree's tests and scripts run in a view of `checkout`, if the environment has one.
        """
        if environment not in self._sides:
            side = Side(self.workspace.project, interpreter, self.workspace.options)
            self._sides[environment] = self._resources.enter_context(side)
        side, config = self._sides[environment], self.workspace.config
        side.interpreter = interpreter
        if existing := self.workspace.settings.existing_suites:
            root = repository_of(config.file or find_config(Path.cwd())).resolve()
            ours = interpreter.prefix, self.workspace.settings.cache_dir, config.env_dir, config.html_dir
            remove(view := side.scratch / "tree")
            side.project = replace(
                side.project, existing=lay_out_existing(existing, root, checkout, view, *ours)
            )
        return side


class HistoryRun:
    """One `asv run`, with the state that it keeps from one commit to the next."""

    def __init__(self, classes: SelectedClasses) -> None:
        self.classes, self.workspace = classes, classes.workspace
        self._settings, self._log = self.workspace.settings, self.workspace.log
        self._patience = Patience()
        self._finished: list[Path] = []  # the result files, unless this run is a shard

    def describe_commit(
        self, environment: str, interpreter: Interpreter, checkout: Path, writer: ResultWriter
    ) -> None:
        """Records the commit's software versions, and the figures of its compiled CUDA kernels."""
        writer.details.update(software=software_of(interpreter, self.workspace.config.project))
        if not self._settings.cuda_architectures:
            return
        compiler, side = CudaCompiler(self._settings), self.classes.side_in(environment, interpreter)
        is_first = Shard.parse(self._settings.shard).number == 1
        compiled = compiler.everything(side, list(self.classes.cases), checkout if is_first else None)
        side.pool.close()
        errors = [f"{name} does not compile: {each.error}" for name, each in compiled.items() if each.error]
        for line in [*compiler.notes, *errors]:
            self._log.warning(printable(line))
        figures = {
            name: {kernel: values._asdict() for kernel, values in each.kernels.items()}
            for name, each in compiled.items()
            if each.kernels
        }
        if figures:
            writer.details.update(compiled=figures)

    def measure_timing_classes(
        self, side: Side, benchmarks: Mapping[str, Description], writer: ResultWriter, flags: RunFlags
    ) -> None:
        """Measures the cases that the writer lists as unfinished. An interrupt keeps those already done."""
        plan = self._plan(flags).with_observing(roofline=bool(writer.path))
        cases = [case for case in self.classes.cases if writer.unfinished.intersection(_keys_of_series(case))]
        timed = {case for case in cases if self.classes.cases[case] and stored_key(case) in writer.unfinished}
        measurements: list[Measurement] = []

        def measure(case: Case) -> Measurement:
            ((measurement,),) = measure_cases(
                [side], [case], OBSERVERS, plan if case in timed else plan.with_schedule(blocks=0)
            )
            return replace(measurement, case=case)  # `case` has asv's index

        try:
            precompiler = Precompiler(side, cases)
            for case in progress(cases, None, side.has_device_for, lambda: precompiler.seconds):
                measurements.append(measure(case))
                precompiler.after(case)
            if not flags.is_quick:
                retake(measurements, measure, self._patience)
            side.settle_ceilings(measurements)
        finally:
            with uninterrupted():
                side.pool.close()
                _add_rows(writer, benchmarks, measurements, timed, flags.samples)
                described = [each for each in measurements if each.case.source.describes_cases]
                writer.details.add(described, side.options.threads)
                writer.disturbed.update(stored_key(each.case) for each in measurements if each.was_disturbed)
                try:
                    writer.checkpoint()
                finally:
                    self._log.flush()
                    if flags.shows_stderr:
                        show(outputs_of_failures(measurements))
                    others = make_records(each for each in measurements if each.case.locator)
                    show(overview_of_records(make_records(described), others))

    def measure_plain_case(self, attempt: Callable[[], Cell], is_time: bool) -> bool:
        """Repeats a case that asv's runner measures, if need be. Returns whether the machine stayed busy."""
        cache_dir = self._settings.cache_dir
        for attempts_left in reversed(range(1 + MOST_RETAKES)):
            load, before = LoadWatch(descendants_seconds), last_compilation(cache_dir)
            value = attempt().value
            if value is not None and last_compilation(cache_dir) != before:
                # Measure again: this may have timed a compilation, where other commits get a cache hit.
                load = LoadWatch(descendants_seconds)
                value = attempt().value
            if not is_time or value is None or is_skip(value) or not load.was_busy():
                return False
            if not (attempts_left and self._patience.wait_for_calm()):
                break
        return True

    def finish_commit(self, writer: ResultWriter) -> None:
        if self._settings.shard:
            writer.details.add_shards([Shard.parse(self._settings.shard)])
            writer.details.add_runners([Shard.parse(self._settings.runner)])
        elif writer.path:
            self._finished.append(writer.path)

    def finish(self) -> None:
        """Records the newest commit's durations, by which later shards are balanced."""
        results_dir = self.workspace.config.results_dir
        try:
            if results := [ResultFile.read(path) for path in self._finished if path.exists()]:
                newest = max(results, key=lambda result: result.header["date"])
                record_durations(Path(results_dir), durations_in(newest, DetailsFile(newest.path).stored))
        except (BadInputError, OSError) as error:
            self._log.warning(printable(f"The durations are not recorded: {plainly(error)}"))
        if self._finished and self.classes.cases:
            self._log.flush()
            show(["", f"The results are in {results_dir}. Next, `asv publish` makes the site from them."])

    def _plan(self, flags: RunFlags) -> Plan:
        attributes = flags.attributes
        plan = Plan(timeout=attributes.get("timeout"))
        if flags.is_quick:
            return plan.with_sampling(warmup=0, iters=1, warmup_seconds=0, number=1)
        plan = plan.with_sampling(cold_cache=self._settings.cold_cache, number=attributes.get("number"))
        match attributes.get("repeat"):
            case int(repeat) if repeat > 0:
                plan = plan.with_sampling(iters=repeat)
            case (_, most, seconds):
                plan = plan.with_sampling(iters=most, block_seconds=seconds)
        seconds = attributes.get("warmup_time", -1)
        return plan.with_sampling(warmup_seconds=seconds) if seconds >= 0 else plan


def _keys_of_series(case: Case) -> tuple[StoredKey, StoredKey]:
    """The stored keys of the case's time and of its error."""
    return stored_key(case), (error_series(case.benchmark), case.asv_params)


def _add_rows(
    writer: ResultWriter,
    benchmarks: Mapping[str, Description],
    measurements: list[Measurement],
    timed: set[Case],
    samples: SampleStorage,
) -> None:
    """Adds the measurements to the writer's table: a row of times and one of errors for each method."""
    rows = defaultdict(list)
    for each in measurements:
        if each.case.source.checks_results:
            rows[error_series(each.case.benchmark)].append(each)
        if each.case in timed:
            rows[each.case.benchmark].append(each)
        writer.unfinished.difference_update(_keys_of_series(each.case))
    for name in sorted(rows.keys() & benchmarks.keys()):
        row, is_time = rows[name], benchmarks[name]["type"] == "time"
        # A case that the class does not list has no position.
        cells = {each.case.index: _cell_of(each, is_time) for each in row if each.case.index is not None}
        seconds = sum(each.wall_seconds for each in row) if is_time else 0.0
        writer.table.add_row(benchmarks[name], cells, samples, seconds, any(each.is_failure for each in row))


def _cell_of(measurement: Measurement, is_time: bool) -> Cell:
    if is_time and (timing := measurement.timing):
        return Cell(timing.median, timing.samples, timing.number)
    if not is_time and measurement.check.error is not None:
        return Cell(measurement.check.error)
    return Cell(None if measurement.is_failure else math.nan)
