"""What `run` and `suite` share: their flags, the working tree as a side, and the table and files."""

import argparse
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from kernelwatch.builds.stale_extensions import require_fresh_extensions
from kernelwatch.cli.arguments import add_environment, at_least, fraction, output_file
from kernelwatch.cli.probes import probe_all
from kernelwatch.config.default_python import with_default_python
from kernelwatch.config.project import Project, config_folder, existing_python, find_config
from kernelwatch.formatting.terminal import progress, show
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.hardware.survey import measuring_options, survey
from kernelwatch.measuring.interpreter import Interpreter, probe, require_python
from kernelwatch.measuring.path_injection import links_to
from kernelwatch.measuring.retakes import Patience, retake
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.model.measurements import OBSERVERS, Measurement
from kernelwatch.model.plan import Observing, Plan, Sampling
from kernelwatch.model.worker_options import Options
from kernelwatch.records.files import save_records_csv, stored_rows
from kernelwatch.records.record import Record, make_records
from kernelwatch.records.reference_rows import Reference
from kernelwatch.records.table import outputs_of_failures, records_as_table, summary_of_records
from kernelwatch.system.files import require_writable, write_json
from kernelwatch.system.interrupts import uninterrupted
from kernelwatch.system.rescue import rescued


def open_side(
    project: Project, specs: Sequence[str], options: Options | None = None, builds_toolchain: bool = True
) -> Side:
    """The working tree as a side, in the current Python unless `-E` or a setting names another."""
    settings, interpreter = project.settings, Interpreter.current(None)
    specs = with_default_python(specs, settings, config_folder(Path.cwd()))
    if len(specs) > 1:
        raise BadInputError("the working tree is measured in one environment at a time; give -E once")
    if specs and (python := existing_python(specs[0])):
        require_python(probe(python).version, python)
        tree = project.source_dir and str(project.source_dir.resolve())
        interpreter = Interpreter.existing(
            python, settings.cache_dir, own=[project.package] if tree else [], tree=tree
        )
        if project.injected_packages:
            interpreter = interpreter.importing_from(links_to(project.injected_packages, settings.cache_dir))
    elif specs or (settings.toolchain and builds_toolchain):
        from kernelwatch.asv_plugin.launcher import managed_interpreter

        interpreter = managed_interpreter(find_config(Path.cwd()), specs)
    options = options or measuring_options(survey(settings), settings)
    return Side(project, interpreter.importing_from(project.source_dir), options)


def require_fresh_build(side: Side) -> None:
    project, python = side.project, side.interpreter.python
    if project.repo_dir and project.build_dir:
        version = sys.version_info[:2] if python == sys.executable else probe(python).version
        require_fresh_extensions(project.repo_dir, project.build_dir, version, project.settings.cache_dir)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_environment(parser)
    add = parser.add_argument_group("sampling").add_argument
    text = "fewest untimed calls (%(default)s)"
    add("--warmup", type=at_least(0), default=Sampling.warmup, metavar="N", help=text)
    add("--iters", type=at_least(1), metavar="N", help=f"samples ({Sampling.iters})")
    add("--cold-cache", action="store_true", help="flush the device's cache before each sample")
    add = parser.add_argument_group("output").add_argument
    add("--check-outputs", action="store_true", help="print the error; the check always runs")
    add("--save-csv", type=output_file, metavar="PATH", help="keeps the file's other rows")
    add("--save-json", type=output_file, metavar="PATH")
    add = parser.add_argument_group("comparison with an earlier CSV").add_argument
    add("--reference-csv", type=Path, metavar="PATH")
    add("--reference-arch", metavar="NAME", help="whose rows to use (each case's own)")
    text = "flag speed-ups below 1 - F (%(default)s)"
    add("--regression-tol", type=fraction, default=0.05, metavar="F", help=text)


class WorkingTreeRun:
    """One run on the working tree, from its flags to its table, its files and its exit code."""

    def __init__(self, args: argparse.Namespace, project: Project) -> None:
        """Checks the reference file and the outputs now, so that a long run is not refused at its end."""
        self._reference = None
        if args.reference_csv:
            self._reference = Reference(args.reference_csv, args.reference_arch, args.regression_tol)
        elif args.reference_arch:
            raise BadInputError("--reference-arch needs --reference-csv")
        for path in filter(None, (args.save_json, args.save_csv)):
            require_writable(path)
        if args.save_csv:
            stored_rows(args.save_csv)
        self._args, self._patience = args, Patience()
        # If these are set, a row of the reference file that belongs to none of them is reported.
        self.suite_cases: Sequence[Case] = ()
        cold_cache = args.cold_cache or project.settings.cold_cache
        self._plan = Plan(
            sampling=Sampling(warmup=args.warmup, cold_cache=cold_cache), observing=Observing(roofline=True)
        )

    def measure(
        self,
        side: Side,
        cases: Sequence[Case],
        skips: Mapping[Case, str],
        settles_once: bool = False,
        order: Sequence[Case] = (),
    ) -> ExitCode:
        """Measures the cases, then saves and prints them, sorted by `order` if that is given.

        With `settles_once`, only a variant's first case waits for its time to settle, which warms the device.
        """
        measurements = [Measurement(case, "skipped", reason) for case, reason in skips.items()]
        warm_device = None

        def plan_for(case: Case) -> Plan:
            plan = self._plan
            if settles_once and warm_device == case.device:
                plan = plan.with_sampling(warmup_seconds=0)
            if self._args.iters:  # an explicit --iters may take up to a third of the case's timeout
                spare = (case.timeout or side.project.timeout) / 3
                return plan.with_sampling(iters=self._args.iters, block_seconds=spare)
            return plan

        def measure_again(case: Case) -> Measurement:
            nonlocal warm_device
            warm_device = None
            return next(measure_cases([side], [case], OBSERVERS, plan_for))[0]

        is_interrupted, save_notes, probe_lines = False, list[str](), list[str]()
        try:
            runnable = [case for case in cases if case not in skips]
            with_progress = progress(runnable, counts=side.has_device_for)
            for (each,) in measure_cases([side], with_progress, OBSERVERS, plan_for):
                measurements.append(each)
                if each.status != "skipped":
                    warm_device = each.case.device if each.timing else None
            retake(measurements, measure_again, self._patience)
            side.settle_ceilings(measurements)
            if getattr(self._args, "probes", False):
                probe_all(side, measurements, probe_lines)
        except KeyboardInterrupt:
            is_interrupted = True
        finally:  # whatever ended the run, and before anything is printed
            with uninterrupted():
                side.pool.close()
                position = {case: index for index, case in enumerate(order or cases)}
                records = make_records(sorted(measurements, key=lambda each: position.get(each.case, 0)))
                try:
                    if records:
                        save_notes = self.save(records)
                finally:
                    show(outputs_of_failures(measurements), on_stderr=True)
                    show(records_as_table(records, self._reference, self._args.check_outputs))
        show([*probe_lines, *save_notes])
        if self._reference and self.suite_cases:
            gone = self._reference.without_case(records, [case.record_name for case in self.suite_cases])
            if gone:
                more = f" and {len(gone) - 1} more" if len(gone) > 1 else ""
                show([f"{gone[0]}{more}: in the reference, but not in the suite"])
        code = _conclude(records, self._reference)
        if is_interrupted:
            show(
                [f"kernelwatch: interrupted after {len(measurements)} of {len(cases)} cases"], on_stderr=True
            )
        return ExitCode.INTERRUPTED if is_interrupted else code

    def save(self, records: Sequence[Record]) -> list[str]:
        """Saves the files that the flags name. Returns a line for each CSV row that was not replaced."""
        args, failure, notes = self._args, None, list[str]()
        savers: dict[Path, Callable[[Path], list[str] | None]] = {}
        if args.save_json:
            savers[args.save_json] = partial(write_json, data=[record.as_row() for record in records])
        if args.save_csv:
            is_compared = args.reference_csv and args.reference_csv.resolve() == args.save_csv.resolve()
            is_reference = is_compared or "reference" in args.save_csv.name.casefold()
            savers[args.save_csv] = partial(save_records_csv, records=records, is_reference=is_reference)
        for path in list(savers):
            try:
                notes += savers[path](path) or []
                del savers[path]
            except (OSError, BadInputError) as error:
                failure = error
        if failure:
            advice = "this run's records are in {}"
            raise rescued(
                failure, lambda folder: [save(folder / path.name) for path, save in savers.items()], advice
            )
        return notes


def _conclude(records: Sequence[Record], reference: Reference | None) -> ExitCode:
    statuses, summary = {record.status for record in records}, summary_of_records(records)
    matched = reference.matched(records) if reference else 0
    regressed = reference.regressed(records) if reference else 0
    missing = reference.missing(records) if reference else []
    show(f"{record.name}: missing, though the reference has its time: {record.reason}" for record in missing)
    if "ok" not in statuses:
        summary = f"Nothing was measured{': ' if summary else ''}{summary}"
    elif reference and not matched:
        architectures = ", ".join(reference.architectures) or "none"
        summary += f"; no reference row matched (its architectures: {architectures})"
    elif reference:
        summary += f"; {matched} matched the reference, of which {regressed} regressed"
    show([f"{summary}; {len(missing)} newly missing." if missing else f"{summary}."])
    if regressed or missing or statuses - {"ok", "skipped"}:
        return ExitCode.WORSE
    return ExitCode.OK if "ok" in statuses and (matched or not reference) else ExitCode.UNDECIDED
