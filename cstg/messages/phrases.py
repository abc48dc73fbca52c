"""Wording that the verdict, the terminal and the pages share."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

# Control characters drive terminals and are illegal in XML, the overrides reorder the text around them,
# and UTF-8 cannot encode a lone surrogate.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_METRICS = {"r2": "R²", "roc_auc": "AUC"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def first_few(items: Sequence[Any], most: int, show: Callable[[Any], str] = str, between: str = ", ") -> str:
    """Up to `most` items, and a count of the others."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return between.join(map(show, items[:most])) + more


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def metric(prediction: Mapping[str, Any]) -> str:
    return str(_METRICS.get(prediction["metric"], prediction["metric"]))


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
