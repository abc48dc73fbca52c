"""The sums over a table's rows by which a run can be compared with any other."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

BLANK = 0  # the `power` of a term that says whether its column is missing
_PREFIX, FINGERPRINT = "sketch.", "fingerprint."


@dataclass(frozen=True, eq=False)
class Sketch:
    """n rows in K contexts, with p encoded columns, m terms and C outputs of the target.

    Arrays that begin with 1 + K are for the whole table and then for each context. They are zero for a
    context with too few rows. Terms and target are taken less what the context explains, in units of
    `sd` and `target_sd`.

    Attributes
    ----------
    fingerprint : dict of ndarray
        By which the rows shared with another table are counted. It is of all rows, though the rest is of a
        sample if the table is tall.
    rows, units : (1 + K,)
        How many rows there are, and how many independent units.
    missing, mean, sd, kurtosis, top_share : (p,)
        Of each column in the file's units, with wild values winsorised. `top_share` is of its commonest value.
        NaN is unknown. Where the mean is unknown, `sd` is only the unit of the column's terms.
    slopes, slope_errors : (C, p)
        Of the target in each column alone. An unknown slope has an infinite error.
    column, power : (m,)
        Each term is a power of a standardised column. Only the likeliest features have terms.
    summed : (1 + K,)
        How many of the first terms have cross-products. The others have only their means and their squares.
    term_means : (1 + K, m)
        Before the context is taken out.
    gram : (1 + K, m + C, m + C)
        The cross-products of the terms and the outputs.
    meat, noise : (1 + K, C, m, m) and (1 + K, C)
        The middle of the sandwich covariance, and the mean square of the held-out residuals that it used.
    paired : (q,)
        The columns whose products were tried.
    products, product_errors : (1 + K, C, q, q)
        The slopes of those residuals in each product.
    target_mean, target_sd : (C,)
    loss_covariance : (C, 2, 2)
        Of the mean squared residual and the mean squared target.
    """

    fingerprint: dict[str, np.ndarray]
    rows: np.ndarray
    units: np.ndarray
    missing: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    kurtosis: np.ndarray
    top_share: np.ndarray
    slopes: np.ndarray
    slope_errors: np.ndarray
    column: np.ndarray
    power: np.ndarray
    summed: np.ndarray
    term_means: np.ndarray
    gram: np.ndarray
    meat: np.ndarray
    noise: np.ndarray
    paired: np.ndarray
    products: np.ndarray
    product_errors: np.ndarray
    target_mean: np.ndarray
    target_sd: np.ndarray
    loss_covariance: np.ndarray

    def completed_gram(self, part: int) -> np.ndarray:
        """That of a context, in which the terms without cross-products follow the rest as in the whole table."""
        known = np.r_[: self.summed[part], len(self.column) : self.gram.shape[1]]
        whole, own = self.gram[0].astype(float), self.gram[part][np.ix_(known, known)]
        slopes = whole[:, known] @ np.linalg.pinv(whole[np.ix_(known, known)], 1e-6, hermitian=True)
        return slopes @ own @ slopes.T + (whole - slopes @ whole[known]) * self.rows[part] / self.rows[0]

    def as_evidence(self) -> dict[str, np.ndarray]:
        arrays = {_PREFIX + field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return arrays | {FINGERPRINT + name: array for name, array in self.fingerprint.items()}

    @classmethod
    def from_evidence(cls, evidence: Mapping[str, np.ndarray]) -> Self:
        """The sketch among a run's arrays."""
        own = [name for name in evidence if name.startswith(FINGERPRINT)]
        fingerprint = {name.removeprefix(FINGERPRINT): evidence[name] for name in own}
        return cls(fingerprint, *(evidence[_PREFIX + field.name] for field in fields(cls)[1:]))
