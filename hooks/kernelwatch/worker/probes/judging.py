"""Judging a probe's outputs against the truth: the reference, or else base's kernel in a plain layout."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.errors import WrongResultError
from kernelwatch.model.probes import OWN_INPUT, SIZES, VALUES, Judgement, Probe, ProbeSurvey
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, limits_of, same_bits
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.mistakes import describe
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.rounding import most_terms, perturbed, room_for_sums
from kernelwatch.worker.checks.sampled import Sampled
from kernelwatch.worker.checks.summary import element_error
from kernelwatch.worker.probes import HostArrays, Subject
from kernelwatch.worker.probes import values as hard
from kernelwatch.worker.probes.layouts import has_hard_values
from kernelwatch.worker.probes.limits import ErrorLimit, perturbation_for, relative_floor

_DRAWS = 2, 8, 32  # perturbations. More are drawn only while an output looks wrong
_DRAWING_SECONDS = 5.0  # after which the fewest have to do
_TIMES_BASES_ERROR = 4
_HEADROOM = 16  # a truth this near to overflowing leaves no room for a right kernel's partial sums
_VANISHED = 1e-6  # of an output's usual size
_LOST_SHARE = 0.05  # of the elements, however small they are


class NoRightAnswerError(Exception):
    """The probe's result is undefined, or the truth itself has lost it."""


class Judge:
    """Judges outputs on one probe's inputs. An exception puts the probe outside the kernel's domain."""

    def __init__(
        self,
        subject: Callable[[], Subject],
        call: Callable[[HostArrays], HostArrays],
        probe: Probe,
        inputs: HostArrays,
        ordinary: HostArrays,
        is_backward: bool,
        survey: ProbeSurvey | None,
    ) -> None:
        """`call` runs base's kernel. `ordinary` holds its outputs on the inputs that the class draws."""
        self._subject, self._call, self._probe = subject, call, probe
        self._inputs, self._ordinary, self._is_backward = inputs, ordinary, is_backward
        self._has_reference, self._survey = subject().has_reference, survey
        self._noisy_truths: list[tuple[HostArrays, References]] = []
        self._started = time.perf_counter()

    def require_a_right_answer(self) -> None:
        if self._subject().has_own_rule or self._probe.kind == OWN_INPUT:
            return
        change, expects_nan = self._probe.change, not self._survey or self._survey.has_nan
        for name, ordinary in self._ordinary.items():
            truth, dtype = _values_of(self._truth[name]), ordinary.dtype
            if np.isnan(truth).any() and not expects_nan and change != hard.NAN:
                raise NoRightAnswerError  # as in 0 / 0, or where base left an element unwritten
            if self._probe.kind == VALUES and not is_exact(dtype):
                may_be_infinite = np.isinf(ordinary).any() or (
                    change in hard.INFINITIES and not self._is_backward
                )
                magnitudes = np.abs(in_double(truth[np.isfinite(truth)] if may_be_infinite else truth))
                if (magnitudes > float(limits_of(dtype).max) / _HEADROOM).any():
                    raise NoRightAnswerError
        if change in (hard.TINY, hard.EXTREME, hard.LARGE_INTEGERS) and not self._follows_its_inputs():
            raise NoRightAnswerError

    def judge(self, outputs: HostArrays, base: HostArrays | None = None) -> Judgement:
        """Head's outputs come with base's, whose error they may exceed a few times."""
        try:
            for name in self._ordinary:
                if name not in outputs:
                    raise WrongResultError(f"there is no output {name}", WORST_ERROR)
            if self._subject().has_own_rule:
                is_first_input = self._probe.kind in (OWN_INPUT, SIZES) and not self._probe.change
                self._subject().require_right(self._inputs, outputs, is_first_input)
                return Judgement("right")
            judgements = [self._judge_one(name, outputs, base) for name in self._ordinary]
        except WrongResultError as wrong:
            return Judgement("wrong", str(wrong), wrong.error)
        return max(judgements, key=lambda each: ("right", "less-accurate", "wrong").index(each.outcome))

    def _judge_one(self, name: str, outputs: HostArrays, base: HostArrays | None) -> Judgement:
        truth = self._nearest(self._truth, self._inputs, outputs)[name]
        if outputs[name].shape != truth.shape:
            raise WrongResultError(
                f"{name} has the shape {outputs[name].shape}, and should have {truth.shape}", WORST_ERROR
            )
        limit, values = self._limit_for(name, truth), _at_the_places_of(truth, outputs[name])
        stated, room = self._stated_room(name, limit), 0.0
        if base is not None and self._has_reference:
            of_base = self._nearest(self._truth, self._inputs, base)[name]
            errors = self._limit_for(name, of_base).distances(_at_the_places_of(of_base, base[name]))
            room = _TIMES_BASES_ERROR * float(errors[np.isfinite(errors)].max(initial=0))
        is_own_input = self._probe.kind == OWN_INPUT
        # On the case's own input a stated tolerance is one more limit. On a probe it is more room, since it
        # admits that the kernel approximates.
        is_wrong = self._beyond(
            name, limit, outputs, room + (0.0 if is_own_input or stated is None else stated)
        )
        outcome = "wrong"
        if is_own_input:
            is_wrong = is_wrong if is_wrong.any() else self._lost_elements(name, limit, values)
            if stated is not None:
                self._add_noise(name, limit, outputs, _DRAWS[0])
                is_beyond = limit.distances(values) > stated + limit.least_error + self._scatter(name, limit)
                is_wrong, outcome = (is_beyond, outcome) if is_beyond.any() else (is_wrong, "less-accurate")
        if not is_wrong.any():
            return Judgement("right")
        index = tuple(truth.index) if isinstance(truth, Sampled) else None
        error = min(float(limit.distances(values)[is_wrong].max()) / (limit.scale or 1), WORST_ERROR)
        with np.errstate(all="ignore"):
            mistakes = describe(name, values, _values_of(truth), is_wrong, index).removesuffix(".")
        return Judgement("wrong" if outcome == "wrong" else "less-accurate", mistakes, error)

    def _limit_for(self, name: str, truth: Host | Sampled) -> ErrorLimit:
        ordinary, values = self._ordinary[name], _values_of(truth)
        dtype = self._subject().judged_dtype(name, ordinary)
        usual = self._survey.scales.get(name, 0.0) if self._survey else 0.0
        # At some sizes the terms cancel altogether, as in the gradient of a normalised row of one element.
        is_hard = has_hard_values(self._probe) or (
            self._probe.kind == SIZES and hard.largest_in(values) < _VANISHED * usual
        )
        limit = ErrorLimit(
            values, dtype, relative_floor(dtype, most_terms(self._inputs, ordinary.size), is_hard)
        )
        if is_hard and not is_exact(dtype):
            # Flushing to zero is no fault, and an output may be the difference of terms as large as another.
            largest = max(hard.largest_in(_values_of(self._truth[each])) for each in self._ordinary)
            limit.least_error = float(limits_of(dtype).smallest_normal) + room_for_sums(dtype, 1) * largest
            limit.least_scale = (
                0.0 if self._probe.change == hard.TINY else max(usual, hard.largest_in(ordinary))
            )
        return limit

    def _stated_room(self, name: str, limit: ErrorLimit) -> Any:
        if is_exact(limit.dtype) or not (tolerance := self._subject().tolerance(name, limit.dtype)):
            return None
        allowance = tolerance.allowance(np.nan_to_num(np.abs(limit.truth), posinf=0), limit.scale)
        return allowance if self._has_reference else 2 * allowance  # base may be as far off the other way

    def _scatter(self, name: str, limit: ErrorLimit) -> float:
        """How far base's results on the same input lie apart, as those of atomic additions do."""
        if self._has_reference or self._repeated_truth[name].shape != limit.truth.shape:
            return 0.0
        return 4 * float(limit.distances(self._repeated_truth[name]).max(initial=0))

    def _beyond(self, name: str, limit: ErrorLimit, outputs: HostArrays, room: Any) -> NDArray[np.bool_]:
        values = _at_the_places_of(self._truth[name], outputs[name])
        is_excused = self._unaffected_by_nan(name, limit, values) | self._spoilt_either_way(
            name, limit, values
        )
        is_wrong = limit.wrong_elements(values, room) & ~is_excused
        for draws in _DRAWS if self._ties_may_go_either_way(limit.dtype) else ():
            if not is_wrong.any() or (draws > _DRAWS[0] and time.perf_counter() > self._deadline):
                break
            self._add_noise(name, limit, outputs, draws)
            is_wrong = limit.wrong_elements(values, room) & ~is_excused
        return np.asarray(is_wrong)

    def _ties_may_go_either_way(self, dtype: np.dtype[Any]) -> bool:
        """Whether perturbations count. They would excuse a wrong sign of zero, or a wrong choice at a tie.

        Libraries differ on the gradient at a tie. Which index wins is a rule only if a reference agrees.
        """
        if is_exact(dtype):
            return not (self._has_reference and self._probe.change in (hard.ZERO, hard.CONSTANT))
        return self._is_backward or self._probe.change != hard.ZERO

    def _add_noise(self, name: str, limit: ErrorLimit, outputs: HostArrays, draws: int) -> None:
        for draw in range(limit.draws, draws):
            if draw == len(self._noisy_truths):
                inputs = self._perturbed(draw)
                self._noisy_truths.append((inputs, self._compute_truth(inputs)))
            inputs, truths = self._noisy_truths[draw]
            try:
                limit.add_noise(_values_of(self._nearest(truths, inputs, outputs)[name]))
            except WrongResultError:  # by the class's own rule, for inputs that the kernel never saw
                limit.add_noise(limit.truth)

    def _perturbed(self, draw: int) -> HostArrays:
        moved = perturbed(self._inputs, perturbation_for, draw)
        if (gain := self._gain_of_a_broadcast_input) > 1:
            # A huge bias rounds away what it is added to, which perturbing the bias itself does not show.
            others = {name: values for name, values in self._inputs.items() if name not in self._probe.arrays}
            moved |= perturbed(others, lambda dtype: min(gain * perturbation_for(dtype), 0.5 / epsilon_of(dtype)), draw)
        for name in self._probe.arrays if self._probe.change == hard.ZERO else ():
            if not is_exact(dtype := self._inputs[name].dtype):
                signs = np.random.default_rng(draw // 2).uniform(-1, 1, moved[name].shape) * (-1) ** draw
                moved[name] = 64 * float(limits_of(dtype).smallest_normal) * signs
        return moved

    def _unaffected_by_nan(self, name: str, limit: ErrorLimit, values: Host) -> Any:
        """Where the truth is NaN only through `0 * NaN`, and the kernel has what any number would give."""
        if self._probe.change != hard.NAN or not (np.isnan(limit.truth) & np.isfinite(values)).any():
            return np.False_
        one, other = (_values_of(each[name]) for each in self._truths_with_numbers)
        numbers = ErrorLimit(one, limit.dtype, limit.floor, limit.least_scale, limit.least_error)
        return np.isnan(limit.truth) & (one == other) & ~numbers.wrong_elements(values)

    def _spoilt_either_way(self, name: str, limit: ErrorLimit, values: Host) -> Any:
        """Where an infinity that merely passes through became NaN, as it does in a compensated sum.

        That is no excuse in a function that absorbs a lone infinity, as logsumexp does with a masked element.
        """
        is_spoilt = np.isinf(limit.truth) & ~np.isfinite(values) & (values != limit.truth)
        if self._probe.change not in hard.INFINITIES or not is_spoilt.any():
            return np.False_
        inputs, first = dict(self._subject().inputs(0)), self._probe.arrays[0]
        changed = inputs[first] = inputs[first].copy()
        place = np.isinf(self._inputs[first]).argmax()
        changed.flat[place] = self._inputs[first].flat[place]
        return is_spoilt & ~np.isfinite(_values_of(self._compute_truth(inputs)[name])).all()

    def _lost_elements(self, name: str, limit: ErrorLimit, values: Host) -> NDArray[np.bool_]:
        """Small elements that are lost, which no limit by the largest one shows."""
        is_lost = np.zeros(values.shape, bool)
        if is_exact(limit.dtype) or is_exact(values.dtype):
            return is_lost
        with suppress(ValueError):  # a perturbed truth of another shape
            if (error := element_error(Deviation(values, limit.truth, None))) > _LOST_SHARE:
                other = _values_of(self._compute_truth(self._perturbed(0))[name]).astype(values.dtype)
                if error > 10 * element_error(Deviation(other, limit.truth, None)):
                    is_lost = limit.distances(values) > _LOST_SHARE * np.abs(limit.truth)
        return is_lost

    def _follows_its_inputs(self) -> bool:
        """Whether the truth still depends on the changed inputs. It does not once they overflow or vanish."""
        inputs = dict(self._inputs)
        for name in self._probe.arrays:
            values = inputs[name]
            steps = np.random.default_rng(0).integers(0, 8, values.shape)
            inputs[name] = (
                values - steps.astype(values.dtype) if is_exact(values.dtype) else values * (1 - steps / 32)
            )
        other = self._compute_truth(inputs)
        return not any(
            same_bits(_values_of(other[name]), _values_of(self._truth[name])) for name in self._ordinary
        )

    @property
    def _deadline(self) -> float:
        return self._started + _DRAWING_SECONDS

    @cached_property
    def _gain_of_a_broadcast_input(self) -> float:
        """How many times larger its values became, if the probe changes only inputs smaller than another."""
        arrays, ordinary = self._probe.arrays, self._subject().inputs(0)
        largest = max((each.size for each in ordinary.values()), default=0)
        if self._probe.kind != VALUES or any(ordinary[name].size == largest for name in arrays):
            return 1.0
        return max(hard.largest_in(self._inputs[name]) / (hard.largest_in(ordinary[name]) or 1) for name in arrays)

    @cached_property
    def _truth(self) -> References:
        return self._compute_truth(self._inputs)

    @cached_property
    def _repeated_truth(self) -> References:
        return self._compute_truth(self._inputs)

    @cached_property
    def _truths_with_numbers(self) -> list[References]:
        def with_numbers(factor: float) -> Iterator[tuple[str, Host]]:
            for name, values in self._inputs.items():
                if name in self._probe.arrays:
                    wide = in_double(values)
                    values = np.where(np.isnan(wide), factor * np.nanmax(np.abs(wide), initial=1), wide)
                yield name, values

        return [self._compute_truth(dict(with_numbers(factor))) for factor in (4, -2)]

    def _compute_truth(self, inputs: HostArrays) -> References:
        if not self._has_reference:
            return dict(self._call(inputs))
        with np.errstate(all="ignore"):
            return self._subject().reference(self._widened(inputs))

    def _nearest(self, truths: References, inputs: HostArrays, outputs: HostArrays) -> References:
        if not self._has_reference:
            return truths
        with np.errstate(all="ignore"):
            return self._subject().nearest(truths, self._widened(inputs), outputs)

    def _widened(self, inputs: HostArrays) -> HostArrays:
        """Floats in double precision. Large integers get 64 bits, or the reference might overflow too."""
        wide = {name: each if is_exact(each.dtype) else in_double(each) for name, each in inputs.items()}
        if self._probe.change == hard.LARGE_INTEGERS:
            wide |= {name: each.astype(np.int64) for name, each in wide.items() if each.dtype.kind in "iu"}
        return wide


def _values_of(truth: Host | Sampled) -> Host:
    return truth.values if isinstance(truth, Sampled) else truth


def _at_the_places_of(truth: Host | Sampled, values: Host) -> Host:
    return values[truth.index] if isinstance(truth, Sampled) else values
