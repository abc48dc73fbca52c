"""Numbers as people write them: decimal commas, thousands marks, signs, currencies and per cent."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cstg.data.spelling import fold

PLAIN = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
# With one mark before exactly three digits, "1.234" may be just over one or just over a thousand.
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"

_SIMPLE = re.compile(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")
_CURRENCY = r"(?:[$€£¥₹₩₽元]|us\$|r\$|usd|eur|gbp|chf|cny|rmb)"
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?{_CURRENCY}? ?(?P<late_sign>[+-])?"
    r"(?P<body>[0-9.,](?:[0-9.,' ]*[0-9.,])?)(?P<power>e[+-]?[0-9]+)?(?P<last_sign>-)?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?(open)\))"
)
_BODY = {
    mark: re.compile(
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+|[1-9][0-9]?(?:{re.escape(other)}[0-9]{{2}})+"
        rf"{re.escape(other)}[0-9]{{3}})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    )
    for mark, other in (".,", ",.")
}
_DIGITS = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_TYPOGRAPHY = str.maketrans("−–‐’", "---'")
_INFINITE = re.compile(r"[+-]?(inf|infinity|∞)")
_SPREADSHEET_TEXT = re.compile(r"^(?:'|=\"?)(.+?)[\"']?$")


class Readings(NamedTuple):
    """What a cell means if the decimal mark is a point, and if it is a comma. None where it cannot be."""

    point: float | None
    comma: float | None

    @property
    def ambiguous(self) -> bool:
        return self.point is not None and self.comma is not None and self.point != self.comma

    @property
    def mark(self) -> str | None:
        """The decimal mark that this cell proves, if any."""
        if (self.point is None) == (self.comma is None):
            return None
        return "." if self.comma is None else ","

    def value(self, decimal: str | None) -> float | None:
        first, second = (self.comma, self.point) if decimal == "," else (self.point, self.comma)
        return second if first is None else first


NOT_A_NUMBER = Readings(None, None)


def readings(cell: str) -> Readings:
    if _SIMPLE.fullmatch(cell):
        value = float(cell)
        return Readings(value, None if "." in cell else value)
    text = fold(cell)
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if text[:1] in ("'", "="):
        text = _SPREADSHEET_TEXT.sub(r"\1", text)
    match = _DRESSED.fullmatch(text)
    if match is None:
        if _INFINITE.fullmatch(text):
            infinite = float("-inf" if text[0] == "-" else "inf")
            return Readings(infinite, infinite)
        return NOT_A_NUMBER
    signs = [sign for sign in match.group("open", "sign", "late_sign", "last_sign") if sign]
    if len(signs) > 1 or len(match["power"] or "") > 6:
        return NOT_A_NUMBER
    sign = "-" if signs and signs[0] != "+" else ""
    # Per cent moves the exponent, because dividing by 100 would round differently from a clean file.
    power = int((match["power"] or "e0")[1:]) - (2 if match["percent"] else 0)
    body = match["body"]
    point, comma = (
        float(f"{sign}{body.translate(_DIGITS[mark])}e{power}") if _BODY[mark].fullmatch(body) else None
        for mark in ".,"
    )
    return Readings(point, comma)


def is_number(cell: str) -> bool:
    return readings(cell) != NOT_A_NUMBER


def proven_mark(cells: Iterable[Readings]) -> str | None:
    """The decimal mark that most of the telling cells use, or None if no cell tells."""
    marks = [cell.mark for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    return None if points == commas == 0 else "." if points >= commas else ","
