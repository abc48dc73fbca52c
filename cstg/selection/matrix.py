"""The fits' gates, from which the selection matrix Z is read."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Selection:
    """What the M fits that succeeded made of d features in K contexts.

    Attributes
    ----------
    resamples : ndarray of shape (M,)
        The number of each fit's resample.
    gates, weights, effects : ndarray of shape (M, K, d)
        The gate μ, the weight w(z), and the slope of the prediction per standard deviation.
    evidence : dict of ndarray
        Small arrays by which the audit can be compared with another, without its table.
    """

    resamples: np.ndarray
    gates: np.ndarray
    weights: np.ndarray
    effects: np.ndarray
    evidence: dict[str, np.ndarray] = field(default_factory=dict)

    def columns_of(self, feature: int) -> np.ndarray:
        """The encoded columns of one feature."""
        return np.flatnonzero(self.evidence["feature_of"] == feature)


class Matrix(NamedTuple):
    """One selector's `Z` (M, K, d) bool, and the numbers of its `resamples` (M,)."""

    resamples: np.ndarray
    Z: np.ndarray


def may_be_nonlinear(selector: str, hidden: object) -> bool:
    """Whether a selector, with its `hidden` layers, can use a feature in which the target has no slope."""
    if selector in ("c-STG", "cstg-plain", "stg"):
        return bool(hidden)
    return not selector.lower().startswith(("lasso", "elastic", "logistic", "linear"))
