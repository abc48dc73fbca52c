"""Intervals for an effect that was picked for being large."""

import numpy as np
from scipy import optimize, special

from cstg.glm.contrasts import Contrast


def conditional_interval(contrast: Contrast, threshold: float, alpha: float) -> tuple[float, float]:
    """An interval of level 1 - alpha, given that the estimate was at least `threshold` errors from zero.

    It inverts the shortest acceptance regions of the normal distribution truncated to the selected values
    (Weinstein, Fithian and Benjamini 2013). It holds the ordinary interval, and tends to it as the estimate grows.
    """
    usual = special.ndtri(1 - alpha / 2)
    widening = special.stdtrit(contrast.df, 1 - alpha / 2) / usual
    deviate = abs(contrast.deviate) / widening
    threshold = min(threshold, deviate)

    def excess(distance: float) -> float:
        """By how much a selected estimate's chance of lying further from this mean exceeds alpha."""
        mean = deviate - distance
        mirrored = mean - distance
        above = special.ndtr(-distance) + max(special.ndtr(-distance) - special.ndtr(threshold - mean), 0)
        below = special.ndtr(min(mirrored, -threshold) - mean)
        return float((above + below) / special.ndtr([mean - threshold, -mean - threshold]).sum() - alpha)

    # The accepted means need not be neighbours, so the search for the lowest starts far below zero.
    distances = np.append(deviate + usual, np.linspace(min(deviate, threshold + 2 * usual), usual, 40))
    distances = distances[distances >= usual]
    first = next((place for place, distance in enumerate(distances) if excess(distance) > 0), 0)
    near = optimize.brentq(excess, distances[first], distances[first - 1]) if first else usual
    side = np.copysign(widening, contrast.estimate)
    low, high = sorted([contrast.value_at(-side * near), contrast.value_at(side * usual)])
    return low, high


def selective_interval(
    estimate: float, error: float, df: float, threshold: float, alpha: float
) -> tuple[float, float]:
    """`conditional_interval` of an estimate with a standard error."""
    return conditional_interval(Contrast(estimate, error, df), threshold, alpha)
