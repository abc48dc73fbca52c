"""One column's cells as numbers or as levels, with missing values recognised."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cstg.data import numerals
from cstg.data.spelling import (
    ALWAYS_MISSING,
    MISSING_AMONG_NUMBERS,
    are_places,
    fold,
    level_key,
    number_text,
    plain_number,
    tidy,
)
from cstg.data.table import as_text, is_text
from cstg.errors import InputError
from cstg.messages.phrases import quote

Kind = Literal["numeric", "categorical"]
_MANY = 64
_GENOTYPE = re.compile(r"(([a-z])\2){1,4}")
_UNIT = re.compile(r"(.*[0-9]) ?([^\W\d_][^\d]{0,11}[23]?|°[cf]?)")
_readings = lru_cache(maxsize=4096)(numerals.readings)


@dataclass(frozen=True)
class Rules:
    """How to read one column. `decimal` is the table's mark, and `strict` says that the user gave it."""

    kind: Kind | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    decimal: str | None = None
    strict: bool = False
    point_in_doubt: bool = False
    case_sensitive: bool = False


@dataclass
class Numbers:
    """float64 `values`, NaN where missing. `strays` are the words that stood among them."""

    values: np.ndarray
    infinite: int = 0
    strays: list[str] = field(default_factory=list)
    stray_rows: int = 0
    decimal_comma: bool = False

    @cached_property
    def absent(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def present(self) -> np.ndarray:
        return self.values[~self.absent] if self.absent.any() else self.values

    @cached_property
    def whole(self) -> bool:
        return all((part == np.rint(part)).all() for part in (self.present[:8], self.present))

    def take(self, rows: np.ndarray | None) -> "Numbers":
        return self if rows is None else replace(self, values=self.values[rows])

    def as_levels(self) -> "Levels":
        distinct, inverse = np.unique(self.present, return_inverse=True)
        texts = [number_text(value) for value in distinct]
        position = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        codes = np.full(len(self.values), -1, np.int32)
        codes[~self.absent] = np.array([position[text] for text in texts], np.int32)[inverse]
        return Levels(codes, list(position), list(position), numbered=True)


@dataclass
class Levels:
    """`codes` index `names`, as shown, and the sorted `keys`, as compared; -1 is missing."""

    codes: np.ndarray
    names: list[str]
    keys: list[str]
    numbered: bool = False
    dated: bool = False
    case_sensitive: bool = False
    merged: list[list[str]] = field(default_factory=list)

    @cached_property
    def absent(self) -> np.ndarray:
        return self.codes < 0

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.keys) + 1)[1:]

    @property
    def values(self) -> list[Any]:
        """The levels as the user knows them: numbers as numbers."""
        return [plain_number(float(key)) for key in self.keys] if self.numbered else self.names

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

    def as_levels(self) -> "Levels":
        return self


Cells = Numbers | Levels


def read_cells(name: str, column: Any, rules: Rules) -> Cells:
    """Numbers if the column holds numbers, but for a few strays, and levels otherwise."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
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
    values = (numerals.readings(code).value(decimal) for code in codes)
    return [value for value in values if value is not None]


@lru_cache(maxsize=64)
def _missing_levels(missing: tuple[str, ...], not_missing: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(level_key, (ALWAYS_MISSING - set(not_missing)) | {*missing, ""}))


def _clean(values: np.ndarray, rules: Rules) -> Numbers:
    bad = np.isinf(values)
    infinite = int(np.count_nonzero(bad))
    for code in _missing_numbers(rules.missing, rules.decimal):
        bad |= (values == code) | (values == float(np.float32(code)))
    return Numbers(np.where(bad, np.nan, values) if bad.any() else values, infinite)


def _numbers(
    name: str, texts: list[str], codes: np.ndarray, counts: np.ndarray, rules: Rules
) -> Numbers | None:
    forced = rules.kind == "numeric"
    values = np.full(len(texts), np.nan)
    rest: Sequence[int] = range(len(texts))
    mark = None
    if len(texts) > _MANY:
        trial = texts[:: len(texts) // _MANY]
        if not forced and not any(
            numerals.is_number(text) or text.lstrip("- ")[:1].isdigit() for text in trial
        ):
            return None
        if not (rules.strict and rules.decimal == ","):
            rest, mark = _read_plain(texts, values)
    blank = (MISSING_AMONG_NUMBERS - set(rules.not_missing)) | set(rules.missing)
    cells = {index: _readings(texts[index]) for index in rest if fold(texts[index]) not in blank}
    if (forced or len(cells) > 10) and all(cell == numerals.NOT_A_NUMBER for cell in cells.values()):
        cells = _without_unit({index: texts[index] for index in cells}) or cells
    mark = rules.decimal if rules.strict else mark or numerals.proven_mark(cells.values()) or rules.decimal
    strays = []
    for index, cell in cells.items():
        value = (cell.comma if mark == "," else cell.point) if rules.strict else cell.value(mark)
        if value is None:
            strays.append(index)
        else:
            values[index] = value
    read = ~np.isnan(values)
    rows, stray_rows = int(counts[read].sum()), int(counts[strays].sum())
    few = stray_rows <= max(1, 0.02 * rows) or np.count_nonzero(read) > max(10, 2 * len(strays))
    if not forced and not (rows > stray_rows and few):
        if rules.strict and sum(cells[index].mark is not None for index in strays) > len(texts) / 2:
            example = next(texts[index] for index in strays if cells[index].mark)
            raise InputError(
                f"Column {quote(name)} holds {quote(example)}, which is no number with the decimal mark "
                f'"{mark}". '
                "Change --decimal or --thousands, or leave them out."
            )
        return None
    if mark is None and (unsure := _unsure(texts, cells, values, rules)):
        sign = "," if "," in unsure else "."
        raise InputError(
            f"Column {quote(name)} holds {quote(unsure)}, and nothing in the table shows whether its "
            f"{quote(sign)} marks "
            f'decimals or thousands. Give --decimal "{sign}" or --thousands "{sign}".'
        )
    numbers = _clean(values[codes], rules)
    numbers.strays, numbers.stray_rows = [tidy(texts[index]) for index in strays], stray_rows
    numbers.decimal_comma = any(cell.mark == "," for cell in cells.values())
    return numbers


def _unsure(
    texts: list[str], cells: dict[int, numerals.Readings], values: np.ndarray, rules: Rules
) -> str | None:
    """A cell such as 1,234 that reads two ways. 1.234 is one too if it stands beside the likes of 987."""
    either = {index for index, cell in cells.items() if cell.ambiguous}
    hundreds = any(
        100 <= abs(value) < 1000 for index, value in enumerate(values) if either and index not in either
    )
    return next(
        (texts[i] for i in sorted(either) if "," in texts[i] or rules.point_in_doubt or hundreds), None
    )


def _read_plain(texts: list[str], values: np.ndarray) -> tuple[list[int], str | None]:
    """Fill in the plain numbers at Arrow's speed. Returns the other cells, and any proven mark."""
    cells = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
    plain = pc.and_not(
        pc.match_substring_regex(cells, f"^{numerals.PLAIN}$"),
        pc.match_substring_regex(cells, f"^{numerals.EITHER_WAY}$"),
    )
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
    return {
        i: numerals.readings(match[1]) if match else numerals.NOT_A_NUMBER for i, match in matches.items()
    }


def _levels(texts: list[str], codes: np.ndarray, counts: np.ndarray, rules: Rules) -> Levels:
    keys = [level_key(text) for text in texts]
    blank = _missing_levels(rules.missing, rules.not_missing)
    distinct = set(keys) - blank
    if numbers := _missing_numbers(rules.missing, rules.decimal):
        distinct -= {
            key for key in distinct if len(key) < 20 and _readings(key).value(rules.decimal) in numbers
        }
    if "na" in distinct and "na" not in rules.not_missing and not are_places(sorted(distinct - {"na"})):
        distinct.remove("na")
    real = [index for index, key in enumerate(keys) if key in distinct]
    # Where case is all that varies, as in the genotypes AA, Aa and aa, case is the information.
    only_case = len(distinct) == 1 and _GENOTYPE.fullmatch(min(distinct)) is not None
    case_sensitive = rules.case_sensitive or only_case
    if case_sensitive:
        keys = [tidy(text) for text in texts]
    spellings: dict[str, list[int]] = {}
    for index in real:
        spellings.setdefault(keys[index], []).append(index)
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
