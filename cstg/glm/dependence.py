"""How rows depend on one another. Arrays here have the rows on their last axis."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from cstg.arrays import Array, alike, fetched
from cstg.stats.serial import Ordering

# The least share of the variance that is taken to lie within groups. A feature's changes within a subject may be errors
# of measurement, so they must not drown what the subjects' means say. A search starts with the more cautious share.
_LEAST_WITHIN, _LEAST_WITHIN_AT_FIRST = 0.05, 0.5


class Dependence:
    """Independent rows. A subclass gives a working correlation, and the sums that are independent."""

    correlation = 0.0  # that the rows of a group share

    def learn(self, residuals: np.ndarray) -> "Dependence":
        """The same, with its correlation estimated from Pearson residuals (outputs, n)."""
        return self

    def whiten(self, values: Array) -> Array:
        """(m, n) times the inverse square root of the working correlation."""
        return values

    def solve(self, values: np.ndarray) -> np.ndarray:
        """(m, n) times the inverse of the working correlation."""
        return self.whiten(self.whiten(values))

    def totals(self, scores: np.ndarray) -> np.ndarray:
        """(m, n) -> (m, units): sums whose cross-products estimate the covariance of the scores' total."""
        return scores

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """(m, n) as far as the target can follow it from row to row."""
        return values

    def informative_rows(self, rows: int) -> int:
        """How many dimensions `whiten` leaves."""
        return rows

    def units(self, rows: int) -> int:
        """How many sums `totals` gives."""
        return rows

    def df(self, column: np.ndarray) -> float:
        """The degrees of freedom that the dependence leaves for the variance of a whitened column (outputs, n)."""
        return np.inf


@dataclass(frozen=True, eq=False)
class Groups(Dependence):
    """Rows of one group share a random intercept.

    If the target is `constant` within every group, only the groups' means carry information. Differences within
    groups are weighted as if they had the share `within` of the variance, which is at least 1 - `correlation`.
    """

    group_of: np.ndarray
    members: sparse.csr_array
    sizes: np.ndarray
    constant: bool
    correlation: float = 0.0
    within: float = 1.0

    def learn(self, residuals: np.ndarray, least_within: float = _LEAST_WITHIN) -> "Groups":
        deviations = residuals - (self.totals(residuals) / self.sizes)[:, self.group_of]
        within = np.square(deviations).sum() / max(len(self.group_of) - len(self.sizes), 1)
        variance = np.square(residuals).sum() / len(self.group_of)
        share = min(float(within / (variance + 1e-300)), 1.0)
        return replace(self, correlation=1 - share, within=max(share, least_within))

    def whiten(self, values: Array) -> Array:
        means = self.totals(fetched(values)) / self.sizes
        if self.constant:
            return alike(means / np.sqrt(self.sizes), values)[:, self.group_of]
        within = 1 / np.sqrt(self.within)
        between = 1 / np.sqrt(1 + (self.sizes - 1) * self.correlation)
        return float(within) * values + alike(means * (between - within), values)[:, self.group_of]

    def totals(self, scores: np.ndarray) -> np.ndarray:
        return (self.members @ scores.T).T

    def pooled(self, values: np.ndarray) -> np.ndarray:
        if not self.constant:
            return values
        return (self.totals(values) / self.sizes)[:, self.group_of]

    def informative_rows(self, rows: int) -> int:
        """Differences within groups count for as much of the noise as their weight leaves them."""
        share = 0 if self.constant else (1 - self.correlation) / self.within
        return len(self.sizes) + round(share * (rows - len(self.sizes)))

    def units(self, rows: int) -> int:
        return len(self.sizes)

    def df(self, column: np.ndarray) -> float:
        between = (self.totals(column) ** 2 / self.sizes).sum() / (np.square(column).sum() + 1e-300)
        return (len(self.sizes) - 1) / max(between, 0.1) ** 2


class Clusters(Groups):
    """Groups whose rows are never whitened. The family allows for their dependence, and the sandwich sums them."""

    def learn(self, residuals: np.ndarray, least_within: float = _LEAST_WITHIN) -> "Clusters":
        return self


@dataclass(frozen=True, eq=False)
class Serial(Dependence):
    """Rows follow an autoregression in time. The sandwich sums over the `clusters`, for whatever that leaves."""

    ordering: Ordering
    clusters: Groups
    whitening: sparse.csr_array

    def learn(self, residuals: np.ndarray) -> "Serial":
        return replace(self, whitening=self.ordering.whitening(residuals - residuals.mean(1, keepdims=True)))

    def whiten(self, values: Array) -> Array:
        return alike(np.ascontiguousarray((self.whitening @ fetched(values).T).T), values)

    def solve(self, values: np.ndarray) -> np.ndarray:
        return self.whiten(values) @ self.whitening

    def totals(self, scores: np.ndarray) -> np.ndarray:
        return self.clusters.totals(scores)

    def units(self, rows: int) -> int:
        return self.clusters.units(rows)

    def df(self, column: np.ndarray) -> float:
        return self.clusters.df(column)


def clusters_of(units: np.ndarray) -> Dependence:
    """Rows are fitted as if independent, and the sandwich sums those that share one of `units` (n,)."""
    return dependence_of(units, units, whitened=False)


def dependence_of(
    groups: np.ndarray | None, y: np.ndarray, *, whitened: bool = True, ordering: Ordering | None = None
) -> Dependence:
    """The dependence among rows with these group codes (n,), or None, and this target."""
    if groups is None:
        return Dependence()
    _, first, group_of, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) in (1, len(y)) and ordering is None:
        return Dependence()
    members = sparse.csr_array((np.ones(len(y)), (group_of, np.arange(len(y)))))
    if not whitened:
        return Clusters(group_of, members, sizes, constant=False)
    grouped = Groups(group_of, members, sizes, constant=bool((y == y[first][group_of]).all()))
    # A search starts from the target's own dependence, before any feature can seem to explain it.
    start = np.reshape(y, (len(y), -1))[:, :1].T.astype(float)
    if ordering is None or (grouped.constant and not ordering.blocked):
        return grouped.learn(start - start.mean(), _LEAST_WITHIN_AT_FIRST)
    return Serial(ordering, grouped, ordering.whitening(start - start.mean()))
