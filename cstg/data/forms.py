"""Exports in which a subject's forms lie on rows of their own, as REDCap writes repeating forms and events."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.config import TableSettings
from cstg.data.cells import distinct_texts
from cstg.data.nonfeatures import names_id, names_subject
from cstg.io.table import Table, as_text, is_text
from cstg.io.text import name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

_MARKERS = {
    "Event Name": "redcap_event_name",
    "Repeat Instrument": "redcap_repeat_instrument",
    "Repeat Instance": "redcap_repeat_instance",
}
MARKER_NAMES = (*_MARKERS, *_MARKERS.values())
_BLANKS = ("", "NA", "N/A", "NaN", "nan", "NULL", "null", ".", "?")


@dataclass(frozen=True)
class Forms:
    """The `columns` that are copied to the other rows of each `subject`."""

    subject: str
    columns: tuple[str, ...]


def merge_forms(table: Table, settings: TableSettings) -> tuple[Table, Forms | None]:
    """Give the rows that have a target the values of their subject's other forms.

    A table has forms if it has REDCap's columns for events or repeats, or if most subjects start with
    a row that lacks the target. The target itself is never copied.

    Parameters
    ----------
    table
        The table as it was read.
    settings
        Name the target and, in a table without REDCap's columns, the subject.

    Returns
    -------
    The table without the kinds of row that never have a target, and what was copied.
    """
    subject, target = _subject(table, settings), table.match(settings.target)
    if subject is None or target is None:
        return table, None
    has_target = _filled(table.columns[target])
    markers = _markers(table)
    is_export = bool(markers)
    if not has_target.any() or (has_target.all() and not is_export):
        return table, None
    kinds = _kinds(table, subject)
    if not is_export and has_target[kinds == 0].mean() > 0.5:
        return table, None
    others = [name for index, name in enumerate(table.names) if index != target and index not in markers]
    merged, copied = copy_to_rows(table, Forms(subject, tuple(others)), has_target)
    findings = list(table.findings)
    dropped = set(map(name_key, settings.drop))
    lost = [
        name for name in others if name_key(name) not in dropped and _is_lost(merged.column(name), has_target)
    ]
    if lost and (is_export or copied):
        message = (
            f"These columns are filled only on rows without a target, several times for a subject or later, so "
            f"they cannot be used: {listing(lost)}. Summarise them on the target's rows, or --drop them."
        )
        findings.append(Finding("forms_not_merged", "warning", message))
    if not (is_export or copied):
        return table, None
    wanted = np.isin(kinds, kinds[has_target])
    if copied:
        message = f"Values are copied to the other rows of each {quote(subject)}: {listing(copied)}."
        unused = f" The {count(int((~wanted).sum()), 'row')} of forms without the target are not counted."
        findings.append(Finding("forms_merged", "info", message + ("" if wanted.all() else unused)))
    columns = [column.filter(pa.array(wanted)) for column in merged.columns]
    return replace(merged, columns=columns, findings=findings), Forms(subject, copied) if copied else None


def copy_to_rows(
    table: Table, forms: Forms, wanted: np.ndarray | None = None
) -> tuple[Table, tuple[str, ...]]:
    """Fill each of `forms.columns` on the kinds of row that never have it.

    The value is the subject's only one in the same event, or else its only one, if that is earlier.

    Parameters
    ----------
    table
        A table with the column `forms.subject`. Columns that it lacks are skipped.
    forms
        The columns to fill.
    wanted
        (n,) the rows to fill, if not all.

    Returns
    -------
    The filled table, and the columns that gained values.
    """
    rows = np.arange(table.rows)
    kinds = _kinds(table, forms.subject)
    subject = table.column(forms.subject)
    events = [table.columns[index] for index in _markers(table, "Event Name")]
    owners = [_codes([subject, *events])] * bool(events) + [_codes([subject])]
    # Repeats may be listed after all events, so a row is as early as its event's first row.
    time = np.unique_all(owners[0]).indices[owners[0]] if events else rows
    wanted = _filled(subject) & (True if wanted is None else wanted)
    columns, copied = list(table.columns), []
    for name in forms.columns:
        if (index := table.match(name)) is None:
            continue
        filled = _filled(columns[index])
        lacking = wanted & ~np.isin(kinds, kinds[filled])
        source = rows.copy()
        for owner in owners if lacking.any() else ():
            if np.bincount(owner[filled]).max(initial=0) == 1:
                donor = np.full(table.rows, -1)
                donor[owner[filled]] = rows[filled]
                takes = lacking & (donor[owner] >= 0) & (time[donor[owner]] <= time)
                source[takes] = donor[owner[takes]]
        if (source != rows).any():
            columns[index] = columns[index].take(source)
            copied.append(name)
    return replace(table, columns=columns), tuple(copied)


def _markers(table: Table, *kinds: str) -> list[int]:
    """The positions of REDCap's columns, under their raw names or their labels."""
    wanted = {name for kind in kinds or _MARKERS for name in (kind, _MARKERS[kind])}
    return [index for index, name in enumerate(table.names[:10]) if name in wanted or name.lower() in wanted]


def _subject(table: Table, settings: TableSettings) -> str | None:
    """The column that names the subject. REDCap puts it just before its own."""
    if (markers := _markers(table)) and markers[0] > 0:
        return table.names[markers[0] - 1]
    first = [name for name in table.names[:1] if names_id(name) or names_subject(name)]
    return next(
        (name for name in [*settings.text_columns[::-1], *first] if table.match(name) is not None), None
    )


def _kinds(table: Table, subject: str) -> np.ndarray:
    """(n,) a code for each row's event and form. Without such columns, 0 is a subject's first row."""
    if columns := [table.columns[index] for index in _markers(table, "Event Name", "Repeat Instrument")]:
        return _codes(columns)
    kinds = np.ones(table.rows, np.int64)
    kinds[np.unique_all(_codes([table.column(subject)])).indices] = 0
    return kinds


def _codes(columns: Iterable[Any]) -> np.ndarray:
    """(n,) a code for each combination of values."""
    codes = np.column_stack([distinct_texts(column)[1] for column in columns])
    return np.unique(codes, axis=0, return_inverse=True)[1]


def _filled(column: Any) -> np.ndarray:
    """(n,) which cells hold a value."""
    blank = column.is_null(nan_is_null=True)
    if is_text(column):
        blank = pc.or_(
            blank, pc.is_in(pc.utf8_trim_whitespace(as_text(column)), pa.array(_BLANKS, pa.large_string()))
        )
    return ~blank.to_numpy(zero_copy_only=False)


def _is_lost(column: Any, has_target: np.ndarray) -> bool:
    """Whether a column has values, but none on a row with a target."""
    filled = _filled(column)
    return bool(filled.any() and not filled[has_target].any())
