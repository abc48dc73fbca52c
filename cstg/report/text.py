"""Names and numbers as a reader should see them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from cstg.messages.phrases import first_few


def short(text: object, most: int = 40) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def some(names: Sequence[str], most: int = 5, between: str = ", ") -> str:
    return first_few(names, most, lambda name: short(name, 60), between)


def file_name(location: str) -> str:
    """Reports get passed on, and the folders of the machine that made one are no business of the reader's."""
    return re.split(r"[/\\]", location)[-1]


def percent(share: float) -> str:
    """Rounded down, so that a feature under the stable frequency never seems to reach it."""
    return "<1%" if 0 < share < 0.01 else f"{int(100 * share + 1e-6)}%"


def percents(shares: Iterable[float]) -> str:
    ordered = sorted(shares)
    low, high = percent(ordered[0]), percent(ordered[-1])
    return low if low == high else f"{low[:-1]}–{high}"


def score(value: float | None) -> str:
    return "undefined" if value is None else f"{value:z.2f}".replace("-", "−")


def span(interval: Sequence[float] | None) -> str:
    return "undefined" if interval is None else " to ".join(map(score, interval))


def measured(stability: dict[str, Any]) -> str:
    if stability["estimate"] is None:
        return "undefined"
    return f"{score(stability['estimate'])} ({span(stability['interval'])})"


def amount(value: float, digits: int = 2) -> str:
    """A number in the user's units, which can be of any size."""
    rounded = float(f"{value:.{digits}g}")
    if not rounded:
        return "0"
    plain = 10 ** (digits - 1) <= abs(rounded) < 1e7
    return (f"{rounded:,.0f}" if plain else f"{rounded:#.{digits}g}").replace(".e", "e").replace("-", "−")


def rival(data: dict[str, Any]) -> str:
    """What the features have to beat."""
    return "the context alone" if data["context"] else "a guess without features"


def context_names(summary: dict[str, Any]) -> list[str]:
    if not summary["data"]["context"]:
        return ["all rows"]
    return [one["label"] + ("" if one["reliable"] else " †") for one in summary["contexts"]]
