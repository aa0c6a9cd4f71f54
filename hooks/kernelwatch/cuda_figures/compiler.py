"""The compiled figures of one commit: of what its cases would launch, and of its .cu files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelwatch.config.settings import Settings
from kernelwatch.cuda_figures.figures import figures_in
from kernelwatch.cuda_figures.headers import folders_of
from kernelwatch.cuda_figures.tools import (
    CompileError,
    MissingToolError,
    assemble_file,
    assemble_source,
    load_nvrtc,
)
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import INTERPRETER_RUNTIME, Case
from kernelwatch.model.compiled import Assembly, Compiled, Figures, Recording, numbered
from kernelwatch.model.measurements import Measurement
from kernelwatch.system.demangling import demangled

# These libraries compile their own kernels, and only if a GPU is present.
_NEED_A_GPU = ("cupy", "numba", "gt4py")
# Each architecture has workers of its own, since code asks about the device as it is imported.
Recorder = dict[str, Side]


def _recordable(cases: Sequence[Case]) -> list[Case]:
    """The cases whose launches can be recorded without a GPU. A `cuda` case replaces its interpreted twin."""
    on_cuda = [
        case
        for case in cases
        if case.kind == "cuda" and case.variant.partition("-")[0] not in _NEED_A_GPU and case.arrays != "jax"
    ]
    twins = {(case.benchmark, case.variant) for case in on_cuda}
    interpreted = (case for case in cases if case.runtime == INTERPRETER_RUNTIME)
    return on_cuda + [case for case in interpreted if (case.benchmark, case.variant) not in twins]


def _joined(recordings: dict[str, Recording]) -> Recording:
    """Merges one case's recordings, which are keyed by architecture."""
    whole = Recording()
    for architecture, each in recordings.items():
        whole.sources |= each.sources
        whole.assemblies |= each.assemblies
        whole.passed_over |= each.passed_over
        whole.specialisations |= each.specialisations
        whole.error = whole.error or (each.error and f"for {architecture}: {each.error}")
    obstacles = {each.obstacle for each in recordings.values()}
    named = (
        f"for {architecture}: {each.obstacle}" for architecture, each in recordings.items() if each.obstacle
    )
    whole.obstacle = obstacles.pop() if len(obstacles) == 1 else "; ".join(named)
    return whole


class CudaCompiler:
    """Records what cases would launch, and compiles it. `notes` gathers remarks for the report, in order."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._architectures = settings, settings.cuda_architectures
        self.notes: dict[str, None] = {}

    def everything(self, side: Side, cases: Sequence[Case], checkout: Path | None) -> dict[str, Compiled]:
        with self.recorder_for(side) as recorder:
            compiled = {
                case.name: self.of_case(self.recorded(recorder, case)) for case in self.compilable(cases)
            }
        for name, each in compiled.items():
            if each.obstacle and not each.error:
                self.notes[f"{name} was not compiled to its end: {each.obstacle}"] = None
        if checkout:
            compiled |= {path: self.of_file(side, checkout, path) for path in self.files_in(checkout)}
        return compiled

    def compilable(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that can be compiled here. Without NVRTC, only those that use Triton can."""
        candidates = _recordable(cases)
        try:
            if not all(case.arrays for case in candidates):
                load_nvrtc()
        except MissingToolError as error:
            self.notes[str(error)] = None
            return [case for case in candidates if case.arrays]
        return candidates

    @contextmanager
    def recorder_for(self, side: Side) -> Iterator[Recorder]:
        options = replace(side.options, cuda_exclusive=False, required=[])
        with ExitStack() as stack:
            recorder = {}
            for each in self._architectures:
                recording_side = Side(side.project, side.interpreter, replace(options, recorded_for=each))
                recording_side.catalogue, recorder[each] = side.catalogue, stack.enter_context(recording_side)
            yield recorder

    def recorded(self, recorder: Recorder, case: Case) -> Recording:
        return self.recorded_at_once([recorder], case)[0]

    def recorded_at_once(self, recorders: Sequence[Recorder], case: Case) -> list[Recording]:
        """One recording for each recorder. Only a case with an array library is set up per architecture."""
        by_architecture = {
            architecture: self._recorded_by([each[architecture] for each in recorders], case)
            for architecture in (self._architectures if case.arrays else self._architectures[:1])
        }
        return [
            _joined(dict(zip(by_architecture, each, strict=True)))
            for each in zip(*by_architecture.values(), strict=True)
        ]

    def _recorded_by(self, recorders: Sequence[Side], case: Case) -> list[Recording]:
        as_on_a_gpu = replace(case, device=f"cuda/{case.variant}")  # so that Triton's interpreter is off
        versions = {
            each: each.catalogue.cases.get(case.name) if each.catalogue else case for each in recorders
        }
        for recorder in filter(versions.get, recorders):
            recorder.pool.wake(as_on_a_gpu.runtime).start("record", versions[recorder])
        answers = (each.finish(as_on_a_gpu, None) if versions[each] else Recording() for each in recorders)
        return [
            Recording(obstacle=each.reason) if isinstance(each, Measurement) else each for each in answers
        ]

    def of_case(self, recording: Recording) -> Compiled:
        kernels: dict[str, Figures] = {}
        for (name, architecture), assembly in recording.assemblies.items():
            kernels |= {
                f"{name} for {architecture}": each for each in figures_in(assembly, architecture, {}).values()
            }
        for source, launched in recording.sources.items():
            compiled = self._kernels(
                partial(assemble_source, source, cache_dir=self._settings.cache_dir), launched
            )
            if compiled.error or compiled.obstacle:
                return compiled
            for name, figures in compiled.kernels.items():  # one source may be built with several options
                kernels[numbered(name, kernels)] = figures
        return Compiled(
            kernels, recording.error, recording.obstacle, recording.passed_over, recording.specialisations
        )

    def files_in(self, checkout: Path) -> list[str]:
        matches = (each for pattern in self._settings.cuda_sources for each in checkout.glob(pattern))
        return sorted(
            {str(each.relative_to(checkout)) for each in matches if each.suffix == ".cu" and each.is_file()}
        )

    def of_file(self, side: Side, checkout: Path, path: str) -> Compiled:
        options, cache_dir = self._settings.cuda_options, self._settings.cache_dir
        folders = folders_of(side.interpreter.python)
        return self._kernels(
            lambda each: assemble_file(checkout, path, each, options, cache_dir, folders), {}
        )

    def _kernels(self, assemble: Callable[[str], Assembly], launched: dict[str, int]) -> Compiled:
        """The figures of the launched kernels, or of all of them if none was launched."""
        kernels: dict[str, Figures] = {}
        with ThreadPoolExecutor() as threads:
            assemblies = {each: threads.submit(assemble, each) for each in self._architectures}
        for architecture, assembly in assemblies.items():
            try:
                by_symbol = figures_in(assembly.result(), architecture, launched)
            except CompileError as error:
                return Compiled({}, f"for {architecture}: {error}")
            except MissingToolError as error:
                self.notes[str(error)] = None
                return Compiled({}, obstacle="its compiler is not installed")
            if absent := launched.keys() - by_symbol.keys():
                return Compiled({}, f"the source has no kernel {min(absent)}")
            names = demangled(launched or by_symbol)
            if len(set(names.values())) < len(names):  # overloads
                names = demangled(names, with_parameters=True)
            kernels |= {f"{name} for {architecture}": by_symbol[symbol] for symbol, name in names.items()}
        return Compiled(kernels)
