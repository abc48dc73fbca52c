"""What each column is for: the roles that the user gave, and the columns that are no features."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from cstg.config import TableSettings
from cstg.data.cells import Cells, Kind, Levels, Numbers, Rules
from cstg.data.spelling import fold, words
from cstg.data.table import Table
from cstg.errors import InputError
from cstg.messages.phrases import quote

_ID_WORDS = {"id", "uuid", "guid", "identifier", "mrn", "ssn", "barcode", "编号"}
_SHORT_IDS = {"pid", "uid", "cid", "sid", "eid", "rid", "iid", "fid", "ptid", "seqn", "usubjid", "subjid"}
_SUBJECTS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "donor"}
_SUBJECTS |= {"mouse", "rat", "animal", "user", "customer", "client", "student", "employee", "household"}
_THINGS = _SUBJECTS | {"sample", "record", "case", "serial", "order", "account", "row", "invoice", "ticket"}
_NUMBER_WORDS = {"number", "no", "nr", "num", "code", "key", "name"}
_INDEX_NAMES = {
    "index",
    "idx",
    "row",
    "rownames",
    "rowname",
    "level_0",
    "#",
    "no",
    "no.",
    "nr",
    "obs",
    "序号",
}
_DATE_WORDS = {
    "date",
    "time",
    "datetime",
    "timestamp",
    "day",
    "dt",
    "dob",
    "datum",
    "created",
    "updated",
    "ts",
}
_MEASURE_WORDS = {
    "x",
    "t",
    "f",
    "feature",
    "time",
    "hour",
    "day",
    "week",
    "month",
    "year",
    "age",
    "dose",
    "rank",
}
_MEASURE_WORDS |= {"hours", "days", "weeks", "months", "years", "count", "score", "size", "depth", "distance"}
_TEXT_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks", "description", "text", "备注"}
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d{2}:?(\d{2})?)?"
_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{4}([-/.])\d{1,2}\3\d{1,2}|\d{1,2}([-/.])\d{1,2}\4(\d{2}|\d{4})"
    r"|(19|20)\d{2}[-/][01]\d"
    rf"|\d{{1,2}}\.?[ -]?{_MONTH}[ -]?\d{{2,4}}|{_MONTH}[ -](\d{{1,2}}(st|nd|rd|th)?,? )?\d{{2,4}}"
    rf"|\d{{4}}年\d{{1,2}}月(\d{{1,2}}日)?)(,?[ t]{_CLOCK})?|{_CLOCK}"
)


@dataclass
class Roles:
    """The columns that the settings name, by position in the table."""

    target: int
    context: list[int]
    group: int | None
    id: int | None
    drop: set[int]
    keep: set[int]
    kinds: dict[int, Kind]
    case_sensitive: set[int]
    shared: Rules
    missing: dict[int, tuple[str, ...]] = field(default_factory=dict)

    def rules(self, index: int) -> Rules:
        if index not in self.kinds and index not in self.missing and index not in self.case_sensitive:
            return self.shared
        missing = self.shared.missing + self.missing.get(index, ())
        return replace(
            self.shared,
            kind=self.kinds.get(index),
            missing=missing,
            case_sensitive=index in self.case_sensitive,
        )


def given_roles(table: Table, settings: TableSettings) -> Roles:
    named = {
        option: list(dict.fromkeys(map(table.find, [names] if isinstance(names, str) else names or [])))
        for option in (
            "target",
            "context",
            "group",
            "id",
            "drop",
            "keep",
            "numeric",
            "categorical",
            "case_sensitive",
        )
        for names in [getattr(settings, option)]
    }
    clashes = [("target", other) for other in ("context", "group", "id", "drop")]
    clashes += [("context", "drop"), ("context", "id"), ("keep", "drop"), ("numeric", "categorical")]
    for one, other in clashes:
        for index in set(named[one]) & set(named[other]):
            raise InputError(
                f"Column {quote(table.names[index])} is given as both --{one} and --{other}. Leave one out."
            )
    for index in named["target"] + named["context"] + named["group"]:
        for later, name in table.repeated.items():
            if name == table.names[index] and table.match(later) not in named["drop"]:
                raise InputError(
                    f"{table.label} has different columns called {quote(name)}. For the first, add "
                    f"--drop {quote(later)}. For the later one, use the name {quote(later)}."
                )
    kinds: dict[int, Kind] = {
        i: "categorical" for i, name in enumerate(table.names) if name in table.categorical
    }
    kinds |= dict.fromkeys(named["numeric"], "numeric")
    kinds |= dict.fromkeys(named["categorical"], "categorical")
    if settings.task == "regression":
        kinds[named["target"][0]] = "numeric"
    everywhere, by_column = _missing_codes(table, settings.missing)
    mark = settings.decimal_mark
    shared = Rules(
        missing=everywhere,
        not_missing=tuple(map(fold, settings.not_missing)),
        decimal=mark or table.decimal,
        strict=mark is not None,
        point_in_doubt=table.point_in_doubt,
    )
    return Roles(
        target=named["target"][0],
        context=named["context"],
        group=next(iter(named["group"]), None),
        id=next(iter(named["id"]), None),
        drop=set(named["drop"]),
        keep={*named["keep"], *named["numeric"], *named["categorical"]},
        kinds=kinds,
        case_sensitive=set(named["case_sensitive"]),
        shared=shared,
        missing=by_column,
    )


def _missing_codes(table: Table, codes: list[str]) -> tuple[tuple[str, ...], dict[int, tuple[str, ...]]]:
    everywhere: tuple[str, ...] = ()
    by_column: dict[int, tuple[str, ...]] = {}
    for code in codes:
        name, _, value = code.rpartition("=")
        if name.strip("<>= ") and value:
            index = table.find(name)
            by_column[index] = (*by_column.get(index, ()), fold(value))
        else:
            everywhere += (fold(code),)
    return everywhere, by_column


def emptiness(cells: Cells) -> str | None:
    """Why a column can tell nothing: "empty", "constant" or None."""
    if isinstance(cells, Levels):
        return {0: "empty", 1: "constant"}.get(len(cells.keys))
    present = cells.present
    if not len(present):
        return "empty"
    return "constant" if present[0] == present[-1] and present.min() == present.max() else None


def guess_role(name: str, cells: Cells, *, unnamed: bool, first: bool) -> str | None:
    """Why a column is no feature: "index", "id", "date" or "text". None for a feature.

    A real feature can be unique or sorted, so numbers are labels only if their name says so too,
    or if they merely count the rows in the first column.
    """
    if isinstance(cells, Levels):
        return _text_role(name, cells, unnamed)
    return _number_role(name, cells, unnamed, first) if cells.whole else None


def names_subject(name: str) -> bool:
    """Whether a column's name says that it tells people or animals apart."""
    parts = words(name)
    rest = [word for word in parts if word not in _ID_WORDS | _NUMBER_WORDS]
    if not rest:
        return bool(_ID_WORDS.intersection(parts))
    return len(rest) == 1 and (
        rest[0] in _SHORT_IDS - {"cid", "fid"} or rest[0].removesuffix("id") in _SUBJECTS
    )


def names_id(name: str) -> bool:
    parts = words(name)
    if not parts:
        return False
    if parts[-1] in _ID_WORDS or (parts[0] == "id" and not parts[-1].isdigit()) or fold(name) in _SHORT_IDS:
        return True
    if len(parts) == 1:
        return parts[0].endswith("id") and parts[0][:-2] in _THINGS
    return len(parts) == 2 and parts[0] in _THINGS and parts[1] in _NUMBER_WORDS


def _number_role(name: str, cells: Numbers, unnamed: bool, first: bool) -> str | None:
    values = cells.present
    counts_rows = first and len(values) >= 10 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_rows and not _MEASURE_WORDS.intersection(words(name)):
        return "id" if names_id(name) else "index"
    # The index of stacked parts starts again in each.
    if (unnamed or fold(name) in _INDEX_NAMES) and (
        len(np.unique(values)) == len(values) or np.mean(np.diff(values) == 1) > 0.9
    ):
        return "index"
    if names_id(name) or names_subject(name):
        return "id" if _many_labels(name, len(np.unique(values)), len(values)) else None
    if _DATE_WORDS.intersection(words(name)):
        low, high = values.min(), values.max()
        month, day = values // 100 % 100, values % 100
        if (
            low > 19000000
            and high < 21000000
            and ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all()
        ):
            return "date"
        if any(low > 6e8 * unit and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
            return "date"
    return None


def _many_labels(name: str, distinct: int, rows: int) -> bool:
    """A store ID with five values is a category. A patient ID never is."""
    return distinct > min(30, rows / 2) or (names_subject(name) and distinct >= (5 if names_id(name) else 15))


def _text_role(name: str, cells: Levels, index_like: bool) -> str | None:
    distinct, rows = len(cells.keys), int(cells.counts.sum())
    sample = cells.keys[:: max(1, distinct // 50)]
    if cells.dated or sum(len(key) < 60 and _DATE.fullmatch(key) is not None for key in sample) >= 0.8 * len(
        sample
    ):
        return "date"
    wordy = (
        sum(key.count(" ") >= 2 or len(key.encode()) > 2 * len(key) > 16 for key in sample) >= len(sample) / 2
    )
    scattered = distinct > max(20, rows / 2) or (distinct >= 8 and distinct > 0.9 * rows)
    mostly_once = distinct >= 5 and np.count_nonzero(cells.counts == 1) >= distinct / 2
    if (wordy and (scattered or mostly_once)) or (
        (wordy or scattered) and _TEXT_WORDS.intersection(words(name))
    ):
        return "text"
    if scattered:
        return "index" if index_like else "id"
    return "id" if (names_id(name) or names_subject(name)) and _many_labels(name, distinct, rows) else None
