"""The guarded interval: a Bayesian bootstrap that leaves room for a kind of fit not seen yet.

The n units and one unseen row get Dirichlet(1) weights, and the stability is computed under each draw of
them. The lower end takes the unseen row to be a failure and the upper end takes it to be the consensus.
The pattern is that of the Clopper-Pearson interval, which it equals when all the rows seen are alike.
"""

from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cstg.reproducibility.sample import Interval, UnitMoments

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

    The draws are the same on every call, so no seed can move the interval.
    """
    draws = 2000 if alpha >= 0.05 else 10_000 if alpha >= 0.005 else 50_000
    # Exact quantiles of Beta(1, n): this weight decides the lower end, so it gets no sampling noise.
    unseen = 1 - ((np.arange(draws) + 0.5) / draws) ** (1 / counts.sum())
    # Gamma draws by Wilson and Hilferty's cube of a normal: cheap, and smooth in the counts.
    root = _normals(draws)[: len(counts)].T / (3 * np.sqrt(counts))
    root += 1 - 1 / (9 * counts)
    np.maximum(root, 0.02, out=root)
    weights = root * root * root
    weights *= counts
    weights /= weights.sum(axis=1, keepdims=True)
    return unseen, weights


@lru_cache(maxsize=3)
def _normals(draws: int) -> np.ndarray:
    """(groups, draws) a Latin hypercube of standard normals."""
    quantiles = [NormalDist().inv_cdf((rank + 0.5) / draws) for rank in range(draws)]
    return np.random.default_rng(0).permuted(np.tile(quantiles, (_GROUPS, 1)), axis=1)


def largest_share(sample: UnitMoments, scale: float = 1) -> np.ndarray:
    """(K,) the share of the features that an unseen fit is assumed not to exceed.

    The largest of a few rows says little about the tail, so the allowance beyond it fades as n grows.
    """
    growth = 1 + min(1, 50 / (sample.n * scale))
    return np.maximum(sample.row_shares.max(axis=0), growth * sample.share).clip(1 / sample.d, 1)


def failure_share(sample: UnitMoments, scale: float = 1) -> np.ndarray:
    """(K,) the share that the most harmful chance selection holds: the most allowed, or none if dense."""
    return np.where(sample.share > 0.5, 0, largest_share(sample, scale))


def quantile(values: np.ndarray, share: float) -> float:
    """The quantile of the draws, or infinite if it lies further out than they can tell."""
    if min(share, 1 - share) * len(values) < 2:
        return -np.inf if share < 0.5 else np.inf
    index = int(share * len(values))
    return float(np.partition(values, index)[index])


class Guard:
    """The guarded interval of a sample whose stability is defined.

    With `scale`, it is the interval to expect from that many times as many units like these.
    """

    def __init__(self, sample: UnitMoments, alpha: float, scale: float = 1) -> None:
        self.sample, self.alpha, self.scale = sample, alpha, scale
        self.level = max(sample.estimate, 0)
        members = group(sample.influence)
        self.counts = members.sum(axis=1, dtype=float)
        self.sums = [(members @ block).astype(float) for block in sample.blocks]
        members = members.astype(float)
        totals = members @ sample.shares
        self.shares = totals / self.counts[:, None]
        self.unseen, self.weights = dirichlet(self.counts * scale, alpha)

        # For each two groups, the means of h and g over distinct units.
        w = sample.weights
        overlap = sum(weight * (part @ part.T) for weight, part in zip(w, self.sums, strict=True)) / sample.d
        overlap = overlap - np.diag(members @ sample.own_overlap)
        by_chance = (totals * w) @ totals.T - np.diag(members @ (sample.shares**2 @ w))
        pairs = np.outer(self.counts, self.counts) - np.diag(self.counts)
        size = np.add.outer(self.shares @ w, self.shares @ w) / 2
        h, g = ((size - part / np.maximum(pairs, 1)) * (pairs > 0) for part in (overlap, by_chance))

        # Under each draw, the means of h and g over two seen fits. The lower end leaves out the weight of a
        # unit's pair with itself. That would slight a solution found only a few times, so for the upper end
        # another fit of the unit's kind stands in: one of its group or, for a lone unit, its best match.
        own = np.arange(len(h))
        best = np.where(pairs > 0, h - (1 - self.level) * g, np.inf).round(12).argmin(axis=1)
        match = np.where(self.counts > 1, own, best)
        left_out = np.where(self.counts > 1, 2 / (self.counts * scale + 1), 1)
        squares = self.weights**2
        self.cautious, self.hopeful = [], []
        for part in (h, g):
            total = np.einsum("ij,ij->i", (part @ self.weights.T).T, self.weights)
            self.cautious.append((total - squares @ (left_out * part.diagonal())) / (1 - squares @ left_out))
            self.hopeful.append(total + squares @ (part[own, match] - part.diagonal()))

    @cached_property
    def interval(self) -> Interval:
        low = self._lower(self._chance(failure_share(self.sample, self.scale)), self._rival())
        high = quantile(self._stabilities(self.hopeful, self._consensus()), 1 - self.alpha / 2)
        return low, min(1.0, max(round(high, 12), self.sample.estimate, 0.0))

    @cached_property
    def worst_case(self) -> float:
        """The lower end if the unseen fit may be anything, such as one that selects every feature."""
        sample = self.sample
        opposite = [(p < cut).astype(float) for p, cut in zip(sample.frequencies, self._cuts, strict=True)]
        kinds = self._chance(1.0 * (sample.share <= 0.5)), self._kind(opposite, np.ones_like(sample.share))
        return min(self._lower(*kinds), self.interval[0])

    @cached_property
    def _cuts(self) -> np.ndarray:
        """(K,) a further row raises the stability by holding a feature more frequent than this."""
        return self.sample.share + self.level * (0.5 - self.sample.share)

    def _lower(self, *kinds: Unseen) -> float:
        low = min(quantile(self._stabilities(self.cautious, kind), self.alpha / 2) for kind in kinds)
        # An estimate can be negative, but a selector's stability cannot.
        return min(max(0.0, round(low, 12)), self.sample.estimate)

    def _stabilities(self, seen: list[np.ndarray], kind: Unseen) -> np.ndarray:
        rest = 1 - self.unseen
        both_seen, mixed, both_unseen = rest**2, 2 * self.unseen * rest, self.unseen**2
        h = both_seen * seen[0] + mixed * (self.weights @ kind.h) + both_unseen * kind.own_h
        g = both_seen * seen[1] + mixed * (self.weights @ kind.g) + both_unseen * kind.own_g
        return 1 - h / g

    def _kind(self, listed: list[np.ndarray], others: np.ndarray) -> Unseen:
        """Fits that select each feature ever seen with its `listed` chance, and any other with `others`."""
        w, d = self.sample.weights, self.sample.d
        rest = others * (1 - np.array([len(part) for part in listed]) / d)
        share = np.array([part.sum() for part in listed]) / d + rest
        overlap = w @ [sums @ part for sums, part in zip(self.sums, listed, strict=True)] / (d * self.counts)
        own_overlap = np.array([part @ part for part in listed]) / d + rest * others
        size = (self.shares + share) @ w / 2
        by_chance = self.shares @ (w * share)
        return Unseen(size - overlap, size - by_chance, w @ (share - own_overlap), w @ (share - share**2))

    def _chance(self, share: np.ndarray) -> Unseen:
        frequencies = self.sample.frequencies
        return self._kind([np.full_like(p, t) for p, t in zip(frequencies, share, strict=True)], share)

    def _rival(self) -> Unseen:
        """Another solution, which shuns the usual features the more firmly the more settled they are.

        With few features to choose from it does more harm than chance, which often hits the usual ones.
        """
        sample = self.sample
        firmness = self.level**2
        pairs = zip(sample.frequencies, sample.share, strict=True)
        listed = [np.clip(q - firmness * (p - q), 0, 1) for p, q in pairs]
        return self._kind(listed, np.minimum(sample.share * (1 + firmness), 1))

    def _consensus(self) -> Unseen:
        """The most helpful fit: always the most frequent features, as many as help and are allowed."""
        sample = self.sample
        most = np.ceil(largest_share(sample, self.scale) * sample.d - 1e-9).astype(int)
        listed = []
        for p, cut, count in zip(sample.frequencies, self._cuts, most, strict=True):
            row = (p > cut).astype(float)
            if row.sum() > count:
                last = np.partition(p, -count)[-count]
                # Ties share what room is left, so the order of the columns does not matter.
                row = (p > last) + (p == last) * (count - np.sum(p > last)) / np.sum(p == last)
            listed.append(row)
        return self._kind(listed, np.zeros_like(sample.share))._replace(own_h=0.0)
