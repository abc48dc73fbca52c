"""Tables that have a feature in each row and a sample in each column, as expression tables do."""

import fnmatch
import itertools
import os
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io import numerals
from cstg.io.frames import unambiguous_text
from cstg.io.geo import by_tag
from cstg.io.spread import spread_long
from cstg.io.table import Table, as_text, check_size, is_numeric, make_table
from cstg.io.text import MISSING_AMONG_NUMBERS, fold, label_key, name_key
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, printable, quote
from cstg.messages.secrets import link

_QUALITY = re.compile(r"(?i)(^|[\W_])(calls?|detection|p.?val(ue)?s?)([\W_]|$)")


def orient(tables: list[Table], settings: FileSettings) -> list[Table]:
    """Give every table a row for each sample.

    Parameters
    ----------
    tables
        One for each file.
    settings
        `transpose` names the files that have their features in rows, or says that some do.
        `names_from` and `values_from` name the columns of those that are long.

    Returns
    -------
    The tables, of which those files' are transposed or spread.

    Raises
    ------
    InputError
        If `transpose` leaves out a file whose header holds the IDs of another.
    """
    tables = spread_long(tables, settings)
    targets = settings.study_columns[:1]
    has_target = [any(table.match(name) is not None for name in targets) for table in tables]
    if not settings.transpose and (len(tables) == 1 or all(has_target)):
        return tables
    ids: set[str] = set()
    for table in itertools.compress(tables, has_target if len(tables) > 1 else ()):
        column = table.columns[table.id_column(settings.id) or 0]
        ids.update(map(label_key, filter(None, as_text(column).to_pylist())))
    heads_samples = [_is_headed_by(table, ids) for table in tables]
    if isinstance(settings.transpose, list):
        chosen = _named(tables, settings.transpose)
    elif settings.transpose:
        chosen = (
            heads_samples if any(heads_samples) else [len(tables) == 1 or not found for found in has_target]
        )
    else:
        chosen = [False] * len(tables)
    for table, is_chosen, is_headed in zip(tables, chosen, heads_samples, strict=True):
        if is_headed and not is_chosen:
            raise InputError(
                f"{table.label} seems to have its features in rows, as its columns are named for the samples "
                f"of another file. Give --transpose {quote(os.path.basename(table.label))}"
                + ("." if settings.id else ", and --id with the other file's column of samples.")
            )
    return [_transpose(t, ids, settings) if turn else t for t, turn in zip(tables, chosen, strict=True)]


def _is_headed_by(table: Table, ids: set[str]) -> bool:
    """Whether a row above a table's data consists largely of `ids`, and its first column does not."""
    table, _ = _without_calls(table)
    shared = max((len(ids.intersection(map(label_key, row))) for row in table.head), default=0)
    if shared < max(3, min(len(ids), len(table.names)) / 2):
        return False
    return ids.isdisjoint(map(label_key, filter(None, as_text(table.columns[0]).to_pylist())))


def _without_calls(table: Table) -> tuple[Table, int]:
    """The table without the detection calls or p-values that stand beside each sample, and how many those were."""
    headed = [_QUALITY.search(name) is not None for name in table.names]
    words = [_holds_words(column) for column in table.columns]
    calls = {
        index for index in range(2, len(words)) if headed[index] or (words[index] and not words[index - 1])
    }
    if len(calls) < max(3, len(words) / 4) or all(headed[1:]):
        return table, 0
    kept = [index for index in range(len(words)) if index not in calls]
    names, columns, *head = (
        [row[index] for index in kept] for row in (table.names, table.columns, *table.head)
    )
    return replace(table, names=names, columns=columns, head=head), len(calls)


def _named(tables: list[Table], names: list[str]) -> list[bool]:
    """Which tables the user's paths, file names or globs stand for."""
    chosen = np.zeros(len(tables), bool)
    for name in names:
        end = os.path.basename(printable(link(name)).rstrip("/"))
        pattern = re.compile(rf"(.*/)?({re.escape(end)}([./].*)?$|{fnmatch.translate(end)})")
        found = [table.label.endswith("/" + os.path.normpath(name).lstrip("./")) for table in tables]
        found = found if any(found) else [bool(pattern.match(table.label)) for table in tables]
        if not any(found):
            files = listing(os.path.basename(table.label) for table in tables)
            raise InputError(f"--transpose names {quote(link(name))}, but the files in DATA are {files}.")
        chosen |= found
    return list(chosen)


def _transpose(table: Table, ids: set[str], settings: FileSettings) -> Table:
    """One table with its rows as columns. `ids` are the samples that other files list."""
    table, calls = _without_calls(table)
    check_size(f"Transposed, {table.label}", len(table.names) - 1, table.rows, settings)
    annotations = _annotations(table, ids)
    samples = [index for index in range(len(table.names)) if index not in annotations]
    if not samples or not (table.rows or len(table.head) > 1):
        raise InputError(f"{table.label} has no values to transpose. Check the file, and --separator.")
    label_column = next(
        (index for index in annotations if _holds_words(table.columns[index])), annotations[0]
    )
    names = table.shown(label_column).fill_null("").to_pylist()
    columns = _rows_as_columns([table.columns[index] for index in samples], table.decimal)
    head = [(row[label_column], [row[index] for index in samples]) for row in table.head]
    described, unused = _describe_samples(by_tag(row for row in head if any(row[1])), ids, settings)
    if names and settings.id and name_key(settings.id) not in map(name_key, [*described, *names]):
        names[0] = settings.id  # Samples that are numbered pass for a row of data.
    turned = make_table(table.label, [*described, *names], [*map(pa.array, described.values()), *columns])
    turned.decimal, turned.point_in_doubt = table.decimal, table.point_in_doubt
    turned.files = [{**file, "rows": turned.rows, "transposed": True} for file in table.files]
    turned.findings += [one for one in table.findings if one.code in ("encoding_guessed", "sheet_chosen")]
    others = [table.names[index] for index in annotations if index != label_column]
    message = (
        f"{table.label} is read as {count(len(samples), 'sample')} in columns, with the features named in "
    )
    message += quote(table.names[label_column]) + (
        f". Left out as annotations: {listing(others)}." if others else "."
    )
    if calls:
        message += (
            f" The {count(calls, 'column')} of detection calls or p-values beside the samples are left out."
        )
    if unused:
        message += f" As another file describes the samples, these need an option that names them: {listing(unused)}."
    turned.findings.append(Finding("transposed", "info", message))
    return turned


def _annotations(table: Table, ids: set[str]) -> list[int]:
    """The columns that describe the features, such as a gene's symbol and length. There is at least one."""
    width = len(table.names)
    found = {index for index, column in enumerate(table.columns) if _holds_words(column)}
    if not found or len(found) > 0.75 * width:  # The values are words themselves, as genotypes are.
        found = {0}
    found.update(range(max((index for index in found if index < width / 2), default=0)))
    # Where nearly all samples have a digit in their name, what stands before or after them is no sample.
    names = next((row for row in table.head if len(set(row)) > 0.9 * width), [""] * width)
    numbered = [index for index, name in enumerate(names) if index not in found and re.search(r"\d", name)]
    if len(numbered) > 0.6 * (width - len(found)):
        found.update(range(numbered[0]), range(numbered[-1] + 1, width))
    return sorted(index for index in found if label_key(names[index]) not in ids) or [0]


def _holds_words(column: Any) -> bool:
    """Whether hardly any of a column's first cells is a number."""
    if is_numeric(column):
        return False
    cells = as_text(column[:100]).fill_null("").to_pylist()
    filled = [cell for cell in cells if fold(cell) not in MISSING_AMONG_NUMBERS]
    return sum(map(numerals.is_number, filled)) < 0.1 * len(filled)


def _describe_samples(
    head: list[tuple[str, list[str]]], ids: set[str], settings: FileSettings
) -> tuple[dict[str, list[str]], list[str]]:
    """The columns that the rows above the values give: the samples' IDs, and what is said about them.

    Rows above the IDs, and GEO's that start with "!", are a preamble. They are used if a setting names them, or if
    they read "age: 61" and no other file describes the samples. Also returns the tags of those that go unused.
    """
    wanted = set(map(name_key, settings.study_columns))
    rows, merit = [], {}
    for position, (name, cells) in enumerate(head):
        is_remark = name.startswith("!")
        tags = {cell.partition(": ")[0] for cell in cells if cell}
        if is_tagged := len(tags) == 1 and all(": " in cell for cell in cells if cell):
            name, cells = tags.pop(), [cell.partition(": ")[2] for cell in cells]
        rows.append((name, cells, is_remark, is_tagged))
        has_fractions = any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in cells)
        if len(set(cells)) > 0.9 * len(cells) and not has_fractions and name_key(name) not in wanted:
            is_named = is_remark and name_key(name) == name_key(settings.id or "")
            merit[position] = (len(ids.intersection(map(label_key, cells))), is_named, not is_remark)
    id_row = max(merit, key=merit.__getitem__, default=-1)
    described, unused = {settings.id or "sample_id": rows[id_row][1]} if merit else {}, []
    for position, (name, cells, is_remark, is_tagged) in enumerate(rows):
        is_below = position > id_row and not is_remark and not (merit and rows[id_row][2])
        if (
            is_below
            or name_key(name) in {*wanted, *map(name_key, settings.text_columns)}
            or (is_tagged and not ids)
        ):
            described.setdefault(name, cells)
        elif is_tagged and position != id_row:
            unused.append(name)
    return described, unused


def _rows_as_columns(columns: list[Any], decimal: str | None) -> list[Any]:
    """An Arrow array for each row: numbers if all its cells are plainly so, and otherwise text."""
    numbers = np.empty((len(columns), len(columns[0])))
    has_text = np.zeros(numbers.shape[1], bool)
    for sample, column in enumerate(columns):
        if not is_numeric(column):
            cells = as_text(column).fill_null("")
            plain = pc.match_substring_regex(cells, f"^{numerals.PLAIN}$" if decimal == "." else r"^\d+$")
            has_text |= pc.and_not(pc.not_equal(cells, ""), plain).to_numpy(zero_copy_only=False)
            column = pc.if_else(plain, cells, None).cast(pa.float64())
        numbers[sample] = column.to_numpy(zero_copy_only=False)
    rows = list(map(pa.array, np.ascontiguousarray(numbers.T)))
    text_rows = np.flatnonzero(has_text)
    texts = [unambiguous_text(column.take(text_rows)).to_pylist() for column in columns]
    for row, cells in zip(text_rows, zip(*texts, strict=True), strict=True):
        rows[row] = pa.array(cells, pa.large_string())
    return rows
