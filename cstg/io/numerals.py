"""Numbers as people write them: decimal commas, thousands marks, signs, currencies and per cent."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from cstg.io.text import fold, number_text

PLAIN = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
# With one mark before exactly three digits, "1.234" may be just over one or just over a thousand.
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"

_SIMPLE = re.compile(r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")
_CURRENCY = r"(?:[$€£¥₹₩₽元]|us\$|r\$|usd|eur|gbp|chf|cny|rmb)"
_FORMATTED = re.compile(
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
        """The number under the mark `decimal`, or under the other one if only that fits."""
        first, second = (self.comma, self.point) if decimal == "," else (self.point, self.comma)
        return second if first is None else first


NOT_A_NUMBER = Readings(None, None)


def readings(cell: str) -> Readings:
    """Read a cell as a number.

    Parameters
    ----------
    cell
        Text such as "1.234,5", "(12)", "$3" or "12%".

    Returns
    -------
    Its value under each decimal mark, or `NOT_A_NUMBER`.
    """
    if _SIMPLE.fullmatch(cell):
        value = float(cell)
        return Readings(value, None if "." in cell else value)
    text = _SPREADSHEET_TEXT.sub(r"\1", fold(cell).translate(_TYPOGRAPHY))
    if _INFINITE.fullmatch(text):
        infinite = float("-inf" if text[0] == "-" else "inf")
        return Readings(infinite, infinite)
    match = _FORMATTED.fullmatch(text)
    if match is None:
        return NOT_A_NUMBER
    signs = [sign for sign in match.group("open", "sign", "late_sign", "last_sign") if sign]
    if len(signs) > 1 or len(match["power"] or "") > 6:
        return NOT_A_NUMBER
    sign = "-" if signs and signs[0] != "+" else ""
    # Per cent moves the exponent, because dividing by 100 would round differently from a clean file.
    power = int((match["power"] or "e0")[1:]) - (2 if match["percent"] else 0)
    values = {}
    for mark in ".,":
        if _BODY[mark].fullmatch(match["body"]):
            values[mark] = float(f"{sign}{match['body'].translate(_DIGITS[mark])}e{power}")
    return Readings(values.get("."), values.get(","))


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return readings(cell) != NOT_A_NUMBER


def value_key(cell: str) -> str:
    """The form in which codes and labels are equal, whatever their case or their way of writing a number."""
    number = readings(cell).value(None)
    return fold(cell).removesuffix(".") if number is None else number_text(number)


def proven_mark(cells: Iterable[Readings]) -> str | None:
    """The decimal mark that most of the telling cells use, or None if no cell tells."""
    marks = [cell.mark for cell in cells]
    points, commas = marks.count("."), marks.count(",")
    if points == commas == 0:
        return None
    return "." if points >= commas else ","
