"""From two names of commits to a report. `asv continuous` and `kernelwatch compare` both come here."""

import re
import shlex
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from typing import Any

from asv.repo import get_repo

from kernelwatch.asv_plugin import commits, session
from kernelwatch.asv_plugin.environments import environments_for
from kernelwatch.asv_plugin.workbench import installed_pair
from kernelwatch.explain import flame_graph
from kernelwatch.explain.explainer import Explainer, Explanations
from kernelwatch.gate import acceptance
from kernelwatch.gate.compiled_figures import CudaWatch
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.report.markdown import FLAME_GRAPH, save_latest
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import announce_failure
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import EVERYTHING
from kernelwatch.model.compiled import COMPILED_SUFFIX
from kernelwatch.model.errors import ExitCode, NotComparableError
from kernelwatch.model.shards import Shard
from kernelwatch.system.files import write_atomically
from kernelwatch.system.time_budget import BudgetSpent, time_budget
from kernelwatch.verdicts.comparison import Comparison


def compare_commits(
    conf: Any,
    report: Report,
    selection: Selection,
    rules: Rules,
    specs: Sequence[str],
    budget: float | None = None,
) -> dict[Any, Gate]:
    """Fill in a report, which arrives with the commits as the user named them. Returns the gates."""
    started = time.monotonic()
    parts = [Shard.parse(text) for text in (selection.shard, session.current().settings.runner)]
    report.shard = selection.shard and str(parts[0])
    report.runner = session.current().settings.runner and str(parts[1])
    # If this process is killed, an earlier report must not stand for it.
    if not rules.explains_all:
        save_latest(replace(report, problem="the comparison did not finish"))
    FLAME_GRAPH.unlink(missing_ok=True)
    compiled: dict[Any, list[Comparison]] = {}
    explained: dict[Any, Explanations] = {}
    is_decided = False
    gates: dict[Any, Gate | None] = {}  # by environment
    why_stopped = ""
    # Both take a good part of a second, and are not needed until the commits are built.
    beside_the_builds = ThreadPoolExecutor(1)
    machine = beside_the_builds.submit(lambda: session.current().hardware.tags()["machine"])
    beside_the_builds.submit(import_module, "scipy.special")
    beside_the_builds.shutdown(wait=False)
    try:
        with time_budget(budget):
            repo = _resolve(conf, report)
            gates = dict.fromkeys(environments_for(conf, specs))
            accepted, notes = acceptance.in_messages(commits.messages_between(repo, report.base, report.head))
            report.notes += notes
            shares = len(gates) * parts[0].count * parts[1].count
            rules = replace(rules, measures_all=rules.measures_all or session.current().settings.measure_all)
            rules = replace(rules, parts=shares, accepted=[*rules.accepted, *accepted], strict=report.strict)
            for environment in gates:
                with installed_pair(conf, repo, environment, report.base, report.head) as pair:
                    for role, sources in pair.sources.items():
                        report.sources[role] += sources
                    report.notes += [note for note in pair.notes if note not in report.notes]
                    cases = pair.suites.cases(selection)
                    report.selected += len(cases)
                    own = Gate(pair.suites, selection.share(cases), rules, pair.change)
                    gates[environment] = own
                    own.run(announce_failure)
                    report.notes += own.notes()
                    own_compiled = compiled[environment] = []
                    watch = CudaWatch(own, pair.suites, pair.change, rules, is_first=parts[0].number == 1)
                    report.notes += [note for note in watch.compare(own_compiled) if note not in report.notes]
                    is_decided = environment is list(gates)[-1]
                    if is_decided or budget is None:  # a later environment's verdict needs the time
                        explainer = Explainer(own, pair.change, own_compiled)
                        explained[environment] = explainer.explanations
                        if rules.explains_all:
                            explainer.explain_all()
                        elif session.current().settings.explain:
                            explainer.explain_failures()
    except BudgetSpent:
        why_stopped = f"the budget of {budget:g} s ran out"
        if not gates or None in gates.values():
            report.problem = f"{why_stopped} while the commits were being installed or the suite imported"
        elif not is_decided and session.current().settings.cuda_architectures:
            report.problem = f"{why_stopped} before the CUDA kernels were compiled"
    except KeyboardInterrupt:
        if rules.explains_all or not is_decided:  # an explanation cannot change the verdict
            why_stopped = report.problem = "interrupted"
            report.problem_code = ExitCode.INTERRUPTED
    except NotComparableError as error:
        report.problem, report.log = str(error), error.log
    report.machine = report.machine or machine.result()
    several = len(gates) > 1
    for environment, gate in gates.items():
        causes = explained.get(environment, Explanations()).causes
        for case in [*gate.comparisons(why_stopped), *compiled.get(environment, ())] if gate else ():
            if case.name in causes:
                case.explained, case.explanation = True, causes[case.name]
            spec = environment.name if environment.can_install_project() else f"existing:{environment.python}"
            case.environment = environment.name
            case.reproduce = _command_for(case, report, selection, rules, [spec] if several else specs)
            case.name += f" [{environment.name}]" if several else ""
            report.cases.append(case)
    report.notes += dict.fromkeys(note for each in explained.values() for note in each.notes)
    if profiles := [profile for each in explained.values() for profile in each.profiles]:
        write_atomically(FLAME_GRAPH, flame_graph.flame_graphs_as_html(profiles).encode())
        report.flame_graph = str(FLAME_GRAPH)
    report.seconds = time.monotonic() - started
    return {environment: gate for environment, gate in gates.items() if gate}


def _resolve(conf: Any, report: Report) -> Any:
    """Returns the repository."""
    repo = get_repo(conf)
    repo.pull()
    is_tree = report.head_is_working_tree
    report.head = (
        commits.commit_of_working_tree(conf, repo) if is_tree else commits.resolve(repo, report.head)
    )
    report.base = commits.resolve(repo, report.base)
    report.notes += commits.notes_on_edits(conf, repo, report.base, report.head)
    report.notes += session.current().suite_warnings()
    if report.base == report.head:
        report.notes.append("Base and head are the same commit.")
    return repo


def _command_for(
    case: Comparison, report: Report, selection: Selection, rules: Rules, specs: Sequence[str]
) -> str:
    words = ["kernelwatch", "compare", report.base[:10]]
    words += [] if report.head_is_working_tree else [report.head[:10]]
    if not case.compiled or case.benchmark:  # a .cu file is compiled whatever is selected
        words += ["--bench", f"^{re.escape(case.name.removesuffix(COMPILED_SUFFIX))}$"]
    words += ["--preset", EVERYTHING] if selection.preset or selection.where else []
    words += ["--threshold", f"{rules.threshold:.6g}"] if rules.threshold else []
    words += ["--measure-all"] * rules.measures_all
    words += [word for spec in specs for word in ("--environment", spec)]
    return shlex.join(words + ["--strict"] * (case.verdict == "inconclusive"))
