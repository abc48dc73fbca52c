"""Correlated features: the stability that forgives swaps between them, and the groups that take turns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cstg.errors import InputError
from cstg.reproducibility import checks
from cstg.reproducibility.measures import SIMILARITY_THRESHOLD, null_spread
from cstg.stats.ranks import mid_ranks

_GROUP_CORRELATION = 0.8  # links two features; a group must also be seen to take turns
_GROUP_FREQUENCY = 0.5  # the group as a whole is selected at least this often in some context,
_GROUP_GAIN = 0.1  # and this much more often than any of its members
_MOST_VARYING = 4000  # features compared with each other; any that vary less count as unrelated
_BACKGROUND = 2000  # features sampled to estimate the mean similarity of a wider table
_LEAST_SHARED_ROWS = 10
_CELLS = 2**22  # correlations held at a time


class _Correlations:
    """Absolute Spearman correlations of some features; for categorical ones, their columns' largest."""

    def __init__(self, x: np.ndarray, feature_of: np.ndarray, features: np.ndarray) -> None:
        columns = np.flatnonzero(np.isin(feature_of, features))
        # The work grows with rows × columns², so wide tables get fewer rows. At 400, a correlation of 0.9
        # still has a standard error of only 0.01.
        most = int(np.clip(min(5e10 / len(columns) ** 2, 4e6 / len(columns)), 400, 20_000))
        rows = np.sort(np.random.default_rng(0).choice(len(x), min(most, len(x)), replace=False))
        self.starts = np.append(np.searchsorted(feature_of[columns], features), len(columns))
        self.ranks = np.empty((len(columns), len(rows)), dtype=np.float32)
        known = np.empty(self.ranks.shape, dtype=bool)
        for start in range(0, len(columns), 1024):
            batch = slice(start, start + 1024)
            values = np.ascontiguousarray(x[np.ix_(rows, columns[batch])].T)
            known[batch] = np.isfinite(values)
            middle = (known[batch].sum(axis=1, keepdims=True) + 1) / 2
            ranks = (mid_ranks(np.where(known[batch], values, np.inf)) - middle) * known[batch]
            self.ranks[batch] = ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-30)
        self.known = None if known.all() else known.astype(np.float32)

    def batches(self) -> Iterator[tuple[int, np.ndarray]]:
        """(first, C[first : first + b, first:]) in turn, with 0 on and below the diagonal."""
        count = len(self.starts) - 1
        step = max(1, _CELLS // len(self.ranks) * count // len(self.ranks))
        for first in range(0, count, step):
            last = min(first + step, count)
            start = self.starts[first]
            block = self._between(slice(start, self.starts[last]), slice(start, None))
            if len(self.ranks) > count:
                block = np.maximum.reduceat(block, self.starts[first:last] - start, axis=0)
                block = np.maximum.reduceat(block, self.starts[first:-1] - start, axis=1)
            block[np.tril_indices(last - first)] = 0
            yield first, block

    def _between(self, left: slice, right: slice) -> np.ndarray:
        a, b = self.ranks[left], self.ranks[right]
        products = a @ b.T
        if self.known is None:
            return np.abs(products, out=products)
        # Over the rows that both columns have: filling the gaps would hide a duplicate.
        has_a, has_b = self.known[left], self.known[right]
        shared = np.maximum(has_a @ has_b.T, 1)
        sum_a, sum_b = a @ has_b.T, has_a @ b.T
        spread_a, spread_b = a**2 @ has_b.T - sum_a**2 / shared, has_a @ (b**2).T - sum_b**2 / shared
        usable = (shared >= _LEAST_SHARED_ROWS) & (spread_a > 1e-4) & (spread_b > 1e-4)
        scale = np.sqrt(np.where(usable, spread_a * spread_b, np.inf))
        return np.abs(products - sum_a * sum_b / shared) / scale


def correlation_structure(Z: Any, x: Any, feature_of: Any, *, weights: Any = None) -> dict[str, Any]:
    """Sechidis' stability of Z (M, K, d), and the groups of correlated features that stand in for each other.

    x (n, p) holds the features' columns, NaN where missing, and `feature_of` (p,) the non-decreasing index
    of each column's feature. Returns "adjusted" (None if undefined) and "groups", the clearest first. A
    group has "features" (indices), "correlation" (the mean over its linked pairs), "any_frequency" (K,), how
    often any member was selected, and "frequency" (K, members).
    """
    from scipy.sparse import coo_array, csr_array
    from scipy.sparse.csgraph import connected_components

    selected, weights = checks.by_context(Z, weights)
    x, feature_of = np.asarray(x), np.asarray(feature_of)
    rows, _, d = selected.shape
    if x.ndim != 2 or feature_of.shape != x.shape[1:] or not np.array_equal(np.unique(feature_of), range(d)):
        raise InputError(
            f"x must have at least one column for each of the {d} features, listed in feature_of."
        )
    if rows < 2:
        return {"adjusted": None, "groups": []}
    frequency = selected.mean(axis=0)
    # Only a feature that comes and goes adds to the instability, or can stand in for another.
    variance = frequency * (1 - frequency)
    busiest = np.sort(np.argsort(-variance.max(axis=0), kind="stable")[:_MOST_VARYING])
    varying = busiest[variance[:, busiest].any(axis=0)]
    spread = weights @ variance.sum(axis=1) * rows
    count = len(varying)
    labels, link_sums, link_counts = np.arange(count), np.zeros(count), np.zeros(count)
    for first, block in _Correlations(x, feature_of, varying).batches() if count > 1 else ():
        left, right = np.nonzero(block >= _GROUP_CORRELATION)
        if not len(left):
            continue
        strength = np.minimum(block[left, right], 1).astype(float)
        left, right = left + first, right + first
        link_sums += np.bincount(left, strength, count)
        link_counts += np.bincount(left, minlength=count)
        links = coo_array(
            (np.ones(len(left), dtype=bool), (labels[left], labels[right])), shape=(count, count)
        )
        labels = connected_components(links, directed=False)[1][labels]
        close = strength >= SIMILARITY_THRESHOLD
        similar = csr_array((strength[close], (left[close] - first, right[close])), shape=(len(block), count))
        involved = np.unique(right[close])
        for context, weight in enumerate(weights):
            own, other = (
                selected[:, context, part] - frequency[context, part]
                for part in (varying[first : first + len(block)], varying[involved])
            )
            spread += 2 * weight * np.vdot(similar[:, involved] @ other.T, own.T)

    background = _mean_similarity(x, feature_of, d) if count else 0.0
    expected = weights @ null_spread(selected.sum(axis=2), d, background)
    adjusted = float(1 - spread / (rows - 1) / expected) if expected > 1e-12 else None
    groups = []
    for label in np.flatnonzero(np.bincount(labels) > 1):
        inside = labels == label
        members = varying[inside]
        together = selected[:, :, members].any(axis=2).mean(axis=0)
        gain = ((together - frequency[:, members].max(axis=1)) * (together >= _GROUP_FREQUENCY)).max()
        if gain >= _GROUP_GAIN - 1e-9:
            group = {
                "features": members.tolist(),
                "correlation": float(link_sums[inside].sum() / link_counts[inside].sum()),
                "any_frequency": together.tolist(),
                "frequency": frequency[:, members].tolist(),
            }
            groups.append((gain, group))
    groups.sort(key=lambda entry: -entry[0])
    return {"adjusted": adjusted, "groups": [g for _, g in groups]}


def _mean_similarity(x: np.ndarray, feature_of: np.ndarray, d: int) -> float:
    """The mean thresholded similarity of two different features, selected or not."""
    if d < 2:
        return 0.0
    features = np.sort(np.random.default_rng(0).choice(d, min(d, _BACKGROUND), replace=False))
    blocks = (block for _, block in _Correlations(x, feature_of, features).batches())
    total = sum(np.minimum(block[block >= SIMILARITY_THRESHOLD], 1).sum(dtype=float) for block in blocks)
    return 2 * total / (len(features) * (len(features) - 1))
