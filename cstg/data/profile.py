"""The data profile: how each column was read, and the findings that come from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.groups import prefixes
from cstg.data.nonfeatures import names_subject
from cstg.data.outliers import extreme_value, missing_codes
from cstg.data.roles import Roles
from cstg.data.schema import Encoder
from cstg.io.text import number_text
from cstg.messages.findings import Finding, Severity
from cstg.messages.phrases import count, first_few, listing, quote

_MOST_NAMED = 12
_REASONS = {"index": "a row number", "id": "an ID", "date": "a date or time", "text": "free text"}
# The message of each finding lists the columns that it applies to.
_WARNINGS = {
    "stray_words": "Words among numbers count as missing: {}. Give --missing to confirm, or --categorical "
    "for categories.",
    "possible_missing_code": "A value far from all others recurs, and is used as a number: {}. If it means "
    "missing, give --missing COLUMN=VALUE.",
    "target_at_limit": "The target has values beyond a limit, which count as that limit: {}. Effects on it will "
    "look smaller than they are.",
    "infinite_values": "Infinite values count as missing: {}.",
    "extreme_target": "The target has values very far from the rest, so check them: {}.",
    "mostly_missing": "More than half of the values are missing, and will be imputed: {}.",
    "context_levels_pooled": 'The rarer context levels are reported together as "(other)": {}. To see one, '
    "name it in reference_contexts.",
    "constant_context": "A context has one value in every row, so it tells no one apart: {}.",
    "repeated_subjects": "Rows seem to repeat a subject: {}. Such rows are not independent, so stability and "
    "the held-out score will look better than they are. Give --group with the column that names the subject.",
}
_NOTES = {
    "columns_left_out": "Left out: {}. To use an index, ID, date or text column, give --keep.",
    "extreme_values": "Some values lie very far from the rest, so check them: {}.",
    "spellings_merged": "Spellings that differ only in case or a full stop are one level: {}. Give "
    "--case-sensitive to keep them apart.",
    "na_is_a_level": 'Among country or region codes, "NA" is a level: {}. If not, give --missing NA.',
    "decimal_comma": "Commas are read as decimal marks in {}. If they are lists, give --categorical.",
    "ticks": "A blank means not ticked in {}. If it means missing, leave the column out with --drop.",
    "values_at_limit": "Values beyond a limit count as that limit, or as the nearest measured value if it has no "
    "number: {}. Give --categorical for categories.",
    "flags_ignored": "Flags after numbers are ignored: {}.",
    "levels_pooled": "Rare levels are pooled: {}.",
    "possible_codes": "A few whole numbers are read as amounts in {}. If they are codes without an order, "
    "give --categorical.",
}


class Profile:
    """What is learnt about each column of `roles.table` while the dataset is built.

    Every method takes a column as its position `index` and its `cells`.
    """

    def __init__(self, roles: Roles) -> None:
        self._table, self._roles, self._rows = roles.table, roles, roles.table.rows
        self._entries: dict[int, dict[str, Any]] = {}
        self._columns_of: dict[str, list[str]] = defaultdict(list)  # by finding code
        self.dropped_rows: dict[str, int] = {}  # by what they lack
        self.pooled: dict[str, Levels] = {}  # the features whose rarer levels share a code
        for index in roles.drop:
            self._add(index, "left out", None, reason="dropped")
        for role, column in (("id", roles.id), ("group", roles.group)):
            if column is not None:
                self._add(column, role, None)

    def add_target(self, cells: Cells, has_classes: bool) -> None:
        """Record the target, with all its rows."""
        self._add(self._roles.target, "target", cells, type="categorical" if has_classes else "numeric")
        self._inspect(self._roles.target, cells)

    def add_design(self, columns: Mapping[int, Cells], covariates: Sequence[Encoder]) -> None:
        """Record the event, the exposure and the covariates, which `columns` has with all their rows."""
        roles = self._roles
        for index, encoder in zip(roles.adjust, covariates, strict=True):
            levels = {"levels": list(encoder.levels)} if encoder.levels else {}
            self._add(index, "covariate", columns[index], type=encoder.kind, **levels)
            self._inspect(index, columns[index])
        if roles.time is not None and roles.time not in self._entries:
            self._add(roles.time, "time", columns[roles.time])
        for role, column in (("event", roles.event), ("exposure", roles.exposure)):
            if column is not None:
                self._add(column, role, columns[column])
                self._inspect(column, columns[column])

    def add_context(self, index: int, every_row: Cells, cells: Cells, encoder: Encoder) -> None:
        """Record a context, with all its rows and those in use."""
        entry = self._add(index, "context", every_row, type=encoder.kind)
        self._inspect(index, every_row)
        if isinstance(cells, Levels):
            entry["levels"] = list(encoder.levels)
            if len(cells.keys) == 1:
                self._note("constant_context", index)
            if pooled := len(cells.keys) - len(encoder.levels):
                self._note("context_levels_pooled", index, count(pooled, "level"))

    def add_feature(self, index: int, cells: Cells, encoder: Encoder) -> None:
        """Record a feature."""
        entry = self._add(index, "feature", cells)
        self._inspect(index, cells)
        if entry["missing"] > len(cells.absent) / 2:
            self._note("mostly_missing", index, f"{cells.absent.mean():.0%}")
        if isinstance(cells, Levels):
            entry["levels"] = cells.names if len(cells.names) <= 2 else list(encoder.levels)
            if pooled := len(cells.names) - len(entry["levels"]):
                entry["pooled"] = pooled
                self.pooled[encoder.name] = cells
                self._note("levels_pooled", index, count(pooled, "level"))
        elif cells.whole and index not in self._roles.kinds and len(cells.present) >= 50:
            low, high = cells.present.min(), cells.present.max()
            if low >= 0 and high <= 9 and 3 <= len(np.unique(cells.present)) <= 7:
                self._note("possible_codes", index)

    def add_left_out(self, index: int, cells: Cells, reason: str) -> None:
        """Record a column that is no feature."""
        self._add(index, "left out", cells, reason=reason)
        if reason != "empty" or self._table.names[index] not in self._table.unnamed:
            self._note("columns_left_out", index, _REASONS.get(reason, reason))
        if reason == "id" and self._roles.group is None:
            self.check_subjects(index, cells)

    def check_subjects(self, index: int, cells: Cells) -> None:
        """Look in an ID column for subjects that have several rows."""
        labels = cells.codes[~cells.absent] if isinstance(cells, Levels) else cells.present
        distinct, rows = len(np.unique_counts(labels).values), len(labels)
        is_subject = names_subject(self._table.names[index]) or index == self._roles.id
        if distinct <= (0.95 if is_subject else 0.5) * rows:
            self._note("repeated_subjects", index, f"{count(distinct, 'value')} in {count(rows, 'row')}")
        elif isinstance(cells, Levels) and distinct == rows and (subjects := prefixes(cells.names)):
            detail = f"{len(set(subjects)):,} prefixes such as {quote(subjects[0])} in {rows:,} rows"
            self._note("repeated_subjects", index, detail)

    def why_no_features(self) -> str:
        """What became of the columns, for a table without a feature."""
        if left_out := self._columns_of["columns_left_out"]:
            return _NOTES["columns_left_out"].format(first_few(left_out, _MOST_NAMED))
        return "Every column is the target, a context, a group, an ID or dropped. Leave some as features."

    def as_dict(self) -> dict[str, Any]:
        """The profile's part of `Dataset.describe`."""
        columns = [self._entries[index] for index in sorted(self._entries)]
        return {
            "group": None if self._roles.group is None else self._table.names[self._roles.group],
            "time": None if self._roles.time is None else self._table.names[self._roles.time],
            "rows_read": self._rows,
            "dropped_rows": self.dropped_rows,
            "left_out": {entry["name"]: entry["reason"] for entry in columns if "reason" in entry},
            "columns": columns,
            "files": self._table.files,
        }

    def findings(self) -> Iterator[Finding]:
        """One finding for the dropped rows, and one for each kind of remark on columns."""
        causes = [f"{rows:,} without a {what}" for what, rows in self.dropped_rows.items() if rows]
        if causes:
            severity: Severity = "warning" if sum(self.dropped_rows.values()) > 0.1 * self._rows else "info"
            message = f"Of {count(self._rows, 'row')}, {' and '.join(causes)} are dropped."
            yield Finding("rows_dropped", severity, message)
        for code, template in (_WARNINGS | _NOTES).items():
            if columns := self._columns_of[code]:
                severity = "warning" if code in _WARNINGS else "info"
                yield Finding(code, severity, template.format(first_few(columns, _MOST_NAMED)))

    def _add(self, index: int, role: str, cells: Cells | None, **more: Any) -> dict[str, Any]:
        """Make and return the entry of a column."""
        entry: dict[str, Any] = {
            "name": self._table.names[index],
            "role": role,
            "type": None,
            "missing": None,
        }
        if cells is not None:
            entry["type"] = "numeric" if isinstance(cells, Numbers) else "categorical"
            entry["missing"] = int(np.count_nonzero(cells.absent))
        self._entries[index] = entry | more
        return self._entries[index]

    def _note(self, code: str, index: int, detail: str = "") -> None:
        """Add a column to the finding `code`."""
        self._columns_of[code].append(quote(self._table.names[index]) + (f" ({detail})" if detail else ""))

    def _inspect(self, index: int, cells: Cells) -> None:
        """Note what was done to a column's cells, and any values that look wrong."""
        if isinstance(cells, Levels):
            if cells.ticks:
                self._note("ticks", index)
            if cells.merged:
                self._note("spellings_merged", index, listing(cells.merged[0], 3))
            if "na" in cells.keys and "na" not in self._roles.shared.not_missing:
                self._note("na_is_a_level", index)
            return
        if cells.stray_rows:
            self._note(
                "stray_words", index, f"{listing(cells.strays, 3)} in {count(cells.stray_rows, 'row')}"
            )
        if cells.at_limit:
            code = "target_at_limit" if index == self._roles.target else "values_at_limit"
            self._note(
                code, index, f"{listing(cells.at_limit, 3)} in {count(sum(cells.at_limit.values()), 'row')}"
            )
        if 0 < sum(cells.flagged.values()) < len(cells.present):  # On every row, "L" is a unit.
            self._note("flags_ignored", index, f"such as {quote(next(iter(cells.flagged)))}")
        if cells.infinite:
            self._note("infinite_values", index, count(cells.infinite, "row"))
        if cells.decimal_comma and self._roles.shared.decimal != ",":
            self._note("decimal_comma", index)
        if codes := missing_codes(cells.present):
            rows = count(int(np.isin(cells.present, codes).sum()), "row")
            self._note("possible_missing_code", index, f"{' and '.join(map(number_text, codes))} in {rows}")
        elif (extreme := extreme_value(cells.present)) is not None:
            self._note(
                "extreme_target" if index == self._roles.target else "extreme_values", index, f"{extreme:g}"
            )
