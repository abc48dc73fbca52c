"""How a text table marks its cells, and a careful reading row by row for files that Arrow cannot take."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cstg.errors import InputError
from cstg.io.archives import BLOCK, read_blocks
from cstg.io.layout import Row, filled, is_note, row_text
from cstg.messages.phrases import count, quote

LONGEST_LINE = 1 << 26
_SEPARATORS = ",\t;| :~^\x1f"


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the limit of 128 KB on a cell, which Python's reader shares with the whole process."""
    before = csv.field_size_limit(LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def detect_dialect(label: str, lines: list[str], separator: str | None) -> "Dialect":
    """Find the separator and the quotation mark with clevercsv.

    Parameters
    ----------
    label
        The file's name in messages.
    lines
        Its first lines.
    separator
        The separator, if it is known.

    Returns
    -------
    The dialect. A file with one column counts as separated by commas.
    """
    import clevercsv  # It takes a while to load, and only text files need it.

    sample = "\n".join([line.strip(" \r\n") for line in lines if line.strip()][:40])[:8000]
    sample = sample.rpartition("\n")[0] or sample
    found = clevercsv.Detector().detect(sample, delimiters=separator or _SEPARATORS, method="consistency")
    found = found or clevercsv.dialect.SimpleDialect(",", '"', "")
    return Dialect(label, separator or found.delimiter or ",", "'" if found.quotechar == "'" else '"')


@dataclass(frozen=True)
class Dialect:
    """The marks of the file `label`. A `separator` that is a space stands for any run of spaces and tabs."""

    label: str
    separator: str
    quotes: str

    def split(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the number of lines read up to its end."""
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, quotechar=self.quotes, skipinitialspace=True)
        line = 0
        try:
            for row in reader:
                line = reader.line_num
                yield line, row
        except csv.Error:
            raise self.open_quote(line + 1) from None

    def rewrite(self, path: Path, copy: Path, skip: int, width: int) -> list[str]:
        """Copy the rows below line `skip` as plain CSV with `width` cells, and return the remarks among them.

        A row with other cells is refused, since nobody can tell which columns they belong in.
        """
        remarks = []
        with (
            path.open(encoding="utf-8-sig", newline="") as stream,
            copy.open("w", -1, "utf-8", newline="") as out,
        ):
            writer = csv.writer(out)
            # Blank lines stand for the skipped ones, so that messages give the file's own line numbers.
            rows = self.split(itertools.chain([""] * skip, itertools.islice(stream, skip, None)))
            first_line = 1
            for last_line, row in rows:
                if last_line > first_line and self._swallowed_rows(row, width):
                    raise self.open_quote(first_line)
                if len(row) >= width and not filled(row[width:]):
                    writer.writerow(row[:width])
                elif _is_ragged(row, width):
                    is_last = not any(filled(later) for _, later in itertools.islice(rows, 100))
                    raise self._ragged(first_line, row, width, is_last)
                elif filled(row) and row != ["\x1a"]:
                    remarks.append(row_text(row))
                first_line = last_line + 1
        return remarks

    def check_end(self, path: Path, width: int) -> None:
        """Refuse a file that stops within a row, without first reading all that comes before."""
        end = b"".join(read_blocks(path, max(0, path.stat().st_size - BLOCK)))
        *before, last = re.split(rb"[\r\n]", end)
        # An odd quotation mark may close a cell that began on an earlier line.
        if before and last.count(b'"') % 2 == 0:
            for _, row in self.split([last.decode()]):
                if len(row) < width and _is_ragged(row, width):
                    raise self._ragged(count_lines(path) + 1, row, width, True)

    def open_quote(self, line: int) -> InputError:
        """The error for a quotation mark that opens on `line` and swallows the rows below."""
        return InputError(
            f"In {self.label}, a quotation mark on line {line:,} is never closed. Close or remove it."
        )

    def _swallowed_rows(self, row: Row, width: int) -> bool:
        """Whether the lines within this row's cells are rows themselves."""
        inner = [line for cell in row for line in cell.splitlines()[1:]]
        whole_rows = sum(line.count(self.separator) == width - 1 for line in inner)
        return self.separator != " " and whole_rows >= (1 if width > 2 else 3)

    def _ragged(self, line: int, row: Row, width: int, is_last: bool) -> InputError:
        """The error for a row with too few or too many cells."""
        fix = "Add the missing cells or remove the line, or give --separator or --skip-rows."
        if len(row) > width:
            fix = f"Put quotes round cells that hold {quote(self.separator)}, or give --separator."
        elif is_last:
            fix = "The file seems truncated. Save it again, or remove that line."
        problem = f"Line {line:,} of {self.label} has {count(len(row), 'cell')}, not {width:,}"
        return InputError(f"{problem}: {quote(self.separator.join(row), 60)}. {fix}")


def count_lines(path: Path) -> int:
    """The number of line ends in a file."""
    return sum(block.count(b"\n") or block.count(b"\r") for block in read_blocks(path))


def _is_ragged(row: Row, width: int) -> bool:
    """Whether a row of another width holds data. Blank rows, remarks and DOS's end mark do not."""
    if not filled(row) or row == ["\x1a"] or is_note(row, width):
        return False
    return len(row) > width or not row[0].startswith("#")
