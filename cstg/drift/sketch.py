"""The sums over a table's rows by which a run can be compared with any other."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

BLANK = 0  # the `power` of a term that says whether its column is missing
_PREFIX = "sketch."


@dataclass(frozen=True, eq=False)
class Sketch:
    """n rows in K contexts, with p encoded columns, m terms and C outputs of the target.

    Arrays that begin with 1 + K are for the whole table and then for each context. They are zero for a
    context with too few rows. Terms and target are taken less what the context explains, in units of
    `spread` and `target_spread`.

    Attributes
    ----------
    fingerprints, context_of : (n,)
        Each row's hash, in rising order, and its context. Of a tall table the lowest hashes are the sample.
    rows, units : (1 + K,)
        How many rows there are, and how many independent units.
    missing, mean, spread, kurtosis, top_share : (p,)
        Of each column in the file's units, with wild values pulled in. `top_share` is of its commonest value.
    slopes, slope_errors : (C, p)
        Of the target in each column alone.
    column, power : (m,)
        Each term is a power of a standardised column. Only the likeliest features have terms.
    gram : (1 + K, m + C, m + C)
        The cross-products of the terms and the outputs.
    meat, noise : (1 + K, C, m, m) and (1 + K, C)
        The middle of the sandwich covariance, and the mean square of the held-out residuals that it used.
    paired : (q,)
        The columns whose products were tried.
    products, product_errors : (1 + K, C, q, q)
        The slopes of those residuals in each product.
    target_mean, target_spread : (C,)
    loss_covariance : (C, 2, 2)
        Of the mean squared residual and the mean squared target.
    """

    fingerprints: np.ndarray
    context_of: np.ndarray
    rows: np.ndarray
    units: np.ndarray
    missing: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    kurtosis: np.ndarray
    top_share: np.ndarray
    slopes: np.ndarray
    slope_errors: np.ndarray
    column: np.ndarray
    power: np.ndarray
    gram: np.ndarray
    meat: np.ndarray
    noise: np.ndarray
    paired: np.ndarray
    products: np.ndarray
    product_errors: np.ndarray
    target_mean: np.ndarray
    target_spread: np.ndarray
    loss_covariance: np.ndarray

    def as_evidence(self) -> dict[str, np.ndarray]:
        return {_PREFIX + field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_evidence(cls, evidence: Mapping[str, np.ndarray]) -> Self | None:
        """The sketch among a run's arrays. A run of format 1 has none."""
        if _PREFIX + "gram" not in evidence:
            return None
        return cls(**{field.name: evidence[_PREFIX + field.name] for field in fields(cls)})
