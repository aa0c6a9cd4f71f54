"""Reading a results CSV as kernelwatch, torch-harmonics or a spreadsheet saved it."""

import csv
import io
import math
import re
from contextlib import suppress
from pathlib import Path

from kernelwatch.model.errors import BadInputError
from kernelwatch.records.record import NUMBER_COLUMNS
from kernelwatch.system.files import FORMULA_STARTS

CsvRow = dict[str, str | float | None]

_LARGEST_FILE_BYTES = 50 * 10**6
_MISSING = ("", "none", "n/a", "#n/a", "na", "null", "nan", "-")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_RESPELLED = re.compile(r"\d+([.,'’\s]\d+)+(E\+\d+)?|\d+E\+\d+")  # noqa: RUF001
_AS_TEXT = "have the spreadsheet keep that column as text"


def read_rows(path: Path) -> list[CsvRow]:
    """The rows under the header, by lower-case column name, with the known numeric columns as floats."""
    return list(rows_by_place(path).values())


def rows_by_place(path: Path) -> dict[str, CsvRow]:
    """The rows, keyed by "PATH, line N" for use in messages."""
    delimiter, header, lines = _split(path, _read_text(path))
    table = {}
    for number, cells in lines:
        where = f"{path}, line {number}"
        if any(cells[len(header) :]):
            raise BadInputError(f"{where}: more cells than columns; are decimal commas unquoted?")
        table[where] = {column: cell for column, cell in zip(header, cells, strict=False) if column}
    numbers = [row.get(column, "") for row in table.values() for column in NUMBER_COLUMNS]
    mark = _decimal_mark(numbers, delimiter)

    def value(where: str, column: str, cell: str) -> str | float | None:
        return _number(cell, mark, f"{where}, {column}") if column in NUMBER_COLUMNS else _text(cell)

    return {at: {key: value(at, key, cell) for key, cell in row.items()} for at, row in table.items()}


def size_in(row: CsvRow, where: str) -> str:
    """The row's size, restored from the row's name if a spreadsheet has reformatted it as a number."""
    cell, name = str(row.get("size") or ""), str(row.get("name") or "")
    tail = "_".join(re.escape(str(row.get(column))) for column in ("dtype", "device", "variant"))
    ungrouped = re.sub(r"(?<=\d)[.,'’\s](?=\d{3}(?!\d))", "", cell)  # noqa: RUF001
    if not (named := re.fullmatch(f"(.*)_{tail}(_.*)?", name, re.IGNORECASE)):  # a YAML suite's own name
        if not _RESPELLED.fullmatch(cell) or (ungrouped.isdecimal() and "." not in cell):
            return ungrouped if ungrouped.isdecimal() else cell
        raise BadInputError(f"{where}: the size {cell!r} has been respelled; {_AS_TEXT}")
    if named[1].casefold().endswith(f"_{cell}".casefold()):
        return named[1][-len(cell) :]
    size = named[1].rpartition("_")[2]
    tolerance = 0.005 if "e" in cell.lower() else 0  # scientific notation shows three digits
    for text in (ungrouped, cell):
        with suppress(ValueError):
            if math.isclose(float(text.replace(",", ".")), float(size), rel_tol=tolerance):
                return size
    raise BadInputError(f"{where}: the size {cell!r} is not the one in {name}; {_AS_TEXT}")


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise BadInputError(f"{path} is larger than the limit of {_LARGEST_FILE_BYTES // 10**6} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise BadInputError(f'cannot read {path}: it is not UTF-8 text; save it as "CSV UTF-8"') from None


def _split(path: Path, text: str) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The delimiter, header and numbered rows. The header is the first row with a cell `name`."""
    problem = "no header row with a `name` column"
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
        try:
            for _, cells in rows:
                header = [re.sub(r"[\s-]+", "_", cell.casefold()) for cell in cells]
                if "name" in header:
                    if repeated := [column for column in header if column and header.count(column) > 1]:
                        raise BadInputError(f"cannot read {path}: two columns are called {repeated[0]}")
                    return delimiter, header, [row for row in rows if any(row[1]) and row[1] != cells]
        except csv.Error as error:
            problem = f"line {reader.line_num}: {error}"
    raise BadInputError(f"cannot read {path}: {problem}")


def _decimal_mark(cells: list[str], delimiter: str) -> str | None:
    """The decimal mark that the unambiguous numbers use, or None if they disagree.

    If no number is unambiguous, it is a comma in semicolon files and a point otherwise, if all cells agree.
    """
    last_marks = (re.findall("[.,]", cell)[-1:] for cell in cells if not _MAYBE_THOUSANDS.fullmatch(cell))
    marks = {mark for last_mark in last_marks for mark in last_mark}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    usual = "," if delimiter == ";" else "."
    return usual if all(usual in cell for cell in cells if _MAYBE_THOUSANDS.fullmatch(cell)) else None


def _number(cell: str, mark: str | None, where: str) -> float | None:
    if cell.casefold() in _MISSING:
        return None
    if mark is None and _MAYBE_THOUSANDS.fullmatch(cell):
        hint = "use one decimal mark throughout"
        raise BadInputError(f"{where}: {cell} may hold thousands or decimals; {hint}")
    decimal = mark or ("," if cell.rfind(",") > cell.rfind(".") else ".")
    ungrouped = re.sub(rf"(?<=\d)(?!{re.escape(decimal)})[.,'’\s](?=\d{{3}}(?!\d))", "", cell)  # noqa: RUF001
    try:
        value = float(ungrouped.replace(decimal, "."))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise BadInputError(f"{where}: {cell!r} is not a number of zero or more")
    return value


def _text(cell: str) -> str | None:
    """The cell's text, without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell or None
