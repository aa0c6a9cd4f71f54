"""The command line of a program that a job starts, in order to run one task on the device."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path


def run_named_task(tasks: Mapping[str, Callable[[str], object]], description: str | None) -> None:
    """`TASK KIND --save-json PATH` calls that task with the kind of device, and saves what it returns."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("kind")
    parser.add_argument("--save-json", type=Path, required=True)
    args = parser.parse_args()
    args.save_json.write_text(json.dumps(tasks[args.task](args.kind)))
