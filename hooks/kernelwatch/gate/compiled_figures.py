"""Comparing the compiled figures of both commits' CUDA kernels, which get their own entries in the report."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache

from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import CHECKOUT
from kernelwatch.cuda_figures.changes import judge
from kernelwatch.cuda_figures.compiler import CudaCompiler
from kernelwatch.formatting.terminal import progress
from kernelwatch.gate import acceptance
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.model.cases import Case
from kernelwatch.model.compiled import COMPILED_SUFFIX, Compiled, Recording
from kernelwatch.verdicts.comparison import FAILING, Comparison

_SOURCES_ALONE = "`cuda_sources` has no effect without `cuda_architectures`."


class CudaWatch:
    def __init__(self, gate: Gate, suites: Suites, change: Change, rules: Rules, is_first: bool) -> None:
        """The first shard alone compiles the .cu files."""
        self._gate, self._suites, self._change = gate, suites, change
        self._rules, self._is_first = rules, is_first
        self._settings = suites.primary[-1].project.settings
        self._compiler = CudaCompiler(self._settings)

    def compare(self, entries: list[Comparison]) -> list[str]:
        """Adds each entry as soon as it is known, and returns notes."""
        if not self._settings.cuda_architectures:
            return [_SOURCES_ALONE] if self._settings.cuda_sources else []
        cases = self._compiler.compilable(list(self._gate.evidence))
        if cases and self._gate.needs_no_run:
            names = [case.name + COMPILED_SUFFIX for case in cases]
            entries += (
                Comparison(name=each, verdict="unchanged", compiled=True, identical=True) for each in names
            )
            cases = []
        for source in (self._of_cases(cases), self._of_files() if self._is_first else ()):
            for case, base, head in source:
                if entry := judge(
                    case.name + COMPILED_SUFFIX, base, head, "spills" in self._settings.gate_on
                ):
                    entry.benchmark = case.asv_name if case.device else None  # a .cu file is no benchmark
                    if entry.verdict in FAILING:
                        entry.accepted_by = acceptance.source_for(case, self._rules.accepted)
                        entry.accepted = entry.accepted_by is not None
                        entry.to_accept = None if entry.accepted else acceptance.pattern_for(case.name)
                    entries.append(entry)
        return list(self._compiler.notes)

    def _of_cases(self, cases: list[Case]) -> Iterator[tuple[Case, Compiled, Compiled]]:
        compiler = self._compiler
        with ExitStack() as stack:
            recorder = cache(lambda side: stack.enter_context(compiler.recorder_for(side)))
            for case in progress(cases, "Compiling CUDA kernels") if cases else ():
                base, head = compiler.recorded_at_once(
                    [recorder(side) for side in self._gate.sides_of(case)], case
                )
                if self._suites.edited and head.obstacle and not _has_kernels(head):  # the signature changed
                    by_heads_class = compiler.recorded(recorder(self._suites.edited[-1]), case)
                    head = by_heads_class if _has_kernels(by_heads_class) or by_heads_class.error else head
                yield case, compiler.of_case(base), compiler.of_case(head)

    def _of_files(self) -> Iterator[tuple[Case, Compiled, Compiled]]:
        checkouts = [files.path_of(CHECKOUT) for files in self._change.files]
        paths = [self._compiler.files_in(each) for each in checkouts]
        if self._settings.cuda_sources and not any(paths):
            self._compiler.notes["No .cu file matches `cuda_sources`."] = None
        for path in paths[1]:
            base, head = (
                self._compiler.of_file(side, checkout, path) if path in side_paths else Compiled({})
                for side, checkout, side_paths in zip(self._suites.primary, checkouts, paths, strict=True)
            )
            yield Case(path, 0), base, head


def _has_kernels(recording: Recording) -> bool:
    return bool(recording.sources or recording.assemblies)
