"""Intervals for an effect that was picked for being large."""

import numpy as np
from scipy import optimize, special


def selective_interval(
    estimate: float, error: float, df: float, threshold: float, alpha: float
) -> tuple[float, float]:
    """An interval of level 1 - alpha, given that the estimate was at least `threshold` errors from zero.

    The end that is nearer to zero inverts the truncated normal distribution (Weinstein, Fithian and
    Benjamini 2013), and goes no further than zero. The other end is the usual one, which is the more cautious.
    """
    reach = special.stdtrit(df, 1 - alpha / 2)
    error *= reach / special.ndtri(1 - alpha / 2)
    deviate = abs(estimate) / error
    near, far = deviate + special.ndtri([alpha / 2, 1 - alpha / 2])

    def excess(mean: float) -> float:
        selected = special.ndtr(mean - threshold) + special.ndtr(-mean - threshold)
        return float(special.ndtr(mean - deviate) / selected - alpha / 2)

    if near > 0 and excess(near) > 1e-9:
        near = 0.0 if excess(0) >= 0 else optimize.brentq(excess, 0, near)
    low, high = sorted(np.copysign(error, estimate) * np.array([near, far]) + 0)
    return float(low), float(high)
