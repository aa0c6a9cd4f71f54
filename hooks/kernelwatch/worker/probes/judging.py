"""Judging a probe's outputs against its truth."""

import math
import time
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.errors import WrongResultError
from kernelwatch.model.probes import OWN_INPUT, SIZES, VALUES, Judgement, ProbeSurvey
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, largest_in, limits_of
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.mistakes import describe
from kernelwatch.worker.checks.rounding import fewest_terms, most_terms, room_for_sums
from kernelwatch.worker.checks.sampled import Sampled, known_values
from kernelwatch.worker.checks.summary import element_error
from kernelwatch.worker.probes import HostArrays
from kernelwatch.worker.probes import values as hard
from kernelwatch.worker.probes.layouts import has_hard_values
from kernelwatch.worker.probes.limits import ErrorLimit, relative_floor
from kernelwatch.worker.probes.truth import Truth

Mask = NDArray[np.bool_]

_DRAWS = 2, 8, 32  # perturbations. More are drawn only while an output looks wrong
_DRAWING_SECONDS = 5.0  # after which those drawn so far have to do
_TIMES_BASES_ERROR = 4
_HEADROOM = 16  # a truth this near to overflowing leaves no room for a right kernel's partial sums
_VANISHED = 1e-6  # of an output's usual size
_RESIDUE = 1e-13  # of the largest output; a float64 reference leaves that much of terms that cancel
_SHORT_AXIS = 3  # the terms along it may all but cancel, as the variance of two elements does
_LOST_SHARE = 0.05  # of the elements, however small they are
_TIES = (hard.ZERO, hard.CONSTANT, hard.NAN, *hard.INFINITIES)
_WORST_LAST = "right", "less-accurate", "wrong"


class Judge:
    def __init__(
        self, truth: Truth, ordinary: HostArrays, is_backward: bool, survey: ProbeSurvey | None
    ) -> None:
        """`ordinary` holds the kernel's outputs at the probe's size, on the inputs that the class draws."""
        self._truth, self._probe, self._ordinary = truth, truth.probe, ordinary
        self._is_backward, self._survey = is_backward, survey
        self._deadline = time.perf_counter() + _DRAWING_SECONDS

    def has_a_right_answer(self) -> bool:
        """Not if the result is undefined, or if the truth itself has lost it."""
        if self._truth.subject().has_own_rule or self._probe.kind == OWN_INPUT:
            return True
        change, expects_nan = self._probe.change, not self._survey or self._survey.has_nan
        for name, ordinary in self._ordinary.items():
            truth = known_values(self._truth.outputs[name])
            if np.isnan(truth).any() and not expects_nan and change != hard.NAN:
                return False  # as in 0 / 0, or where base left an element unwritten
            if (
                self._probe.kind == SIZES
                and self._survey
                and np.isinf(truth).any() > self._survey.has_infinity
            ):
                return False
            if change == hard.HUGE and not self._truth.has_reference and ordinary.any() and not truth.any():
                return False  # base has divided by a sum that overflowed
            if self._probe.kind == VALUES and not is_exact(ordinary.dtype):
                is_fed_infinity = change in hard.INFINITIES and not self._is_backward
                counted = truth[np.isfinite(truth)] if is_fed_infinity or np.isinf(ordinary).any() else truth
                if (np.abs(in_double(counted)) > float(limits_of(ordinary.dtype).max) / _HEADROOM).any():
                    return False
        return (
            change not in (hard.TINY, hard.EXTREME, hard.LARGE_INTEGERS) or self._truth.follows_the_inputs()
        )

    def judge(self, outputs: HostArrays, base: HostArrays | None = None) -> Judgement:
        """Head's outputs come with base's, whose error they may exceed a few times."""
        try:
            for name in self._ordinary.keys() - outputs.keys():
                raise WrongResultError(f"there is no output {name}", WORST_ERROR)
            for name in outputs.keys() - self._ordinary.keys():
                raise WrongResultError(f"there is a further output {name}", WORST_ERROR)
            if (subject := self._truth.subject()).has_own_rule:
                is_first_input = self._probe.kind in (OWN_INPUT, SIZES) and not self._probe.change
                subject.require_right(self._truth.inputs, outputs, is_first_input)
                return Judgement("right")
            judgements = [self._judge_one(name, outputs, base) for name in self._ordinary]
        except WrongResultError as wrong:
            return Judgement("wrong", str(wrong), wrong.error)
        return max(judgements, key=lambda each: _WORST_LAST.index(each.outcome))

    def _judge_one(self, name: str, outputs: HostArrays, base: HostArrays | None) -> Judgement:
        truth = self._truth.nearest_to(outputs)[name]
        if outputs[name].shape != truth.shape:
            if self._may_have_that_size(name, outputs):
                return Judgement("right")
            shapes = f"{outputs[name].shape}, and should have {truth.shape}"
            raise WrongResultError(f"{name} has the shape {shapes}", WORST_ERROR)
        limit, values = self._limit_for(name, truth), _at_the_places_of(truth, outputs[name])
        stated, room, is_a_loss = self._stated_room(name, limit), self._room_from_base(name, base), False
        if self._probe.kind != OWN_INPUT:  # a stated tolerance admits that the kernel approximates
            is_wrong = self._beyond(name, limit, outputs, room + (0.0 if stated is None else stated))
        else:
            is_wrong = self._beyond(name, limit, outputs, room)
            is_wrong = is_wrong if is_wrong.any() else self._lost_elements(name, limit, outputs)
            if stated is not None:
                is_beyond = limit.distances(values) > stated + limit.least_error + self._scatter(name, limit)
                is_wrong, is_a_loss = (is_beyond, False) if is_beyond.any() else (is_wrong, True)
        if not is_wrong.any():
            return Judgement("right")
        index = tuple(truth.index) if isinstance(truth, Sampled) else None
        error = min(float(limit.distances(values)[is_wrong].max()) / (limit.scale or 1), WORST_ERROR)
        with np.errstate(all="ignore"):
            mistakes = describe(name, values, known_values(truth), is_wrong, index).removesuffix(".")
        return Judgement("less-accurate" if is_a_loss else "wrong", mistakes, error)

    def _may_have_that_size(self, name: str, outputs: HostArrays) -> bool:
        """Whether perturbations change the output's length as much, as with the indices above a threshold."""
        truth, values = self._truth.outputs[name], outputs[name]
        if values.shape[1:] != truth.shape[1:]:
            return False
        lengths = [self._truth.perturbed(draw, outputs)[name].shape[0] for draw in range(_DRAWS[1])]
        return bool(abs(len(values) - truth.shape[0]) <= max(abs(each - truth.shape[0]) for each in lengths))

    def _terms(self, output_size: int, is_hard: bool) -> int:
        """A cheap bound for hard values, which may hide how many elements depend on one."""
        inputs = self._truth.inputs
        most = most_terms(inputs, output_size)
        return most if is_hard else max(fewest_terms(inputs, output_size), min(most, 4 * self._truth.terms))

    def _limit_for(self, name: str, truth: Host | Sampled) -> ErrorLimit:
        ordinary, values, change = self._ordinary[name], known_values(truth), self._probe.change
        dtype = self._truth.subject().judged_dtype(name, ordinary)
        if is_exact(dtype):
            return ErrorLimit(values, dtype, 0.0)
        scale, usual = largest_in(values), self._survey.scales.get(name, 0.0) if self._survey else 0.0
        is_short = self._probe.kind == SIZES and self._has_a_short_axis()
        has_vanished = self._probe.kind == SIZES and (
            scale < _VANISHED * usual or (is_short and self._is_backward)
        )
        is_hard = has_hard_values(self._probe) or has_vanished
        terms = self._terms(ordinary.size, is_hard)
        limit = ErrorLimit(values, dtype, relative_floor(dtype, terms, is_hard or is_short))
        # An output may be the difference of terms as large as another, as a bias's gradient before a norm is.
        largest = max(largest_in(known_values(self._truth.outputs[each])) for each in self._ordinary)
        terms_size = max(
            [largest, *(self._survey.scales.values() if self._survey and change != hard.TINY else ())]
        )
        if scale <= (_RESIDUE * terms_size if self._truth.has_reference else 0) and len(self._ordinary) > 1:
            limit.least_error += 4 * relative_floor(dtype, terms, is_hard=False) * terms_size
        if is_hard:
            limit.least_error += float(limits_of(dtype).smallest_normal)  # flushing to zero is no fault
            limit.least_error += room_for_sums(dtype, 1) * largest
            limit.least_scale = 0.0 if change == hard.TINY else max(usual, largest_in(ordinary))
        if self._is_backward and self._probe.kind == VALUES:
            limit.least_error += (
                4 * epsilon_of(dtype) + room_for_sums(dtype, 1)
            ) * self._terms_of_a_gradient()
        return limit

    def _terms_of_a_gradient(self) -> float:
        """About how large they are. They grow with the inputs even where they cancel, as in a softmax."""
        change, gain = self._probe.change, math.prod(self._truth.gains.values())
        if change == hard.MASKED_ROW:  # it is all ties, on which libraries differ, so it shows only NaN
            return WORST_ERROR
        if change in hard.LARGE_MEANS:  # the mean spoils a factor that is then multiplied by the mean
            gain *= gain
        return 0.0 if change == hard.TINY else gain * max(map(largest_in, self._ordinary.values()))

    def _has_a_short_axis(self) -> bool:
        shapes = zip(
            (each.shape for each in self._truth.inputs.values()),
            self._survey.shapes if self._survey else (),
            strict=False,
        )
        return any(new <= _SHORT_AXIS < old for both in shapes for new, old in zip(*both, strict=False))

    def _stated_room(self, name: str, limit: ErrorLimit) -> Any:
        if is_exact(limit.dtype) or not (tolerance := self._truth.subject().tolerance(name, limit.dtype)):
            return None
        allowance = tolerance.allowance(np.nan_to_num(np.abs(limit.truth), posinf=0), limit.scale)
        return (
            allowance if self._truth.has_reference else 2 * allowance
        )  # base may be as far off the other way

    def _room_from_base(self, name: str, base: HostArrays | None) -> float:
        if base is None or not self._truth.has_reference:
            return 0.0
        truth = self._truth.nearest_to(base)[name]
        errors = self._limit_for(name, truth).distances(_at_the_places_of(truth, base[name]))
        return _TIMES_BASES_ERROR * largest_in(errors)

    def _scatter(self, name: str, limit: ErrorLimit) -> float:
        """How far base's results on the same input lie apart, as those of atomic additions do."""
        if self._truth.has_reference or self._truth.repeated[name].shape != limit.truth.shape:
            return 0.0
        return 4 * float(limit.distances(self._truth.repeated[name]).max(initial=0))

    def _beyond(self, name: str, limit: ErrorLimit, outputs: HostArrays, room: Any) -> Mask:
        values = _at_the_places_of(self._truth.outputs[name], outputs[name])
        is_excused = self._unaffected_by_nan(name, limit, values) | self._spoilt_either_way(
            name, limit, values
        )
        counts = ~(is_excused | self._other_tied_indices(name, values))
        is_wrong: Mask = limit.wrong_elements(values, room) & counts
        for draws in _DRAWS if self._ties_may_go_either_way(name, limit.dtype) else ():
            if not is_wrong.any() or (limit.draws and time.perf_counter() > self._deadline):
                break
            for draw in range(limit.draws, draws):
                limit.add_noise(known_values(self._truth.perturbed(draw, outputs)[name]))
            is_wrong = limit.wrong_elements(values, room) & counts
        return is_wrong

    def _ties_may_go_either_way(self, name: str, dtype: np.dtype[Any]) -> bool:
        """Whether perturbations count. They would excuse a wrong sign of zero, or a wrong choice at a tie.

        Libraries differ on the gradient at a tie. Which index wins is a rule only where the tie is exact, and
        where a reference agrees with base or the first wins.
        """
        if not is_exact(dtype):
            return self._is_backward or self._probe.change != hard.ZERO
        floats = {
            each
            for each, values in self._truth.inputs.items()
            if not is_exact(values.dtype) and values.size > 1
        }
        is_an_exact_tie = self._probe.change in (hard.ZERO, hard.CONSTANT) and floats <= set(
            self._probe.arrays
        )
        return not is_an_exact_tie or (not self._truth.has_reference and self._truth.outputs[name].any())

    def _other_tied_indices(self, name: str, values: Host) -> Any:
        """Indices where a probe has made ties that no perturbation breaks, and no reference prefers one.

        Beside their values, as from `topk`, indices are never held to one choice. A negative one is none.
        """
        if not is_exact(values.dtype) or self._probe.change not in _TIES:
            return np.False_
        has_values = not all(is_exact(each.dtype) for each in self._ordinary.values())
        is_free = has_values or (not self._truth.has_reference and self._probe.change in hard.INFINITIES)
        return is_free and values >= self._ordinary[name].min(initial=0)

    def _unaffected_by_nan(self, name: str, limit: ErrorLimit, values: Host) -> Any:
        """Where the truth is NaN only through `0 * NaN`, and the kernel has what any number would give."""
        if self._probe.change != hard.NAN or not (np.isnan(limit.truth) & np.isfinite(values)).any():
            return np.False_
        one, other = (known_values(each[name]) for each in self._truth.with_numbers_for_nan)
        numbers = ErrorLimit(one, limit.dtype, limit.floor, limit.least_scale, limit.least_error)
        return np.isnan(limit.truth) & (one == other) & ~numbers.wrong_elements(values)

    def _spoilt_either_way(self, name: str, limit: ErrorLimit, values: Host) -> Any:
        """Where an infinity that merely passes through became NaN, as it does in a compensated sum.

        That is no excuse in a function that absorbs a lone infinity, as logsumexp does with a masked element.
        """
        is_spoilt = np.isinf(limit.truth) & np.isnan(values)
        if self._probe.change not in hard.INFINITIES or not is_spoilt.any():
            return np.False_
        return is_spoilt & ~np.isfinite(known_values(self._truth.with_one_infinity[name])).all()

    def _lost_elements(self, name: str, limit: ErrorLimit, outputs: HostArrays) -> Mask:
        """Small elements that are lost, which no limit by the largest one shows."""
        values = _at_the_places_of(self._truth.outputs[name], outputs[name])
        is_lost = np.zeros(values.shape, bool)
        if is_exact(limit.dtype) or is_exact(values.dtype):
            return is_lost
        with suppress(ValueError):  # a perturbed truth of another shape
            if (error := element_error(Deviation(values, limit.truth, None))) > _LOST_SHARE:
                other = known_values(self._truth.perturbed(0, outputs)[name]).astype(values.dtype)
                if error > 10 * element_error(Deviation(other, limit.truth, None)):
                    is_lost = limit.distances(values) > _LOST_SHARE * np.abs(limit.truth)
        return is_lost


def _at_the_places_of(truth: Host | Sampled, values: Host) -> Host:
    return values[truth.index] if isinstance(truth, Sampled) else values
