"""The readers of profiles, on made-up ones."""

import numpy as np
import pytest

from kernelwatch.explain.disassembly import kinds_of
from kernelwatch.explain.edits import Edit
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.activity import activity_findings
from kernelwatch.explain.findings.edits import summary_of, swapped_loops
from kernelwatch.explain.findings.resources import resource_findings
from kernelwatch.explain.findings.stacks import stack_findings
from kernelwatch.explain.parts import parts_of
from kernelwatch.explain.profiles import shifts
from kernelwatch.explain.ranking import ranked
from kernelwatch.model.profiles import (
    ALLOCATIONS,
    DEVICE_ACTIVITY,
    RESOURCES,
    STACKS,
    Frame,
    ProfilerFailure,
    Resources,
    Samples,
)
from kernelwatch.verdicts.comparison import Clock
from tests.support.profiles import profiled

LOOPS = "for i in range(n):\n    for j in range(m):\n        y[i, j] = x[i, j]\n"


def used(seconds, helpers=0.0, faults=0.0):
    return Resources(seconds, seconds + helpers, helpers, faults, False, 0.0)


def edit_of(path, *texts):
    return Edit((path, path), [next(iter(parts_of(path, each).values())) for each in texts])


def sampled(base, head, calls=1000):
    case = profiled(STACKS, [Samples(base, calls, 250)], [Samples(head, calls, 250)])
    case.is_own = lambda path: path.startswith("/own")
    return case


def kinds(findings):
    return [each.kind for each in findings]


def test_sampling_noise_moves_no_function():
    rng, shares = np.random.default_rng(0), np.full(20, 0.05)
    draws = ([dict(enumerate(rng.multinomial(200, shares))) for _ in "ab"] for _ in range(500))
    assert sum(bool(shifts(samples, [1.0, 1.001])) for samples in draws) <= 2


def test_a_librarys_time_counts_for_the_function_that_called_it():
    run, helper, sort = (
        Frame("run", "/own/k.py"),
        Frame("helper", "/own/k.py"),
        Frame("sort", "/numpy/core.so"),
    )
    (finding,) = stack_findings(sampled({(run,): 200}, {(run,): 100, (run, helper, sort): 100}))
    assert finding.text == "The time in `helper` went from 0 to 1.00 ms a call, 100% of the change."


def test_samples_of_a_process_that_was_held_up_give_no_figure():
    run, helper = Frame("run", "/own/k.py"), Frame("helper", "/own/k.py")
    assert not list(stack_findings(sampled({(run,): 200}, {(run,): 100, (run, helper): 100}, calls=10)))


def test_a_compiled_function_that_gained_more_than_the_whole_call_gives_no_figure():
    run, unnamed = Frame("run", ""), Frame("(compiled in memory)", "")
    assert not list(stack_findings(sampled({(run,): 20, (unnamed,): 180}, {(run,): 200})))


def test_lost_threads_are_told_from_an_added_serial_step():
    parallel = [used(1e-3, 1e-3)] * 2
    (finding,) = resource_findings(profiled(RESOURCES, parallel, [used(2e-3)] * 2))
    assert finding.text == "It no longer runs in parallel: the cores kept busy fell from 2.0 to 1.0."
    assert not list(resource_findings(profiled(RESOURCES, parallel, [used(5e-3, 1e-3)] * 2)))


def test_a_count_must_differ_by_more_than_two_readings_of_one_side():
    base = [used(1, faults=100), used(1, faults=900)]
    assert not kinds(resource_findings(profiled(RESOURCES, base, [used(1, faults=1000)] * 2)))
    assert kinds(resource_findings(profiled(RESOURCES, base, [used(1, faults=2000)] * 2))) == ["page_faults"]


def test_a_blind_observer_costs_only_its_own_finding():
    seen = profiled(ALLOCATIONS, [0], [ProfilerFailure("no tool")])
    assert (list(resource_findings(seen)), seen.profiler_failures()) == ([], ["no tool"])


def test_a_devices_counts_are_compared():
    seen = profiled(DEVICE_ACTIVITY, [{"launches": 1}], [{"launches": 1, "waits": 2}])
    assert [each.text for each in activity_findings(seen)] == [
        "Waits for the device rose from 0 to 2 a call."
    ]


def test_no_python_is_blamed_for_a_device_time_that_the_host_hides():
    run, helper = Frame("run", "/own/k.py"), Frame("helper", "/own/k.py")
    seen = sampled(*[{(run,): 100, (run, helper): 100}] * 2)
    assert list(stack_findings(seen))
    seen.verdict.clocks = {"device": Clock(1e-3, 2e-3, verdict="slower"), "host": Clock(9e-3, 9e-3)}
    assert not list(stack_findings(seen))
    (finding,) = activity_findings(seen)
    assert finding.text.startswith(
        "The time moved on the device: its own went from 1.00 ms to 2.00 ms, while"
    )


def test_loops_are_swapped_only_if_their_subscripts_stay():
    swapped = "for j in range(m):\n    for i in range(n):\n        y[i, j] = x[i, j]\n"
    assert kinds(swapped_loops(edit_of("k.py", LOOPS, swapped))) == ["loop_order"]
    assert not kinds(swapped_loops(edit_of("k.py", LOOPS, swapped.replace("[i, j]", "[j, i]"))))


def test_an_edit_of_one_line_is_quoted_with_its_function():
    edit = edit_of("k.c", "void run(int n) {\n  a = 1;\n}\n", "void run(int n) {\n  a = `2`;\n}\n")
    assert summary_of(edit) == ": `a = 1;` became `a = '2';`" and edit.label == "k.c::run"


def test_an_inlined_helper_is_named_by_its_edit():
    findings = [Finding("files", "F.", None, "`helper`"), Finding("calls", "In `run`, calls rose.", True)]
    assert ranked(findings, True, True)[0].text == "In `run`, calls rose; the change edits `helper`."


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("vfmadd231ps %zmm1,%zmm2,%zmm3", {"single", "512", "512 arithmetic"}),
        ("vdivsd 0x8(%rsp),%xmm0,%xmm0", {"double", "divisions", "stack"}),
        ("vmovaps %xmm1,%xmm0", set()),
        ("movups (%rdi),%xmm0", {"128"}),
        ("call 0x40", {"calls"}),
    ],
)
def test_instructions_are_classed(instruction, expected):
    assert set(kinds_of(*instruction.split())) == {"all", *expected}


def test_causes_precede_symptoms_and_nothing_points_against_the_verdict():
    findings = [Finding("files", "F."), Finding("allocations", "A.", True), Finding("precision", "P.", True)]
    findings += [Finding("dependencies", "D."), Finding("vectors", "V.", False)]
    assert kinds(ranked(findings, True, True)) == ["precision", "files", "dependencies", "allocations"]
    assert kinds(ranked(findings[1:], True, True))[0] == "dependencies"
    assert ranked(findings[:1], None, False) == []
