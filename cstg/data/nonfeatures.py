"""Columns that are no features: row numbers, IDs, dates, free text and constants."""

import re

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.spelling import words
from cstg.io.text import fold, vocabulary

_ID_WORDS = vocabulary("id uuid guid identifier mrn ssn barcode 编号")
_SUBJECT_IDS = vocabulary("pid uid sid eid rid iid ptid seqn usubjid subjid")
_SHORT_IDS = _SUBJECT_IDS | {"cid", "fid"}
_SUBJECTS = vocabulary("subject subj patient participant person individual respondent donor")
_SUBJECTS |= vocabulary("mouse rat animal user customer client student employee household")
_THINGS = _SUBJECTS | vocabulary("sample record case serial order account row invoice ticket")
_NUMBER_WORDS = vocabulary("number no nr num code key name")
_INDEX_NAMES = vocabulary("index idx row rownames rowname level_0 # no no. nr obs 序号")
_DATE_WORDS = vocabulary("date time datetime timestamp day dt dob datum created updated ts")
_MEASURE_WORDS = vocabulary("x t f feature age dose rank count score size depth distance")
_MEASURE_WORDS |= vocabulary("time hour hours day days week weeks month months year years")
_TEXT_WORDS = vocabulary("comment comments note notes remark remarks description text 备注")
_DATE_NAME = re.compile(
    r"((?<!candi)(?<!man)(?<!vali)(?<!up)date|datum|dt|日期)\b|\b(fecha|dob|dod|datetime|timestamp)\b"
)
_SPAN_NAME = re.compile(r"\w to date|\b(since|between|diff|difference|delta|gap|per|age|days|count|total)\b")
# How SomaScan describes the run of the assay, and not the sample.
_SOMASCAN_RUN = re.compile(
    r"ScannerID|PlatePosition|SlideId|Subarray|HybControlNormScale|RowCheck|(NormScale|ANMLFractionUsed)_\w+"
)
_SERIAL_DAYS = 3_653, 73_051
_MONTH = r"(jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d{2}:?(\d{2})?)?"
_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{4}([-/.])\d{1,2}\3\d{1,2}|\d{1,2}([-/.])\d{1,2}\4(\d{2}|\d{4})"
    r"|(19|20)\d{2}[-/][01]\d"
    rf"|\d{{1,2}}\.?[ -]?{_MONTH}[ -]?\d{{2,4}}|{_MONTH}[ -](\d{{1,2}}(st|nd|rd|th)?,? )?\d{{2,4}}"
    rf"|\d{{4}}年\d{{1,2}}月(\d{{1,2}}日)?)(,?[ t]{_CLOCK})?|{_CLOCK}"
)


def emptiness(cells: Cells) -> str | None:
    """Why a column can tell nothing: "empty", "constant" or None."""
    if isinstance(cells, Levels):
        return {0: "empty", 1: "constant"}.get(len(cells.keys))
    if not len(cells.present):
        return "empty"
    return "constant" if cells.spread.low == cells.spread.high else None


def guess_role(name: str, cells: Cells, *, unnamed: bool = False, first: bool = False) -> str | None:
    """Tell labels, dates and free text from features.

    A real feature can be unique or sorted, so numbers are labels only if their name says so too,
    or if they merely count the rows in the first column.

    Parameters
    ----------
    name, cells
        The column, with all its rows.
    unnamed
        Whether the header has a blank for it.
    first
        Whether it is the table's first column.

    Returns
    -------
    "index", "id", "date", "text" or "technical", or None for a feature.
    """
    if role := _role_by_name(name):
        return role
    if isinstance(cells, Levels):
        return None if cells.ticks else _text_role(name, cells, unnamed)
    if _are_serial_dates(cells) and _names_date(name):
        return "date"
    return _number_role(name, cells, unnamed, first) if cells.whole else None


def name_may_give_role(name: str, high: float) -> bool:
    """Whether a column of fractions up to `high` could have a role."""
    return bool(_role_by_name(name) or (high > _SERIAL_DAYS[0] and _names_date(name)))


def _role_by_name(name: str) -> str | None:
    if name.lower() in ("redcap_repeat_instance", "repeat instance"):
        return "index"
    return "technical" if _SOMASCAN_RUN.fullmatch(name) else None


def names_subject(name: str) -> bool:
    """Whether a column's name says that it tells people or animals apart."""
    rest = [word for word in words(name) if word not in _ID_WORDS | _NUMBER_WORDS]
    if not rest:
        return bool(_ID_WORDS.intersection(words(name)))
    return len(rest) == 1 and (rest[0] in _SUBJECT_IDS or rest[0].removesuffix("id") in _SUBJECTS)


def names_id(name: str) -> bool:
    """Whether a column's name says that it holds labels, as "store_id" and "case number" do."""
    parts = words(name) or [""]
    if parts[-1] in _ID_WORDS or (parts[0] == "id" and not parts[-1].isdigit()) or fold(name) in _SHORT_IDS:
        return True
    if len(parts) == 1:
        return parts[0].endswith("id") and parts[0][:-2] in _THINGS
    return len(parts) == 2 and parts[0] in _THINGS and parts[1] in _NUMBER_WORDS


def _number_role(name: str, cells: Numbers, unnamed: bool, first: bool) -> str | None:
    """The role of a column of whole numbers."""
    values = cells.present
    counts_rows = first and len(values) >= 10 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_rows and not _MEASURE_WORDS.intersection(words(name)):
        return "id" if names_id(name) else "index"
    if unnamed or fold(name) in _INDEX_NAMES:
        # The index of stacked parts starts again in each.
        mostly_counts = np.mean(np.diff(values) == 1) > 0.9
        if mostly_counts or len(np.unique(values)) == len(values):
            return "index"
    if names_id(name) or names_subject(name):
        return "id" if _many_labels(name, len(np.unique(values)), len(values)) else None
    return "date" if _DATE_WORDS.intersection(words(name)) and _are_dates(values) else None


def _are_dates(values: np.ndarray) -> bool:
    """Whether whole numbers are all such as 20240131, or all Unix times."""
    low, high = values.min(), values.max()
    month, day = values // 100 % 100, values % 100
    if low > 19_000_000 and high < 21_000_000:
        return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
    return any(low > 6e8 * unit and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))


def _names_date(name: str) -> bool:
    """Whether a column's name is that of a date, as "visit_date" is and "sales_to_date" is not."""
    spaced = " ".join(words(name))
    return _DATE_NAME.search(spaced) is not None and _SPAN_NAME.search(spaced) is None


def _are_serial_dates(cells: Numbers) -> bool:
    """Whether numbers are a spreadsheet's days from 1900, between 1910 and 2100, but for a few missing codes."""
    values, (first, last) = cells.present, _SERIAL_DAYS
    return cells.spread.high > first and bool(np.mean((values > first) & (values < last)) >= 0.8)


def _many_labels(name: str, distinct: int, rows: int) -> bool:
    """A store ID with five values is a category. A patient ID never is."""
    return distinct > min(30, rows / 2) or (names_subject(name) and distinct >= (5 if names_id(name) else 15))


def _text_role(name: str, cells: Levels, unnamed: bool) -> str | None:
    """The role of a column of words."""
    distinct, rows = len(cells.keys), int(cells.counts.sum())
    sample = cells.keys[:: max(1, distinct // 50)]
    dates = sum(len(key) < 60 and _DATE.fullmatch(key) is not None for key in sample)
    if cells.dated or dates >= 0.8 * len(sample):
        return "date"
    # Chinese and Japanese sentences have no spaces, but three bytes to a character.
    sentences = sum(key.count(" ") >= 2 or len(key.encode()) > 2 * len(key) > 16 for key in sample)
    wordy = sentences >= len(sample) / 2
    scattered = distinct > max(20, rows / 2) or (distinct >= 8 and distinct > 0.9 * rows)
    mostly_once = distinct >= 5 and np.count_nonzero(cells.counts == 1) >= distinct / 2
    named_as_text = bool(_TEXT_WORDS.intersection(words(name)))
    if (wordy and (scattered or mostly_once)) or (named_as_text and (wordy or scattered)):
        return "text"
    if scattered:
        return "index" if unnamed else "id"
    return "id" if (names_id(name) or names_subject(name)) and _many_labels(name, distinct, rows) else None
