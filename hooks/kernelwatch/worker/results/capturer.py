"""Running a benchmark for its results. It happens in a worker that takes no samples."""

import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.results import Capture, Captures, Perturbation
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.forking import can_fork, in_a_fork
from kernelwatch.worker.results.perturbation import Perturber
from kernelwatch.worker.results.repeatability import fill_new_memory, limit_memory

_MOST_REPEATS, _SECONDS_OF_REPEATS = 16, 0.25
_FEWEST_SCATTERED, _MOST_SCATTERED = 2, 6


class Capturer(ABC):
    """Serves the cases of one module, which must have been imported with seeded generators."""

    def __init__(self) -> None:
        if allowed := Options.from_environment().memory_bytes:
            limit_memory(allowed)
        self.forks = can_fork()  # otherwise the worker serves one case

    def capture(self, case: Case, cache_dir: str | None, attempt: int, perturbs: bool) -> Captures | None:
        """Runs the case once in attempt 0, and repeatedly in later ones. None if it is not to be compared."""

        def runs(perturbation: Perturbation | None, fewest: int, most: int) -> list[Capture]:
            captures: list[Capture] = []
            end = time.monotonic() + _SECONDS_OF_REPEATS
            while len(captures) < fewest or (len(captures) < most and time.monotonic() < end):
                seed = attempt * _MOST_REPEATS + len(captures)
                captures.append(
                    self._isolated(partial(self._seeded_run, case, cache_dir, seed, perturbation))
                )
            return captures

        # Without a fork, a second run would start from the state that the first has left.
        captures = Captures(runs(None, 1, _MOST_REPEATS if attempt and self.forks else 1))
        if not captures.exact[0].results:
            return None
        if perturbs:
            with suppress(Exception):  # the benchmark may insist on its inputs
                captures.scattered = runs("scattered", _FEWEST_SCATTERED, _MOST_SCATTERED)
            with suppress(Exception):
                captures.upward = runs("upward", 1, 1)
        return captures

    def _isolated(self, work: Any) -> Any:
        def outcome() -> tuple[Any, str | None]:
            try:
                return work(), None
            except Exception as error:
                return None, repr(error)

        value, error = in_a_fork(outcome) if self.forks else outcome()
        if error:
            raise RuntimeError(error)
        return value

    def _seeded_run(
        self, case: Case, cache_dir: str | None, seed: int, perturbation: Perturbation | None
    ) -> Capture:
        # Perturbed runs are measured against the first run of attempt 0 or 1, so all those are filled alike.
        fill_new_memory(0 if perturbation or seed <= _MOST_REPEATS else seed)
        return self._run(case, cache_dir, Perturber(perturbation, seed) if perturbation else None)

    @abstractmethod
    def _run(self, case: Case, cache_dir: str | None, perturber: Perturber | None) -> Capture:
        """Sets the case up, and records one call. It gives no results if the case opts out."""


def folder_texts(folders: Iterable[Path]) -> list[str]:
    """The ways to spell these folders and the temporary one, which differ between the sides."""
    folders = [*folders, Path(tempfile.gettempdir())]
    return list(map(str, [*folders, *map(Path.resolve, folders)]))
