"""From a table to a Dataset: choose the rows, type the columns, encode them and look for trouble."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from cstg.config import TableSettings
from cstg.data.account import Account
from cstg.data.cells import Cells, Levels, Numbers, Rules, read_cells, read_labels
from cstg.data.checks import check
from cstg.data.contexts import given_values, reference_contexts
from cstg.data.dataset import Dataset, digest
from cstg.data.encoders import MOST_CONTEXTS, context_encoder, feature_encoder, has_few_values
from cstg.data.frames import from_frame
from cstg.data.groups import read_groups
from cstg.data.numerals import readings
from cstg.data.read import read_table
from cstg.data.roles import Roles, emptiness, given_roles, guess_role, names_id, names_subject
from cstg.data.schema import CONTEXT_BOUND, Encoder, Schema, side_by_side
from cstg.data.table import Table, check_size
from cstg.data.target import read_target
from cstg.errors import InputError
from cstg.messages.phrases import count, listing, quote

MIN_ROWS = 10


def load_dataset(settings: TableSettings, source: Any = None) -> Dataset:
    """The dataset in the files of `settings.data`, or in the DataFrame `source` if one is given."""
    if source is not None:
        return build_dataset(source, settings)
    dataset = _build(read_table(settings), settings, trusted=False)
    pa.default_memory_pool().release_unused()
    return dataset


def build_dataset(frame: Any, settings: TableSettings, *, trusted: bool = False) -> Dataset:
    """The dataset in a DataFrame. If `trusted`, every column is a feature and nothing is remarked on."""
    table = from_frame(frame, settings.named_columns)
    check_size("The data frame", table.rows, len(table.names), settings)
    return _build(table, settings, trusted=trusted)


def _build(table: Table, settings: TableSettings, *, trusted: bool) -> Dataset:
    roles = given_roles(table, settings)
    account = Account(table, roles)
    name = table.names[roles.target]
    outcome, *context = (_read_given(table, roles, index) for index in (roles.target, *roles.context))
    rows = _usable_rows(table, roles, outcome, context, 2 if trusted else MIN_ROWS)
    account.dropped(outcome, context)
    n = table.rows if rows is None else len(rows)
    target = read_target(name, outcome.take(rows), settings, trusted=trusted)
    account.target(outcome, target)

    given = given_values(settings.reference_contexts, [table.names[index] for index in roles.context])
    context_encoders = []
    for position, index in enumerate(roles.context):
        wanted = [values[position] for values in given]
        cells = _context_cells(table, roles, index, context[position].take(rows), wanted, settings, trusted)
        context_encoders.append(
            context_encoder(table.names[index], cells, wanted, roles.rules(index).missing)
        )
        account.context(index, context[position], cells, context_encoders[-1])
        context[position] = cells
    z = side_by_side([e.encode(c, CONTEXT_BOUND) for e, c in zip(context_encoders, context, strict=True)], n)
    contexts, remarks = reference_contexts(context_encoders, context, n, given, settings.extend_contexts)

    groups = None
    if roles.group is not None:
        column = table.columns[roles.group]
        column = column if rows is None else column.take(rows)
        groups, more = read_groups(
            table.names[roles.group], column, roles.rules(roles.group).missing, trusted
        )
        remarks += more
    elif not trusted:
        for index, label in enumerate(table.names):
            if index == roles.id or (index in roles.drop and names_subject(label)):
                account.identifier(index, read_labels(table.columns[index], Rules(case_sensitive=True)))

    encoders, x = _features(table, roles, rows, settings, account, trusted)
    schema = Schema(
        name, target.task, target.classes, tuple(encoders), tuple(context_encoders), roles.shared.decimal
    )
    dataset = Dataset(
        x=x,
        feature_of=np.repeat(np.arange(len(encoders), dtype=np.int32), [e.width for e in encoders]),
        features=schema.features,
        columns=tuple(column for encoder in encoders for column in encoder.columns),
        z=z,
        y=target.y,
        task=target.task,
        classes=target.classes,
        groups=groups,
        contexts=contexts,
        schema=schema,
        digest=digest(schema, x, z, target.y, groups),
        account=account.as_dict(),
    )
    if trusted:
        return dataset
    findings = [*check(dataset), *table.findings, *account.findings(), *target.findings, *remarks]
    findings.sort(key=lambda finding: ("error", "warning", "info").index(finding.severity))
    return replace(dataset, findings=tuple(findings))


def _read_given(table: Table, roles: Roles, index: int) -> Cells:
    """The target or a context, whose values appear in results and so must be the user's own."""
    column = table.columns[index]
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # 2.3, not 2.2999999523
    return _read(table.names[index], column, roles, index)


def _read(name: str, column: Any, roles: Roles, index: int) -> Cells:
    cells = read_cells(name, column, roles.rules(index))
    if roles.kinds.get(index) == "numeric":
        if isinstance(cells, Numbers) and (len(cells.present) or not cells.strays):
            return cells
        held = cells.strays if isinstance(cells, Numbers) else cells.names
        option = "--task regression" if index == roles.target else "--numeric"
        raise InputError(
            f"Column {quote(name)} holds no numbers, only {listing(held, 4)}. Leave out {option}."
        )
    return cells


def _usable_rows(
    table: Table, roles: Roles, outcome: Cells, context: list[Cells], fewest: int
) -> np.ndarray | None:
    """The rows that have a target and a context, or None if all have."""
    unusable = np.logical_or.reduce([cells.absent for cells in (outcome, *context)])
    left = int(np.count_nonzero(~unusable))
    if left < fewest:
        gaps = [
            f"{quote(table.names[index])} is missing in {count(int(cells.absent.sum()), 'row')}"
            for index, cells in zip((roles.target, *roles.context), (outcome, *context), strict=True)
            if cells.absent.any()
        ]
        raise InputError(
            f"There are too few rows in {table.label}: {left} can be used, and an audit needs at least "
            f"{fewest}. "
            + (f"{' and '.join(gaps)}. Check those columns and --missing." if gaps else "Add more rows.")
        )
    return np.flatnonzero(~unusable) if left < table.rows else None


def _context_cells(
    table: Table,
    roles: Roles,
    index: int,
    cells: Cells,
    wanted: list[Any],
    settings: TableSettings,
    trusted: bool,
) -> Cells:
    name = table.names[index]
    if isinstance(cells, Numbers):
        if index in roles.kinds or not has_few_values(cells):
            return cells
        # A reference context between the values shows that the user thinks of them as a scale.
        numbers = [number for value in wanted if (number := readings(str(value)).value(None)) is not None]
        between = [cells.values.min() < v < cells.values.max() and v not in cells.values for v in numbers]
        vanished_levels = settings.extend_contexts and sum(between) <= len(between) / 2
        return cells if any(between) and not vanished_levels else cells.as_levels()
    _check_levels(name, cells, settings)
    if len(cells.keys) > MOST_CONTEXTS and not trusted and index not in roles.keep:
        dated = guess_role(name, cells, unnamed=False, first=False) == "date"
        if dated or len(cells.keys) > len(cells.codes) / 2:
            fix = (
                "Add a column with the year, month or days since the start"
                if dated
                else "Choose a coarser column"
            )
            raise InputError(
                f"The context {quote(name)} has {len(cells.keys):,} different values in "
                f"{count(len(cells.codes), 'row')}, such as {quote(cells.names[0])}. {fix}, and use that as "
                "--context."
            )
    return cells


def _check_levels(name: str, cells: Levels, settings: TableSettings) -> None:
    if len(cells.keys) > settings.max_levels:
        raise InputError(
            f"Column {quote(name)} has {len(cells.keys):,} levels, more than the limit of "
            f"{settings.max_levels:,}. Merge its levels, leave it out with --drop, or raise --max-levels."
        )


def _features(
    table: Table,
    roles: Roles,
    rows: np.ndarray | None,
    settings: TableSettings,
    account: Account,
    trusted: bool,
) -> tuple[list[Encoder], np.ndarray]:
    n = table.rows if rows is None else len(rows)
    min_rows = 1 if trusted else settings.min_level_rows
    taken = {roles.target, *roles.context, roles.group, roles.id, *roles.drop}
    encoders: list[Encoder] = []
    blocks = []
    width = 0
    for index, name in enumerate(table.names):
        if index in taken:
            continue
        every_row = _read(name, table.columns[index], roles, index)
        cells = every_row.take(rows)
        reason = None if trusted else emptiness(cells)
        if not (reason or trusted or index in roles.keep):
            unnamed = name in table.unnamed and table.has_header
            reason = guess_role(name, every_row, unnamed=unnamed, first=index == 0)
            if not reason and isinstance(cells, Numbers) and cells.whole and names_id(name):
                cells = cells.as_levels()
        if reason:
            account.left_out(index, cells, reason)
            continue
        if isinstance(cells, Levels):
            _check_levels(name, cells, settings)
            cells = cells if cells.keys else Numbers(np.full(n, np.nan))
        encoder = feature_encoder(name, cells, min_rows, roles.rules(index).missing)
        width += encoder.width
        if n * width > settings.max_cells:
            check_size(f"With a column for each level, {table.label}", n, width, settings)
        encoders.append(encoder)
        blocks.append(encoder.encode(cells))
        account.feature(index, cells, encoder)
    if not encoders:
        raise InputError(f"No feature is left in {table.label}. {account.why_no_features()}")
    # The raw columns are twice the size of x, so they go before x is laid out.
    table.columns.clear()
    pa.default_memory_pool().release_unused()
    return encoders, side_by_side(blocks, n)
