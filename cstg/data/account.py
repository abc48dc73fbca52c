"""The account of how each column was read, and the findings that come from it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.groups import stems
from cstg.data.roles import Roles, names_subject
from cstg.data.schema import Encoder
from cstg.data.spelling import number_text
from cstg.data.table import Table
from cstg.data.target import Target
from cstg.messages.findings import Finding, Severity
from cstg.messages.phrases import count, first_few, listing, quote

_REASONS = {
    "index": "a row number",
    "id": "an ID",
    "date": "a date or time",
    "text": "free text",
    "constant": "constant",
    "empty": "empty",
}
_MOST_NAMED = 12
_USUAL_CODES = {-9, -99, -200, -888, -999, -9999, -99999, -999.9, -99.9, 99, 888, 999, 9999, 99999, 999999}
# Each remark lists the columns that it applies to.
_REMARKS: dict[str, tuple[Severity, str]] = {
    "columns_left_out": ("info", "Left out: {}. To use an index, ID, date or text column, give --keep."),
    "stray_words": (
        "warning",
        "Words among numbers count as missing: {}. Give --missing to confirm, or --categorical for "
        "categories.",
    ),
    "possible_missing_code": (
        "warning",
        "A value far from all others recurs, and is used as a number: {}. If it means missing, give "
        "--missing.",
    ),
    "infinite_values": ("warning", "Infinite values count as missing: {}."),
    "extreme_values": ("info", "Some values lie very far from the rest, so check them: {}."),
    "extreme_target": ("warning", "The target has values very far from the rest, so check them: {}."),
    "mostly_missing": ("warning", "More than half of the values are missing, and will be imputed: {}."),
    "spellings_merged": (
        "info",
        "Spellings that differ only in case or a full stop are one level: {}. Give --case-sensitive to keep "
        "them apart.",
    ),
    "na_is_a_level": (
        "info",
        'Among country or region codes, "NA" is a level: {}. If not, give --missing NA.',
    ),
    "decimal_comma": (
        "info",
        "Commas are read as decimal marks in {}. If they are lists, give --categorical.",
    ),
    "levels_pooled": ("info", "Rare levels are pooled: {}."),
    "context_levels_pooled": (
        "warning",
        'The rarer context levels are reported together as "(other)": {}. To see one, name it in '
        "reference_contexts.",
    ),
    "constant_context": ("warning", "A context has one value in every row, so it tells no one apart: {}."),
    "possible_codes": (
        "info",
        "A few whole numbers are read as amounts in {}. If they are codes without an order, give "
        "--categorical.",
    ),
    "repeated_subjects": (
        "warning",
        "Rows seem to repeat a subject: {}. Such rows are not independent, so stability and the "
        "held-out score will look better than they are. Give --group with the column that names the subject.",
    ),
}


class Account:
    def __init__(self, table: Table, roles: Roles) -> None:
        self._table, self._roles = table, roles
        self._rows = table.rows
        self._entries: dict[int, dict[str, Any]] = {}
        self._remarks: dict[str, list[str]] = defaultdict(list)
        self._dropped = {"target": 0, "context": 0}
        for index in roles.drop:
            self._entries[index] = self._entry(index, "left out", None, reason="dropped")
        for role, column in (("id", roles.id), ("group", roles.group)):
            if column is not None:
                self._entries[column] = self._entry(column, role, None)

    def dropped(self, outcome: Cells, context: list[Cells]) -> None:
        unusable = np.logical_or.reduce([cells.absent for cells in (outcome, *context)])
        self._dropped["target"] = int(outcome.absent.sum())
        self._dropped["context"] = int(unusable.sum()) - self._dropped["target"]

    def target(self, cells: Cells, target: Target) -> None:
        index = self._roles.target
        kind = "categorical" if target.classes else "numeric"
        self._entries[index] = self._entry(index, "target", cells) | {"type": kind}
        self._inspect(index, cells, "extreme_target")

    def context(self, index: int, raw: Cells, cells: Cells, encoder: Encoder) -> None:
        self._entries[index] = self._entry(index, "context", raw) | {"type": encoder.kind}
        self._inspect(index, raw)
        if isinstance(cells, Levels):
            self._entries[index]["levels"] = list(encoder.levels)
            if len(cells.keys) == 1:
                self._note("constant_context", index)
            if encoder.other:
                self._note(
                    "context_levels_pooled", index, count(len(cells.keys) - len(encoder.levels), "level")
                )

    def feature(self, index: int, cells: Cells, encoder: Encoder) -> None:
        entry = self._entries[index] = self._entry(index, "feature", cells)
        self._inspect(index, cells)
        if entry["missing"] > len(cells.absent) / 2:
            self._note("mostly_missing", index, f"{cells.absent.mean():.0%}")
        if isinstance(cells, Levels):
            entry["levels"] = cells.names if len(cells.names) <= 2 else list(encoder.levels)
            if pooled := len(cells.names) - len(entry["levels"]):
                entry["pooled"] = pooled
                self._note("levels_pooled", index, count(pooled, "level"))
        elif cells.whole and index not in self._roles.kinds and len(cells.present) >= 50:
            low, high = cells.present.min(), cells.present.max()
            if low >= 0 and high <= 9 and 3 <= len(np.unique(cells.present)) <= 7:
                self._note("possible_codes", index)

    def left_out(self, index: int, cells: Cells, reason: str) -> None:
        self._entries[index] = self._entry(index, "left out", cells, reason=reason)
        if reason != "empty" or self._table.names[index] not in self._table.unnamed:
            self._note("columns_left_out", index, _REASONS[reason])
        if reason == "id":
            self.identifier(index, cells)

    def identifier(self, index: int, cells: Cells) -> None:
        """Look in an ID column for subjects that have several rows."""
        if self._roles.group is not None:
            return
        labels = cells.codes[~cells.absent] if isinstance(cells, Levels) else cells.present
        distinct = len(np.unique_counts(labels).values)
        share = 0.95 if names_subject(self._table.names[index]) or index == self._roles.id else 0.5
        if distinct <= share * len(labels):
            self._note(
                "repeated_subjects", index, f"{count(distinct, 'value')} in {count(len(labels), 'row')}"
            )
        elif isinstance(cells, Levels) and distinct == len(labels) and (subjects := stems(cells.names)):
            detail = f"{len(set(subjects)):,} prefixes such as {quote(subjects[0])} in {distinct:,} rows"
            self._note("repeated_subjects", index, detail)

    def why_no_features(self) -> str:
        if left_out := self._remarks["columns_left_out"]:
            return _REMARKS["columns_left_out"][1].format(first_few(left_out, _MOST_NAMED))
        return "Every column is the target, a context, a group, an ID or dropped. Leave some as features."

    def as_dict(self) -> dict[str, Any]:
        columns = [entry for _, entry in sorted(self._entries.items())]
        group = self._roles.group
        return {
            "group": None if group is None else self._table.names[group],
            "rows_read": self._rows,
            "dropped_rows": self._dropped,
            "left_out": {entry["name"]: entry["reason"] for entry in columns if "reason" in entry},
            "columns": columns,
            "files": self._table.files,
        }

    def findings(self) -> Iterator[Finding]:
        if lost := sum(self._dropped.values()):
            causes = " and ".join(
                f"{rows:,} without a {what}" for what, rows in self._dropped.items() if rows
            )
            severity: Severity = "warning" if lost > 0.1 * self._rows else "info"
            yield Finding("rows_dropped", severity, f"Of {count(self._rows, 'row')}, {causes} are dropped.")
        for code, (severity, template) in _REMARKS.items():
            if self._remarks[code]:
                yield Finding(code, severity, template.format(first_few(self._remarks[code], _MOST_NAMED)))

    def _entry(self, index: int, role: str, cells: Cells | None, **more: Any) -> dict[str, Any]:
        kind = None if cells is None else "numeric" if isinstance(cells, Numbers) else "categorical"
        missing = None if cells is None else int(np.count_nonzero(cells.absent))
        return {"name": self._table.names[index], "role": role, "type": kind, "missing": missing, **more}

    def _note(self, code: str, index: int, detail: str = "") -> None:
        self._remarks[code].append(quote(self._table.names[index]) + (f" ({detail})" if detail else ""))

    def _inspect(self, index: int, cells: Cells, extreme: str = "extreme_values") -> None:
        if isinstance(cells, Levels):
            if cells.merged:
                self._note("spellings_merged", index, listing(cells.merged[0], 3))
            if "na" in cells.keys and "na" not in self._roles.shared.not_missing:
                self._note("na_is_a_level", index)
            return
        if cells.stray_rows:
            self._note(
                "stray_words", index, f"{listing(cells.strays, 3)} in {count(cells.stray_rows, 'row')}"
            )
        if cells.infinite:
            self._note("infinite_values", index, count(cells.infinite, "row"))
        if cells.decimal_comma and self._roles.shared.decimal != ",":
            self._note("decimal_comma", index)
        values = cells.present
        low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        for end in _USUAL_CODES.intersection((low, high)):
            if _stands_apart(values, end):
                detail = f"{number_text(end)} in {count(int((values == end).sum()), 'row')}"
                self._note("possible_missing_code", index, detail)
                return
        sample = np.sort(values[:: max(1, len(values) // 1000)])
        if len(sample) >= 20:
            bottom, top = float(sample[len(sample) // 20]), float(sample[-1 - len(sample) // 20])
            if top > bottom and max(high - top, bottom - low) > 100 * (top - bottom):
                self._note(extreme, index, f"{high if high - top > bottom - low else low:g}")


def _stands_apart(values: np.ndarray, code: float) -> bool:
    """Whether `code`, the lowest or highest value, recurs beyond a wide gap or a change of sign."""
    others = values[values != code]
    if not len(others) or len(values) - len(others) < (2 if abs(code) < 999 else 1):
        return False
    low, high = others.min(), others.max()
    gap = low - code if code < low else code - high
    return bool(gap > (high - low) / 2 or code < 0 <= low)
