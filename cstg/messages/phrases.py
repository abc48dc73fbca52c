"""Wording that the verdict, the terminal and the pages share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

_JOINERS = "\u200c\u200d"  # Persian words and emoji need them.
NORMALIZATIONS = {"cpm": "counts per million", "clr": "centred log-ratios"}


def printable(text: str) -> str:
    """`text` with escapes for whatever could drive a terminal, reorder a line or be illegal in XML or UTF-8."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1] for char in text)


def first_few(items: Sequence[Any], most: int, show: Callable[[Any], str] = str, between: str = ", ") -> str:
    """Up to `most` items, and a count of the others."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return between.join(map(show, items[:most])) + more


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def quote(text: object, limit: int = 80) -> str:
    """`text` in quotes for a message: short, and with no character that a terminal would act on."""
    shown = str(text)
    if len(shown) > limit:
        shown = shown[: limit - 1] + "…"
    return '"' + printable(shown) + '"'


def listing(items: Iterable[object], most: int = 6) -> str:
    """Up to `most` items in quotes, and a count of the others."""
    return first_few(list(items), most, quote)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def short(text: object, most: int = 40) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def joined(words: Sequence[str], last: str = "and") -> str:
    """Such as "age, sex and site"."""
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if words[1:] else "".join(words)
