"""A long table, with a row for each ID and feature, as a table with a row for each ID."""

from typing import Any

import numpy as np
import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.combine import by_columns, stack
from cstg.io.long import count_pairs, factorize, within
from cstg.io.table import Table, as_text, check_size, make_table
from cstg.io.text import label_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote


class NotLongError(InputError):
    """No table has either of the columns that `names_from` and `values_from` name."""


def spread_long(tables: list[Table], settings: FileSettings) -> list[Table]:
    """Spread the long tables among `tables`.

    Parameters
    ----------
    tables
        One for each file. Long ones with the same columns, such as plates or panels, are stacked first.
    settings
        A table is long if it has the columns `names_from` and `values_from`. `id` names its samples.

    Returns
    -------
    Tables with a row for each ID.
    """
    if settings.names_from is None or settings.values_from is None:
        return tables
    wanted = (settings.names_from, settings.values_from)
    nearest = max(tables, key=lambda table: sum(table.match(name) is not None for name in wanted))
    if all(nearest.match(name) is None for name in wanted):
        raise NotLongError(
            f"{nearest.label} has neither the column {quote(wanted[0])} of --names-from nor {quote(wanted[1])} of "
            f"--values-from. Its columns are {listing(nearest.names, 15)}."
        )
    if settings.id is None:
        raise InputError("A long table needs --id with the column that names the sample.")
    if len({nearest.find(name) for name in (settings.id, *wanted)}) < 3:
        raise InputError("--id, --names-from and --values-from must name three different columns.")
    result = []
    for same in by_columns(tables):
        is_long = all(same[0].match(name) is not None for name in wanted)
        result += [_spread(stack(same), settings.id, wanted, tables, settings)] if is_long else same
    return result


def _spread(
    long: Table, id_name: str, wanted: tuple[str, str], tables: list[Table], settings: FileSettings
) -> Table:
    """One long table, with the columns that describe a sample and then one for each feature."""
    id_index, name_index, value_index = map(long.find, (id_name, *wanted))
    samples, ids = factorize(long.columns[id_index])
    features, names = factorize(long.shown(name_index))
    if not ids or not names:
        raise InputError(
            f"{quote(wanted[0] if ids else id_name)} is empty in {long.label}. Choose another column."
        )
    check_size(f"Spread, {long.label}", len(ids), len(names), settings)
    placed = (samples >= 0) & (features >= 0)
    # Controls have no target, and recur on every plate under one ID.
    matters = _have_target(ids, id_name, tables, settings)

    value_rows, clashes = within(
        long.columns[value_index], np.where(placed, features * len(ids) + samples, -1)
    )
    if len(clashes := clashes[matters[samples[clashes]]]):
        row = clashes[0]
        other = value_rows[features[row] * len(ids) + samples[row]]
        raise InputError(
            f"In {long.label}, {quote(ids[samples[row]])} has more than one value for {quote(names[features[row]])}: "
            f"{_cells(long, value_index, row, other)}. {_how_to_part(long, samples, features, matters)}"
        )
    value_rows = np.pad(value_rows, (0, len(names) * len(ids) - len(value_rows)), constant_values=-1)
    values = _take(long.columns[value_index], value_rows)

    kept, left_out = {}, []
    needed = {long.match(name) for name in settings.named_columns}
    for index, name in enumerate(long.names):
        if index in (name_index, value_index):
            continue
        rows, clashes = within(long.columns[index], samples)
        if not len(clashes := clashes[matters[samples[clashes]]]):
            # Where no row has a value, the cell still says how it is missing, or that NA is a level.
            kept[name] = _take(long.columns[index], np.where(rows < 0, _last_rows(samples), rows))
        elif index in needed:
            row = clashes[0]
            raise InputError(
                f"In {long.label}, the rows of {quote(ids[samples[row]])} differ in {quote(name)}: "
                f"{_cells(long, index, row, rows[samples[row]])}. Correct that, or give an --id that names one sample."
            )
        else:
            left_out.append(name)

    columns = [values.slice(position * len(ids), len(ids)) for position in range(len(names))]
    header = ["" if name in long.unnamed else name for name in kept]
    wide = make_table(long.label, [*header, *names], [*kept.values(), *columns])
    wide.decimal, wide.point_in_doubt = long.decimal, long.point_in_doubt
    wide.categorical = long.categorical.intersection(kept)
    wide.labels = {name: labels for name, labels in long.labels.items() if name in kept}
    wide.files = [{**file, "spread": True} for file in long.files]
    message = f"{long.label} is spread to {count(len(ids), 'row')}, with {count(len(names), 'feature')} "
    message += f"named in {quote(long.names[name_index])}."
    if left_out:
        message += f" Left out, as they differ among the rows of one ID: {listing(left_out)}."
    if not placed.all():
        message += f" Not used: {count(int((~placed).sum()), 'row')} without an ID or a name."
    wide.findings += [*long.findings, Finding("spread", "info", message)]
    return wide


def _have_target(ids: list[str], id_name: str, tables: list[Table], settings: FileSettings) -> np.ndarray:
    """(ids,) which of them have a target in some table. All do, if no table has that column."""
    known: set[str] = set()
    for table in tables:
        target, index = next(map(table.match, settings.study_columns), None), table.id_column(id_name)
        if target is not None and index is not None:
            codes, texts = factorize(table.columns[index])
            rows = within(table.columns[target], codes)[0]
            known.update(label_key(texts[code]) for code in np.flatnonzero(rows >= 0))
    return np.array([not known or label_key(text) in known for text in ids])


def _last_rows(groups: np.ndarray) -> np.ndarray:
    """The last row of each group."""
    return within(pa.array(groups), groups)[0]


def _take(column: Any, rows: np.ndarray) -> Any:
    """One array of these `rows`, in which -1 is missing."""
    taken = column.take(pa.array(rows, mask=rows < 0))
    return taken.combine_chunks() if isinstance(taken, pa.ChunkedArray) else taken


def _cells(table: Table, index: int, *rows: int) -> str:
    """Some cells of a column, for a message."""
    return " and ".join(map(quote, as_text(table.columns[index].take(list(rows))).to_pylist()))


def _how_to_part(long: Table, samples: np.ndarray, features: np.ndarray, matters: np.ndarray) -> str:
    """Advice on repeated pairs. Olink has IL6 on several panels, each time under another OlinkID."""
    samples = np.where(matters[samples], samples, -1)
    rows = np.count_nonzero((samples >= 0) & (features >= 0))
    for name, column in zip(long.names, long.columns, strict=True):
        codes, texts = factorize(column)
        for option, own, other in (("--names-from", features, samples), ("--id", samples, features)):
            is_finer = len(texts) <= rows / 3 and count_pairs(codes, own) <= len(texts)
            if is_finer and count_pairs(codes, other) == rows:
                return f"Give {option} {quote(name)}, which tells them apart."
    return "Keep one of them or their mean. If they are of different visits, give an --id for each visit."
