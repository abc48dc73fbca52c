"""Laboratory values as reports print them: beyond a limit, with a flag, or as a blood pressure."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.io.table import Table, as_text, is_text
from cstg.io.text import fold, tidy

_FLAG = re.compile(
    r"(?:(?<=[\d%])|(?<=\S) )\s?[(\[]?(?:HH?|LL?|(?i:high|low|hi|lo)|(?<= )[ANC]|[*!↑↓]+)[)\]*!]*$"
)
_BELOW = r"(?:<|≤|≦|⩽|=<|less than|under|below|up to)=?"
_ABOVE = r"(?:>|≥|≧|⩾|=>|more than|greater than|over|above)=?"
_LIMIT_NAME = r"(?:[lu]?lo[dq]|[lu]lq|[lm]?dl|(?:the )?(?:detection )?limit(?: of \w+)?)"
# Each pattern gives the number, which is empty where the limit is only named.
_LIMITS = (
    (-1, re.compile(rf"{_BELOW} ?{_LIMIT_NAME}()|b(?:lq|ql|dl|ld|lo[dq])|not detected|undetect(?:ed|able)")),
    (1, re.compile(rf"{_ABOVE} ?{_LIMIT_NAME}()|alq|aloq")),
    (-1, re.compile(rf"{_BELOW} ?([-.,]?\d.*)|(\d.*) (?:or|and) (?:less|under|below|younger)")),
    (1, re.compile(rf"{_ABOVE} ?([-.,]?\d.*)|(\d.*?) ?(?:\+|(?:or|and) (?:more|over|above|older))")),
)
_PRESSURE = r"^\s*(?P<systolic>\d{1,3})\s*/\s*(?P<diastolic>\d{1,3})\s*(?:(?i)mm ?hg)?\s*$"
PRESSURE_PARTS = ("systolic", "diastolic")


class LabValue(NamedTuple):
    """`number` is a cell without its marks. `side` is -1 below a limit, 1 above one, and otherwise 0."""

    number: str
    side: int
    flagged: bool


def lab_value(cell: str) -> LabValue | None:
    """Take the marks off a cell such as ">90", "90+", "<LOD" or "11.9 L".

    Parameters
    ----------
    cell
        Text that is no number as it stands.

    Returns
    -------
    What is left, which is empty for a limit without a number. None if the cell has no such mark.
    """
    if len(cell) > 40:
        return None
    text, flags = _FLAG.subn("", tidy(cell))
    for side, pattern in _LIMITS:
        if match := pattern.fullmatch(fold(text)):
            return LabValue(match[match.lastindex] if match.lastindex else "", side, bool(flags))
    return LabValue(text, 0, True) if flags and re.match(r"[-.,]?\d", text) else None


def find_pressures(table: Table) -> list[str]:
    """The columns of cells such as 120/80. Dates, genotypes and visual acuities have other ranges."""
    found = []
    for name, column in zip(table.names, table.columns, strict=True):
        if not is_text(column):
            continue
        cells = as_text(column[:5000])
        pairs = pc.extract_regex(cells, _PRESSURE).drop_null()
        if len(pairs) and len(pairs) >= 0.8 * pc.sum(pc.match_substring_regex(cells, r"\d")).as_py():
            high, low = (pairs.field(part).cast(pa.int64()).to_numpy() for part in PRESSURE_PARTS)
            if 60 <= np.median(high) <= 250 and 30 <= np.median(low) <= 150 and np.mean(high > low) > 0.8:
                found.append(name)
    return found


def split_pressures(table: Table, pressures: Collection[str]) -> Table:
    """The table with "bp (systolic)" and "bp (diastolic)" in place of each column "bp" among `pressures`."""
    names: list[str] = []
    columns: list[Any] = []
    sources = {table.match(name): name for name in pressures}
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if index not in sources:
            names.append(name)
            columns.append(column)
            continue
        cells = as_text(column)
        pairs = pc.extract_regex(cells, _PRESSURE)
        # A lone number could be either part, so it becomes a stray word, which is reported.
        others = pc.replace_substring_regex(cells, r"^\s*([\d.,]+)\s*$", r"\1/?")
        for part in PRESSURE_PARTS:
            names.append(f"{sources[index]} ({part})")
            columns.append(pc.if_else(pairs.is_valid(), pairs.field(part), others))
    return replace(table, names=names, columns=columns)
