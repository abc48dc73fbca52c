"""Whether an effect that was picked for being large is there again in new rows."""

from typing import Literal

import numpy as np
from scipy import special

Replication = Literal["replicated", "not replicated", "too few rows to tell", "not tested"]

_NEGLIGIBLE = 0.25  # of the first estimate


def without_winners_curse(deviate: float, threshold: float) -> float:
    """The likeliest mean of a normal `deviate`, given that it passed `threshold` (Zhong and Prentice 2008)."""
    means = np.linspace(0, deviate, 201)
    passing = special.ndtr(means - threshold) + special.ndtr(-means - threshold)
    return float(means[np.argmax(-np.square(deviate - means) / 2 - np.log(passing))])


def replication(
    estimate: float, error: float, reach: float, expected: float, first_error: float
) -> Replication:
    """Judge a second estimate of an effect. All sizes are multiples of the first estimate.

    Parameters
    ----------
    estimate, error
        In the new rows.
    reach
        The standard errors to each end of an interval.
    expected, first_error
        The first estimate without the winner's curse, and its standard error.

    Returns
    -------
    "replicated" if the interval lies on the first estimate's side of zero. If not, "not replicated" only
    where the rows show that the effect is smaller than `expected`, or too small to matter.
    """
    if estimate - reach * error > 0:
        return "replicated"
    falls_short = expected - estimate > reach * np.hypot(error, first_error)
    if falls_short or estimate + reach * error < _NEGLIGIBLE:
        return "not replicated"
    return "too few rows to tell"
