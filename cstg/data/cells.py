"""One column's cells as numbers or as levels, with missing values recognised."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.data.lab import LabValue, lab_value
from cstg.data.spelling import are_places, level_key
from cstg.errors import InputError
from cstg.io import numerals
from cstg.io.table import as_text, is_numeric, is_text
from cstg.io.text import ALWAYS_MISSING, MISSING_AMONG_NUMBERS, fold, number_text, tidy
from cstg.messages.phrases import quote

Kind = Literal["numeric", "categorical"]
SAMPLED_FROM = 2000  # rows, from which a column's spread is that of a sample
_MANY = 64
_GENOTYPE = re.compile(r"(([a-z])\2){1,4}")
_UNIT = re.compile(r"(.*[0-9]) ?([^\W\d_][^\d]{0,11}[23]?|°[cf]?)")
_readings = lru_cache(maxsize=4096)(numerals.readings)


@dataclass(frozen=True)
class Rules:
    """How to read one column. `decimal` is the table's mark, and `strict` says that the user gave it.

    With `lab_values`, cells such as ">90" and "11.9 L" can be numbers. `limits` are the numbers that a limit
    without one, such as "<LOD", stands for: the column's lowest and highest, unless they are given.
    """

    kind: Kind | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    decimal: str | None = None
    strict: bool = False
    point_in_doubt: bool = False
    case_sensitive: bool = False
    lab_values: bool = True
    limits: tuple[float, ...] = ()


class Spread(NamedTuple):
    """A column's lowest and highest number, and from a sample its 5%, 50% and 95% points. NaN if it has none."""

    low: float
    high: float
    bottom: float
    middle: float
    top: float


@dataclass
class Numbers:
    """float64 `values`, NaN where missing. `strays` are the words that stood among them.

    `at_limit` and `flagged` count the rows of cells such as ">90" and "11.9 L". `limits` is as in Rules.
    `labels` are a file's value labels by code, which show if the numbers are taken as levels.
    """

    values: np.ndarray
    infinite: int = 0
    strays: list[str] = field(default_factory=list)
    stray_rows: int = 0
    decimal_comma: bool = False
    at_limit: dict[str, int] = field(default_factory=dict)
    flagged: dict[str, int] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    limits: tuple[float, ...] = ()

    @cached_property
    def absent(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def present(self) -> np.ndarray:
        return self.values[~self.absent] if np.count_nonzero(self.absent) else self.values

    @property
    def missing(self) -> int:
        return len(self.values) - len(self.present)

    @cached_property
    def spread(self) -> Spread:
        present = self.present
        if not len(present):
            return Spread(*[np.nan] * 5)
        sample = present[:: 2 * len(present) // SAMPLED_FROM or 1].copy()
        sample.sort()
        size, tail = len(sample), len(sample) // 20
        low, *inner, high = map(sample.item, (0, tail, size // 2, -1 - tail, -1))
        if size < len(present):
            low, high = float(present.min()), float(present.max())
        return Spread(low, high, *inner)

    @cached_property
    def whole(self) -> bool:
        if self.spread.high % 1 > 0:  # which settles it for most columns
            return False
        return not np.count_nonzero(self.present != np.rint(self.present))

    def take(self, rows: np.ndarray | None) -> "Numbers":
        """These rows, or all for None."""
        return self if rows is None else replace(self, values=self.values[rows])

    def labelled(self, labels: Mapping[str, str]) -> "Numbers":
        return replace(self, labels=labels) if labels else self

    def as_levels(self) -> "Levels":
        """A level for each distinct number."""
        distinct, inverse = np.unique(self.present, return_inverse=True)
        texts = [number_text(value) for value in distinct]
        position = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        codes = np.full(len(self.values), -1, np.int32)
        codes[~self.absent] = np.array([position[text] for text in texts], np.int32)[inverse]
        return Levels(codes, list(position), list(position), numbered=True).labelled(self.labels)


@dataclass
class Levels:
    """`codes` index `names`, as shown, and the sorted `keys`, as compared; -1 is missing.

    With a file's value `labels`, the keys are its codes and the names are their labels.
    """

    codes: np.ndarray
    names: list[str]
    keys: list[str]
    numbered: bool = False
    dated: bool = False
    ticks: bool = False
    case_sensitive: bool = False
    merged: list[list[str]] = field(default_factory=list)
    labels: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def absent(self) -> np.ndarray:
        return self.codes < 0

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(self.absent))

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.keys) + 1)[1:]

    def map(self, numbers: Mapping[str, float]) -> np.ndarray:
        """(n,) the number for each row's key, and NaN for any other key or none."""
        return np.array([*(numbers.get(key, np.nan) for key in self.keys), np.nan])[self.codes]

    def take(self, rows: np.ndarray | None) -> "Levels":
        """These rows, without the levels that none of them has."""
        if rows is None:
            return self
        codes = self.codes[rows]
        used = np.unique(codes[codes >= 0])
        recode = np.full(len(self.keys) + 1, -1, np.int32)
        recode[used] = np.arange(len(used))
        names, keys = [self.names[i] for i in used], [self.keys[i] for i in used]
        return replace(self, codes=recode[codes], names=names, keys=keys)

    def labelled(self, labels: Mapping[str, str]) -> "Levels":
        """The same levels in the same order, each named by its label if it has one."""
        if not labels:
            return self
        names = [labels.get(numerals.value_key(name), name) for name in self.names]
        return replace(self, names=names, labels=labels)

    def as_levels(self) -> "Levels":
        return self


Cells = Numbers | Levels


def read_cells(name: str, column: Any, rules: Rules) -> Cells:
    """Decide whether a column holds numbers or levels, and read it so.

    Parameters
    ----------
    name, column
        The column's name in messages, and its Arrow array.
    rules
        What the user and the rest of the table say about it.

    Returns
    -------
    Numbers if it holds numbers, but for a few stray words, and levels otherwise.
    """
    if is_numeric(column):
        numbers = _clean(column.to_numpy(zero_copy_only=False).astype(np.float64, copy=False), rules)
        return numbers.as_levels() if rules.kind == "categorical" else numbers
    texts, codes, counts = distinct_texts(column)
    if not is_text(column):
        return replace(_levels(texts, codes, counts, rules), dated=True)
    found = _numbers(name, texts, codes, counts, rules)
    if found is None or (rules.kind == "categorical" and found.stray_rows):
        return _levels(texts, codes, counts, rules)
    return found.as_levels() if rules.kind == "categorical" else found


def read_labels(column: Any, rules: Rules) -> Levels:
    """A column in which digits are labels like any other, and no numbers."""
    return _levels(*distinct_texts(column), rules)


def distinct_texts(column: Any) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct cells in order of appearance, each row's index into them, and their counts."""
    encoded = as_text(column).dictionary_encode(null_encoding="encode")
    codes = encoded.indices.to_numpy()
    texts = [text or "" for text in encoded.dictionary.to_pylist()]
    return texts, codes, np.bincount(codes, minlength=len(texts))


@lru_cache(maxsize=64)
def _missing_numbers(codes: tuple[str, ...], decimal: str | None) -> list[float]:
    """Those of the user's missing codes that are numbers."""
    values = (numerals.readings(code).value(decimal) for code in codes)
    return [value for value in values if value is not None]


@lru_cache(maxsize=64)
def _missing_levels(missing: tuple[str, ...], not_missing: tuple[str, ...]) -> frozenset[str]:
    """The keys that mean missing among words."""
    return frozenset(map(level_key, (ALWAYS_MISSING - set(not_missing)) | {*missing, ""}))


def _clean(values: np.ndarray, rules: Rules) -> Numbers:
    """The numbers, with NaN for infinities and missing codes."""
    bad = np.isinf(values)
    infinite = int(np.count_nonzero(bad))
    for code in _missing_numbers(rules.missing, rules.decimal):
        bad |= (values == code) | (values == float(np.float32(code)))
    return Numbers(np.where(bad, np.nan, values) if np.count_nonzero(bad) else values, infinite)


def _numbers(
    name: str, texts: list[str], codes: np.ndarray, counts: np.ndarray, rules: Rules
) -> Numbers | None:
    """The column as numbers, or None if it has too many words. `texts` are its distinct cells."""
    forced = rules.kind == "numeric"
    values = np.full(len(texts), np.nan)
    rest: Sequence[int] = range(len(texts))
    mark = None
    if len(texts) > _MANY:
        trial = texts[:: len(texts) // _MANY]
        if not (forced or any(numerals.is_number(text) or text.lstrip("- ")[:1].isdigit() for text in trial)):
            return None
        if not (rules.strict and rules.decimal == ","):
            rest, mark = _read_plain(texts, values)

    blank = (MISSING_AMONG_NUMBERS - set(rules.not_missing)) | set(rules.missing)
    bare = {index: texts[index] for index in rest if fold(texts[index]) not in blank}
    cells = {index: _readings(text) for index, text in bare.items()}
    marked = _marked_cells(texts, cells) if rules.lab_values and rules.kind != "categorical" else {}
    for index, found in marked.items():
        bare[index], cells[index] = found.number, _readings(found.number)
    cells = {index: cell for index, cell in cells.items() if bare[index]}
    if (forced or len(cells) > 10) and all(cell == numerals.NOT_A_NUMBER for cell in cells.values()):
        cells = _without_unit({index: bare[index] for index in cells}) or cells
    mark = rules.decimal if rules.strict else mark or numerals.proven_mark(cells.values()) or rules.decimal
    for index, cell in cells.items():
        if not rules.strict or cell.mark in (mark, None):
            values[index] = cell.value(mark)

    limits = _fill_named_limits(
        values, {index: marked[index].side for index in bare if not bare[index]}, rules
    )
    marked = {index: found for index, found in marked.items() if not np.isnan(values[index])}
    if marked and not (forced or _are_amounts(values, counts, list(marked))):
        return _numbers(name, texts, codes, counts, replace(rules, lab_values=False))

    strays = [index for index in bare if np.isnan(values[index])]
    read = ~np.isnan(values)
    rows, stray_rows = int(counts[read].sum()), int(counts[strays].sum())
    few_strays = stray_rows <= max(1, 0.02 * rows) or np.count_nonzero(read) > max(10, 2 * len(strays))
    if not (forced or (rows > stray_rows and few_strays)):
        other_mark = [texts[index] for index in strays if index in cells and cells[index].mark]
        if len(other_mark) > len(texts) / 2:
            problem = f'holds {quote(other_mark[0])}, which is no number with the decimal mark "{mark}"'
            raise InputError(
                f"Column {quote(name)} {problem}. Change --decimal or --thousands, or leave them out."
            )
        return None
    if mark is None:
        _check_ambiguous(
            name, {index: texts[index] for index in cells if cells[index].ambiguous}, values, rules
        )
    numbers = _clean(values[codes], rules)
    numbers.strays, numbers.stray_rows = [tidy(texts[index]) for index in strays], stray_rows
    numbers.decimal_comma = any(cell.mark == "," for cell in cells.values())
    numbers.at_limit = {texts[index]: int(counts[index]) for index, found in marked.items() if found.side}
    numbers.flagged = {texts[index]: int(counts[index]) for index, found in marked.items() if found.flagged}
    numbers.limits = limits
    return numbers


def _marked_cells(texts: list[str], cells: dict[int, numerals.Readings]) -> dict[int, LabValue]:
    """The cells with a limit or a flag. A few hundred words without one, such as dates, settle the matter."""
    marked: dict[int, LabValue] = {}
    words = [index for index, cell in cells.items() if cell == numerals.NOT_A_NUMBER]
    for tried, index in enumerate(words):
        if found := lab_value(texts[index]):
            marked[index] = found
        elif tried > 500 and not marked:
            break
    return marked


def _fill_named_limits(values: np.ndarray, sides: dict[int, int], rules: Rules) -> tuple[float, ...]:
    """Put the lowest or highest number in `values` for cells such as "<LOD". Returns those two, if used."""
    measured = _clean(values, rules).present if sides else ()
    limits = rules.limits or ((float(min(measured)), float(max(measured))) if len(measured) else ())
    for index, side in sides.items():
        values[index] = limits[side > 0] if limits else np.nan
    return limits


def _are_amounts(values: np.ndarray, counts: np.ndarray, marked: list[int]) -> bool:
    """Whether a column with `marked` cells is measured. 0, 1, 2, "3+" are categories, and "12H" is a label."""
    distinct = np.unique(values[~np.isnan(values)])
    if (distinct != np.rint(distinct)).any() and len(distinct) > 3:
        return True
    plain_rows = counts[~np.isnan(values)].sum() - counts[marked].sum()
    return bool(plain_rows and (len(distinct) > 10 or counts[marked].sum() <= max(1, 0.02 * plain_rows)))


def _check_ambiguous(name: str, texts: dict[int, str], values: np.ndarray, rules: Rules) -> None:
    """Refuse a cell such as 1,234, which reads two ways. So does 1.234 if it stands beside the likes of 987."""
    others = np.abs(np.delete(values, list(texts)))
    point_in_doubt = rules.point_in_doubt or ((others >= 100) & (others < 1000)).any()
    for text in texts.values():
        sign = "," if "," in text else "."
        if sign == "," or point_in_doubt:
            raise InputError(
                f'Column {quote(name)} holds {quote(text)}, and nothing in the table shows whether its "{sign}" '
                f'marks decimals or thousands. Give --decimal "{sign}" or --thousands "{sign}".'
            )


def _read_plain(texts: list[str], values: np.ndarray) -> tuple[list[int], str | None]:
    """Fill in the plain numbers at Arrow's speed. Returns the other cells, and any proven mark."""
    cells = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    ambiguous = pc.match_substring_regex(cells, f"^{numerals.EITHER_WAY}$")
    plain = pc.and_not(pc.match_substring_regex(cells, f"^{numerals.PLAIN}$"), ambiguous)
    mask = plain.to_numpy(zero_copy_only=False)
    values[mask] = cells.filter(plain).cast(pa.float64()).to_numpy()
    points = np.count_nonzero(values[mask] != np.rint(values[mask]))
    return np.flatnonzero(~mask).tolist(), "." if points > np.count_nonzero(~mask) / 10 else None


def _without_unit(texts: dict[int, str]) -> dict[int, numerals.Readings] | None:
    """The numbers of cells such as "63 kg", if nearly all carry the same unit."""
    matches = {index: _UNIT.fullmatch(fold(text)) for index, text in texts.items()}
    units = [match[2] for match in matches.values() if match]
    if len(set(units)) != 1 or len(units) < 0.9 * len(texts):
        return None
    return {index: numerals.readings(match[1] if match else "") for index, match in matches.items()}


def _levels(texts: list[str], codes: np.ndarray, counts: np.ndarray, rules: Rules) -> Levels:
    """The column as levels, each under its commonest spelling. `texts` are its distinct cells."""
    keys = [level_key(text) for text in texts]
    distinct = set(keys) - _missing_levels(rules.missing, rules.not_missing)
    if numbers := _missing_numbers(rules.missing, rules.decimal):
        distinct -= {
            key for key in distinct if len(key) < 20 and _readings(key).value(rules.decimal) in numbers
        }
    if "na" in distinct and "na" not in rules.not_missing and not are_places(sorted(distinct - {"na"})):
        distinct.remove("na")
    # Where case is all that varies, as in the genotypes AA, Aa and aa, case is the information.
    only_case = len(distinct) == 1 and _GENOTYPE.fullmatch(min(distinct)) is not None
    case_sensitive = rules.case_sensitive or only_case
    spellings: dict[str, list[int]] = {}
    for index, key in enumerate(keys):
        if key in distinct:
            spellings.setdefault(tidy(texts[index]) if case_sensitive else key, []).append(index)
    ordered = sorted(spellings)
    recode = np.full(len(texts), -1, np.int32)
    names, merged = [], []
    for code, key in enumerate(ordered):
        members = spellings[key]
        if len(members) > 1:
            members.sort(key=lambda index: (-counts[index], texts[index]))
            variants = list(dict.fromkeys(tidy(texts[index]) for index in members))
            merged += [variants] if len(variants) > 1 else []
        for index in members:
            recode[index] = code
        names.append(tidy(texts[members[0]]))
    return Levels(recode[codes], names, ordered, case_sensitive=case_sensitive, merged=merged)
