"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.archives import BLOCK, damaged
from cstg.io.frames import cell_text, from_cells
from cstg.io.layout import assemble, find_layout
from cstg.io.table import Table, check_size
from cstg.io.text import fold, name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing, quote

_SAMPLE_ROWS = 200
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})([0-9]{1,8})"[^>]*(?<!/)>')


def read_workbook(path: Path, label: str, settings: FileSettings) -> Table:
    """Read one sheet of a workbook.

    Parameters
    ----------
    path, label
        The local file, and its name in messages.
    settings
        Without `sheet`, the sheet is the one whose header has the columns that they name.

    Returns
    -------
    The table on that sheet, without titles and notes.
    """
    if zipfile.is_zipfile(path):
        _check_extent(path, label, settings)
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        name, others = _choose_sheet(book, label, settings)
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=settings.skip_rows is None)
    except BaseException as error:
        # A damaged xls file can make the Rust reader panic, which Python sees as no ordinary exception.
        if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
            raise damaged(label) from None
        raise
    rows = rows[settings.skip_rows :]
    head = [[_heading(cell) for cell in row] for row in rows[:_SAMPLE_ROWS]]
    layout = find_layout(label, head, settings)
    data = rows[layout.start :]
    columns = [from_cells(row[index] for row in data) for index in range(len(rows[0]))]
    table = assemble(label, layout, columns, settings)
    if others:
        message = f"{label} is read from the sheet {quote(name)}, not {listing(others)}. Choose with --sheet."
        table.findings.append(Finding("sheet_chosen", "info", message))
    return table.read_as(format="workbook", sheet=name)


def _heading(cell: Any) -> str:
    """A cell as it would read in a header."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else cell_text(cell)


def _choose_sheet(book: Any, label: str, settings: FileSettings) -> tuple[str, list[str]]:
    """The sheet to read, and the other ones with content if the choice was ours."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names: list[str] = [sheet.name for sheet in sheets]
    if settings.sheet is not None:
        by_name = {str(number): name for number, name in enumerate(names, start=1)}
        by_name |= {fold(name): name for name in names}
        if fold(settings.sheet) not in by_name:
            fix = f"Give --sheet one of {listing(names, 20)}."
            raise InputError(f"{label} has no sheet {quote(settings.sheet)}. {fix}")
        return by_name[fold(settings.sheet)], []
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    if len(visible) == 1:
        return visible[0], []
    heads = {name: head for name in visible if (head := book.get_sheet_by_name(name).to_python(nrows=30))}
    if not heads:
        raise InputError(f"{label} is empty. Save it again.")
    wanted = set(map(name_key, settings.named_columns))
    # Names in one row make a header. A codebook lists them down a column.
    hits = {}
    for name, head in heads.items():
        hits[name] = max(len(wanted & {name_key(_heading(cell)) for cell in row}) for row in head)
    best = [name for name in heads if hits[name] == max(hits.values())]
    if len(best) > 1:
        raise InputError(f"Several sheets of {label} could be the table: {listing(best, 20)}. Give --sheet.")
    return best[0], [name for name in heads if name != best[0]]


def _check_extent(path: Path, label: str, settings: FileSettings) -> None:
    """The reader lays out a sheet's whole rectangle, so one stray far-off cell could exhaust the memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.namelist():
            if not re.fullmatch(r"xl/worksheets/.*\.xml", member):
                continue
            rows = columns = cells = 0
            with archive.open(member) as stream:
                tail = b""
                while block := stream.read(BLOCK):
                    found = _FILLED_CELL.findall(tail + block)
                    rows = max(rows, *map(int, {row for _, row in found}), 0)
                    columns = max(columns, *map(_column_number, {letters for letters, _ in found}), 0)
                    cells, tail = cells + len(found), block[-200:]
            check_size(label, rows - 100, columns, settings)
            if rows * columns > max(20_000_000, 100 * cells):
                raise InputError(
                    f"A sheet of {label} spans {rows:,} rows and {columns:,} columns, nearly all of "
                    "them empty. Delete the stray cells far from the table, or save the table as CSV."
                )


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
