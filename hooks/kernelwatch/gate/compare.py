"""The gate, step by step. `kernelwatch compare`, `kernelwatch explain` and `asv continuous` all come here."""

import re
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from importlib import import_module

from kernelwatch.builds.commits import commit_messages, commit_of_working_tree, resolve_commit
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.pair import environments_for
from kernelwatch.builds.two_environments import environment_for_a_side
from kernelwatch.builds.workspace import Workspace
from kernelwatch.config.default_python import is_python_from_a_variable
from kernelwatch.explain.explainer import Explainer, Explanations
from kernelwatch.explain.explanation import Explanation
from kernelwatch.explain.flame_graph import flame_graphs_as_html
from kernelwatch.gate import acceptance
from kernelwatch.gate.commit_pair import CommitPair, open_pair
from kernelwatch.gate.compiled_figures import CudaWatch
from kernelwatch.gate.culprit import culprit_of
from kernelwatch.gate.edit_notes import notes_on_edits
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.report.markdown import FLAME_GRAPH, save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import announce_failure
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import EVERYTHING
from kernelwatch.model.compiled import COMPILED_SUFFIX
from kernelwatch.model.environments import TwoEnvironments
from kernelwatch.model.errors import ExitCode, NotComparableError, one_line
from kernelwatch.model.shards import Shard
from kernelwatch.suites.existing import places_of
from kernelwatch.system.files import write_atomically
from kernelwatch.system.time_budget import BudgetSpent, TimeBudget, time_budget
from kernelwatch.verdicts.comparison import FAILING, Comparison


@dataclass
class _Progress:
    """What is known in one environment. It is filled in as the steps go, so an interrupt loses nothing."""

    environment: BuildEnvironment
    base_environment: BuildEnvironment | None = None  # where base has one of its own
    gate: Gate | None = None
    compiled: list[Comparison] = field(default_factory=list)
    is_decided: bool = False
    explanations: Explanations = field(default_factory=Explanations)


def compare_commits(
    workspace: Workspace,
    report: Report,
    selection: Selection,
    rules: Rules,
    specs: Sequence[str],
    budget: TimeBudget | None = None,
    side_specs: tuple[str | None, str | None] = (None, None),
) -> dict[BuildEnvironment, Gate]:
    """Fills in the report, which arrives with the commits as the user named them.

    `specs` are the values of `-E`, and `side_specs` those of `--base-env` and `--head-env`.
    """
    started, progress, why_stopped = time.monotonic(), list[_Progress](), ""
    shard, runner = _begin_report(workspace, report, selection, rules)
    machine = _survey_in_background(workspace)
    try:
        with time_budget(budget):
            _resolve_commits(workspace, report)
            progress, specs = _choose_environments(workspace, report, specs, side_specs)
            _note_edits(workspace, report)
            if len(progress) > 1 and report.base == report.head:
                named = specs if len(specs) == len(progress) else [each.environment.spec for each in progress]
                report.notes.append(_note_on_comparing(TwoEnvironments(named[0], named[1]), report.base))
            rules = _complete_rules(workspace, report, rules, len(progress) * shard.count * runner.count)
            for each in progress:
                with open_pair(
                    each.environment, report.base, report.head, None, each.base_environment
                ) as pair:
                    each.gate = _select_cases(pair, report, selection, rules)
                    _decide_and_explain(
                        each, each.gate, pair, report, rules, budget is not None, each is progress[-1]
                    )
                if rules.bisects:
                    _bisect(each, report, rules)
    except BudgetSpent:
        assert budget
        why_stopped = f"the budget of {budget.seconds:g} s ran out"
        if not progress or not progress[-1].gate:
            report.problem = f"{why_stopped} while the commits were being installed or the suite imported"
        elif not progress[-1].is_decided and workspace.settings.cuda_architectures:
            report.problem = f"{why_stopped} before the CUDA kernels were compiled"
        elif rules.explains_all:
            report.problem = why_stopped
    except KeyboardInterrupt:
        # An interrupted explanation cannot change the verdict.
        if rules.explains_all or not (progress and progress[-1].is_decided):
            why_stopped = report.problem = "interrupted"
            report.problem_code = ExitCode.INTERRUPTED
    except NotComparableError as error:
        report.problem, report.log = str(error), error.log

    report.machine = report.machine or machine.result()
    _report_cases(report, progress, why_stopped, selection, rules, specs)
    _report_explanations(report, [each.explanations for each in progress])
    report.seconds = time.monotonic() - started
    return {each.environment: each.gate for each in progress if each.gate}


def _begin_report(
    workspace: Workspace, report: Report, selection: Selection, rules: Rules
) -> tuple[Shard, Shard]:
    """Starts the report, and returns this job's shard and runner."""
    shard, runner = Shard.parse(selection.shard), Shard.parse(workspace.settings.runner)
    report.shard, report.runner = selection.shard and str(shard), workspace.settings.runner and str(runner)
    if not rules.explains_all:  # if this process is killed, an earlier report must not pass for this one
        save_latest(replace(report, problem="the comparison did not finish"))
    FLAME_GRAPH.unlink(missing_ok=True)
    return shard, runner


def _survey_in_background(workspace: Workspace) -> Future[str]:
    """Finds the machine's name and imports SciPy during the builds. They take a good part of a second."""
    background = ThreadPoolExecutor(1)
    machine = background.submit(lambda: workspace.hardware.tags()["machine"])
    background.submit(import_module, "scipy.special")
    background.shutdown(wait=False)
    return machine


def _resolve_commits(workspace: Workspace, report: Report) -> None:
    repository = workspace.repository
    repository.pull()
    if report.head_is_working_tree:
        report.head = commit_of_working_tree(workspace)
    else:
        report.head = resolve_commit(repository, report.head)
    report.base = resolve_commit(repository, report.base)


def _choose_environments(
    workspace: Workspace, report: Report, specs: Sequence[str], side_specs: tuple[str | None, str | None]
) -> tuple[list[_Progress], list[str]]:
    """One entry for each comparison to make, and the values of `-E` that select them again."""
    if not any(side_specs):
        resolved = workspace.environment_specs(specs)
        # An interpreter that the project's settings name needs no flag, and another clone has its own.
        again = resolved if specs or is_python_from_a_variable() else []
        return [_Progress(each) for each in environments_for(workspace, resolved)], again
    base, base_spec = environment_for_a_side(workspace, "--base-env", side_specs[0], specs)
    head, head_spec = environment_for_a_side(workspace, "--head-env", side_specs[1], specs)
    if base.spec == head.spec:
        report.notes.append(f"Base and head have the same environment, {head_spec}.")
        return [_Progress(head)], [head_spec]
    report.environments = TwoEnvironments(base_spec, head_spec)
    return [_Progress(head, base)], []


def _note_edits(workspace: Workspace, report: Report) -> None:
    if root := workspace.repository.git_folder:
        places = places_of(workspace.settings.existing_suites, [root])
        report.notes += notes_on_edits(
            workspace.config, root, report.base, report.head, not report.environments, places
        )
    report.notes += workspace.suite_warnings()
    if report.base == report.head:
        report.notes.append("Base and head are the same commit.")


def _note_on_comparing(environments: TwoEnvironments, commit: str) -> str:
    command = shlex.join(["kernelwatch", "compare", commit[:10], commit[:10], *environments.flags()])
    return f"Each environment was compared only with itself. To compare one with another, run: {command}"


def _complete_rules(workspace: Workspace, report: Report, rules: Rules, parts: int) -> Rules:
    """`rules`, completed from the settings and the acceptances in the change's commit messages."""
    accepted, notes = acceptance.in_messages(
        commit_messages(workspace.repository, f"{report.base}..{report.head}")
    )
    report.notes += notes
    return replace(
        rules,
        parts=parts,
        accepted=[*rules.accepted, *accepted],
        strict=report.strict,
        measures_all=rules.measures_all or workspace.settings.measure_all,
    )


def _select_cases(pair: CommitPair, report: Report, selection: Selection, rules: Rules) -> Gate:
    for role, sources in pair.sources.items():
        report.sources[role] += sources
    _add_notes(report, pair.notes)
    if report.environments:
        report.environments.packages = pair.change.packages
    cases = pair.suites.cases(selection)
    report.selected += len(cases)
    return Gate(pair.suites, selection.share(cases), rules, pair.change)


def _decide_and_explain(
    progress: _Progress,
    gate: Gate,
    pair: CommitPair,
    report: Report,
    rules: Rules,
    has_a_budget: bool,
    is_last: bool,
) -> None:
    explainer, why_unprofiled = Explainer(gate, pair.change, progress.compiled), None
    progress.explanations = explainer.explanations

    def on_failure(case: Comparison) -> None:
        announce_failure(case)
        if has_a_budget:
            explainer.read_ahead(case)

    try:
        gate.run(on_failure)
        report.notes += gate.notes()
        is_first = Shard.parse(report.shard).number == 1
        watch = CudaWatch(gate, pair.suites, pair.change, rules, is_first)
        _add_notes(report, watch.compare(progress.compiled))
        progress.is_decided = True
        if has_a_budget and not is_last:  # a later environment's verdict needs the time
            why_unprofiled = "the budget was kept for the other environments"
        elif rules.explains_all:
            explainer.profile_all()
        elif progress.environment.workspace.settings.explain:
            explainer.profile_failures()
        else:
            why_unprofiled = "the setting `explain` is off"
        explainer.add_unprofiled(rules.explains_all, why_unprofiled)
    except (BudgetSpent, KeyboardInterrupt) as stop:  # the commits' files are still there to be read
        why = "the budget ran out" if isinstance(stop, BudgetSpent) else "the command was interrupted"
        explainer.add_unprofiled(rules.explains_all, why, is_hurried=True)
        raise
    except Exception as error:
        if not progress.is_decided:
            raise
        report.notes.append(f"The explanations broke off with {one_line(error)}.")  # the verdicts stand


def _bisect(progress: _Progress, report: Report, rules: Rules) -> None:
    """Searches once for each cause, with the worst case that has it. Without one, each kernel is searched."""
    repository, explanations = progress.environment.workspace.repository.git_folder, progress.explanations
    searched = set()
    for case in Report("", "", cases=progress.gate.comparisons() if progress.gate else []).worst_first():
        if not (repository and (explanation := explanations.by_case.get(case.name))):
            continue
        cause = case.verdict, explanation.cause or (case.benchmark or case.name).partition("(")[0]
        if (
            case.verdict in (*FAILING, "faster", "fixed")
            and not case.base_fails_too
            and cause not in searched
        ):
            searched.add(cause)
            culprit = culprit_of(progress.environment, repository, report.base, report.head, case, rules)
            explanation.findings = [
                culprit,
                *(each for each in explanation.findings if each.kind != "commits"),
            ]
        explanation.needs_bisection = False


def _report_cases(
    report: Report,
    progress: Sequence[_Progress],
    why_stopped: str,
    selection: Selection,
    rules: Rules,
    specs: Sequence[str],
) -> None:
    has_several = len(progress) > 1
    for each in progress:
        environment = each.environment
        for case in [*each.gate.comparisons(why_stopped), *each.compiled] if each.gate else ():
            case.environment = environment.name
            words = _arguments_for(
                case, report, selection, rules, [environment.spec] if has_several else specs
            )
            words += environment.workspace.config.flags
            strict = ["--strict"] if case.verdict == "inconclusive" else []
            case.reproduce = shlex.join(["kernelwatch", "compare", *words, *strict])
            if explanation := each.explanations.by_case.get(case.name):
                _add_explanation(case, explanation, shlex.join(["kernelwatch", "explain", *words]))
                case.to_bisect = None if report.environments else case.to_bisect
            if has_several:
                case.name += f" [{environment.name}]"
            report.cases.append(case)


def _add_explanation(case: Comparison, explanation: Explanation, command: str) -> None:
    case.explained, case.explanation, case.profiled = True, explanation.findings, explanation.was_profiled
    case.cause, case.unexamined = (
        explanation.cause.label if explanation.cause else None,
        explanation.unexamined,
    )
    case.to_explain = command if explanation.has_more_to_show else None
    case.to_bisect = (
        f"{command} --bisect" if explanation.needs_bisection and not case.base_fails_too else None
    )


def _report_explanations(report: Report, explanations: Sequence[Explanations]) -> None:
    report.notes += dict.fromkeys(
        note for each in explanations for case in each.by_case.values() for note in case.notes
    )
    if profiles := [profile for each in explanations for profile in each.profiles]:
        write_atomically(FLAME_GRAPH, flame_graphs_as_html(profiles).encode())
        report.flame_graph = str(FLAME_GRAPH)


def _add_notes(report: Report, notes: Sequence[str]) -> None:
    """Adds the notes that the report lacks, since several environments may give the same one."""
    report.notes += [note for note in notes if note not in report.notes]


def _arguments_for(
    case: Comparison, report: Report, selection: Selection, rules: Rules, specs: Sequence[str]
) -> list[str]:
    """The arguments that select this case alone, for `compare` or `explain`."""
    words = [report.base[:10]]
    if not report.head_is_working_tree:
        words.append(report.head[:10])
    if not case.compiled or case.benchmark:  # a .cu file is compiled whatever is selected
        words += ["--bench", f"^{re.escape(case.name.removesuffix(COMPILED_SUFFIX))}$"]
    if selection.preset or selection.where:
        words += ["--preset", EVERYTHING]
    if rules.threshold:
        words += ["--threshold", f"{rules.threshold:.6g}"]
    if rules.measures_all:
        words.append("--measure-all")
    for spec in specs:
        words += ["--environment", spec]
    if report.environments:
        words += report.environments.flags()
    return words
