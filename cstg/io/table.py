"""A table as read from any format: named Arrow columns, before types and roles are decided."""

import contextlib
import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from cstg.config.reading import FileSettings
from cstg.errors import InputError
from cstg.io.numerals import proven_mark, readings, value_key
from cstg.io.text import name_key, tidy
from cstg.messages.findings import Finding
from cstg.messages.phrases import listing, quote

_UNNAMED = re.compile(r"|unnamed: ?\d+(_level_\d+)?|__index_level_\d+__|\.\.\.\d+", re.IGNORECASE)
_FEATURE_HEADING = re.compile(
    r"(?i)(gene|probe|protein|transcript|metabolite|feature|id_ref|entrez|ensembl|snp)s?[ _.]?(ids?|names?|symbol)?$"
)


@dataclass
class Table:
    """Named columns of numbers, text or dates.

    Attributes
    ----------
    label
        Names the source in messages.
    names, columns
        Distinct names, and an Arrow array for each.
    has_header
        Whether the source gave the names.
    decimal
        The decimal mark that the cells prove, if any.
    point_in_doubt
        Whether, without such proof, 1.234 may well be a thousand and more, as in a file with semicolons.
    unnamed, categorical
        The columns whose names are ours, and those that a typed source declares to be categories.
    labels
        For each column with value labels, the label of each code. Codes are in the form that `value_key` gives.
    repeated
        The name in the source of each column that was renamed for sharing it.
    head
        The rows above the data as the source has them, header included, with a cell for each column.
    files, findings
        How each file was read, and what was remarked on the way.
    """

    label: str
    names: list[str]
    columns: list[Any]
    has_header: bool = True
    decimal: str | None = None
    point_in_doubt: bool = False
    unnamed: set[str] = field(default_factory=set)
    categorical: set[str] = field(default_factory=set)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    repeated: dict[str, str] = field(default_factory=dict)
    head: list[list[str]] = field(default_factory=list)
    files: list[dict[str, Any]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def read_as(self, **how: Any) -> Self:
        """Record the format and the dialect of the table's one file, and return the table."""
        self.files = [how]
        return self

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            found.setdefault(name_key(name), []).append(index)
        return found

    def match(self, name: str) -> int | None:
        """The column called `name`, or else the only one that differs from it in case or spaces alone."""
        name = tidy(name)
        if name in self._exact:
            return self._exact[name]
        near = self._loose.get(name_key(name), [])
        if not near and not self.has_header and re.fullmatch(r"-?[1-9][0-9]{0,8}", name):
            position = int(name)
            if abs(position) <= len(self.names):
                return position - 1 if position > 0 else len(self.names) + position
        return near[0] if len(near) == 1 else None

    def find(self, name: str) -> int:
        """The column that the user means. Capitals that they typed must be capitals in the table too."""
        index = self.match(name)
        if index is not None and _capitals_agree(tidy(name), self.names[index]):
            return index
        raise InputError(f"Column {quote(name)} is not in {self.label}. {self._hint(name)}")

    def column(self, name: str) -> Any:
        """The values of the column that matches `name`."""
        index = self.match(name)
        return self.columns[self.find(name) if index is None else index]

    def shown(self, index: int) -> Any:
        """The column at `index` as text, with each code's label in its place."""
        text, labels = as_text(self.columns[index]), self.labels.get(self.names[index])
        if not labels:
            return text
        encoded = text.dictionary_encode()
        names = [labels.get(value_key(code), code) for code in encoded.dictionary.to_pylist()]
        return pa.array(names, pa.large_string()).take(encoded.indices)

    def id_column(self, name: str | None) -> int | None:
        """The column called `name`, or else an unnamed one that labels the rows, as R writes row names.

        Rows that are merely counted have no ID, since files are never matched by position.
        """
        if name and (index := self.match(name)) is not None:
            return index
        for index in sorted(self._exact[unnamed] for unnamed in self.unnamed if self.has_header):
            labels = as_text(self.columns[index]).to_pylist()
            is_count = any(labels == list(map(str, range(first, first + self.rows))) for first in (0, 1))
            if len(set(labels)) == self.rows and not is_count:
                return index
        return None

    def _hint(self, name: str) -> str:
        """What to do about a column that is not there."""
        starts = [row[0] for row in self.head]
        for column in filter(is_text, self.columns[:2]):
            starts += column[:100_000].drop_null().to_pylist()
        keys = difflib.get_close_matches(name_key(name), self._loose, n=1)
        if not keys and (
            name_key(name) in map(name_key, starts) or any(map(_FEATURE_HEADING.match, self.names[:1]))
        ):
            return f"Its columns are {listing(self.names)}. If it has its features in rows, give --transpose."
        if not self.has_header and self.unnamed:
            return (
                f"It has no header row, so its columns are {quote(self.names[0])} to {quote(self.names[-1])}. "
                "Use those, name them with --names, or give --header if row 1 holds names."
            )
        if keys:
            return f"Did you mean {' or '.join(quote(self.names[index]) for index in self._loose[keys[0]])}?"
        if len(self.names) == 1:
            return f"Its only column is {quote(self.names[0])}. Give --separator, or split it into columns."
        guesses = [
            finding.message for finding in self.findings if finding.code in ("encoding_guessed", "spread")
        ]
        return " ".join([f"Its columns are {listing(self.names, 15) or 'none'}.", *guesses])


def _capitals_agree(typed: str, name: str) -> bool:
    """Whether each capital in `typed` is one in `name`."""
    return all(mine == theirs or not mine.isupper() for mine, theirs in zip(typed, name, strict=False))


def make_table(
    label: str,
    header: Sequence[str],
    columns: Sequence[Any],
    has_header: bool = True,
    head: Sequence[Sequence[str]] | None = None,
) -> Table:
    """Give every column a name of its own.

    Parameters
    ----------
    label
        Names the source in messages.
    header, columns
        The names as the source has them, which may be blank or repeated, and an Arrow array for each.
    has_header
        Whether the names are the source's own.
    head
        All the rows above the data, if there are others than the header.

    Returns
    -------
    The table, without any column that repeats another's name and values.
    """
    table = Table(label, [], [], has_header=has_header)
    tidied = [tidy(name) for name in header]
    taken = dict.fromkeys(tidied, 1)
    head = [header] * has_header if head is None else head
    table.head = [[] for _ in head]
    first: dict[str, Any] = {}
    copies = []
    for position, (given, column) in enumerate(zip(tidied, columns, strict=True), start=1):
        name = given
        if _UNNAMED.fullmatch(given):
            name = _unused(f"column_{position}", taken)
            table.unnamed.add(name)
        elif given in first:
            if column.type == first[given].type and column.equals(first[given]):
                copies.append(given)
                continue
            name = _unused(given, taken)
            table.repeated[name] = given
        first[name] = column
        table.names.append(name)
        table.columns.append(column)
        for kept, row in zip(table.head, head, strict=True):
            kept.append(row[position - 1])
    texts = [column for column in table.columns if is_text(column)][:200]
    table.decimal = proven_mark(readings(cell or "") for column in texts for cell in column[:100].to_pylist())
    if copies:
        message = f"In {label}, a second column with the same name and values is left out: {listing(copies)}."
        table.findings.append(Finding("duplicate_names", "info", message))
    if table.repeated:
        message = (
            f"In {label}, different columns share a name. Later ones are called {listing(table.repeated)}."
        )
        table.findings.append(Finding("duplicate_names", "warning", message))
    return table


def _unused(stem: str, taken: dict[str, int]) -> str:
    """`stem`, or else "stem (2)" and so on. `taken` holds each name in use with the last number put to it."""
    name = stem
    while name in taken:
        taken[stem] += 1
        name = f"{stem} ({taken[stem]})"
    taken[name] = 1
    return name


def check_size(label: str, rows: int, columns: int, settings: FileSettings, cells: int = 0) -> None:
    """Refuse a table past the limits of `settings`. `cells` is rows times columns, unless it is given."""
    sizes = {"columns": columns, "rows": rows, "cells": cells or rows * columns}
    for what, size in sizes.items():
        limit = getattr(settings, f"max_{what}")
        if size > limit:
            fix = f"Use a part of it, or raise --max-{what} if this machine has the memory."
            raise InputError(f"{label} has more than the limit of {limit:,} {what}. {fix}")


def is_numeric(column: Any) -> bool:
    """Whether an Arrow column has a type of numbers."""
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def is_text(column: Any) -> bool:
    """Whether an Arrow column has a type of text."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def as_text(column: Any) -> Any:
    """Any column as one Arrow array of text."""
    if pa.types.is_floating(column.type):
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())  # A long ID is not to become 1e+15.
    text = column.cast(pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
