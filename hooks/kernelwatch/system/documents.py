"""Reading the JSON files that other runs, other programs and other people wrote."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kernelwatch.model.errors import BadInputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever is wrong with a file into one line that names it."""
    try:
        yield
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        raise BadInputError(f"{path}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except json.JSONDecodeError as error:
        raise BadInputError(f"{path} is cut short or is not JSON: {error}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise BadInputError(f"cannot read {path}: {error}") from None


def read_versioned(path: Path, what: str, key: str, version: int) -> dict[str, Any]:
    """An object whose `key` holds the version of its format."""
    with reading(path):
        data = json.loads(path.read_bytes())
    if not isinstance(data, dict) or key not in data:
        raise BadInputError(f"{path} is not {what}")
    if data[key] != version:
        raise BadInputError(f"{path} is in format {data[key]!r}; only format {version} is read as {what}")
    return data
