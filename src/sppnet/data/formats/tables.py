"""Reading a table as spreadsheets save it: any separator, title rows, decimal commas."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from sppnet.data.sources import number
from sppnet.errors import InputError

Row = tuple[int, list[str]]  # a line number and the cells there
# Given a row, the place of each known column if the table starts there, and whether it is a header.
Recogniser = Callable[[list[str]], tuple[dict[str, int], bool] | None]

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 20
_START = 10**6  # the characters in which a header is sought
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def as_text(cell: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


@dataclass(frozen=True)
class Table:
    file: Path
    columns: dict[str, int]
    header: list[str]  # empty if there is none
    rows: list[Row]

    def texts(self, column: str) -> list[str]:
        """A column's cells, which are blank if there is no such column."""
        if column not in self.columns:
            return [""] * len(self.rows)
        cells = (row[self.columns[column]] for _, row in self.rows)
        return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in cells]

    def unknown(self) -> list[int]:
        """The places of the other columns that have titles."""
        return [
            p for p, title in enumerate(self.header) if title and p not in self.columns.values()
        ]

    def numbers(self, *columns: str) -> list[list[float]]:
        """The columns as numbers. All of them together show what a comma means."""
        texts = list(map(self.texts, columns))
        with suppress(ValueError):  # most files need none of what follows
            return [[float(cell or "nan") for cell in cells] for cells in texts]
        texts = [list(map(_bare, cells)) for cells in texts]
        marks = {_decimal_mark(cell) for cells in texts for cell in cells if not cell.isdecimal()}
        return [
            [self._number(cell, row[0], marks) for cell, row in zip(cells, self.rows, strict=True)]
            for cells in texts
        ]

    def _number(self, cell: str, line: int, marks: set[str]) -> float:
        mark = _decimal_mark(cell) or ("," if "," in marks and "." not in marks else ".")
        if "," in cell and not _decimal_mark(cell) and len(marks - {""}) != 1:
            raise InputError(
                f"{self.file}: line {line}: {cell} could have a decimal comma or a thousands "
                "separator; save the numbers with a decimal point and no separator"
            )
        return number(cell.replace("." if mark == "," else ",", "").replace(",", "."))


def find_start(text: str, recognise: Recogniser) -> tuple[str, int, dict[str, int], bool] | None:
    """The separator, the number of rows above the table, and what `recognise` says of it."""
    starts = []
    for separator in _SEPARATORS:
        try:
            for skipped, (_, cells) in enumerate(islice(_rows(text, separator), _TITLE_ROWS)):
                if found := recognise(cells):
                    starts.append((separator, skipped, *found))
        except csv.Error:
            continue
    headers = [start for start in starts if start[3] and len(start[2]) > 1]  # unlike most titles
    return min(headers or starts, key=lambda start: (start[1], -len(start[2])), default=None)


def read_table(file: Path, text: str, recognise: Recogniser) -> Table | None:
    if not (start := find_start(text[:_START], recognise)):
        return None
    separator, skipped, columns, has_header = start
    try:
        # A quote that is never closed would quietly take in the rest of the file, and this end.
        *rows, (_, end) = islice(_rows(f"{text}\nend", separator), skipped, None)
        if end != ["end"]:
            raise csv.Error(f"after line {rows[-1][0] if rows else 0}, a cell never ends")
    except csv.Error as error:
        raise InputError(f"{file}: not valid CSV: {error}; is a quote left open?") from error
    first = rows[0][1]
    if has_header:  # which comes again where files were joined
        rows = [row for row in rows if row[1] != first]
    for line, cells in rows:
        if any(cells[len(first) :]):
            raise InputError(
                f"{file}: line {line}: more cells than the {len(first)} of the first row; "
                f"put quotes around those that hold a {separator!r}"
            )
        cells += [""] * (len(first) - len(cells))
    return Table(file, columns, [" ".join(cell.split()) for cell in first] * has_header, rows)


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _bare(cell: str) -> str:
    """A number without its unit, the spaces between its digits, or full-width forms."""
    return re.sub(r"[\s'\u2019]|px$", "", normalize("NFKC", cell)).replace("\u2212", "-")


def _decimal_mark(cell: str) -> str:
    """The decimal mark that a number shows, if any: `1,234` and `1.234` show none."""
    marks = re.findall(r"[,.]", cell)
    return marks[-1] if marks and not _GROUPED[marks[-1]].fullmatch(cell) else ""
