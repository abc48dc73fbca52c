"""Which features a new study would rank first, from how often this one's resamples selected each.

Resamples share their table's accidents. On the probit scale, a feature's frequency is its merit in the population
plus the table's accident, and a new table has another. The merits' distribution is estimated from all features
together (empirical Bayes; Efron 2011), which takes back what the leaders owe to luck.
"""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
from scipy import special

_MERITS = np.linspace(-7, 7, 57)
_LEVELS = np.linspace(-11, 11, 177)  # of a merit plus an accident
_BARS = np.linspace(-11, 11, 1101)  # that a level may have to pass to be among the leaders
_ROUNDS = 200
# A table's accident against a resample's. It is 1 for a selector without chance, and less as training adds its own.
_ACCIDENTS = (0.7, 0.8, 0.9, 1.0)
_STUDIES = 100  # simulated for each of those


@dataclass(frozen=True, eq=False)
class Merits:
    """The posterior of the merits of `features` features, if accidents have this size.

    `posterior` (c + 1, merits) is for c features, and last for each of the others, which were never selected.
    """

    posterior: np.ndarray
    features: int
    accident: float

    @classmethod
    def each(cls, counts: np.ndarray, fits: int, features: int) -> list["Merits"]:
        """One for each likely size of accident, from `counts` (c,) out of so many `fits`."""
        distinct, place, times = np.unique(np.append(counts, 0), return_inverse=True, return_counts=True)
        times[0] += features - len(counts) - 1
        binomial = np.outer(distinct, special.log_ndtr(_LEVELS)) + np.outer(
            fits - distinct, special.log_ndtr(-_LEVELS)
        )
        binomial = np.exp(binomial - binomial.max(1, keepdims=True))
        found = []
        for accident in _ACCIDENTS:
            likelihood, prior = binomial @ _spread(accident), np.ones(len(_MERITS))
            for _ in range(_ROUNDS):  # expectation-maximisation
                posterior = likelihood * prior
                posterior /= posterior.sum(1, keepdims=True)
                prior = times @ posterior + 1e-12
            found.append(cls(posterior[place], features, accident))
        return found

    def new_counts(self, fits: int, others: int, rng: np.random.Generator) -> np.ndarray:
        """(studies, c + others) in new studies: of the c features, and of the best few of the rest."""
        known, chances = len(self.posterior) - 1, self.posterior @ _spread(self.accident).T
        places = (rng.random((_STUDIES, known, 1)) > chances[:-1].cumsum(1)[:, :-1]).sum(2)
        at_each_level = rng.multinomial(self.features - known, chances[-1] / chances[-1].sum(), _STUDIES)
        at_or_above = at_each_level[:, ::-1].cumsum(1)
        best = (at_or_above[:, None, :-1] > np.arange(others)[:, None]).sum(2)
        return rng.binomial(fits, special.ndtr(_LEVELS[np.hstack([places, best])]))

    def overlap(self, size: int, growth: float) -> float:
        """The share of their `size` leaders that two studies have in common, with `growth` times the rows."""
        numbers = self.posterior[:-1].sum(0) + (self.features - len(self.posterior) + 1) * self.posterior[-1]

        def above(bar: float) -> np.ndarray:
            return special.ndtr((_MERITS - bar) * np.sqrt(growth) / self.accident)

        first = bisect(_BARS, -size, key=lambda bar: -above(bar) @ numbers)
        leads = min(
            map(above, _BARS[max(first - 1, 0) : first + 1]), key=lambda one: abs(one @ numbers - size)
        )
        return float(leads**2 @ numbers / (leads @ numbers))


def _spread(accident: float) -> np.ndarray:
    """(levels, merits) the chance of each level, given a merit."""
    density = np.exp(-0.5 * np.square((_LEVELS[:, None] - _MERITS) / accident))
    return density / density.sum(0)
