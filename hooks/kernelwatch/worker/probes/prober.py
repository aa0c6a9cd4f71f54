"""The probes of one case in one process. Outputs pass between the sides as files."""

import math
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from kernelwatch.model.cases import Case
from kernelwatch.model.checks import matching_outputs, share_their_inputs
from kernelwatch.model.errors import OutOfMemory, WrongResultError, one_line
from kernelwatch.model.probes import (
    MODERATE_VALUES,
    OWN_INPUT,
    SECOND_INPUT,
    STRIDES,
    VALUES,
    Judgement,
    Probe,
    ProbeRun,
    ProbeSurvey,
)
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import is_exact, largest_in, same_bits
from kernelwatch.worker.checks.deviation import Deviation
from kernelwatch.worker.checks.rounding import fewest_terms, most_terms
from kernelwatch.worker.checks.summary import digests_of, element_error
from kernelwatch.worker.probes import HostArrays, Subject
from kernelwatch.worker.probes.judging import Judge
from kernelwatch.worker.probes.layouts import EXPANDED, LAYOUTS, as_expanded, has_hard_values
from kernelwatch.worker.probes.limits import is_nearer, relative_floor, unwritten_elements
from kernelwatch.worker.probes.saved_outputs import SavedOutputs, read_outputs, write_outputs
from kernelwatch.worker.probes.truth import Truth
from kernelwatch.worker.probes.values import changed_values, may_repeat_its_first_row, value_probes

_COMPILERS = ("numba", "jax", "triton", "torch._inductor.compile_fx", "pyopencl", "cupy", "dpnp", "gt4py")
# Where a compiler may have run, a probe's work is taken to be at most this many calls and this long a setup.
_CALLS_A_PROBE, _SETUP_SECONDS = 2, 0.005
_LONG_CALL_SECONDS = 0.1
_MOST_LAID_OUT_ALONE, _MOST_TESTED_INPUTS = 4, 8


class Prober:
    def __init__(
        self, case: Case, open_subject: Callable[[Case, Probe], Subject], has_two_classes: bool
    ) -> None:
        self._case, self._open_subject, self._has_two_classes = case, open_subject, has_two_classes
        self._open: tuple[Probe, Subject] | None = None
        self._ordinary: dict[str, Host] = {}  # the open subject's outputs on the inputs that it drew
        # Whether a call depends on earlier ones, as with a generator of the class's own. Each then gets a new
        # setup, so that both sides have made the same calls before it.
        self._has_state: bool | None = None
        self._call_seconds = 0.0
        warnings.simplefilter("ignore")

    def survey(self, probe: Probe) -> ProbeSurvey:
        """Describes the case at the size of a probe that has run."""
        subject, kinds = self._subject_for(probe), self._case.probes
        inputs, probes = subject.inputs(0), list[Probe]()
        stale = self._stale_inputs(probe)
        if VALUES in kinds or MODERATE_VALUES in kinds:
            live = {name: values for name, values in inputs.items() if name not in stale}
            probes += value_probes(
                probe.size, live, self._case.is_backward, VALUES not in kinds, subject.parameters
            )
        if STRIDES in kinds:
            probes += _stride_probes(probe.size, self._subject_for(probe))
        self._call_seconds, subject = math.inf, self._subject_for(probe)
        for _ in range(2):
            started = _clock()
            subject.call(inputs)
            self._call_seconds = min(self._call_seconds, _clock() - started)
            if self._call_seconds > _LONG_CALL_SECONDS:
                break
        return ProbeSurvey(
            call_seconds=self._call_seconds,
            shapes=[each.shape for each in inputs.values()],
            has_nan=any(np.isnan(each).any() for each in self._ordinary.values()),
            has_infinity=any(np.isinf(each).any() for each in self._ordinary.values()),
            has_unwritten=any(unwritten_elements(each).any() for each in self._ordinary.values()),
            stale_inputs=stale,
            scales={name: largest_in(each) for name, each in self._ordinary.items()},
            probes=probes,
        )

    def run(self, probe: Probe, file: Path, file_of_base: Path | None) -> ProbeRun:
        """Saves the outputs in `file`, unless they agree with base's."""
        started, at_work = time.perf_counter(), _clock() - _seconds_of_children()
        try:
            saved = self._run(probe)
        except Exception as error:
            self.close()
            run = _failure_of(error)
        else:
            run = self._compared(probe, saved, file, file_of_base) if saved else ProbeRun(status="void")
        run.seconds = time.perf_counter() - started
        run.seconds_at_work = max(0.0, _clock() - _seconds_of_children() - at_work)
        run.may_compile = any(map(sys.modules.get, _COMPILERS))
        if run.may_compile:
            run.seconds_at_work = min(
                run.seconds_at_work, _CALLS_A_PROBE * self._call_seconds + _SETUP_SECONDS
            )
        return run

    def judge(
        self, probe: Probe, file: Path, file_of_head: Path | None, survey: ProbeSurvey | None
    ) -> list[Judgement]:
        """Judges the outputs of this side, and then any of head's."""
        plain = Probe(OWN_INPUT, probe.size)
        try:
            inputs = self._inputs_for(probe, self._subject_for(plain))
            self._call(plain, inputs)  # a reference may read the case's arrays
            truth = Truth(partial(self._subject_for, plain), partial(self._call, plain), probe, inputs)
            judge = Judge(truth, self._ordinary, self._case.is_backward, survey)
            if not judge.has_a_right_answer():
                return [Judgement("outside")]
            ours = read_outputs(file).outputs
            judgements = [judge.judge(ours)]
            if file_of_head and judgements[0].outcome == "right":
                judgements.append(judge.judge(self._named_as(ours, read_outputs(file_of_head).outputs), ours))
            return judgements
        except Exception as error:
            self.close()
            return [Judgement("outside", one_line(error))]

    def is_more_accurate(self, probe: Probe, file: Path, file_of_head: Path) -> bool:
        """Whether head's outputs are much nearer than ours to what our own kernel gives in float64.

        Without a reference, that alone tells a better order of summation from a mistake.
        """
        plain, case = Probe(OWN_INPUT, probe.size), self._case
        try:
            if (subject := self._subject_for(plain)).has_reference or case.dtype == "float64":
                return False
            inputs, ours = self._inputs_for(probe, subject), read_outputs(file).outputs
            self.close()
            with closing(self._open_subject(replace(case, dtype="float64"), plain)) as wide:
                return is_nearer(
                    self._named_as(ours, read_outputs(file_of_head).outputs), ours, wide.call(inputs)
                )
        except Exception:  # the kernel has no float64
            return False

    def close(self) -> None:
        if self._open:
            (_, subject), self._open = self._open, None
            with suppress(Exception):
                subject.close()

    def _run(self, probe: Probe) -> SavedOutputs | None:
        """None if this side's class lacks an array that the probe changes."""
        subject = self._subject_for(probe)
        if not {*subject.inputs(0), *subject.layouts()}.issuperset(probe.arrays):
            return None
        outputs = self._ordinary
        if probe.kind == VALUES or probe.change == SECOND_INPUT:
            outputs = self._call(probe, self._inputs_for(probe, subject))
        return SavedOutputs(outputs, digests_of(self._subject_for(probe).inputs(0)))

    def _compared(self, probe: Probe, saved: SavedOutputs, file: Path, file_of_base: Path | None) -> ProbeRun:
        subject = self._subject_for(probe)
        if file_of_base:
            base = read_outputs(file_of_base)
            may_differ = self._has_two_classes or bool(subject.parameters)  # a module may gain or lose some
            if not share_their_inputs(base.input_digests, saved.input_digests, may_differ):
                return ProbeRun(status="void", reason="the two commits draw different inputs")
            with suppress(Exception):  # outputs that cannot even be subtracted are left to the judge
                if self._agree(probe, base.outputs, saved.outputs):
                    return ProbeRun(status="ran", agrees=True)
        write_outputs(file, saved)
        integers = (each for each in subject.inputs(0).values() if each.dtype.kind in "iu" and each.size)
        return ProbeRun(status="ran", largest_integer=max((int(each.max()) for each in integers), default=-1))

    def _subject_for(self, probe: Probe) -> Subject:
        """The case, set up and called once. Probes of values share one setup."""
        setup = probe if probe.kind == STRIDES else Probe(OWN_INPUT, probe.size)
        if not self._open or self._open[0] != setup:
            self.close()
            subject = self._open_subject(self._case, setup)
            self._open = setup, subject
            self._ordinary = subject.call(None)
            if self._has_state is None:
                self._has_state = not _are_the_same(self._ordinary, subject.call(None))
        return self._open[1]

    def _call(self, probe: Probe, inputs: HostArrays) -> dict[str, Host]:
        if self._has_state:
            self.close()
        return self._subject_for(probe).call(inputs, keeps_outputs=probe.change == SECOND_INPUT)

    def _inputs_for(self, probe: Probe, subject: Subject) -> HostArrays:
        inputs = subject.inputs(0)
        if probe.change == SECOND_INPUT:
            return {
                name: inputs[name] if name in probe.arrays else each
                for name, each in subject.inputs(1).items()
            }
        if probe.kind == VALUES:
            return changed_values(probe, inputs)
        expanded = probe.arrays if probe.change == EXPANDED else ()
        return {name: as_expanded(values) if name in expanded else values for name, values in inputs.items()}

    def _stale_inputs(self, probe: Probe) -> list[str]:
        """The inputs whose new values change nothing, as when the setup packed them once and for all."""
        subject = self._subject_for(probe)
        names = [name for name in subject.inputs(0) if name not in subject.parameters][:_MOST_TESTED_INPUTS]
        if subject.has_reference or len(subject.inputs(0)) < 2:
            return []
        first, second, ordinary = subject.inputs(0), subject.inputs(1), self._ordinary
        differing = (name for name in names if not same_bits(first[name], second[name]))
        return [
            name
            for name in differing
            if _are_the_same(ordinary, self._call(probe, {**first, name: second[name]}))
        ]

    def _named_as(self, base: HostArrays, head: HostArrays) -> HostArrays:
        """Head's outputs under base's names and in its shapes, where head ran a class of its own."""
        if not self._has_two_classes:
            has_parameters = self._open and self._open[1].parameters  # a module may gain some
            return {name: each for name, each in head.items() if name in base or not has_parameters}
        names = matching_outputs(list(base), list(head))
        return {
            name: values.reshape(base[name].shape) if values.size == base[name].size else values
            for name, values in ((name, head[other]) for name, other in names.items())
        }

    def _agree(self, probe: Probe, base: HostArrays, head: HostArrays) -> bool:
        subject, is_hard = self._subject_for(probe), has_hard_values(probe)
        names, head = matching_outputs(list(base), list(head)), self._named_as(base, head)
        if base.keys() != head.keys():
            return False
        for name, expected in base.items():
            if head[name].shape != expected.shape:
                return False
            if head[name].dtype == expected.dtype and same_bits(head[name], expected):
                continue
            dtype, deviation = (
                subject.judged_dtype(names[name], expected),
                Deviation(head[name], expected, None),
            )
            terms = (most_terms if is_hard else fewest_terms)(subject.inputs(0), expected.size)
            if is_exact(head[name].dtype) or deviation.error > relative_floor(dtype, terms, is_hard):
                return False
            if probe.kind == OWN_INPUT and not is_exact(dtype):
                try:
                    if tolerance := subject.tolerance(names[name], dtype):
                        tolerance.judge(deviation, name)
                except WrongResultError:
                    return False
                if element_error(deviation) > 4 * relative_floor(dtype, terms, is_hard=False):
                    return False
        return True


def _failure_of(error: Exception) -> ProbeRun:
    if isinstance(error, WrongResultError):
        return ProbeRun(status="broken", reason=str(error))
    return ProbeRun(
        status="void" if isinstance(error, OutOfMemory) else "refused", reason=f"it raises {one_line(error)}"
    )


def _stride_probes(size: str, subject: Subject) -> Iterator[Probe]:
    """Each layout of the first few arrays and the last two, which are outputs or upstream gradients."""
    inputs = subject.inputs(0)
    layouts = {
        name: [each for each in possible if each != EXPANDED or may_repeat_its_first_row(inputs[name])]
        for name, possible in subject.layouts().items()
        if possible
    }
    names = list(layouts)
    chosen = dict.fromkeys([*names[:1], *names[-1:], *names[1 : _MOST_LAID_OUT_ALONE - 1], *names[-2:]])
    by_array = (
        [Probe(STRIDES, size, each, (name,), f"{name} {LAYOUTS[each].words}") for each in layouts[name]]
        for name in chosen
    )
    yield from (probe for one_of_each in zip_longest(*by_array) for probe in one_of_each if probe)
    if others := [name for name in names if name not in chosen]:
        for each, layout in LAYOUTS.items():
            if arrays := tuple(name for name in others if each in layouts[name]):
                yield Probe(
                    STRIDES, size, each, arrays, f"each of {', '.join(arrays[:3])} and so on {layout.words}"
                )


def _are_the_same(first: HostArrays, second: HostArrays) -> bool:
    return first.keys() == second.keys() and all(same_bits(first[name], second[name]) for name in first)


def _clock() -> float:
    """A clock that stops while this thread waits for a core, so that a busy machine tries the same probes."""
    with suppress(OSError):
        return time.perf_counter() - 1e-9 * int(Path("/proc/thread-self/schedstat").read_text().split()[1])
    return time.perf_counter()


def _seconds_of_children() -> float:
    """The processor time of ended children, which are compilers."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
