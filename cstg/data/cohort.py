"""A second cohort's table, in the shape and the spelling of the audited one."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from cstg.config import TableSettings
from cstg.data.build import frame_table
from cstg.data.schema import Schema
from cstg.data.spelling import code_of
from cstg.io import Table, read_table
from cstg.io.long import refuse_long
from cstg.io.numerals import is_number, value_key
from cstg.io.spread import NotLongError
from cstg.io.table import as_text


def cohort_table(frame: Any, settings: TableSettings, audited: TableSettings, schema: Schema) -> Table:
    """Read a cohort. It may be long or wide, and hold codes, labels or both, whatever the audited table did.

    Parameters
    ----------
    frame
        A DataFrame, or None for the files of `settings`.
    settings, audited
        The cohort's settings, and the audit's.
    schema
        The columns that are needed, as the audit read them.
    """
    table = _wide_table(frame, settings, audited)
    if any(table.match(name) is None for name in schema.sources):
        refuse_long(table, settings)
    for encoder in (*schema.feature_encoders, *schema.context_encoders, *schema.covariate_encoders):
        if not encoder.numbered:
            _prefer_labels(table, encoder.name, encoder.labels or encoder.levels + encoder.implied)
    if not settings.positive:
        _spell_outcome(table, settings.event or settings.target, schema, audited.positive)
    return table


def _wide_table(frame: Any, settings: TableSettings, audited: TableSettings) -> Table:
    """The table, spread as the audited one was if it has those two columns."""

    def read(settings: TableSettings) -> Table:
        return read_table(settings) if frame is None else frame_table(frame, settings)

    if settings.names_from is not None:
        return read(settings)
    try:
        return read(settings.model_copy(update=audited.model_dump(include={"names_from", "values_from"})))
    except NotLongError:
        return read(settings)


def _prefer_labels(table: Table, name: str, known: Iterable[str]) -> None:
    """Put a column's labels in place of its codes if the audit knows them, since two studies' codes may differ."""
    if (index := table.match(name)) is None:
        return
    labels = table.labels.get(table.names[index], {}).values()
    if not set(map(value_key, labels)).isdisjoint(value_key(word) for word in known if not is_number(word)):
        table.columns[index] = table.shown(index)
    table.labels.pop(table.names[index], None)


def _spell_outcome(table: Table, name: str, schema: Schema, positive: list[str]) -> None:
    """Give the target, or the event, the audit's own codes and labels."""
    if (index := table.match(name)) is None:
        return
    name, labels = table.names[index], dict(schema.outcome_labels)
    if name in table.labels:
        table.categorical.discard(name)  # A rule such as ">0" needs numbers.
    classes = [word for one in (*schema.classes, *schema.design.event_values) for word in one.split(" or ")]
    _prefer_labels(table, name, [*labels.values(), *classes])
    if labels:
        cells = as_text(table.columns[index]).fill_null("").dictionary_encode()
        codes = [
            code_of(cell, tuple(labels), tuple(labels.values())) for cell in cells.dictionary.to_pylist()
        ]
        table.columns[index] = pa.array(codes, pa.large_string()).take(cells.indices)
        # Where the audit's `positive` names a value by its code, that is its name.
        named = set(map(value_key, positive))
        table.labels[name] = {code: label for code, label in labels.items() if code not in named}
