"""The code under test. It tells the check what happened in its process."""

import json
import os
from pathlib import Path

IS_HEAD = False


def note(**facts: object) -> None:
    with Path(os.environ["GPU_CHECK_FACTS"]).open("a") as file:
        file.write(json.dumps(facts) + "\n")
