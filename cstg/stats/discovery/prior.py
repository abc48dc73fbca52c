"""The prior over models, which learns how many features matter and which kinds of term they use."""

import numpy as np

from cstg.stats.discovery.terms import KINDS, NONE, Dictionary, kinds_of

_KIND_COUNTS = np.array([2.0, 0.3, 0.5, 0.4, 0.1])  # what each of KINDS counts for before any term is seen
_SPREAD_COUNTS = np.array([2.0, 1.0])  # the same for terms that all contexts share, and for the others
_FURTHER_TERM = 0.3  # the odds that a feature in the model has one more term


class Prior:
    """The prior odds of adding each of T terms to a model.

    The number of features in a model is beta-binomial, which corrects for their multiplicity (Scott and
    Berger 2010). The terms' kinds, and whether they vary with the context, are drawn from Polya urns. Each
    term pays for its share of the whole dictionary, so screening the dictionary does not cheapen it.
    """

    def __init__(self, dictionary: Dictionary, terms: np.ndarray, expected_size: float) -> None:
        columns = dictionary.columns
        self._total = len(np.unique(columns.feature_of[columns.usable]))
        # One more term, without features, fills the empty slots.
        features = np.vstack([dictionary.features(terms), [NONE, NONE]])
        known, place = np.unique(features, return_inverse=True)
        self._count = len(known)
        self._first, self._second = place.reshape(-1, 2).T.copy()
        kinds = kinds_of(terms)
        self._class = np.append(2 * kinds + (terms["profile"] > 0), 2 * len(KINDS))
        shares = dictionary.shares(terms) * _FURTHER_TERM
        shares[kinds == KINDS.index("product")] /= 2 * (expected_size + 2)
        self._log_shares = np.append(np.log(shares), 0)
        self._kind_counts = _KIND_COUNTS.copy()
        self._spread_counts = _SPREAD_COUNTS * [1, len(dictionary.profiles.ramps) > 1] + 1e-12

    def log_odds(self, slots: np.ndarray) -> np.ndarray:
        """Models (B, S) of term indices, T for an empty slot -> (B, T + 1), and 0 for the empty term."""
        models = len(slots)
        row = np.arange(models)[:, None]
        absent = np.ones((models, self._count), np.uint8)
        absent[row, self._first[slots]] = 0
        absent[row, self._second[slots]] = 0
        absent[:, 0] = 0
        size = self._count - 1 - absent.sum(1, dtype=int)
        grown = size[:, None] + np.arange(2)
        entry = np.log((grown + 1) / np.maximum(self._total - grown + self._total / 10, 1) / _FURTHER_TERM)

        classes = 2 * len(KINDS) + 1
        counts = np.bincount((self._class[slots] + classes * row).ravel(), minlength=classes * models)
        counts = counts.reshape(models, classes)[:, :-1].reshape(models, -1, 2)
        kinds, spreads = counts.sum(2) + self._kind_counts, counts.sum(1) + self._spread_counts
        urns = kinds[:, :, None] * spreads[:, None] / (kinds.sum(1) * spreads.sum(1))[:, None, None]

        table = np.zeros((models, classes, 3))
        table[:, :-1, 1:] = entry.cumsum(1)[:, None]
        table[:, :-1] += np.log(urns).reshape(models, -1, 1)
        entering = absent.take(self._first, axis=1) + absent.take(self._second, axis=1)
        return table.take(entering + (3 * self._class + 3 * classes * row)) + self._log_shares
