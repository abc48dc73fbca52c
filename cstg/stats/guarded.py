"""The guarded interval: a Bayesian bootstrap that leaves room for a kind of fit not seen yet.

The n units and one unseen row get Dirichlet(1) weights, and the stability is computed under each draw of
them. The lower end takes the unseen row to be a failure and the upper end takes it to be the consensus.
If fits either succeed or fail, this is the Clopper-Pearson interval for the rate of failure.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cstg.stats.sample import Interval, Sample

GROWTH = 2  # an unseen fit may select this many times the usual number of features
_GROUPS = 64  # more units than this are pooled by their influence, so the cost is linear in n


class Unseen(NamedTuple):
    """A kind of fit: its h and g against each group (groups,), and against another fit of its kind."""

    h: np.ndarray
    g: np.ndarray
    own_h: float
    own_g: float


def group(influence: np.ndarray) -> np.ndarray:
    """A (groups, n) 0/1 matrix that pools units of nearly equal influence, whatever their order."""
    if len(influence) <= _GROUPS:
        return np.eye(len(influence), dtype=np.float32)[np.argsort(influence.round(12), kind="stable")]
    steps = ((influence - influence.min()) / (np.ptp(influence) or 1) * (_GROUPS - 1)).round(6).round()
    return (np.unique(steps)[:, None] == steps).astype(np.float32)


def dirichlet(counts: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the unseen row's weight (B,), and of how the groups share the rest (B, groups).

    The draws are the same on every call, so the interval is a function of Z alone.
    """
    draws = int(np.clip(100 / alpha, 2000, 50_000))
    # Exact quantiles of Beta(1, n): this weight decides the lower end, so it gets no sampling noise.
    unseen = 1 - ((np.arange(draws) + 0.5) / draws) ** (1 / counts.sum())
    if (counts == 1).all():
        weights = _exponentials(draws)[:, : len(counts)]
    else:
        weights = np.random.default_rng(0).standard_gamma(counts, (draws, len(counts)))
    return unseen, weights / weights.sum(axis=1, keepdims=True)


@lru_cache(maxsize=2)
def _exponentials(draws: int) -> np.ndarray:
    quantiles = -np.log((np.arange(draws) + 0.5) / draws)
    return np.random.default_rng(0).permuted(np.tile(quantiles[:, None], _GROUPS), axis=0)


def failure_share(sample: Sample) -> np.ndarray:
    """(K,) the share of the features that the most harmful chance selection within the assumption holds."""
    largest = np.maximum(sample.row_shares.max(axis=0), GROWTH * sample.share)
    return np.where(sample.share > 0.5, 0, np.clip(largest, 1 / sample.d, 1))


def quantile(values: np.ndarray, share: float) -> float:
    index = min(int(share * len(values)), len(values) - 1)
    return float(np.partition(values, index)[index])


class Guard:
    """The guarded interval of a sample whose stability is defined."""

    def __init__(self, sample: Sample, alpha: float) -> None:
        self.sample, self.alpha = sample, alpha
        members = group(sample.influence)
        self.counts = members.sum(axis=1, dtype=float)
        self.sums = [(members @ block).astype(float) for block in sample.blocks]
        self.shares = members @ sample.shares / self.counts[:, None]

        # Means of h and g over distinct units, for each two groups.
        w = sample.weights
        overlap = sum(weight * (part @ part.T) for weight, part in zip(w, self.sums, strict=True)) / sample.d
        totals = members @ sample.shares
        overlap = overlap - np.diag(members @ sample.own_overlap)
        by_chance = (totals * w) @ totals.T - np.diag(members @ (sample.shares**2 @ w))
        pairs = np.maximum(np.outer(self.counts, self.counts) - np.diag(self.counts), 1)
        size = np.add.outer(self.shares @ w, self.shares @ w) / 2
        self.h, self.g = size - overlap / pairs, size - by_chance / pairs
        self._seen = self._draw(self.counts)

    def interval(self, scale: float = 1) -> Interval:
        """The interval; with `scale`, the one to expect from that many times as many units."""
        seen = self._seen if scale == 1 else self._draw(self.counts * scale)
        estimate = self.sample.estimate
        low = self._lower(seen, [self._chance(failure_share(self.sample)), self._rival()])
        high = quantile(self._stabilities(seen, self._consensus()), 1 - self.alpha / 2)
        return low, min(1.0, max(high, estimate, 0.0))

    def worst_case(self) -> float:
        """The lower end if the unseen fit may be anything, such as one that selects every feature."""
        sample = self.sample
        # Below this frequency, adding a feature to the unseen row lowers the stability.
        cuts = sample.share + max(sample.estimate, 0) * (0.5 - sample.share)
        opposite = [(p < cut).astype(float) for p, cut in zip(sample.frequencies, cuts, strict=True)]
        kinds = [
            self._chance(failure_share(sample)),
            self._rival(),
            self._chance(1.0 * (sample.share <= 0.5)),
        ]
        return self._lower(self._seen, [*kinds, self._kind(opposite, np.ones_like(cuts))])

    def _lower(self, seen: tuple[np.ndarray, ...], kinds: list[Unseen]) -> float:
        low = min(quantile(self._stabilities(seen, kind), self.alpha / 2) for kind in kinds)
        # Estimates can be negative, but a selector's stability cannot.
        return min(max(low, 0.0), self.sample.estimate)

    def _draw(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """The Dirichlet weights, and under each draw the mean h and g of two distinct seen units."""
        unseen, weights = dirichlet(counts, self.alpha)
        mass = np.ones_like(self.h)
        # The expected share of a group's squared weight that falls on distinct units.
        np.fill_diagonal(mass, (self.counts > 1) * (counts - 1) / (counts + 1))
        total = 1 - weights**2 @ (1 - mass.diagonal())
        h, g = (np.einsum("ij,ij->i", weights @ (mass * mean), weights) / total for mean in (self.h, self.g))
        return unseen, weights, h, g

    @staticmethod
    def _stabilities(seen: tuple[np.ndarray, ...], kind: Unseen) -> np.ndarray:
        unseen, weights, seen_h, seen_g = seen
        both_seen, mixed, both_unseen = (1 - unseen) ** 2, 2 * unseen * (1 - unseen), unseen**2
        h = both_seen * seen_h + mixed * (weights @ kind.h) + both_unseen * kind.own_h
        g = both_seen * seen_g + mixed * (weights @ kind.g) + both_unseen * kind.own_g
        return 1 - h / g

    def _kind(self, listed: list[np.ndarray], others: np.ndarray) -> Unseen:
        """Fits that select each feature ever seen with its `listed` chance, and any other with `others`."""
        w, d = self.sample.weights, self.sample.d
        rest = others * (1 - np.array([len(part) for part in listed]) / d)
        share = np.array([part.sum() for part in listed]) / d + rest
        overlap = w @ [sums @ part for sums, part in zip(self.sums, listed, strict=True)] / (d * self.counts)
        own_overlap = np.array([part @ part for part in listed]) / d + rest * others
        size = (self.shares + share) @ w / 2
        return Unseen(
            size - overlap,
            size - self.shares @ (w * share),
            w @ (share - own_overlap),
            w @ (share - share**2),
        )

    def _chance(self, share: np.ndarray) -> Unseen:
        frequencies = self.sample.frequencies
        return self._kind([np.full_like(p, t) for p, t in zip(frequencies, share, strict=True)], share)

    def _rival(self) -> Unseen:
        """Another solution, which shuns the usual features the more firmly the more settled they are.

        With few features to choose from it does more harm than chance, which often hits the usual ones.
        """
        sample = self.sample
        firmness = max(sample.estimate, 0)
        pairs = zip(sample.frequencies, sample.share, strict=True)
        listed = [np.clip(q - firmness * (p - q), 0, 1) for p, q in pairs]
        return self._kind(listed, np.minimum(sample.share * (1 + firmness), 1))

    def _consensus(self) -> Unseen:
        """The most helpful fit: it selects the features whose frequency raises the stability."""
        sample = self.sample
        cuts = sample.share + max(sample.estimate, 0) * (0.5 - sample.share)
        listed = [(p > cut).astype(float) for p, cut in zip(sample.frequencies, cuts, strict=True)]
        return self._kind(listed, np.zeros_like(cuts))
