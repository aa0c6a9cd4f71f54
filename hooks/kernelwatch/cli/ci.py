"""The steps of the GitHub workflows that `init` writes."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from kernelwatch.cli.merge import announce_merge
from kernelwatch.config.project import find_config, find_project, results_dir_of
from kernelwatch.formatting.terminal import show
from kernelwatch.github import context
from kernelwatch.github.api import Api, ApiError
from kernelwatch.github.comment import comment_on
from kernelwatch.github.job import run_job
from kernelwatch.github.matrix import Job, plan
from kernelwatch.github.pages import deploy
from kernelwatch.github.status import set_status
from kernelwatch.history.storage import results_branch
from kernelwatch.history.storage.joining import results_folders
from kernelwatch.model.errors import BadInputError, ExitCode


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True)
    for step in (_plan, _measure, _store, _redeploy, _comment, _status):
        command = steps.add_parser(step.__name__[1:], help=step.__doc__, description=step.__doc__)
        command.set_defaults(step=step)
        if step is _redeploy:
            command.add_argument("artifact", type=int, metavar="ARTIFACT")
        elif step is not _plan:
            command.add_argument("path", type=Path, metavar="PATH")


def execute(args: argparse.Namespace) -> ExitCode:
    try:
        return ExitCode(args.step(args))
    except ApiError as error:
        show([str(error)])
        return ExitCode.UNDECIDED


def _plan(args: argparse.Namespace) -> ExitCode:
    """Decide the commits and the jobs for this event."""
    root = find_config(Path.cwd()).parent
    event_name, shards = context.variable("GITHUB_EVENT_NAME"), find_project(root).settings.shards
    jobs = plan(root, event_name, context.event(), shards, context.runners())
    context.set_output("matrix", {"include": [asdict(job) for job in jobs]})
    against = f" against {jobs[0].base}" if jobs[0].base else ""
    show([f"Measuring {', '.join(jobs[0].commits)}{against} in {', '.join(job.name for job in jobs)}."])
    return ExitCode.OK


def _measure(args: argparse.Namespace) -> ExitCode:
    """Run one job of the plan, and leave its report or its results in the folder PATH."""
    config = find_config(Path.cwd())
    job = Job(**json.loads(context.variable("KERNELWATCH_JOB")))
    return run_job(job, config, results_dir_of(config), args.path.resolve())


def _store(args: argparse.Namespace) -> ExitCode:
    """Add the results below PATH to the results branch, and fetch the whole history for `asv publish`."""
    config = find_config(Path.cwd())
    sources = results_folders([args.path.resolve()])
    merged = results_branch.store(config.parent, sources, results_dir_of(config))
    context.set_output("stored", True)
    if not sources:
        merged.problems.append("no job left results")
    return announce_merge(merged, f"the branch {results_branch.NAME}")


def _redeploy(args: argparse.Namespace) -> ExitCode:
    """Deploy the site with the artifact id ARTIFACT to Pages, as the newest commit of the results branch."""
    if not (tip := results_branch.fetched_tip(Path.cwd())):
        raise BadInputError(f"this clone lacks {results_branch.NAME}; check out with `fetch-depth: 0`")
    show([f"The site is at {deploy(Api(), args.artifact, tip)}"])
    return ExitCode.OK


def _comment(args: argparse.Namespace) -> ExitCode:
    """Put the report at PATH in the pull request's comment."""
    show(comment_on(Api(), context.event()["workflow_run"], args.path, context.runners(), context.label()))
    return ExitCode.OK


def _status(args: argparse.Namespace) -> ExitCode:
    """Give the commit that a maintainer approved the verdict of the report at PATH, as a status."""
    show([set_status(Api(), context.event()["workflow_run"], args.path)])
    return ExitCode.OK
