"""The gate's checks against base, with both sides in this process."""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from kernelwatch import Benchmark
from kernelwatch.gate import probes
from kernelwatch.model.cases import Case
from kernelwatch.model.probes import PROBE_KINDS
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.probing.search import ProbeSearch
from kernelwatch.probing.trials import Trials
from kernelwatch.verdicts.accuracy import accuracy_verdict, why_not_held_to_base
from kernelwatch.worker.probes.prober import Prober
from kernelwatch.worker.sources.timing_classes.subject import ClassSubject
from support.trials import measure_here


class _InThisProcess:
    def __init__(self, owner, measurement):
        subject = partial(ClassSubject, owner, measurement.check.outputs)
        self._prober = Prober(measurement.case, subject, has_two_classes=False)
        self.survey, self.is_more_accurate = self._prober.survey, self._prober.is_more_accurate

    def run(self, probe, file, file_of_base, bounds):
        return self._prober.run(probe, file, file_of_base)

    def judge(self, probe, file, file_of_head, survey, most_bytes):
        return self._prober.judge(probe, file, file_of_head, survey)

    def end(self, is_sound=True):
        self._prober.close()


def class_of(kernel, reference=None, draws=(lambda rng, shape: rng.normal(size=shape),), **members):
    """A class that returns `kernel(x, w, ...)`, with an input for each of `draws`."""

    def setup(self, *params):
        Benchmark.setup(self, *params)
        self.arrays_ = [
            self.input(name, lambda rng, draw=draw: draw(rng, self.shape))
            for name, draw in zip("xwv", draws, strict=False)
        ]

    members |= {"setup": setup, "time_it": lambda self, *_: kernel(*self.arrays_)}
    if reference:
        members["reference"] = lambda self, **inputs: {"y": reference(*inputs.values())}
    return type("Toy", (Benchmark,), members)


def _measured(owner, dtype, size, kinds):
    case = Case("toy.Toy.time_it", 0, "toy", "cpu/numpy", dtype, size, source=TIMING_CLASSES, probes=kinds)
    return measure_here(owner, case)


def against_base(folder, base, head, dtype="float32", size="64x128", kinds=PROBE_KINDS):
    """The verdict, or None for a pass, with its reason and head's measurement."""
    before, after = (_measured(each, dtype, size, kinds) for each in (base, head))
    assert before.status == "ok", before.reason

    @contextmanager
    def open_trials(*_):
        yield Trials([_InThisProcess(each, before) for each in (base, head)], folder, size)

    if after.status == "ok":
        with patch.object(probes, "open_trials", open_trials):
            after = probes.Probes(None, are_on=True).check([], before, after, has_changed=True)
    if after.status != "ok":
        return after.status, after.reason, after
    doubt = why_not_held_to_base(before, after)
    return *(accuracy_verdict(before, after) or (doubt and "inconclusive", doubt)), after


def against_its_reference(folder, owner, dtype="float32", size="64x128", kinds=PROBE_KINDS):
    measurement = _measured(owner, dtype, size, kinds)
    trials = Trials([_InThisProcess(owner, measurement)], folder, size)
    return list(ProbeSearch(trials, measurement.case, {}).failures())
