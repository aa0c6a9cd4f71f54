"""asv's results of one commit, which leave the saving to the harness's writer."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.results import Results
from asv.runner import BenchmarkResult

from kernelwatch.asv_plugin.patches import Patch, patched
from kernelwatch.history.storage.commit_results import StoredKey
from kernelwatch.history.storage.writer import Cell, Description, ResultWriter, SampleStorage, Tally, keys_of


class AsvResults(Results):  # type: ignore[misc]
    """Implements `ResultTable` for the `ResultWriter`."""

    load = Results.load  # so that `load` returns a plain `Results`

    def __init__(self, tally: Tally, *fields: Any) -> None:
        super().__init__(*fields)
        self.writer = ResultWriter(self, Path(self._filename or "unnamed"), tally, log)

    def load_data(self, result_dir: str) -> None:
        """Also opens the writer, since asv calls this only for results that it is going to save."""
        self.writer.open(Path(result_dir))
        super().load_data(result_dir)

    def add_result(self, benchmark: Description, result: Any, **options: Any) -> None:
        super().add_result(benchmark, result, **options)
        keys = keys_of(benchmark["name"], benchmark["params"], options.get("selected_idx"))
        self.writer.note_row(benchmark, {key: result.result[index] for index, key in keys.items()})

    def remove_samples(self, key: str, selected_idx: list[int] | None = None) -> None:
        super().remove_samples(key, selected_idx)
        self.writer.unsaved.update(keys_of(key, self.get_result_params(key), selected_idx).values())

    def save(self, result_dir: str) -> None:
        self.writer.save()

    def add_row(
        self,
        benchmark: Description,
        cells: Mapping[int, Cell],
        samples: SampleStorage,
        seconds: float | None = None,
        has_failed: bool = False,
    ) -> None:
        row = [cells.get(index, Cell(math.nan)) for index in range(math.prod(map(len, benchmark["params"])))]
        values, timings, numbers = zip(*row, strict=True)
        self.add_result(
            benchmark,
            BenchmarkResult(values, timings, numbers, errcode=int(has_failed), stderr="", profile=None),
            duration=seconds,
            selected_idx=set(cells),
            record_samples=samples.records,
            append_samples=samples.appends,
        )

    def has_value(self, key: StoredKey) -> bool:
        name, params = key
        if name not in self.get_all_result_keys():
            return False
        return not util.is_na(self.get_result_value(name, [[each] for each in params])[0])

    def as_document(self) -> dict[str, Any]:
        documents: list[dict[str, Any]] = []
        with patched({Patch.WRITE_JSON: lambda original, path, data, *_, **__: documents.append(data)}):
            super().save("")
        return documents[0]
