"""From draws of models to claims: single features, or groups that the rows cannot tell apart.

The groups follow Spector and Janson (2024), "Controlled discovery and localization of signals via Bayesian
linear programming": a claim on k features is worth 1/k. They are grown greedily.
"""

from dataclasses import dataclass

import numpy as np

from cstg.bayes.rounds import Posterior
from cstg.bayes.terms import Dictionary

LEAST_PROBABILITY = 0.5  # no claim is made that is likelier false than true
_COST_OF_ERROR = 1.0
_LARGEST_GROUP = 5
_LEAST_GAIN = 0.06
LEAST_CORRELATION = 0.5
_LEAST_Q = 0.001


@dataclass(frozen=True, eq=False)
class Group:
    """`probability` (K,) that one of `features` matters in each context, and `own` (len(features), K) each's."""

    features: tuple[int, ...]
    probability: np.ndarray
    own: np.ndarray


class _Tally:
    """In which draws and contexts each of the likelier features acts."""

    def __init__(self, dictionary: Dictionary, posterior: Posterior) -> None:
        terms, draws = posterior.terms, posterior.draws
        features = dictionary.features(terms)
        expected = np.bincount(features.ravel() + 1, np.repeat(posterior.inclusion, 2))[1:]
        self.features = np.flatnonzero(expected > _LEAST_GAIN / 2)
        covers = dictionary.profiles.covers[terms["profile"]]
        held = np.zeros((len(terms) + 1, *draws.slots.shape[:2]), bool)
        chain, sweep = np.indices(draws.slots.shape[:2])[..., None]
        held[draws.slots, chain, sweep] = True
        surplus = draws.inclusion - held[:-1].mean(2).T
        self.acts = np.zeros((len(self.features), *draws.slots.shape[:2], covers.shape[1]), bool)
        self.surplus = np.zeros((len(self.features), len(draws.slots), covers.shape[1]))
        for place, feature in enumerate(self.features):
            mine = np.flatnonzero((features == feature).any(1))
            self.acts[place] = np.tensordot(held[mine].astype(np.float32), covers[mine], (0, 0)) > 0
            self.surplus[place] = surplus[:, mine] @ covers[mine]

    def probability(self, members: list[int]) -> np.ndarray:
        """(K,) that one of `members` acts. The full conditionals serve as a control variate."""
        frequency = self.acts[members].any(0).mean(1)
        surplus = self.surplus[members].sum(0)
        centred = surplus - surplus.mean(0)
        slope = -(centred * frequency).sum(0) / (np.square(centred).sum(0) + 1e-12)
        return (frequency.mean(0) + slope.clip(0, 1) * surplus.mean(0)).clip(0, 1)


def groups_of(dictionary: Dictionary, posterior: Posterior) -> list[Group]:
    """Disjoint groups, each likelier than not to matter in some context."""
    tally = _Tally(dictionary, posterior)
    if not len(tally.features):
        return []
    own = np.array([tally.probability([place]) for place in range(len(tally.features))])
    related = _related(dictionary, tally.features)
    free = np.ones(len(own), bool)
    groups = []
    for lead in np.argsort(-own.max(1), kind="stable").tolist():
        if not free[lead] or own[lead].max() < LEAST_PROBABILITY / _LARGEST_GROUP:
            continue
        members, probability = _grown(tally, lead, own, free & related[lead])
        if probability.max() >= LEAST_PROBABILITY:
            free[members] = False
            groups.append(Group(tuple(tally.features[members].tolist()), probability, own[members]))
    return groups


def _related(dictionary: Dictionary, features: np.ndarray) -> np.ndarray:
    """(F, F) whether two features have columns so correlated that one could stand in for the other."""
    feature_of = dictionary.columns.feature_of
    columns = np.flatnonzero(np.isin(feature_of, features))
    lines = dictionary.columns.lines[columns]
    close = np.abs(lines @ lines.T) >= LEAST_CORRELATION * lines.shape[1]
    starts = np.searchsorted(feature_of[columns], features)
    return np.logical_or.reduceat(np.logical_or.reduceat(close, starts, axis=0), starts, axis=1)


def _grown(tally: _Tally, lead: int, own: np.ndarray, allowed: np.ndarray) -> tuple[list[int], np.ndarray]:
    """The most valuable of the groups that grow from `lead`, and its probabilities."""
    context = int(own[lead].argmax())
    acts = tally.acts[..., context].reshape(len(own), -1)
    members, probability = [lead], own[lead]
    options = [(members, probability)]
    while len(members) < _LARGEST_GROUP and probability[context] < 1 - _LEAST_GAIN:
        covered = acts[members].any(0)
        gains = {}
        for other in np.setdiff1d(np.flatnonzero(allowed), members).tolist():
            # A rival acts when the group does not. A feature that also acts beside it is a claim of its own.
            alone, beside = acts[other] & ~covered, acts[other] & covered
            if (
                alone.mean() > _LEAST_GAIN / 2
                and beside.sum() / max(covered.sum(), 1) < alone.sum() / (~covered).sum() / 2
            ):
                gains[other] = tally.probability([*members, other])
        rival = max(gains, key=lambda other: gains[other][context], default=None)
        if rival is None or gains[rival][context] < probability[context] + _LEAST_GAIN:
            break
        members, probability = [*members, rival], gains[rival]
        options.append((members, probability))
    values = [
        chance[context] / len(group) - _COST_OF_ERROR * (1 - chance[context]) for group, chance in options
    ]
    return options[int(np.argmax(values))]


def listed(probabilities: np.ndarray, fdr: float) -> tuple[np.ndarray, np.ndarray]:
    """Choose the claims whose expected false share is at most `fdr`, by context and by group.

    Parameters
    ----------
    probabilities : (G, K) that each group matters in each context.

    Returns
    -------
    claimed : (G, K) bool.
    q : (G,) the expected false share of a list that ends with each group.
    """
    errors = 1 - probabilities
    cell_q = _running_mean(errors.ravel(), np.ones(errors.size)).reshape(errors.shape)
    claimed = (cell_q <= fdr) & (probabilities >= LEAST_PROBABILITY)
    counts = claimed.sum(1)
    mean_error = np.where(counts, (errors * claimed).sum(1) / np.maximum(counts, 1), 1)
    q = np.maximum(_running_mean(mean_error, counts + 1e-9), _running_mean(mean_error, np.ones(len(counts))))
    return claimed & (q <= fdr)[:, None], np.maximum(q, min(_LEAST_Q, fdr))


def _running_mean(errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each error, the weighted mean of those that are no larger."""
    order = np.argsort(errors, kind="stable")
    means = np.cumsum((errors * weights)[order]) / np.cumsum(weights[order])
    return means[np.searchsorted(errors[order], errors + 1e-12, side="right") - 1]
