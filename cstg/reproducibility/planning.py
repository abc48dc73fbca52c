"""How the guarded interval narrows as resamples are added: so far, and from here on."""

from bisect import bisect_left
from typing import Any

import numpy as np

from cstg.reproducibility import checks
from cstg.reproducibility.guarded import Guard
from cstg.reproducibility.sample import UnitMoments

_MOST_RESAMPLES = 100_000
#: Round numbers about a fifth apart; a forecast deserves no more digits.
_ROUND = [first * 10**power for power in range(4) for first in (10, 12, 16, 20, 24, 30, 40, 50, 60, 80)]


def resamples_needed(
    Z: Any, minimum: float, alpha: float = 0.05, *, weights: Any = None, paired: bool = False
) -> int | None:
    """About how many resamples in all would put the guarded interval on one side of `minimum`.

    It supposes that further resamples look like these. It is M if the interval is there already, and None
    if the stability is undefined or too close to `minimum` for 100,000 resamples to tell.
    """
    minimum, alpha = checks.number("minimum", minimum, -1, 1), checks.level(alpha)
    selected, weights = checks.by_context(Z, weights, paired)
    sample = UnitMoments(selected, weights, paired)
    if sample.reason:
        return None
    done = len(selected)

    def settles(resamples: int) -> bool:
        low, high = Guard(sample, alpha, resamples / done).interval
        return low >= minimum or high < minimum

    if settles(done):
        return done
    candidates = [count for count in (*_ROUND, _MOST_RESAMPLES) if count > done]
    first = bisect_left(candidates, True, key=settles)
    return candidates[first] if first < len(candidates) else None


def accumulation(
    Z: Any, alpha: float = 0.05, *, weights: Any = None, paired: bool = False
) -> list[dict[str, Any]]:
    """The estimate and guarded interval of the first rows of Z, at up to ten sizes where they are defined."""
    alpha = checks.level(alpha)
    selected, weights = checks.by_context(Z, weights, paired)
    step = 2 if paired else 1
    units = len(selected) // step
    points = []
    for size in np.unique(np.ceil(np.arange(1, 11) * units / 10)).astype(int):
        sample = UnitMoments(selected[: size * step], weights, paired)
        if not sample.reason:
            interval = list(Guard(sample, alpha).interval)
            points.append({"resamples": int(size * step), "estimate": sample.estimate, "interval": interval})
    return points
