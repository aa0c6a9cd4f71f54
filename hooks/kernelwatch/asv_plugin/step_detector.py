"""asv's step detector, for the dashboard."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from asv import step_detect, util

from kernelwatch.history.regressions.unpaired import Level


class StepDetector:
    """Detection takes most of `asv publish`'s time, so the steps that asv has just found are reused."""

    def __init__(self) -> None:
        self._known: dict[tuple[float, ...], list[Level]] = {}

    def learn(self, graphs: Any) -> None:
        for _, graph in graphs:
            points = {revision: each for revision, each in sorted(graph.data_points.items()) if each}
            if "summary" in graph.params or not points or any(len(each) > 1 for each in points.values()):
                continue
            all_steps = [graph.get_steps()] if graph.scalar_series else graph.get_steps()
            columns = zip(*(each[0] for each in points.values()), strict=True)
            for steps, column in zip(all_steps, columns, strict=True):
                valid = {at: value for at, value in zip(points, column, strict=True) if not util.is_na(value)}
                revisions = list(valid)
                self._known[tuple(valid.values())] = [
                    Level(bisect_left(revisions, start), bisect_left(revisions, end), *rest)
                    for start, end, *rest in steps
                ]

    def levels(self, values: Sequence[float], weights: Callable[[], list[float | None]]) -> list[Level]:
        known = self._known.get(tuple(values))
        return known or [Level(*step) for step in step_detect.detect_steps(values, weights())]

    def rises(self, levels: Sequence[Level], threshold: float) -> list[tuple[int, int, float, float]]:
        return list(step_detect.detect_regressions(levels, threshold)[2] or ())
