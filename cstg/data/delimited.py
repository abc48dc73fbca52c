"""CSV and its kin. The first lines settle the dialect, and Arrow reads the rest."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cstg.config.table import FileSettings
from cstg.data import dialect, numerals
from cstg.data.decoding import as_utf8
from cstg.data.layout import assemble, filled, find_layout
from cstg.data.table import Table, check_size, is_text, name_key
from cstg.data.unpack import BLOCK, damaged
from cstg.messages.findings import Finding

_NULLS = ("", "NA", "N/A", "n/a", "?", "#N/A", "NaN", "nan", "NULL", "null")
_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)


@dataclass(frozen=True)
class _Plan:
    """How Arrow reads the data rows: `numeric` columns as float64, and the others as text."""

    path: Path
    offset: int
    separator: str
    width: int
    numeric: frozenset[int]
    mark: str
    quoted: bool
    block: int

    def options(self, numeric: frozenset[int]) -> dict[str, Any]:
        names = list(map(str, range(self.width)))
        types = {name: pa.float64() if index in numeric else pa.string() for index, name in enumerate(names)}
        return {
            "read_options": pyarrow.csv.ReadOptions(column_names=names, block_size=self.block),
            "parse_options": pyarrow.csv.ParseOptions(
                delimiter=self.separator, newlines_in_values=self.quoted
            ),
            "convert_options": pyarrow.csv.ConvertOptions(
                column_types=types, null_values=_NULLS, decimal_point=self.mark
            ),
        }

    def open(self) -> Any:
        stream = pa.OSFile(bytes(self.path))
        stream.seek(self.offset)
        return stream


@dialect.long_cells()
def read_delimited(path: Path, label: str, settings: FileSettings, scratch: Path) -> Table:
    path, encoding, guessed = as_utf8(path, label, settings, scratch)
    skip = dialect.comment_lines(path) if settings.skip_rows is None else settings.skip_rows
    lines = dialect.first_lines(path, label, skip)
    hint = _HINT.fullmatch(lines[0]) if lines else None
    if hint:
        skip, lines = skip + 1, lines[1:]
    separator = settings.separator or (
        hint[1] if hint and hint[1].isascii() else dialect.find_separator(lines)
    )
    quotes = dialect.find_quote(lines)
    numbered = list(dialect.split(lines, separator, label, quotes))
    if len(numbered) == 1 < len(lines) - 2:
        raise dialect.open_quote(label, skip + 1)
    rows = [row for _, row in numbered]
    layout = find_layout(label, rows, settings)
    header = None if layout.header is None else rows[layout.header]
    body = [row for row in rows[layout.start :] if filled(row)]
    width = dialect.usual_width(body) if body else len(header or ())
    if header is not None:
        # R writes row names without a name for their column. A split decimal comma must not pass for that.
        header, width = _align(header, body, width, separator != "," or lines[-1].startswith('"'))
    check_size(label, 0, width, settings)
    body = [row for row in body if len(row) == width]
    skip += numbered[layout.start - 1][0] if layout.start else 0

    size = path.stat().st_size
    line_length = sum(map(len, lines)) / len(lines)
    if 3 * size / line_length > min(settings.max_rows, settings.max_cells / width):
        check_size(label, dialect.count_lines(path) - skip - 100, width, settings)
    sample = (numerals.readings(cell) for row in body[: max(4, 20_000 // width)] for cell in row[:2000])
    mark = settings.decimal_mark or numerals.proven_mark(sample)
    numeric = _plain_columns(header, body, mark or ("." if separator == "," else None), settings)
    # Each block makes a chunk in every column, so a wide table needs large blocks.
    block = min(1 << 30, max(4 << 20, 4000 * width, 4 * max(map(len, lines))))
    offset = _offset(path, skip)
    plan = _Plan(path, offset, separator, width, numeric, mark or ".", _has_quotes(path, offset), block)

    columns = None
    remarks: list[str] = []
    if separator != " " and quotes == '"' and not any(f'{separator} "' in line for line in lines):
        dialect.refuse_cut_end(path, label, separator, width)
        columns = _read(plan)
    if columns is None or (plan.quoted and any(map(_spans_lines, columns))):
        columns = None
        copy, remarks = dialect.regular_copy(path, label, separator, quotes, skip, width, scratch)
        columns = _read(replace(plan, path=copy, offset=0, separator=",", quoted=True, block=4 * block))
    if columns is None:
        raise damaged(label)

    table = assemble(label, header, columns, layout.skipped + remarks, settings)
    table.decimal, table.point_in_doubt = mark, separator == ";"
    table.files = [{"format": "text", "encoding": encoding, "separator": separator, "decimal": mark or "."}]
    if guessed and encoding != "utf-8":
        message = f"{label} is not UTF-8, and is read as {encoding}. If names look wrong, give --encoding."
        table.findings.append(Finding("encoding_guessed", "info", message))
    return table


def _align(header: list[str], body: list[list[str]], width: int, row_names: bool) -> tuple[list[str], int]:
    """The header as wide as the rows, and without the # that NumPy puts before it."""
    if header[:1] == ["#"] and len(header) == width + 1:
        header = header[1:]
    if header and header[0].startswith("# ") and not header[0].startswith("# of "):
        header = [header[0][2:], *header[1:]]
    if len(header) > width and not filled(header[width:]):
        return header[:width], width
    if len(header) < width:
        regular = [row for row in body if len(row) == width]
        if not any(filled(row[len(header) :]) for row in regular):
            return header + [""] * (width - len(header)), width
        firsts = {row[0] for row in regular if row[0].isdigit() or not numerals.is_number(row[0])}
        if row_names and len(header) == width - 1 and len(firsts) == len(regular):
            return ["", *header], width
    return header, len(header)


def _plain_columns(
    header: list[str] | None, body: list[list[str]], mark: str | None, settings: FileSettings
) -> frozenset[int]:
    """The columns whose first rows are all numbers that Arrow reads as we would."""
    other = re.compile(f"^(?!(?:{_cell_pattern(mark or '.')})$)", re.MULTILINE)
    unsure = re.compile(f"^ *{numerals.EITHER_WAY} *$", re.MULTILINE)
    labels = {name_key(name) for name in settings.text_columns}
    names = (
        settings.names or header or [f"column_{index + 1}" for index in range(len(body[0]) if body else 0)]
    )
    found = []
    for index, (name, cells) in enumerate(zip(names, zip(*body, strict=True), strict=False)):
        text = "\n".join(cells)
        if (
            not other.search(text)
            and (mark or not unsure.search(text))
            and not (labels and name_key(name) in labels)
        ):
            found += [index] if any(cell not in _NULLS for cell in cells) else []
    return frozenset(found)


def _cell_pattern(mark: str) -> str:
    number = numerals.PLAIN.replace(r"\d", "[0-9]").replace(r"\.", re.escape(mark))
    return f" *{number} *|" + "|".join(null.replace("?", r"\?") for null in _NULLS)


def _read(plan: _Plan) -> list[Any] | None:
    """The columns, or None if rows differ in length."""
    if plan.path.stat().st_size <= plan.offset:
        return [pa.array([], pa.string())] * plan.width
    for retry in (False, True):
        try:
            numeric = _truly_plain(plan) if retry else plan.numeric
            with plan.open() as stream:
                columns: list[Any] = pyarrow.csv.read_csv(stream, **plan.options(numeric)).columns
            return columns
        except pa.ArrowInvalid as error:
            if "conversion error" not in str(error):
                break
    return None


def _truly_plain(plan: _Plan) -> frozenset[int]:
    """Those of the numeric columns that hold no other text further down, found a block at a time."""
    numeric = set(plan.numeric)
    pattern = f"^(?:{_cell_pattern(plan.mark)})$"
    with plan.open() as stream:
        for batch in pyarrow.csv.open_csv(stream, **plan.options(frozenset())):
            for index in list(numeric):
                column = batch.column(index)
                if plan.mark == "." and _casts(column):
                    continue
                if not pc.all(pc.match_substring_regex(column, pattern), min_count=0).as_py():
                    numeric.remove(index)
    return frozenset(numeric)


def _casts(column: Any) -> bool:
    try:
        column.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _spans_lines(column: Any) -> bool:
    """Whether a cell holds a line break, as it does when a stray quotation mark swallows rows."""
    if not is_text(column) or not len(column):
        return False
    texts = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks if chunk.buffers()[2] is not None)
    return any(b"\n" in text or b"\r" in text for text in texts)


def _offset(path: Path, lines: int) -> int:
    """The number of bytes in the first `lines` lines."""
    with path.open(encoding="latin-1", newline="") as stream:
        return sum(len(stream.readline()) for _ in range(lines))


def _has_quotes(path: Path, offset: int) -> bool:
    with path.open("rb") as stream:
        stream.seek(offset)
        return any(b'"' in block for block in iter(lambda: stream.read(BLOCK), b""))
