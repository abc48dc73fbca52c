"""Several files as one table: those with the same columns are stacked, and others are joined on the ID."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cstg.config.table import FileSettings
from cstg.data.frames import cell_text
from cstg.data.groups import label_key
from cstg.data.sources import natural_order
from cstg.data.spelling import ALWAYS_MISSING, fold, tidy
from cstg.data.table import Table, as_text, make_table, name_key
from cstg.errors import InputError
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote


def combine(tables: list[Table], settings: FileSettings) -> Table:
    alike: dict[tuple[str, ...], list[Table]] = {}
    for table in tables:
        alike.setdefault(tuple(sorted(map(name_key, table.names))), []).append(table)
    stacked = [parts[0] if len(parts) == 1 else _stack(parts) for parts in alike.values()]
    if len(stacked) == 1:
        return stacked[0]
    first, second = (parts[0] for parts in list(alike.values())[:2])
    odd = [n for a, b in ((first, second), (second, first)) for n in a.names if b.match(n) is None]
    shared = [name for name in first.names if all(table.match(name) is not None for table in stacked)]
    if settings.id is None:
        raise InputError(
            f"{first.label} and {second.label} have different columns ({listing(odd, 4)}), so they cannot be "
            "stacked, and rows are never matched by position. To join them, give --id with the column that "
            "identifies a row" + (f", such as {quote(shared[0])}." if shared else " in every file.")
        )
    return _join(stacked, settings.id, may_repeat=len(settings.text_columns) > 1)


def _merged(table: Table, parts: list[Table]) -> Table:
    """`table`, with what was learned in reading each of its parts."""
    marks = {part.decimal for part in parts if part.decimal}
    return replace(
        table,
        decimal=min(marks) if len(marks) == 1 else None,
        point_in_doubt=len(marks) > 1 or any(part.point_in_doubt for part in parts),
        categorical={name for part in parts for name in part.categorical},
        files=[file for part in parts for file in part.files],
    )


def _label(tables: list[Table]) -> str:
    others = len(tables) - 1
    return f"{tables[0].label} and " + (tables[1].label if others == 1 else count(others, "other file"))


def _stack(parts: list[Table]) -> Table:
    first = parts[0]
    columns = []
    for position, name in enumerate(first.names):
        pieces = [
            part.columns[position if part.names == first.names else _place(part, name)] for part in parts
        ]
        pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
        if len({piece.type for piece in pieces}) > 1:
            numeric = all(pa.types.is_floating(p.type) or pa.types.is_integer(p.type) for p in pieces)
            pieces = [piece.cast(pa.float64(), safe=False) if numeric else _text(piece) for piece in pieces]
        columns.append(
            pa.chunked_array([chunk for piece in pieces for chunk in getattr(piece, "chunks", [piece])])
        )
    findings = list({(f.code, f.severity): f for part in reversed(parts) for f in part.findings}.values())
    return _merged(replace(first, label=_label(parts), columns=columns, findings=findings), parts)


def _place(table: Table, name: str) -> int:
    index = table.match(name)
    return table.find(name) if index is None else index


def _text(column: Any) -> Any:
    if not pa.types.is_floating(column.type):
        return as_text(column)
    return pa.array(
        [None if cell is None else cell_text(cell) for cell in column.to_pylist()], pa.large_string()
    )


def _join(tables: list[Table], id_name: str, may_repeat: bool) -> Table:
    places = [table.find(id_name) for table in tables]
    texts = [
        as_text(table.columns[place]).fill_null("").to_pylist()
        for table, place in zip(tables, places, strict=True)
    ]
    keys = _keys(texts)
    repeating = [k for k, ids in enumerate(keys) if len(set(ids) - {""}) < len(ids) - ids.count("")]
    if len(repeating) > may_repeat:
        culprit = repeating[-1]
        example, times = Counter(key for key in keys[culprit] if key).most_common(1)[0]
        raise InputError(
            f"{quote(id_name)} is not unique in {tables[culprit].label}: "
            f"{quote(texts[culprit][keys[culprit].index(example)])} is repeated in {times:,} rows. "
            "Remove the duplicates. If one file has several rows for each subject on purpose, add --group."
        )
    common = set.intersection(*map(set, keys)) - {""}
    if not common:
        examples = ", ".join(f"{listing(ids[:1])} in {t.label}" for t, ids in zip(tables, texts, strict=True))
        raise InputError(f"No value of {quote(id_name)} is in every file (it is {examples}). Check --id.")
    matched = [[key for key in ids if key in common] for ids in keys]
    order = matched[repeating[0] if repeating else 0]
    if not repeating and any(other != order for other in matched):
        # No file's order has a better claim than another's, and the result should not depend on it.
        order = sorted(order, key=natural_order)

    names, columns, findings = [], [], [finding for table in tables for finding in table.findings]
    for number, (table, ids) in enumerate(zip(tables, keys, strict=True)):
        row_of = {key: row for row, key in enumerate(ids)}
        rows = (
            [r for r, key in enumerate(ids) if key in common]
            if number in repeating
            else [row_of[k] for k in order]
        )
        taken = pa.array(np.array(rows))
        for place, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
            if number == 0 or place != places[number]:
                names.append("" if name in table.unnamed else name)
                columns.append(column.take(taken))
        if lost := [text for text, key in zip(texts[number], ids, strict=True) if key not in common]:
            message = (
                f"{count(len(lost), 'unmatched row')} of {table.label} cannot be used, as their "
                f"{quote(id_name)} is not in every file: {listing(lost, 5)}."
            )
            findings.append(Finding("unmatched_rows", "warning", message))
        table.files[0]["unmatched_rows"] = len(lost)
    joined = make_table(_label(tables), names, columns, has_header=tables[0].has_header)
    joined.findings[:0] = findings
    return _merged(joined, tables)


def _keys(texts: list[list[str]]) -> list[list[str]]:
    """IDs in the loosest spelling that still keeps apart those of each file. A missing one is empty."""
    spellings: tuple[Callable[[str], str], ...] = (label_key, fold, tidy)
    exact = [["" if fold(text) in ALWAYS_MISSING else tidy(text) for text in ids] for ids in texts]
    for spell in spellings:
        keys = [list(map(spell, ids)) for ids in exact]
        if all(len(set(loose)) == len(set(ids)) for loose, ids in zip(keys, exact, strict=True)):
            break
    return keys
