"""The order of an ordinal target's levels: as given, or as their codes or their words say."""

import re
from collections.abc import Sequence

import numpy as np

from cstg.data.cells import Levels
from cstg.data.schema import Encoder
from cstg.errors import InputError
from cstg.messages.phrases import listing, quote

_MOST_LEVELS = 100
# From low to high. Words between two commas rank alike.
_SCALES = (
    "none|absent|no|normal, minimal|trace|slight, mild, moderate, moderately severe, severe, "
    "very severe|critical|extreme|life threatening, fatal|death|dead",
    "none, very low, low, medium|moderate|middle|mid|intermediate|average, high, very high",
    "none, very small, small, medium, large, very large",
    "strongly disagree, disagree, somewhat disagree|slightly disagree, neutral|undecided|neither agree nor disagree, "
    "somewhat agree|slightly agree, agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "never, rarely|seldom, occasionally, sometimes, often|frequently, usually|very often, always",
    "very poor|very bad, poor|bad, fair|average, good, very good, excellent",
    "much worse, worse, unchanged|same|no change, better|improved, much better|much improved",
    "not at all, a little|slightly, somewhat|moderately, quite a bit|very, very much|extremely",
    "0, i, ii, iii, iv, v",
)
_RANKS = [
    {word: rank for rank, words in enumerate(scale.split(", ")) for word in words.split("|")}
    for scale in _SCALES
]
_CODE = re.compile(r"(\d+) ?[:=.)_-] ?\D.*|(?:grade|stage|class|level|score|g|t)[ _-]?(\d+)")


def in_order(name: str, levels: Levels, given: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """The rows' codes (n,) from 0 for the lowest, and the levels in that order.

    A `given` level that no row has keeps its place, so that tables on one scale have the same codes.
    """
    if len(levels.names) > _MOST_LEVELS:
        raise InputError(
            f"The target {quote(name)} has {len(levels.names):,} different values: too many for ordered levels. "
            "Give --task regression, or merge them."
        )
    order = list(given) or evident_order(levels)
    if not order:
        raise InputError(
            f"The order of {listing(levels.names, 10)} in the target {quote(name)} is not plain. "
            "Give each with --order, from the lowest to the highest."
        )
    key = Encoder(name, "categorical", numbered=levels.numbered, case_sensitive=levels.case_sensitive).key
    place = {key(level): code for code, level in enumerate(order)}
    if len(place) < len(order):
        raise InputError(f"--order has a level twice: {listing(order, 10)}. Give each once.")
    # A labelled level goes by its label or by its code.
    codes = [
        place.get(key(shown), place.get(own)) for shown, own in zip(levels.names, levels.keys, strict=True)
    ]
    if unplaced := [level for level, code in zip(levels.names, codes, strict=True) if code is None]:
        raise InputError(
            f"The target {quote(name)} has {listing(unplaced)}, which --order lacks. Give every level with an "
            "--order of its own, from the lowest to the highest, or give this one as --missing."
        )
    spelt = dict(zip(codes, levels.names, strict=True))
    classes = tuple(spelt.get(code, level) for code, level in enumerate(order))
    return np.array(codes, np.int64)[levels.codes], classes


def evident_order(levels: Levels) -> list[str]:
    """The levels from low to high, if they are numbers, start with a code, or are words of a usual scale."""
    if levels.numbered:
        return list(levels.names)
    words = [" ".join(re.split(r"[\s_-]+", key.casefold())) for key in levels.keys]
    words = [re.sub(r"^(?:grade|stage|class) ", "", word) for word in words]
    coded = [_CODE.fullmatch(key.casefold()) for key in levels.keys]
    rankings = [[match and int((match[1] or match[2])[:9]) for match in coded]]
    rankings += [[ranks.get(word) for word in words] for ranks in _RANKS]
    for ranking in rankings:
        if None not in ranking and len(set(ranking)) == len(ranking):
            return [levels.names[level] for level in np.argsort(np.array(ranking))]
    return []
