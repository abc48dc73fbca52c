"""The data profile: how each column was read, and the findings that come from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.outliers import extreme_value, missing_codes, zero_may_be_real
from cstg.data.roles import Roles
from cstg.data.schema import Encoder
from cstg.io.text import number_text
from cstg.messages.findings import Finding, Severity
from cstg.messages.phrases import NORMALIZATIONS, count, first_few, listing, quote

_MOST_NAMED = 12
_REASONS = {
    "index": "a row number",
    "id": "an ID",
    "date": "a date or time",
    "text": "free text",
    "technical": "about the run of the assay",
}
_MOST_AT_LIMIT = 0.1  # of a target's rows; its effects shrink by about that share
# Among so many features, as of an assay, up to this share have zeros that stand apart by chance.
_MANY_FEATURES, _ZEROS_BY_CHANCE = 100, 0.05
# The message of each finding lists the columns that it applies to. The first word of a key is the finding's code.
_STOPS = {
    "possible_missing_code doubtful": "A value recurs apart from all others, as a code for a missing value does: "
    "{}. As a number it would distort every effect. Give --missing COLUMN=VALUE, or --missing VALUE for all columns.",
    "target_at_limit many": "Many of the target's values lie beyond a limit: {}. Counted as that limit, they would "
    'make every effect look smaller than it is. Give a rule such as --positive ">=LIMIT" for two classes or, for '
    "times, a column that says which were reached as --event.",
}
_WARNINGS = {
    "stray_words": "Words among numbers count as missing: {}. Give --missing to confirm, or --categorical "
    "for categories.",
    "possible_missing_code zero": "Zeros stand a little apart from the other values, and are used as numbers: {}. "
    "If they mean missing, give --missing COLUMN=0.",
    "target_at_limit": "The target has values beyond a limit, which count as that limit: {}. Effects on it will "
    "look smaller than they are.",
    "infinite_values": "Infinite values count as missing: {}.",
    "extreme_target": "The target has values very far from the rest, so check them: {}.",
    "context_levels_pooled": 'The rarer context levels are reported together as "(other)": {}. To see one, '
    "name it in reference_contexts.",
    "constant_context": "A context has one value in every row, so it tells no one apart: {}.",
}
_NOTES = {
    "mostly_missing": "More than half of the values are missing, so an effect rests on the other rows: {}.",
    "possible_missing_code read": "A code far from all other values is read as missing: {}. If it is a real "
    "number, give --not-missing VALUE.",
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
_TEMPLATES: dict[Severity, dict[str, str]] = {"error": _STOPS, "warning": _WARNINGS, "info": _NOTES}


class Profile:
    """What is learnt about each column of `roles.table` while the dataset is built.

    Every method takes a column as its position `index` and its `cells`.
    """

    def __init__(self, roles: Roles) -> None:
        self._table, self._roles, self._rows = roles.table, roles, roles.table.rows
        self._entries: dict[int, dict[str, Any]] = {}
        self._remarks: dict[str, dict[int, str]] = defaultdict(dict)  # by kind, and then by column
        self._findings: list[Finding] = []
        self._odd_zeros: list[int] = []  # features whose only doubtful code is 0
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
            role = "treatment" if index == roles.treatment else "covariate"
            self._add(index, role, columns[index], type=encoder.kind, **levels)
            self._inspect(index, columns[index], has_codes=encoder.kind == "numeric")
        if roles.time is not None and roles.time not in self._entries:
            self._add(roles.time, "time", columns[roles.time])
        for role, column in (("event", roles.event), ("entry", roles.entry), ("exposure", roles.exposure)):
            if column is not None:
                self._add(column, role, columns[column])
                self._inspect(column, columns[column], has_codes=role == "exposure")

    def add_context(self, index: int, every_row: Cells, cells: Cells, encoder: Encoder) -> None:
        """Record a context, with all its rows and those in use."""
        entry = self._add(index, "context", every_row, type=encoder.kind)
        self._inspect(index, every_row, has_codes=encoder.kind == "numeric")
        if isinstance(cells, Levels):
            entry["levels"] = list(encoder.levels)
            if len(cells.keys) == 1:
                self._note("constant_context", index)
            if pooled := len(cells.keys) - len(encoder.levels):
                self._note("context_levels_pooled", index, count(pooled, "level"))

    def add_feature(self, index: int, cells: Cells, encoder: Encoder, is_count: bool) -> None:
        """Record a feature. Among very many counts, some end in a value such as 7 or 99 by chance."""
        entry = self._add(index, "feature", cells)
        self._inspect(index, cells, has_codes=not is_count)
        if entry["missing"] > len(cells.absent) / 2:
            self._note("mostly_missing", index, f"{cells.absent.mean():.0%}")
        if isinstance(cells, Levels):
            entry["levels"] = cells.names if len(cells.names) <= 2 else list(encoder.levels)
            if pooled := len(cells.names) - len(entry["levels"]):
                entry["pooled"] = pooled
                self.pooled[encoder.name] = cells
                self._note("levels_pooled", index, count(pooled, "level"))
        elif cells.whole and not is_count and index not in self._roles.kinds and len(cells.present) >= 50:
            are_digits = cells.spread.low >= 0 and cells.spread.high <= 9
            if are_digits and 3 <= np.count_nonzero(np.bincount(cells.present.astype(int))) <= 7:
                self._note("possible_codes", index)

    def add_plain(self, index: int) -> None:
        """Record a feature of numbers that call for no remark."""
        self._add(index, "feature", None, type="numeric", missing=0)

    def add_left_out(self, index: int, cells: Cells, reason: str) -> None:
        """Record a column that is no feature."""
        self._add(index, "left out", cells, reason=reason)
        if reason != "empty" or self._table.names[index] not in self._table.unnamed:
            self._note("columns_left_out", index, _REASONS.get(reason, reason))

    def add_taken(self, index: int, role: str) -> None:
        """Record that a column which had no role is taken as the group or the time."""
        self._add(index, role, None)
        self._remarks["columns_left_out"].pop(index, None)

    def add_missing_codes(self, index: int, codes: list[float], cells: Numbers) -> None:
        """Record that `codes` among a feature's `cells` are read as missing."""
        self._note("possible_missing_code read", index, _tally(codes, cells))

    def add_normalized(self, method: str, counts: int, others: list[int]) -> None:
        """Record that so many `counts` were normalised, and the numeric features at `others` were not."""
        names = [self._table.names[index] for index in others]
        left = f" These numbers stay as they are: {listing(names)}." if names else ""
        message = (
            f"{count(counts, 'column')} are counts of reads, and become {NORMALIZATIONS[method]} in each row."
            f"{left} Give --numeric with any other column that is no count."
        )
        self._findings.append(Finding("normalized", "info", message))

    def why_no_features(self) -> str:
        """What became of the columns, for a table without a feature."""
        if left_out := list(self._remarks["columns_left_out"].values()):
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
        yield from self._findings
        self._weigh_zeros()
        for severity, templates in _TEMPLATES.items():
            for kind, template in templates.items():
                if remarks := self._remarks[kind]:
                    message = template.format(first_few(list(remarks.values()), _MOST_NAMED))
                    about = [self._entries[index] for index in remarks]
                    features = tuple(entry["name"] for entry in about if entry["role"] == "feature")
                    yield Finding(kind.split()[0], severity, message, features)

    def _weigh_zeros(self) -> None:
        """Only warn of zeros that stand apart in a few of very many features."""
        features = sum(entry["role"] == "feature" for entry in self._entries.values())
        if features >= _MANY_FEATURES and len(self._odd_zeros) <= _ZEROS_BY_CHANCE * features:
            while self._odd_zeros:
                index = self._odd_zeros.pop(0)
                remark = self._remarks["possible_missing_code doubtful"].pop(index)
                self._remarks["possible_missing_code zero"][index] = remark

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
            entry["missing"] = cells.missing
        self._entries[index] = entry | more
        return self._entries[index]

    def _note(self, kind: str, index: int, detail: str = "") -> None:
        """Add a column to the finding of this `kind`."""
        self._remarks[kind][index] = quote(self._table.names[index]) + (f" ({detail})" if detail else "")

    def _inspect(self, index: int, cells: Cells, has_codes: bool = True) -> None:
        """Note what was done to a column's cells, and values that look wrong. Only an amount `has_codes` that harm."""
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
            rows, kind = sum(cells.at_limit.values()), "values_at_limit"
            if index == self._roles.target:
                distorts = self._entries[index]["type"] == "numeric" and rows > _MOST_AT_LIMIT * len(
                    cells.present
                )
                kind = "target_at_limit many" if distorts else "target_at_limit"
            self._note(kind, index, f"{listing(cells.at_limit, 3)} in {count(rows, 'row')}")
        if 0 < sum(cells.flagged.values()) < len(cells.present):  # On every row, "L" is a unit.
            self._note("flags_ignored", index, f"such as {quote(next(iter(cells.flagged)))}")
        if cells.infinite:
            self._note("infinite_values", index, count(cells.infinite, "row"))
        if cells.decimal_comma and self._roles.shared.decimal != ",":
            self._note("decimal_comma", index)
        codes = self._roles.may_be_missing(missing_codes(cells)) if has_codes else []
        if codes:
            kind = "zero" if codes == [0] and zero_may_be_real(cells.present) else "doubtful"
            if codes == [0] and kind == "doubtful" and self._entries[index]["role"] == "feature":
                self._odd_zeros.append(index)
            self._note(f"possible_missing_code {kind}", index, _tally(codes, cells))
        elif (extreme := extreme_value(cells)) is not None:
            self._note(
                "extreme_target" if index == self._roles.target else "extreme_values", index, f"{extreme:g}"
            )


def _tally(codes: list[float], cells: Numbers) -> str:
    """Such as "-99 in 30 rows"."""
    rows = count(int(np.isin(cells.present, codes).sum()), "row")
    return f"{' and '.join(map(number_text, codes))} in {rows}"
