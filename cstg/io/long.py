"""Recognising a long table: one with a row for each sample and assay, and the values in one column."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.numerals import is_number
from cstg.io.table import Table, as_text, is_numeric, is_text
from cstg.io.text import ALWAYS_MISSING, fold, name_key, tidy
from cstg.messages.phrases import count, quote

# How Olink, CDISC, pandas and the tidyverse head the two columns, with the likelier headings first.
_NAME_HEADINGS = "assay analyte olinkid gene(?!r) protein metabolite compound (bio)?marker feature variable"
_NAME_HEADINGS += " name$ key$ param (lb|vs)?test taxon otu"
_VALUE_HEADINGS = "npx value aval$ (lb|vs)stresn result rfu conc abundance intensity expr count(?!r)"
_OCCASION = re.compile(
    r"visit|time|date|day|week|month|year|quarter|season|session|wave|round|trial|event|period|phase|follow|baseline"
    r"|\brep(licate|eat)?\b|^[tvwd] ?\d\b|^(pre|post)$|\d[-/:]\d\d?[-/:]\d"
)
_MOST_COLUMNS, _FEWEST_SAMPLES, _FEWEST_NAMES = 500, 5, 3


def refuse_long(table: Table, settings: FileSettings) -> None:
    """Raise an InputError that names the options for spreading `table`, if it is long.

    It is long if a column of samples is crossed with a column of names, the target is the same in all rows of a
    sample, and numbers vary with both. Subjects are crossed with visits and conditions too. So either the names and
    the values are headed as such, or each pair has one row and only one column varies with both.
    """
    if len(table.names) > _MOST_COLUMNS:
        return
    with_role = {table.match(name) for name in (*settings.study_columns, *settings.text_columns)}
    free = [index for index in range(len(table.names)) if index not in with_role]
    names = {index: factorize(table.columns[index])[0] for index in free if _holds_names(table, index)}
    for sample, samples in _sample_columns(table, settings) if names else ():
        found = []
        for name, codes in names.items():
            cells = (int(samples.max()) + 1) * (int(codes.max()) + 1)
            if name == sample or codes.max() + 1 < _FEWEST_NAMES or cells > 2 * table.rows:
                continue
            filled, rank = count_pairs(samples, codes), _rank(table.names[name], _NAME_HEADINGS)
            is_once = filled >= 0.9 * table.rows
            if filled < cells / 2 or not (is_once or rank < np.inf):
                continue
            values = [index for index in free if _varies_with_both(table.columns[index], samples, codes)]
            values.sort(key=lambda index: _rank(table.names[index], _VALUE_HEADINGS))
            is_headed = values and rank + _rank(table.names[values[0]], _VALUE_HEADINGS) < np.inf
            if is_headed or (is_once and len(values) == 1):
                found.append((-filled, rank, name, values[0]))
        if found:
            *_, name, value = min(found)
            sample_name, name_name, value_name = (
                quote(table.names[index]) for index in (sample, name, value)
            )
            raise InputError(
                f"{table.label} is a long table: its rows pair each {sample_name} with "
                f"{count(int(names[name].max()) + 1, 'value')} of {name_name}. To make each of those a feature, give "
                f"--id {sample_name} --names-from {name_name} --values-from {value_name}. "
                "To use the rows as they are, give --accept long_table and --group."
            )


def factorize(column: Any) -> tuple[np.ndarray, list[str]]:
    """(n,) each cell's index into the distinct texts, which are in order of appearance. A missing cell is -1."""
    encoded = as_text(column).fill_null("").dictionary_encode()
    distinct: dict[str, int] = {}
    codes = [
        -1 if fold(text) in ALWAYS_MISSING else distinct.setdefault(tidy(text), len(distinct))
        for text in encoded.dictionary.to_pylist()
    ]
    return np.array(codes, np.int64)[encoded.indices.to_numpy()], list(distinct)


def count_pairs(one: np.ndarray, other: np.ndarray) -> int:
    """How many different pairs two columns of codes have, in the rows where neither is missing."""
    both = (one >= 0) & (other >= 0)
    return len(np.unique_counts(one[both] * (other.max() + 1) + other[both]).values)


def within(column: Any, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each group a row where `column` has a value, or -1; and the rows whose value is another than that one's."""
    if is_numeric(column):
        values = column.to_numpy(zero_copy_only=False)
        present = ~np.isnan(values)
    else:
        values, texts = factorize(column)
        present = (values >= 0) & ~np.isin(values, [code for code, text in enumerate(texts) if text == "NA"])
    rows = np.flatnonzero(present & (groups >= 0))
    chosen = np.full(groups.max() + 1, -1)
    np.maximum.at(chosen, groups[rows], rows)
    return chosen, rows[values[rows] != values[chosen[groups[rows]]]]


def _holds_names(table: Table, index: int) -> bool:
    """Whether a column may name features: it is headed so, or holds words that are no occasions."""
    heading = table.names[index]
    if _rank(heading, _NAME_HEADINGS) < np.inf:
        return True
    if not (is_text(table.columns[index]) or heading in table.labels) or _OCCASION.search(name_key(heading)):
        return False
    cells = [fold(cell) for cell in table.shown(index)[:100].drop_null().to_pylist()]
    return sum(not is_number(cell) and not _OCCASION.search(cell) for cell in cells) > len(cells) / 2


def _sample_columns(table: Table, settings: FileSettings) -> Iterator[tuple[int, np.ndarray]]:
    """The columns that may name a sample with several rows and one target, with their codes. The user's come first."""
    target = next(map(table.match, settings.study_columns), None)
    candidates = [table.match(name) for name in settings.text_columns]
    for index, column in enumerate(table.columns if target is not None else ()):
        first = column[:100].drop_null().to_pylist()
        if index != target and (is_text(column) or (is_numeric(column) and not any(v % 1 for v in first))):
            candidates.append(index)
    for index in (index for index in dict.fromkeys(candidates) if index is not None):
        codes, texts = factorize(table.columns[index])
        if _FEWEST_SAMPLES <= len(texts) <= table.rows / 2 and (
            target is None or not len(within(table.columns[target], codes)[1])
        ):
            yield index, codes


def _varies_with_both(column: Any, samples: np.ndarray, names: np.ndarray) -> bool:
    """Whether a column holds numbers that belong neither to the sample nor to the feature, nor count the rows."""
    cells = [cell for cell in as_text(column[:100]).to_pylist() if cell]
    if sum(map(is_number, cells)) <= len(cells) / 2:
        return False
    counts_rows = any(cells == [str(first + step) for step in range(len(cells))] for first in (0, 1))
    return not counts_rows and all(len(within(column, codes)[1]) for codes in (samples, names))


def _rank(heading: str, patterns: str) -> float:
    """The position of the first of `patterns` that `heading` starts with, or infinity."""
    key = name_key(heading)
    return next((rank for rank, pattern in enumerate(patterns.split()) if re.match(pattern, key)), np.inf)
