"""Several files as one table: those with the same columns are stacked, and others are joined on the ID."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cstg.config.table import FileSettings
from cstg.errors import InputError
from cstg.io.frames import cell_text
from cstg.io.table import Table, as_text, is_numeric, make_table
from cstg.io.text import ALWAYS_MISSING, fold, label_key, name_key, natural_order, tidy
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote


def combine(tables: list[Table], settings: FileSettings) -> Table:
    """Make one table of several.

    Parameters
    ----------
    tables
        One for each file.
    settings
        `id` names the column to join on. With a group, one table may have several rows for an ID.

    Returns
    -------
    The tables with the same columns stacked, and those stacks joined on the IDs that all of them have.
    """
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(tuple(sorted(map(name_key, table.names))), []).append(table)
    stacks = [_stack(parts) for parts in alike.values()]
    if len(stacks) == 1:
        return stacks[0]
    if settings.id is not None:
        return _join(stacks, settings.id, may_repeat=len(settings.text_columns) > 1)
    first, second = stacks[:2]
    odd = [name for name in first.names + second.names if None in (first.match(name), second.match(name))]
    shared = [name for name in first.names if all(table.match(name) is not None for table in stacks)]
    raise InputError(
        f"{first.label} and {second.label} have different columns ({listing(odd, 4)}), so they cannot be "
        "stacked, and rows are never matched by position. To join them, give --id with the column that "
        "identifies a row" + (f", such as {quote(shared[0])}." if shared else " in every file.")
    )


def _merged(table: Table, parts: list[Table]) -> Table:
    """`table`, with what was learned in reading each of its parts."""
    marks = {part.decimal for part in parts if part.decimal}
    table.decimal = min(marks) if len(marks) == 1 else None
    table.point_in_doubt = len(marks) > 1 or any(part.point_in_doubt for part in parts)
    table.categorical = {name for part in parts for name in part.categorical}
    table.files = [file for part in parts for file in part.files]
    return table


def _label(tables: list[Table]) -> str:
    """A name for several tables together."""
    others = len(tables) - 1
    return f"{tables[0].label} and " + (tables[1].label if others == 1 else count(others, "other file"))


def _stack(parts: list[Table]) -> Table:
    """The rows of tables that have the same columns, in any order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    columns = []
    for name in first.names:
        pieces = [part.column(name) for part in parts]
        columns.append(_concatenate([piece for piece in pieces if len(piece)] or pieces[:1]))
    # One finding of each kind speaks for all the parts.
    findings = {(one.code, one.severity): one for part in reversed(parts) for one in part.findings}
    return _merged(replace(first, label=_label(parts), columns=columns, findings=[*findings.values()]), parts)


def _concatenate(pieces: list[Any]) -> Any:
    """One column of several. Unless they are all numbers or all of one type, it is text."""
    if len({piece.type for piece in pieces}) > 1:
        numeric = all(map(is_numeric, pieces))
        pieces = [piece.cast(pa.float64(), safe=False) if numeric else _text(piece) for piece in pieces]
    return pa.chunked_array([chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])])


def _text(column: Any) -> Any:
    """A column as text in which no decimal point can pass for a thousands mark."""
    if not pa.types.is_floating(column.type):
        return as_text(column)
    cells = [None if cell is None else cell_text(cell) for cell in column.to_pylist()]
    return pa.array(cells, pa.large_string())


def _join(tables: list[Table], id_name: str, may_repeat: bool) -> Table:
    """The columns of all tables, for the IDs that all of them have."""
    ids = [as_text(table.columns[table.find(id_name)]).fill_null("").to_pylist() for table in tables]
    keys = _keys(ids)
    repeating = [number for number, own in enumerate(keys) if len(set(own) - {""}) < len(own) - own.count("")]
    if len(repeating) > may_repeat:
        last = repeating[-1]
        example, times = Counter(filter(None, keys[last])).most_common(1)[0]
        raise InputError(
            f"{quote(id_name)} is not unique in {tables[last].label}: "
            f"{quote(ids[last][keys[last].index(example)])} is repeated in {times:,} rows. "
            "Remove the duplicates. If one file has several rows for each subject on purpose, add --group."
        )
    common = set.intersection(*map(set, keys)) - {""}
    if not common:
        examples = ", ".join(f"{listing(own[:1])} in {t.label}" for t, own in zip(tables, ids, strict=True))
        raise InputError(f"No value of {quote(id_name)} is in every file (it is {examples}). Check --id.")
    matched = [[key for key in own if key in common] for own in keys]
    order = matched[repeating[0] if repeating else 0]
    if not repeating and any(other != order for other in matched):
        # No file's order has a better claim than another's, and the result should not depend on it.
        order = sorted(order, key=natural_order)

    names, columns = [], []
    findings = [finding for table in tables for finding in table.findings]
    for number, table in enumerate(tables):
        found = np.array([key in common for key in keys[number]])
        row_of = {key: row for row, key in enumerate(keys[number])}
        rows = pa.array(np.flatnonzero(found) if number in repeating else [row_of[key] for key in order])
        id_column = table.find(id_name)
        for index, name in enumerate(table.names):
            if number == 0 or index != id_column:
                names.append("" if name in table.unnamed else name)
                columns.append(table.columns[index].take(rows))
        unmatched = [ids[number][row] for row in np.flatnonzero(~found)]
        table.files[0]["unmatched_rows"] = len(unmatched)
        if unmatched:
            problem = f"{count(len(unmatched), 'unmatched row')} of {table.label} cannot be used"
            message = f"{problem}, as their {quote(id_name)} is not in every file: {listing(unmatched, 5)}."
            findings.append(Finding("unmatched_rows", "warning", message))
    joined = make_table(_label(tables), names, columns, tables[0].has_header)
    joined.findings[:0] = findings
    return _merged(joined, tables)


def _keys(ids: list[list[str]]) -> list[list[str]]:
    """IDs in the loosest spelling that still keeps apart those of each file. A missing one is empty."""
    exact = [["" if fold(text) in ALWAYS_MISSING else tidy(text) for text in own] for own in ids]
    for respell in (label_key, fold):
        keys = [list(map(respell, own)) for own in exact]
        if all(len(set(loose)) == len(set(own)) for loose, own in zip(keys, exact, strict=True)):
            return keys
    return exact
