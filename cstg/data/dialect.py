"""The separator of a text table, and a careful row-by-row reading for the files that Arrow cannot take."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cstg.data.layout import Row, filled, is_note, row_text
from cstg.data.numerals import is_number
from cstg.data.unpack import BLOCK, scratch_file
from cstg.errors import InputError
from cstg.messages.phrases import count, quote

_SEPARATORS = ",\t;|" + " " + ":~^\x1f"
_SAMPLE_LINES = 400
_SAMPLE_CHARACTERS = 1 << 20
_LONGEST_LINE = 1 << 26
_FOREIGN = re.compile(r"[;\t|]|,\S")
_SINGLE_QUOTED = re.compile(r"(^|[,;\t|] ?)'[^']*'([,;\t|]|\s*$)")
_NOT_TABLES = {
    "JSON": re.compile(r'\s*(\[\s*)?\{\s*"'),
    "a web page or XML": re.compile(r"\s*<(!doctype|html|\?xml|table)", re.IGNORECASE),
    "a PDF": re.compile("%PDF-"),
    "a Git LFS pointer": re.compile(r"version https://git-lfs"),
}


def comment_lines(path: Path) -> int:
    """How many lines at the top are surely comments. The last of them is left, as it may be the header."""
    with path.open(encoding="utf-8-sig", newline="") as stream:
        lines = iter(lambda: stream.readline(_LONGEST_LINE), "")
        return max(0, sum(1 for _ in itertools.takewhile(lambda s: s.startswith(("# ", "##")), lines)) - 1)


def first_lines(path: Path, label: str, skip: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with path.open(encoding="utf-8-sig", newline="") as stream:
        for line in itertools.islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), skip, None):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"{label} has a line past the limit of 64 MB. Check that it is a table.")
            lines.append(line)
            size += len(line)
            enough = len(lines) >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS and len(lines) >= 8)
            if enough:
                break
    for kind, pattern in _NOT_TABLES.items():
        if pattern.match("".join(line[:100] for line in lines[:3])):
            raise InputError(f"{label} is {kind}, not a table. Save it as CSV, Excel, Parquet or Feather.")
    return lines


@contextmanager
def long_cells() -> Iterator[None]:
    """Python's reader refuses cells past 128 KB, by a limit that the whole process shares."""
    before = csv.field_size_limit(_LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def find_quote(lines: list[str]) -> str:
    """The double quotation mark, unless the file puts single ones round its cells instead."""
    single = sum(_SINGLE_QUOTED.search(line[:2000]) is not None for line in lines)
    doubled = any('"' in line for line in lines)
    return (
        "'"
        if not doubled
        and lines
        and (single > len(lines) / 2 or lines[0].count("'") > 3 and lines[0][0] == "'")
        else '"'
    )


def split(
    lines: Iterable[str], separator: str, label: str, quotes: str = '"'
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of lines read up to its end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quotes, skipinitialspace=True)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            yield line, row
    except csv.Error:
        raise open_quote(label, line + 1) from None


def find_separator(lines: list[str]) -> str:
    """The mark that cuts most lines into equally many clean cells.

    General sniffers take a decimal comma for the separator or stumble on a title, so cells are judged too.
    """
    lines = [line for line in lines if line.strip()]
    lines = lines[: 60 if sum(map(len, lines)) < _SAMPLE_CHARACTERS else 8]
    scores = {",": 0.0}
    for rank, separator in enumerate(_SEPARATORS):
        if not any(separator in line for line in lines):
            continue
        try:
            rows = [row for _, row in split(lines, separator, "") if filled(row)]
        except InputError:
            continue
        width = usual_width(rows)
        if width > 1:
            regular = [row for row in rows if len(row) == width]
            cells = [cell for row in regular[-20:] for cell in row[:50]]
            clean = sum(
                is_number(c) or not (_FOREIGN.search(c) or c[-1:] in (",", '"')) for c in cells
            ) / len(cells)
            share = len(regular) / len(rows)
            scores[separator] = share * (0.2 + clean) * (1 if rank < 4 else 0.5) + 0.01 * (1 - 1 / width)
    return max(scores, key=lambda separator: scores[separator])


def usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows[len(rows) // 3 :] if filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def regular_copy(
    path: Path, label: str, separator: str, quotes: str, skip: int, width: int, scratch: Path
) -> tuple[Path, list[str]]:
    """The data rows as a comma-separated file with `width` cells a row, and the remarks that were among them.

    A row with other cells is refused, since nobody can tell which columns they belong in.
    """
    copy, remarks = scratch_file(scratch), []
    with (
        path.open(encoding="utf-8-sig", newline="") as stream,
        copy.open("w", encoding="utf-8", newline="") as out,
    ):
        writer = csv.writer(out)
        rows = split(
            itertools.chain([""] * skip, itertools.islice(stream, skip, None)), separator, label, quotes
        )
        before = 0
        for line, row in rows:
            start, before = before + 1, line
            if line > start and _swallowed_rows(row, separator, width):
                raise open_quote(label, start)
            if len(row) == width or (len(row) > width and not filled(row[width:])):
                writer.writerow(row[:width])
            elif not filled(row) or row == ["\x1a"]:
                continue
            elif _is_remark(row, width):
                remarks.append(row_text(row))
            else:
                last = not any(filled(later) for _, later in itertools.islice(rows, 100))
                raise _ragged(label, start, row, width, separator, last)
    return copy, remarks


def refuse_cut_end(path: Path, label: str, separator: str, width: int) -> None:
    """Refuse a file that stops within a row, without first reading all that comes before."""
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _SAMPLE_CHARACTERS))
        *before, last = re.split(rb"[\r\n]", stream.read())
    # An odd quotation mark may close a cell that began on an earlier line.
    if not before or last.count(b'"') % 2:
        return
    for _, row in split([last.decode()], separator, label):
        if len(row) < width and filled(row) and not _is_remark(row, width) and row != ["\x1a"]:
            raise _ragged(label, count_lines(path) + 1, row, width, separator, True)


def count_lines(path: Path) -> int:
    with path.open("rb") as stream:
        return sum(
            block.count(b"\n") or block.count(b"\r") for block in iter(lambda: stream.read(BLOCK), b"")
        )


def _is_remark(row: Row, width: int) -> bool:
    return is_note(row, width) or (row[0].startswith("#") and len(row) < width)


def _swallowed_rows(row: Row, separator: str, width: int) -> bool:
    inner = (line for cell in row for line in cell.splitlines()[1:])
    whole = sum(line.count(separator) == width - 1 for line in inner)
    return separator != " " and whole >= (1 if width > 2 else 3)


def open_quote(label: str, line: int) -> InputError:
    return InputError(
        f"In {label}, a quotation mark on line {line:,} is never closed. Close it or remove it."
    )


def _ragged(label: str, line: int, row: Row, width: int, separator: str, last: bool) -> InputError:
    problem = (
        f"Line {line:,} of {label} has {count(len(row), 'cell')}, not {width:,}: "
        f"{quote(separator.join(row), 60)}."
    )
    if len(row) > width:
        return InputError(
            f"{problem} Put quotes round cells that hold {quote(separator)}, or give --separator."
        )
    if last:
        return InputError(f"{problem} The file seems truncated. Save it again, or remove that line.")
    return InputError(
        f"{problem} Add the missing cells or remove the line, or give --separator or --skip-rows."
    )
