"""The flags that several subcommands share."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from kernelwatch.config.project import Project, existing_python
from kernelwatch.gate.report.files import save_report_csv, save_report_json
from kernelwatch.gate.report.markdown import save_markdown
from kernelwatch.gate.report.summary import Report
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import DEFAULT_PRESET, EVERYTHING
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.time_budget import TimeBudget

_LONGEST = 10**7  # seconds
_REPORT_FORMATS = {
    "json": save_report_json,
    "markdown": save_markdown,
    "csv": save_report_csv,
}


def add_list(parser: argparse._ActionsContainer, flag: str, text: str, metavar: str | None = None) -> None:
    """A flag that takes several values, and may be repeated."""
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=text)


def add_selection(parser: argparse.ArgumentParser) -> None:
    rule = "A case must pass every filter, and any one value of each."
    group = parser.add_argument_group("selection", rule)
    group.add_argument("--name", metavar="TEXT", help="names that contain this")
    add_list(group, "--device", "a kind, such as cuda, or a variant, such as cpu/numba")
    add_list(group, "--dtype", "such as float32")
    add_list(group, "--size", "as `kernelwatch list` prints it, from any preset; `run` takes any other too")
    add_list(group, "--where", "such as block=128,256", "AXIS=VALUE")
    group.add_argument("--tags", nargs="*", action="extend", default=[], metavar="TAG", help="such as linalg")
    group.add_argument("--preset", help=f"{DEFAULT_PRESET}, {EVERYTHING}, or one that the suite defines")
    group.add_argument("--shard", metavar="I/N", help="the I-th of N parts, counting from 1")


def add_environment(parser: argparse._ActionsContainer) -> None:
    absolute = partial(_absolute_spec, "-E")
    text = "existing:PYTHON for an environment of your own, or one of asv's"
    parser.add_argument(
        "--environment", "-E", action="append", default=[], type=absolute, metavar="SPEC", help=text
    )


def add_side_environments(parser: argparse._ActionsContainer) -> None:
    for role in ("base", "head"):
        flag, text = f"--{role}-env", f"the environment of {role} alone, as for -E"
        parser.add_argument(flag, type=partial(_absolute_spec, flag), metavar="SPEC", help=text)


def _absolute_spec(flag: str, spec: str) -> str:
    if "/" in spec.partition(":")[0]:
        raise BadInputError(f"{flag} {spec}: to name an interpreter, write existing:{spec}")
    return f"existing:{python}" if (python := existing_python(spec, f"{flag} {spec}")) else spec


def add_gate_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    add_selection(parser)
    group = parser.add_argument_group("the gate")
    add = group.add_argument
    add("--bench", "-b", action="append", default=[], metavar="REGEX", help="as in asv")
    add_environment(group)
    add("--threshold", type=positive_fraction, metavar="F", help="the least change that counts (0.05)")
    add("--budget", type=seconds, metavar="SECONDS", help="end within this time, builds included")
    return group


def add_report_outputs(parser: argparse.ArgumentParser, text: str | None = None) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("output", text)
    for kind in _REPORT_FORMATS:
        group.add_argument(f"--save-{kind}", type=output_file, metavar="PATH")
    return group


def save_report_outputs(args: argparse.Namespace, report: Report) -> None:
    for kind, save in _REPORT_FORMATS.items():
        if path := getattr(args, f"save_{kind}"):
            save(path, report)


def budget_from(args: argparse.Namespace) -> TimeBudget | None:
    return None if args.budget is None else TimeBudget(args.budget, args.started)


def selection_from(args: argparse.Namespace, project: Project, takes_unlisted: bool = False) -> Selection:
    shard, durations = args.shard or project.settings.shard, {}
    if shard and project.results_dir:
        from kernelwatch.history.storage.durations import read_durations

        durations = read_durations(project.results_dir)
    where = {"device": _split(args.device), "dtype": _split(args.dtype), "size": _split(args.size)}
    for condition in args.where:
        axis = ""
        for part in map(str.strip, condition.split(",")):
            axis, _, value = map(str.strip, (part if "=" in part else f"{axis}={part}").partition("="))
            if not axis or not value:
                hint = "write AXIS=VALUE, such as block=128 or block=128,256"
                raise BadInputError(f"bad --where {condition!r}; {hint}")
            where.setdefault(axis, []).append(value)
    return Selection(
        name=args.name,
        patterns=getattr(args, "bench", ()),
        tags=_split(args.tags),
        preset=args.preset or (EVERYTHING if where["size"] else project.settings.preset),
        devices=where.pop("device"),
        dtypes=where.pop("dtype"),
        sizes=where.pop("size"),
        where=where,
        takes_unlisted=takes_unlisted,
        shard=shard,
        durations=durations,
    )


def at_least(lowest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {lowest} or more")
        return int(text)

    return parse


def _number(accepts: Callable[[float], bool], what: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if accepts(float(text)):
                return float(text)
        raise argparse.ArgumentTypeError(f"{text!r} is not {what}")

    return parse


fraction = _number(lambda value: 0 <= value < 1, "a fraction from 0 to below 1, such as 0.05 for 5%")
positive_amount = _number(lambda value: value > 0, "a number above 0")
seconds = _number(lambda value: 0 < value < _LONGEST, f"a number of seconds above 0 and below {_LONGEST}")


def positive_fraction(text: str) -> float:
    if not fraction(text):
        raise argparse.ArgumentTypeError(f"{text!r} must be above 0, such as 0.05 for 5%")
    return float(text)


def output_file(text: str) -> Path:
    """A path that can be written. It is checked now, so that a long run does not end with nowhere to save."""
    path = Path(text).expanduser()
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if path.is_dir() or not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        raise argparse.ArgumentTypeError(f"cannot write a file at {text!r}")
    return path


def _split(values: list[str]) -> list[str]:
    return [part for value in values for part in value.split(",")]
