"""Where the table lies in a sheet or a text file: under titles and units, and above totals and notes."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.frames import cell_text
from cstg.io.numerals import is_number
from cstg.io.table import Table, is_text, make_table
from cstg.io.text import MISSING_AMONG_NUMBERS, fold, name_key, tidy
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

Row = Sequence[str]
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|mean|average|median|std|sd|合计|总计|平均):?")


@dataclass(frozen=True)
class Layout:
    """The column names if there are any, the first row of data, and the rows above it.

    `head` has all of those that are not blank, and `skipped` quotes those that are not the header.
    """

    header: list[str] | None
    start: int
    head: list[Row]
    skipped: list[str]


def filled(row: Row) -> int:
    """The number of cells that are not blank."""
    return len(row) - list(map(str.strip, row)).count("")


def find_layout(label: str, rows: Sequence[Row], settings: FileSettings) -> Layout:
    """Find the header and the first row of data.

    Parameters
    ----------
    label
        The file's name in messages.
    rows
        Its first rows, after any that the user told us to skip.
    settings
        The columns that they name mark the header.

    Returns
    -------
    Where the header and the data are, and what else stands above the data.
    """
    used = [index for index, row in enumerate(rows) if filled(row)]
    if not used:
        raise InputError(
            f"{label} is empty{' below --skip-rows' if settings.skip_rows else '. Save it again'}."
        )
    body = _Body([rows[index] for index in used[len(used) // 2 :][:100]])
    full = [index for index in used if body.is_full(rows[index])]
    if settings.skip_rows is not None or not full:
        full = used
    header = None if settings.header is False else _find_header(rows, full[:30], body, settings)
    names = None
    if header is None:
        start = full[0]
        if settings.skip_rows is None and (settings.header is None or settings.names):
            start = next((index for index in full if not body.is_wordy(rows[index])), start)
        while start - 1 in used and body.has_numbers(rows[start - 1][:1]):
            start -= 1
    else:
        start, names = header + 1, list(rows[header])
        for index in [index for index in used if index > header][:3]:
            if not body.is_subheader(rows[index], rows[index + 1 :]):
                break
            start, names = index + 1, _with_options(names, rows[index])
    above = [index for index in used if index < start]
    skipped = [row_text(rows[index]) for index in above if index != header]
    return Layout(
        names, start, [names if index == header and names else rows[index] for index in above], skipped
    )


def _with_options(names: list[str], subheader: Row) -> list[str]:
    """A question that spans several columns heads only the first. Each gets it, with its option from below."""
    named, question = list(names), ""
    for index, (name, option) in enumerate(zip(names, subheader, strict=False)):
        question = name.strip() or question
        spans = any(
            not one.strip() and below.strip()
            for one, below in zip(names[index : index + 2], subheader[index : index + 2], strict=False)
        )
        if question and option.strip() and spans:
            named[index] = f"{question}: {option}"
    return named


def row_text(row: Row) -> str:
    """The start of a row, for a message."""
    return " ".join(tidy(cell) for cell in row[:12] if cell.strip())


def _is_position(name: str, width: int) -> bool:
    """Whether `name` is one such as 3, -1 or column_3."""
    match = re.fullmatch(r"(?:column_|-)?([0-9]{1,9})", name)
    return match is not None and int(match[1]) <= width


def _is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor missing."""
    return fold(cell) not in MISSING_AMONG_NUMBERS and not is_number(cell)


class _Body:
    """What data rows look like, from about 200 of their columns."""

    def __init__(self, body: Sequence[Row]) -> None:
        width = max(map(len, body))
        self.usually_filled = int(np.median([filled(row) for row in body]))
        self.numeric: list[int] = []
        self.levels: dict[int, list[str]] = {}
        for column in sorted({*range(0, width, width // 200 + 1), *range(min(width, 12)), width - 1}):
            cells = [row[column] for row in body if column < len(row)]
            if sum(map(is_number, cells)) > 2 * sum(map(_is_word, cells)):
                self.numeric.append(column)
            else:
                self.levels[column] = [fold(cell) for cell in cells if cell.strip()]

    def is_full(self, row: Row) -> bool:
        """Whether a row has too many cells to be a title or a comment."""
        usual = self.usually_filled
        is_comment = row[0].startswith(("#", "//", "%", "@")) and len(row) < usual
        return filled(row) >= max(min(2, usual), usual / 2) and not is_comment

    def words(self, row: Row) -> int:
        """How many words a row has where the data has numbers."""
        return sum(_is_word(row[column]) for column in self.numeric if column < len(row))

    def has_numbers(self, row: Row) -> bool:
        """Whether a row has a number where the data has numbers."""
        return any(is_number(row[column]) for column in self.numeric if column < len(row))

    def recurs(self, row: Row) -> bool:
        """Whether a row has a level that is common in the data."""
        return any(cells.count(fold(row[c])) > 1 for c, cells in self.levels.items() if c < len(row))

    def is_wordy(self, row: Row) -> bool:
        """Whether a row could be a header."""
        return self.words(row) >= max(1, len(self.numeric) / 2) and not self.recurs(row)

    def unseen(self, row: Row, below: Sequence[Row]) -> list[bool]:
        """For each of a row's words in a column of a few levels, whether it is none of the levels `below`."""
        found = []
        for column in (column for column in self.levels if column < len(row) and _is_word(row[column])):
            levels = [fold(other[column]) for other in below if column < len(other) and other[column].strip()]
            if 2 <= len(set(levels)) <= len(levels) / 3:
                found.append(fold(row[column]) not in levels)
        return found

    def is_subheader(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether a row under the header describes the columns, with units or a survey's questions.

        Where the answers are words, none of its cells is an answer that is given `below`.
        """
        if self.has_numbers(row):
            return False
        if self.words(row) > 0 and not self.recurs(row):
            return True
        unseen = self.unseen(row, below)
        has_question = any(cell.endswith(("?", '"}')) and _is_word(cell) for cell in row)
        return all(unseen) and bool(unseen) and len(unseen) + self.words(row) + has_question >= 2


def _find_header(rows: Sequence[Row], full: list[int], body: _Body, settings: FileSettings) -> int | None:
    """Among the `full` rows: the one with the user's names, the wordiest at the top, or the first."""
    if settings.skip_rows is not None:
        full = full[:1]
    if wanted := {name_key(name) for name in settings.named_columns if not is_number(name)}:
        candidates = [
            index for index in full if index == full[0] or body.words(rows[index]) or not body.numeric
        ]
        # Row names, and questions that span columns, can leave most of a header blank.
        above = filled(rows[full[0] - 1]) if full[0] and settings.skip_rows is None else 0
        if above > 1 or (above == 1 and body.usually_filled == 2):
            candidates.insert(0, full[0] - 1)
        hits = {index: len(wanted.intersection(map(name_key, rows[index]))) for index in candidates[:8]}
        best = max(hits, key=lambda index: (hits[index], filled(rows[index])))
        if hits[best] and (body.words(rows[best]) or not body.recurs(rows[best])):
            return best
    if wordy := list(itertools.takewhile(lambda index: body.is_wordy(rows[index]), full)):
        return max(wordy, key=lambda index: len({cell for cell in rows[index] if cell.strip()}))
    # Numbered samples, each with a column of detection calls: 1, call, 2, call.
    unseen = [] if settings.names else body.unseen(rows[full[0]], rows[full[0] + 1 :])
    heads_levels = len(unseen) >= 3 and all(unseen)
    return full[0] if settings.header or heads_levels or _holds_names(rows[full[0]], body, settings) else None


def _holds_names(row: Row, body: _Body, settings: FileSettings) -> bool:
    """Whether a first row with few words or none is a header all the same."""
    cells = [cell.strip() for cell in row if cell.strip()]
    # A frame without names is saved with 0, 1, 2 as its header.
    if len(cells) > 2 and any(cells == [str(first + step) for step in range(len(cells))] for first in (0, 1)):
        return True
    if len(set(cells)) < len(cells) or body.recurs(row):
        return False
    positions = {name for name in settings.named_columns if _is_position(name, len(row))}
    if set(cells) & (set(settings.named_columns) - positions):
        return True
    return not (settings.names or positions) and (body.words(row) > 0 or not body.numeric)


def assemble(label: str, layout: Layout, columns: list[Any], settings: FileSettings) -> Table:
    """Make a table of the cells below the header.

    Parameters
    ----------
    label
        The file's name in messages.
    layout, columns
        What stands above the data, and an Arrow array for each column.
    settings
        `names` replaces the header.

    Returns
    -------
    The table without blank rows and columns, repeats of the header, and totals or notes at its foot.
    """
    header, skipped = layout.header, layout.skipped
    head = [row for row in layout.head if len(row) == len(columns)]
    names = list(header or [""] * len(columns))
    kept = [
        index for index, name in enumerate(names) if name.strip() or not _equals(columns[index], "").all()
    ]
    if kept and header is None:
        kept = list(range(kept[0], kept[-1] + 1))
    names, columns = [names[index] for index in kept], [columns[index] for index in kept]
    head = [[row[index] for index in kept] for row in head]
    unwanted = _rows_equal(columns, [""] * len(columns))
    if header is not None and (repeats := _rows_equal(columns, names)).any():
        skipped = [*skipped, row_text(names)]
        unwanted |= repeats
    foot = _foot(columns, np.flatnonzero(~unwanted))
    unwanted[list(foot)] = True
    if unwanted.any():
        wanted = pa.array(~unwanted)
        columns = [column.filter(wanted) for column in columns]
    if settings.names and len(settings.names) != len(columns):
        raise InputError(
            f"--names gives {len(settings.names)} names, but {label} has {len(columns)} columns."
        )
    table = make_table(label, settings.names or names, columns, header is not None, head)
    if skipped := [*skipped, *foot.values()]:
        message = f"In {label}, {count(len(skipped), 'row')} with no data went unused: {listing(skipped, 3)}."
        table.findings.append(Finding("rows_skipped", "info", message))
    if header is None and settings.header is None and not settings.names and table.names:
        span = f"{quote(table.names[0])} to {quote(table.names[-1])}"
        fix = "Name them with --names, or give --header if its first row holds names."
        message = f"{label} seems to have no header, so its columns are {span}. {fix}"
        table.findings.append(Finding("no_header", "info", message))
    return table


def _rows_equal(columns: list[Any], cells: Row) -> np.ndarray:
    """(n,) which rows have these `cells`. One column settles this for nearly every table."""
    found = np.ones(len(columns[0]) if columns else 0, bool)
    for column, cell in zip(columns, cells, strict=True):
        found &= _equals(column, cell)
        if not found.any():
            break
    return found


def _equals(column: Any, text: str) -> np.ndarray:
    """(n,) which cells are `text`, but for spaces. A missing number is blank."""
    if is_text(column):
        mask = pc.equal(pc.utf8_trim(column.fill_null(""), " \t\xa0\ufeff\x1a"), text.strip())
    else:
        mask = pc.and_(column.is_null(), not text.strip())
    return np.asarray(mask.to_numpy(zero_copy_only=False), bool)


def is_note(row: Row, width: int) -> bool:
    """Whether a row is a remark or a code fence, and not a record that lacks most of its cells."""
    cells = [cell.strip() for cell in row if cell.strip()]
    if len(cells) >= width or not _is_word(cells[0]):
        return False
    marked = cells[0].startswith(("#", "```", "//", "!", "*", "---", "===")) or cells[0].endswith(":")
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
