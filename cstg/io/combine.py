"""Several files as one table: those with the same columns are stacked, and others are joined on the ID."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.frames import unambiguous_text
from cstg.io.layers import name_layers, separate_layers
from cstg.io.long import refuse_long
from cstg.io.numerals import value_key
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
    The parts of each table or layer stacked, and those stacks joined on the IDs that all of them have.
    """
    tables = [_with_id(table, settings.id) if settings.id else table for table in tables]
    stacks = [stack(parts) for same in by_columns(tables) for parts in separate_layers(same, settings)]
    if len(stacks) == 1:
        return stacks[0]
    if settings.id is not None:
        return _join(stacks, settings.id, settings)
    first, second = stacks[:2]
    odd = [name for name in first.names + second.names if None in (first.match(name), second.match(name))]
    shared = [name for name in first.names if all(table.match(name) is not None for table in stacks)]
    raise InputError(
        f"{first.label} and {second.label} have different columns ({listing(odd, 4)}), so they cannot be "
        "stacked, and rows are never matched by position. To join them, give --id with the column that "
        "identifies a row" + (f", such as {quote(shared[0])}." if shared else " in every file.")
    )


def by_columns(tables: list[Table]) -> list[list[Table]]:
    """The tables in sets that have the same columns, in any order."""
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(tuple(sorted(map(name_key, table.names))), []).append(table)
    return list(alike.values())


def _with_id(table: Table, id_name: str) -> Table:
    """The table, in which an unnamed column of row labels is called `id_name` if no other is."""
    index = table.id_column(id_name)
    if index is None or table.match(id_name) is not None:
        return table
    names = [*table.names[:index], tidy(id_name), *table.names[index + 1 :]]
    message = f"{table.label} has no column {quote(id_name)}, so its unnamed column of row labels is the ID."
    findings = [*table.findings, Finding("id_unnamed", "info", message)]
    return replace(table, names=names, unnamed=table.unnamed - {table.names[index]}, findings=findings)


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


def stack(parts: list[Table]) -> Table:
    """The rows of tables that have the same columns, in any order."""
    first = parts[0]
    if len(parts) == 1:
        return first
    columns, labels = [], {}
    for name in first.names:
        pieces, labels[name] = _in_one_coding(parts, name)
        columns.append(concatenate([piece for piece in pieces if len(piece)] or pieces[:1]))
    # One finding of each kind speaks for all the parts.
    findings = {(one.code, one.severity): one for part in reversed(parts) for one in part.findings}
    labels = {name: own for name, own in labels.items() if own}
    stacked = replace(
        first, label=_label(parts), columns=columns, labels=labels, findings=[*findings.values()]
    )
    return _merged(stacked, parts)


def _in_one_coding(parts: list[Table], name: str) -> tuple[list[Any], dict[str, str]]:
    """Each part's column `name`, and their value labels. Where the parts' codes disagree, the labels replace them."""
    places = [(part, part.match(name) or 0) for part in parts]
    pieces = [part.columns[index] for part, index in places]
    pairs = [pair for part, index in places for pair in part.labels.get(part.names[index], {}).items()]
    keys = {(code, value_key(label)) for code, label in pairs}
    one_to_one = len(keys) == len(dict(keys)) == len({label for _, label in keys})
    if not pairs or (one_to_one and len(set(map(is_numeric, pieces))) == 1):
        return pieces, dict(reversed(pairs))
    return [part.shown(index) for part, index in places], {}


def concatenate(pieces: Sequence[Any]) -> Any:
    """One column of several. Unless they are all numbers or all of one type, it is text."""
    if len({piece.type for piece in pieces}) > 1:
        numeric = all(map(is_numeric, pieces))
        pieces = [
            piece.cast(pa.float64(), safe=False) if numeric else unambiguous_text(piece) for piece in pieces
        ]
    return pa.chunked_array([chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])])


def _join(tables: list[Table], id_name: str, settings: FileSettings) -> Table:
    """The columns of all tables, for the IDs that all of them have."""
    ids = [as_text(table.columns[table.find(id_name)]).fill_null("").to_pylist() for table in tables]
    keys = _keys(ids)
    repeating = [number for number, own in enumerate(keys) if len(set(own) - {""}) < len(own) - own.count("")]
    has_group = len(settings.text_columns) > 1
    if len(repeating) > has_group:
        last = repeating[-1]
        refuse_long(tables[last], settings)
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

    aligned = []
    for number, table in enumerate(tables):
        found = np.array([key in common for key in keys[number]])
        row_of = {key: row for row, key in enumerate(keys[number])}
        rows = pa.array(np.flatnonzero(found) if number in repeating else [row_of[key] for key in order])
        unmatched = [ids[number][row] for row in np.flatnonzero(~found)]
        table.files[0]["unmatched_rows"] = len(unmatched)
        if unmatched:
            problem = f"{count(len(unmatched), 'unmatched row')} of {table.label} cannot be used"
            message = f"{problem}, as their {quote(id_name)} is not in every file: {listing(unmatched, 5)}."
            table.findings.append(Finding("unmatched_rows", "warning", message))
        aligned.append(replace(table, columns=[column.take(rows) for column in table.columns]))
    return _side_by_side(name_layers(aligned, settings), id_name)


def _side_by_side(tables: list[Table], id_name: str) -> Table:
    """The columns of tables that have the same rows, with the ID once."""
    names, columns = [], []
    for table in tables:
        repeated_id = None if table is tables[0] else table.find(id_name)
        for index, name in enumerate(table.names):
            if index != repeated_id:
                names.append("" if name in table.unnamed else name)
                columns.append(table.columns[index])
    joined = make_table(_label(tables), names, columns, tables[0].has_header)
    # A column may have been renamed for sharing its name.
    labels = {id(table.column(name)): own for table in tables for name, own in table.labels.items()}
    named = zip(joined.names, map(id, joined.columns), strict=True)
    joined.labels = {name: labels[column] for name, column in named if column in labels}
    joined.findings[:0] = [finding for table in tables for finding in table.findings]
    return _merged(joined, tables)


def _keys(ids: list[list[str]]) -> list[list[str]]:
    """IDs in the loosest spelling that still keeps apart those of each file. A missing one is empty."""
    exact = [["" if fold(text) in ALWAYS_MISSING else tidy(text) for text in own] for own in ids]
    for respell in (label_key, fold):
        keys = [list(map(respell, own)) for own in exact]
        if all(len(set(loose)) == len(set(own)) for loose, own in zip(keys, exact, strict=True)):
            return keys
    return exact
