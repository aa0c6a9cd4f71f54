"""What GitHub tells a step, and what a step tells GitHub."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from kernelwatch.model.errors import BadInputError


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise BadInputError(f"{name} is not set; `kernelwatch ci` runs in the workflows that `init` writes")
    return os.environ[name]


def event() -> Any:
    return json.loads(Path(variable("GITHUB_EVENT_PATH")).read_bytes())


def set_output(name: str, value: object) -> None:
    with Path(variable("GITHUB_OUTPUT")).open("a") as outputs:
        print(f"{name}={json.dumps(value)}", file=outputs)


class Runners(NamedTuple):
    """The kinds of runner that the workflows measure on."""

    hosted: bool
    gpu: bool


def runners() -> Runners:
    hosted = not os.environ.get("KERNELWATCH_NO_HOSTED_JOBS")
    return Runners(hosted, gpu=not hosted or bool(os.environ.get("KERNELWATCH_GPU_RUNNER", "").strip()))


def label() -> str | None:
    """The label without which the gate does not run on a pull request, if there is one."""
    return os.environ.get("KERNELWATCH_LABEL")


def commit_url() -> str | None:
    """What goes before a hash to make its address, when this runs in a workflow."""
    server, repository = map(os.environ.get, ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY"))
    return f"{server}/{repository}/commit/" if server and repository else None
