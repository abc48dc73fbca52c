"""The five measures that give credit when one selection holds a feature similar to the other's.

Four are from Bommert and Rahnenführer (2020), and one from Yu et al. (2012). Each is the mean, over pairs
of selections, of (common + credit - expected) / (maximum - expected). `expected` is what two random
selections of the same sizes would get.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from math import ceil, comb
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.stats import hypergeom

_ALWAYS_EXACT = 12  # features with a similar one; all their 3^12 placements can be listed
_CELLS = 2**22

#: (links, first, second) -> the credit of each of n pairs. `links` (m, m) holds the similarities that reach the
#: threshold. `first` and `second` (n, m) mark the features that only that selection of the pair holds.
Credit = Callable[[Any, np.ndarray, np.ndarray], np.ndarray]


def _with_partner(links: Any, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (own & (other @ links > 0)).sum(1)


def _mean_similarity(links: Any, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    partners = other @ (links > 0).astype(float)
    return (own * (other @ links) / np.maximum(partners, 1)).sum(1)


def _count(links: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.minimum(_with_partner(links, first, second), _with_partner(links, second, first))


def _yu(links: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (_with_partner(links, first, second) + _with_partner(links, second, first)) / 2


def _mean(links: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.minimum(_mean_similarity(links, first, second), _mean_similarity(links, second, first))


def _greedy_matching(links: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Match the most similar features first. Ties go by the second feature, and then by the first."""
    edges = links.tocoo()
    order = np.lexsort((edges.row, edges.col, -edges.data))
    left, right = edges.row[order], edges.col[order]
    in_play = (first[:, left] & second[:, right]).any(0)
    free_first, free_second = first.T.copy(), second.T.copy()
    for i, j in zip(left[in_play], right[in_play], strict=True):
        unmatched = ~(free_first[i] & free_second[j])
        free_first[i] &= unmatched
        free_second[j] &= unmatched
    return first.sum(1) - free_first.sum(0)


def _maximum_matching(links: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """All pairs are matched at once, as separate parts of one graph."""
    edges, (pairs, features) = links.tocoo(), first.shape
    pair, edge = np.nonzero(first[:, edges.row] & second[:, edges.col])
    ends = pair * features + edges.row[edge], pair * features + edges.col[edge]
    graph = sparse.csr_array((np.ones(len(edge), bool), ends), shape=(first.size, first.size))
    return (maximum_bipartite_matching(graph) >= 0).reshape(pairs, features).sum(1)


CREDITS: dict[str, Credit] = {
    "intersectioncount": _count,
    "intersectiongreedy": _greedy_matching,
    "intersectionmbm": _maximum_matching,
    "intersectionmean": _mean,
    "yu": _yu,
}


def adjusted_measure(Z: np.ndarray, name: str, similar: Any, samples: int, seed: int) -> float:
    """Compute one of the five measures.

    Parameters
    ----------
    Z : ndarray of shape (M, d), bool
    name : str
        A key of `CREDITS`.
    similar : sparse array of shape (d, d)
        The similarities that reach the threshold, with nothing on the diagonal.
    samples, seed : int
        About how many random pairs estimate the expected credit where there are too many to list, and their seed.

    Returns
    -------
    float
        NaN if the measure is undefined for some pair.
    """
    linked = np.flatnonzero(similar.sum(axis=0))
    credits = _Credits(CREDITS[name], similar[linked][:, linked], samples, np.random.default_rng(seed))
    sizes, d, total = Z.sum(1), Z.shape[1], 0.0
    distinct, size_of = np.unique(sizes, return_inverse=True)
    expected = np.outer(distinct, distinct) / d + credits.expected(distinct, d)
    for i in range(len(Z) - 1):
        own, others = Z[i], Z[i + 1 :]
        credit = credits.of((own & ~others)[:, linked], (others & ~own)[:, linked])
        by_chance = expected[size_of[i], size_of[i + 1 :]]
        maximum = (sizes[i] + sizes[i + 1 :]) / 2 if name == "yu" else np.sqrt(sizes[i] * sizes[i + 1 :])
        room = np.where(abs(maximum - by_chance) > 1e-12, maximum - by_chance, np.nan)
        total += (((own & others).sum(1) + credit - by_chance) / room).sum()
    return total / comb(len(Z), 2)


class _Credits:
    """One kind of credit among the m features that have a similar one. No other feature can earn any."""

    def __init__(self, credit: Credit, links: Any, samples: int, rng: np.random.Generator) -> None:
        self._credit, self._links, self._samples, self._rng = credit, links, samples, rng
        self._m = links.shape[0]
        self._batch = max(1, _CELLS // max(links.nnz, 1))

    def of(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        if not self._m:
            return np.zeros(len(first))
        parts = [slice(start, start + self._batch) for start in range(0, len(first), self._batch)]
        return np.concatenate([self._credit(self._links, first[part], second[part]) for part in parts])

    def expected(self, sizes: np.ndarray, d: int) -> np.ndarray:
        """(sizes, sizes) the mean credit of two random selections among d features.

        It depends on them only through s and t, the numbers of linked features that each holds alone.
        """
        chances = np.array([[self._chances(a, b, d, sizes.max()) for b in sizes] for a in sizes])
        highest = chances.max((0, 1))
        means = np.zeros(highest.shape)
        for s, t in np.argwhere(highest[1:, 1:] > 1e-13) + 1:
            credits = [
                self.of(*masks) for masks in self._placements(s, t, ceil(self._samples * highest[s, t]))
            ]
            means[s, t] = np.concatenate(credits).mean()
        return (chances * means).sum((2, 3))

    def _chances(self, a: int, b: int, d: int, largest: int) -> np.ndarray:
        """The joint distribution of s and t for random selections of sizes a and b."""
        m, counts = self._m, np.arange(min(self._m, largest) + 1)
        common = np.arange(max(0, a + b - d), min(a, b) + 1)[:, None, None]
        s, t = counts[:, None], counts
        of_first = hypergeom.pmf(s, d, m, a - common)
        of_second = np.nan_to_num(hypergeom.pmf(t, d - (a - common), m - s, b - common))
        return (hypergeom.pmf(common, d, a, b) * of_first * of_second).sum(0)

    def _placements(self, s: int, t: int, draws: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Masks of every way to give s linked features to one selection and t to the other, or of `draws` ways."""
        m = self._m
        if m <= _ALWAYS_EXACT or comb(m, s) * comb(m - s, t) <= draws:
            for chosen in combinations(range(m), s):
                rest = np.array(list(combinations(sorted(set(range(m)) - set(chosen)), t)))
                first, second = np.zeros((2, len(rest), m), bool)
                first[:, chosen] = True
                np.put_along_axis(second, rest, True, axis=1)
                yield first, second
            return
        for start in range(0, draws, self._batch):
            ranks = self._rng.permuted(np.tile(np.arange(m), (min(self._batch, draws - start), 1)), axis=1)
            yield ranks < s, ranks >= m - t
