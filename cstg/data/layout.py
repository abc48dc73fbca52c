"""Where the table lies in a sheet or a text file: under titles and units, and above totals and notes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.config.table import FileSettings
from cstg.data.frames import cell_text
from cstg.data.numerals import is_number
from cstg.data.spelling import MISSING_AMONG_NUMBERS, fold, tidy
from cstg.data.table import Table, is_text, make_table, name_key
from cstg.errors import InputError
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

Row = Sequence[str]
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|median|std|sd|合计|总计|平均):?")


@dataclass(frozen=True)
class Layout:
    """`header` and `start` index the rows. `skipped` quotes the rows before `start` that are neither."""

    header: int | None
    start: int
    skipped: list[str]


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell and not cell.isspace())


def find_layout(label: str, rows: Sequence[Row], settings: FileSettings) -> Layout:
    """`rows` are the first rows of a file, after any that the user told us to skip."""
    sizes = [filled(row) for row in rows]
    used = [index for index, size in enumerate(sizes) if size]
    if not used:
        raise InputError(
            f"{label} is empty" + (" below --skip-rows." if settings.skip_rows else ". Save it again.")
        )
    body = [rows[index] for index in used[len(used) // 2 :][:100]]
    typical = int(np.median([filled(row) for row in body]))
    full = [
        i for i in used if sizes[i] >= max(min(2, typical), typical / 2) and not _is_comment(rows[i], typical)
    ]
    full = used if settings.skip_rows is not None or not full else full
    shape = _Shape(body)
    header = None if settings.header is False else _find_header(rows, full[:30], shape, settings)
    if header is None:
        wordy = [] if settings.skip_rows is not None else _leading(full, lambda i: shape.is_wordy(rows[i]))
        start = (
            next(iter(full[len(wordy) :]), full[0]) if settings.header is None or settings.names else full[0]
        )
        while start > 0 and sizes[start - 1] and shape.has_numbers(rows[start - 1][:1]):
            start -= 1
    else:
        units = _leading([i for i in used if i > header][:2], lambda i: shape.is_units(rows[i]))
        start = max([header, *units]) + 1
    return Layout(header, start, [row_text(rows[i]) for i in used if i < start and i != header])


def row_text(row: Row) -> str:
    return " ".join(tidy(cell) for cell in row[:12] if cell.strip())


def _leading(indices: list[int], test: Callable[[int], bool]) -> list[int]:
    return indices[: next((place for place, index in enumerate(indices) if not test(index)), len(indices))]


def _is_comment(row: Row, typical: int) -> bool:
    return row[0].startswith(("#", "//", "%", "@")) and len(row) < typical


def _is_position(name: str, width: int) -> bool:
    match = re.fullmatch(r"(?:column_|-)?([0-9]{1,9})", name)
    return match is not None and int(match[1]) <= width


def _is_word(cell: str) -> bool:
    return fold(cell) not in MISSING_AMONG_NUMBERS and not is_number(cell)


class _Shape:
    """What data rows look like, from up to 200 of their columns."""

    def __init__(self, body: Sequence[Row]) -> None:
        width = max(map(len, body))
        self.numeric: list[int] = []
        self.levels: dict[int, list[str]] = {}
        for column in sorted({*range(0, width, width // 200 + 1), width - 1}):
            cells = [row[column] for row in body if column < len(row)]
            if sum(map(is_number, cells)) > 2 * sum(map(_is_word, cells)):
                self.numeric.append(column)
            else:
                self.levels[column] = [fold(cell) for cell in cells if cell.strip()]

    def words(self, row: Row) -> int:
        return sum(_is_word(row[column]) for column in self.numeric if column < len(row))

    def has_numbers(self, row: Row) -> bool:
        return any(is_number(row[column]) for column in self.numeric if column < len(row))

    def recurs(self, row: Row) -> bool:
        return any(cells.count(fold(row[c])) > 1 for c, cells in self.levels.items() if c < len(row))

    def is_wordy(self, row: Row) -> bool:
        return self.words(row) >= max(1, len(self.numeric) / 2) and not self.recurs(row)

    def is_units(self, row: Row) -> bool:
        return self.words(row) > 0 and not self.has_numbers(row) and not self.recurs(row)


def _find_header(rows: Sequence[Row], full: list[int], shape: _Shape, settings: FileSettings) -> int | None:
    if settings.skip_rows is not None:
        full = full[:1]
    if wanted := {name_key(name) for name in settings.named_columns if not is_number(name)}:
        heads = [i for i in full if i == full[0] or shape.words(rows[i]) or not shape.numeric][:8]
        hits = [(len(wanted.intersection(map(name_key, rows[i]))), filled(rows[i]), -i) for i in heads]
        named, _, index = max(hits)
        if named and (shape.words(rows[-index]) or not shape.recurs(rows[-index])):
            return -index
    if wordy := _leading(full, lambda index: shape.is_wordy(rows[index])):
        return max(wordy, key=lambda index: len({cell for cell in rows[index] if cell.strip()}))
    first = rows[full[0]]
    cells = [cell.strip() for cell in first if cell.strip()]
    # A frame without names is saved with 0, 1, 2 as its header.
    numbered = len(cells) > 2 and any(cells == [str(i + one) for i in range(len(cells))] for one in (0, 1))
    distinct = len(set(cells)) == len(cells) and not shape.recurs(first)
    positions = {name for name in settings.named_columns if _is_position(name, len(first))}
    if distinct and set(cells) & (set(settings.named_columns) - positions):
        return full[0]
    by_position = settings.names or positions
    named_once = distinct and not by_position and (shape.words(first) > 0 or not shape.numeric)
    return full[0] if settings.header or numbered or named_once else None


def assemble(
    label: str, header: Row | None, columns: list[Any], skipped: list[str], settings: FileSettings
) -> Table:
    """The table without blank rows and columns, repeats of the header, and totals or notes at its foot."""
    names = [""] * len(columns) if header is None else [*header, *[""] * (len(columns) - len(header))]
    kept = [i for i, column in enumerate(columns) if names[i].strip() or not _blank(column).all()]
    if kept and header is None:
        kept = list(range(kept[0], kept[-1] + 1))
    names, columns = [names[i] for i in kept], [columns[i] for i in kept]
    rows = len(columns[0]) if columns else 0
    unwanted = _rows_where(columns, rows, lambda _, column: _blank(column))
    if header is not None:
        again = _rows_where(columns, rows, lambda index, column: _equals(column, names[index]))
        skipped = skipped + [row_text(names)] * int(again.any())
        unwanted |= again
    foot = _foot(columns, np.flatnonzero(~unwanted))
    unwanted[list(foot)] = True
    if unwanted.any():
        mask = pa.array(~unwanted)
        for index, column in enumerate(columns):
            columns[index] = column.filter(mask)
    if settings.names:
        if len(settings.names) != len(columns):
            raise InputError(
                f"--names gives {len(settings.names)} names, but {label} has {len(columns)} columns."
            )
        names = settings.names
    table = make_table(label, names, columns, has_header=header is not None)
    if skipped := [*skipped, *foot.values()]:
        message = f"In {label}, {count(len(skipped), 'row')} with no data went unused: {listing(skipped, 3)}."
        table.findings.append(Finding("rows_skipped", "info", message))
    if header is None and settings.header is None and not settings.names and table.names:
        message = (
            f"{label} seems to have no header, so its columns are {quote(table.names[0])} to "
            f"{quote(table.names[-1])}. Name them with --names, or give --header if its first row "
            "holds names."
        )
        table.findings.append(Finding("no_header", "info", message))
    return table


def _rows_where(columns: list[Any], rows: int, test: Callable[[int, Any], np.ndarray]) -> np.ndarray:
    """The rows for which `test` holds in every column. One column settles this for nearly every table."""
    found = np.ones(rows, bool)
    for index, column in enumerate(columns):
        found &= test(index, column)
        if not found.any():
            break
    return found


def _blank(column: Any) -> np.ndarray:
    return _equals(column, "")


def _equals(column: Any, text: str) -> np.ndarray:
    if not is_text(column):
        mask = column.is_null() if not text.strip() else pa.repeat(False, len(column))
    else:
        mask = pc.equal(pc.utf8_trim(column.fill_null(""), " \t\xa0\ufeff\x1a"), text.strip())
    return np.asarray(mask.to_numpy(zero_copy_only=False), bool)


def is_note(row: Row, width: int) -> bool:
    """Whether a row is a remark or a code fence, and not a record that lacks most of its cells."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) >= width or not _is_word(cells[0]):
        return False
    marked = cells[0].startswith(("#", "```", "//", "*", "---", "===")) or cells[0].endswith(":")
    return marked or (len(cells) == 1 and (" " in cells[0] or ":" in cells[0]))


def _foot(columns: list[Any], rows: np.ndarray) -> dict[int, str]:
    """The totals and notes among the last of `rows`, by row number."""
    found: dict[int, str] = {}
    texts = [column for column in columns[:3] if is_text(column)]
    for row in rows[:-11:-1].tolist() if texts and len(rows) > 1 else []:
        column = next((column for column in texts if (column[row].as_py() or "").strip()), None)
        if column is None or np.count_nonzero(_equals(column, column[row].as_py())) > 1:
            break
        cells = ["" if (cell := other[row].as_py()) is None else cell_text(cell) for other in columns]
        if not (_SUMMARY.fullmatch(fold(column[row].as_py())) or is_note(cells, len(columns))):
            break
        found[row] = row_text(cells)
    return found
