"""Writing files so that a reader, or an interrupt, never finds half of one."""

import csv
import hashlib
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PROBE_BYTES = 2**12
_LARGEST_HASHED_BYTES = 2**20


class WriteError(OSError):
    """Its message already names the file."""


def file_identity(file: str) -> str:
    """A text that changes with the file: a small file's digest, or a large one's size and mtime."""
    status = Path(file).stat()
    if status.st_size >= _LARGEST_HASHED_BYTES:
        return f"{status.st_size} {status.st_mtime_ns}"
    with suppress(OSError):  # a program may be executable without being readable
        return hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return ""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the place of `path` once it is whole."""
    with _naming_in_errors(path):
        if is_stream(path):
            yield path
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, such as /dev/stdout, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def require_writable(path: Path) -> None:
    """Raises unless `path` can be written. It writes a probe, since permissions do not show a full disk."""
    if not is_stream(path):
        with (
            _naming_in_errors(path),
            TemporaryFile(dir=next(filter(Path.exists, path.resolve().parents))) as probe,
        ):
            probe.write(bytes(_PROBE_BYTES + (path.stat().st_size if path.exists() else 0)))


@contextmanager
def _naming_in_errors(path: Path) -> Iterator[None]:
    """Puts `path` into an OSError, which would otherwise name the draft, or no file at all."""
    try:
        yield
    except OSError as error:
        if not error.errno or isinstance(error, (WriteError, BrokenPipeError)):
            raise
        raise WriteError(error.errno, f"cannot write {path}: {error.strerror}") from None


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A folder to create and fill, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as beside:
        draft, previous = Path(beside, "draft"), Path(beside, "previous")
        yield draft
        try:
            if path.exists():
                path.rename(previous)
            draft.rename(path)
        finally:
            if previous.exists() and not path.exists():
                previous.rename(path)


def write_atomically(path: Path, content: bytes) -> None:
    write_together({path: content})


def write_together(files: Mapping[Path, bytes]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as drafts:
        for path, content in files.items():
            drafts.enter_context(replacing(path)).write_bytes(content)


def as_json(data: object) -> bytes:
    return (json.dumps(data, indent=2, allow_nan=False) + "\n").encode()


def write_json(path: Path, data: object) -> None:
    write_atomically(path, as_json(data))


def write_csv(path: Path, columns: Iterable[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Writes `columns` first, and then any other keys of the rows."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys([*columns, *(key for row in rows for key in row)])))
    writer.writeheader()
    writer.writerows({column: _as_text(value) for column, value in row.items()} for row in rows)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"))


def _as_text(value: object) -> object:
    """Puts an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
