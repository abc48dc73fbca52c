"""CSV and its kin. The first lines settle the dialect and the layout, and Arrow reads the rest."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io import numerals
from cstg.io.archives import BLOCK, damaged, read_blocks
from cstg.io.decoding import as_utf8
from cstg.io.dialect import LONGEST_LINE, count_lines, detect_dialect, long_cells
from cstg.io.geo import cut_series_matrix, split_tabs
from cstg.io.layout import Row, assemble, filled, find_layout
from cstg.io.table import Table, check_size, is_text
from cstg.io.text import name_key
from cstg.messages.findings import Finding

_SAMPLE_LINES = 400
_NULLS = ("", "NA", "N/A", "n/a", "?", "#N/A", "NaN", "nan", "NULL", "null")
_SEPARATOR_LINE = re.compile(r'"?sep=(?=[\x01-\x7f])(.)"?\s*', re.IGNORECASE)
_NOT_TABLES = {
    "JSON": r'\s*(\[\s*)?\{\s*"',
    "a web page or XML": r"(?i)\s*<(!doctype|html|\?xml|table)",
    "a PDF": "%PDF-",
    "a Git LFS pointer": "version https://git-lfs",
}


@long_cells()
def read_delimited(path: Path, label: str, settings: FileSettings, scratch: Path) -> Table:
    """Read a table of delimited text.

    Parameters
    ----------
    path, label
        The local file, and its name in messages.
    settings
        Whatever they leave open is guessed.
    scratch
        A folder for copies.

    Returns
    -------
    Columns of plain numbers as numbers and all others as text, with the guesses in `files`.
    """
    path, encoding = as_utf8(path, label, settings.encoding, scratch)
    if series := cut_series_matrix(path, scratch / "series"):
        path, (skip, comments) = scratch / "series", series
    else:
        skip = _comment_lines(path) if settings.skip_rows is None else settings.skip_rows
        comments = [line for line in itertools.islice(_lines(path), skip) if line.startswith("!")]
    lines = _first_lines(path, label, skip)
    separator = settings.separator
    if lines and (declared := _SEPARATOR_LINE.fullmatch(lines[0])):
        skip, lines, separator = skip + 1, lines[1:], separator or declared[1]
    dialect = detect_dialect(label, lines, separator)
    separator = dialect.separator

    numbered = list(dialect.split(lines))
    if len(numbered) == 1 and len(lines) > 3:
        raise dialect.open_quote(skip + 1)
    rows = [row for _, row in numbered]
    layout = find_layout(label, rows, settings)
    skip += numbered[layout.start - 1][0] if layout.start else 0
    body = [row for row in rows[layout.start :] if filled(row)]
    header, width = None, _usual_width(body)
    if layout.header is not None:
        # R writes row names without a name for their column. A split decimal comma must not pass for that.
        header = _align(layout.header, body, row_names=separator != "," or lines[-1].startswith('"'))
        width = len(header)
    body = [row for row in body if len(row) == width]

    check_size(label, 0, width, settings)
    likely_rows = path.stat().st_size * len(lines) / sum(map(len, lines))
    if 3 * likely_rows > min(settings.max_rows, settings.max_cells / width):
        check_size(label, count_lines(path) - skip - 100, width, settings)

    sample = (cell for row in body[: max(4, 20_000 // width)] for cell in row[:2000])
    mark = settings.decimal_mark or numerals.proven_mark(map(numerals.readings, sample))
    plain = _plain_columns(header, body, mark or ("." if separator == "," else None), settings)
    # Each block makes a chunk in every column, so a wide table needs large blocks.
    block = min(1 << 28, max(4 << 20, 4000 * width, 4 * max(map(len, lines))))
    columns, remarks = None, []
    if separator != " " and dialect.quotes == '"' and not any(f'{separator} "' in line for line in lines):
        dialect.check_end(path, width)
        columns = _read_with_arrow(path, skip, separator, mark or ".", plain, width, block)
    if columns is None or any(map(_spans_lines, columns)):
        remarks = dialect.rewrite(path, scratch / "regular", skip, width)
        columns = _read_with_arrow(scratch / "regular", 0, ",", mark or ".", plain, width, 4 * block)
    if columns is None:
        raise damaged(label)

    # Each line about the samples is split alone, so that a stray quotation mark harms no other.
    preamble = [split_tabs(line) if "\t" in line else next(dialect.split([line]))[1] for line in comments]
    preamble = [(row + [""] * width)[:width] for row in preamble if len(row) > 1 and not filled(row[width:])]
    head = [*preamble, *(header if header and row is layout.header else row for row in layout.head)]
    table = assemble(
        label, replace(layout, header=header, head=head, skipped=layout.skipped + remarks), columns, settings
    )
    table.decimal, table.point_in_doubt = mark, separator == ";"
    if settings.encoding is None and not encoding.startswith("utf"):
        message = f"{label} is not UTF-8, and is read as {encoding}. If names look wrong, give --encoding."
        table.findings.append(Finding("encoding_guessed", "info", message))
    return table.read_as(format="text", encoding=encoding, separator=separator, decimal=mark or ".")


def _lines(path: Path) -> Iterator[str]:
    """The lines of a file, cut at the longest that a table may have."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        while line := stream.readline(LONGEST_LINE):
            yield line


def _comment_lines(path: Path) -> int:
    """How many lines at the top are surely comments. The last of them is left, as it may be the header."""
    top = itertools.takewhile(lambda line: line.startswith(("# ", "##", "!")) or line.isspace(), _lines(path))
    return max((number for number, line in enumerate(top) if not line.isspace()), default=0)


def _first_lines(path: Path, label: str, skip: int) -> list[str]:
    """A sample from the top: a few hundred lines, or fewer if they are long."""
    lines: list[str] = []
    size = 0
    for line in itertools.islice(_lines(path), skip, skip + _SAMPLE_LINES):
        if len(line) == LONGEST_LINE:
            raise InputError(f"{label} has a line past the limit of 64 MB. Check that it is a table.")
        lines.append(line)
        size += len(line)
        if size > BLOCK and len(lines) >= 8:
            break
    for kind, pattern in _NOT_TABLES.items():
        if re.match(pattern, "".join(line[:100] for line in lines[:3])):
            raise InputError(f"{label} is {kind}, not a table. Save it as CSV, Excel, Parquet or Feather.")
    return lines


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of cells, away from the top."""
    widths = Counter(len(row) for row in rows[len(rows) // 3 :])
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _align(header: list[str], body: list[list[str]], row_names: bool) -> list[str]:
    """The header as wide as the rows, if it can be, and without the # that NumPy puts before it."""
    width = _usual_width(body) or len(header)
    if header[0] == "#" and len(header) == width + 1:
        header = header[1:]
    if header[0].startswith("# ") and not header[0].startswith("# of "):
        header = [header[0][2:], *header[1:]]
    if len(header) >= width:
        return header if filled(header[width:]) else header[:width]
    regular = [row for row in body if len(row) == width]
    if not any(filled(row[len(header) :]) for row in regular):
        return header + [""] * (width - len(header))
    labels = {row[0] for row in regular if row[0].isdigit() or not numerals.is_number(row[0])}
    if row_names and len(header) == width - 1 and len(labels) == len(regular):
        return ["", *header]
    return header


def _plain_columns(
    header: Row | None, body: list[list[str]], mark: str | None, settings: FileSettings
) -> set[int]:
    """The columns whose first rows are all numbers that Arrow reads as we would."""
    number = numerals.PLAIN.replace(r"\d", "[0-9]").replace(r"\.", re.escape(mark or "."))
    nulls = "|".join(map(re.escape, _NULLS))
    other_cell = re.compile(f"^(?!(?: *{number} *|{nulls})$)", re.MULTILINE)
    ambiguous_cell = re.compile(f"^ *{numerals.EITHER_WAY} *$", re.MULTILINE)
    labels = set(map(name_key, settings.text_columns))
    names = dict(enumerate(settings.names or header or ()))
    plain = set()
    for index, cells in enumerate(zip(*body, strict=True)):
        text = "\n".join(cells)
        if other_cell.search(text) or (mark is None and ambiguous_cell.search(text)):
            continue
        is_label = labels and name_key(names.get(index, f"column_{index + 1}")) in labels
        if not is_label and any(cell not in _NULLS for cell in cells):
            plain.add(index)
    return plain


def _read_with_arrow(
    path: Path, skip: int, separator: str, mark: str, plain: set[int], width: int, block: int
) -> list[Any] | None:
    """The columns below line `skip`, of which the `plain` ones may be numbers. None if rows differ in length."""
    with path.open(encoding="latin-1", newline="") as stream:
        offset = sum(len(stream.readline()) for _ in range(skip))
    if path.stat().st_size <= offset:
        return [pa.array([], pa.string())] * width
    quoted = any(b'"' in block for block in read_blocks(path, offset))
    reading = pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=block)
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted)
    converting = pyarrow.csv.ConvertOptions(
        null_values=_NULLS, decimal_point=mark, true_values=[], false_values=[]
    )
    texts = {str(index): pa.string() for index in range(width) if index not in plain}
    numbers = {str(index): pa.float64() for index in plain}
    # If words turn up further down, Arrow finds out in which columns. That takes more memory.
    for types in (texts | numbers, texts):
        converting.column_types = types
        try:
            with pa.OSFile(bytes(path)) as file:
                file.seek(offset)
                return list(pyarrow.csv.read_csv(file, reading, parsing, converting).columns)
        except pa.ArrowInvalid as error:
            if "conversion error" not in str(error):
                break
    return None


def _spans_lines(column: Any) -> bool:
    """Whether a cell holds a line break, as it does when a stray quotation mark swallows rows."""
    if not is_text(column) or not len(column):
        return False
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)
