"""A further case source needs its folder and its traits, and no change to the worker."""

from dataclasses import replace

from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.sources import PLAIN_BENCHMARKS
from kernelwatch.worker import sources
from kernelwatch.worker.tasks import Tasks

SOURCE = """
from dataclasses import replace
from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.sources import PLAIN_BENCHMARKS
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.sources import CaseSource
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.timers.timer import CallTimer


class OpenFunction(OpenCase):
    def __init__(self, function, case, plan, observers):
        super().__init__(case, plan, observers, None)
        self.timer = CallTimer(open_device("cpu"), function)

    def close(self):
        return Measurement(self.case, "ok")

    def _profiled_call(self):
        return ProfiledCall(self.timer.call)


class SOURCE(CaseSource):
    def list_cases(self, modules):
        self.functions = {k: v for each in modules for k, v in vars(each).items() if k.startswith("bench_")}
        traits = replace(PLAIN_BENCHMARKS, folder="functions")
        return Catalogue({name: Case(name, 0, source=traits) for name in self.functions})

    def import_harness(self):
        pass

    def open(self, case, plan, observers, cache_dir):
        return OpenFunction(self.functions[case.name], case, plan, observers)
"""


def test_its_cases_are_listed_and_sampled(tmp_path, monkeypatch):
    for path, text in {
        "sources/functions/source.py": SOURCE,
        "suite_of_functions/__init__.py": "import time\ndef bench_nap(): time.sleep(0.001)",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    monkeypatch.setattr(sources, "__path__", [*sources.__path__, str(tmp_path / "sources")])
    tasks = Tasks(tmp_path / "suite_of_functions", tmp_path)

    (case,) = tasks.catalogue(["timing_classes", "functions"]).cases.values()
    tasks.open(case, Plan(sampling=Sampling(warmup_seconds=0, iters=3)), (), None)
    timing = tasks.warm_up(None)
    samples = tasks.take_block(timing.number, timing.host_seconds).samples

    assert (case.name, case.source) == ("bench_nap", replace(PLAIN_BENCHMARKS, folder="functions"))
    assert len(samples) == 3 and min(samples) >= 0.001
    assert tasks.close().status == "ok"
