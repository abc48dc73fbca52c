"""The prior over models, which learns how many features matter and which kinds of term they use."""

from typing import NamedTuple

import numpy as np

from cstg.bayes.terms import KINDS, NONE, Dictionary, kinds_of

_KIND_COUNTS = np.array([2.0, 0.3, 0.5, 0.4, 0.1])  # what each of KINDS counts for before any term is seen
_SPREAD_COUNTS = np.array([2.0, 1.0])  # the same for terms that all contexts share, and for the others
_FURTHER_TERM = 0.3  # the odds that a feature in the model has one more term


class PriorTables(NamedTuple):
    """What the prior knows of T terms and the empty one. sampler.c reads it too."""

    first: np.ndarray  # (T + 1,) each term's features, under numbers below `Prior.features`; 0 for none
    second: np.ndarray
    class_of: np.ndarray  # (T + 1,) twice its kind, and one more if it varies with the context
    log_shares: np.ndarray  # (T + 1,) its share of the dictionary
    entry: np.ndarray  # by the number of features in a model, the log odds of one more
    kind_counts: np.ndarray  # what is in the urns to begin with
    spread_counts: np.ndarray


class Prior:
    """The prior odds of adding each of T terms to a model.

    The number of features in a model is beta-binomial, which corrects for their multiplicity (Scott and
    Berger 2010). The terms' kinds, and whether they vary with the context, are drawn from Polya urns. Each
    term pays for its share of the whole dictionary, so screening the dictionary does not cheapen it.
    """

    def __init__(self, dictionary: Dictionary, terms: np.ndarray, expected_size: float) -> None:
        total = dictionary.candidates
        # One more term, without features, fills the empty slots.
        features = np.full((2, len(terms) + 1), NONE)
        features[:, :-1] = dictionary.features(terms).T
        first, second = np.sort(features, axis=None).searchsorted(features)
        self.features = features.size
        kinds = kinds_of(terms)
        shares = dictionary.shares(terms) * _FURTHER_TERM
        shares[kinds == KINDS.index("product")] /= 2 * (expected_size + 2)
        sizes = np.arange(self.features + 1)
        self.tables = PriorTables(
            first=first,
            second=second,
            class_of=np.append(2 * kinds + (terms["profile"] > 0), 2 * len(KINDS)),
            log_shares=np.append(np.log(shares), 0),
            entry=np.log((sizes + 1) / np.maximum(total - sizes + total / 10, 1) / _FURTHER_TERM),
            kind_counts=_KIND_COUNTS,
            spread_counts=_SPREAD_COUNTS * [1, len(dictionary.profiles.ramps) > 1] + 1e-12,
        )

    def log_odds(self, slots: np.ndarray) -> np.ndarray:
        """Models (B, S) of term indices, T for an empty slot -> (B, T + 1), and 0 for the empty term."""
        models, own = len(slots), self.tables
        row = np.arange(models)[:, None]
        absent = np.ones((models, self.features), np.uint8)
        absent[row, own.first[slots]] = 0
        absent[row, own.second[slots]] = 0
        absent[:, 0] = 0
        size = self.features - 1 - absent.sum(1, dtype=int)
        entry = own.entry[size[:, None] + np.arange(2)]

        classes = 2 * len(KINDS) + 1
        counts = np.bincount((own.class_of[slots] + classes * row).ravel(), minlength=classes * models)
        counts = counts.reshape(models, classes)[:, :-1].reshape(models, -1, 2)
        kinds, spreads = counts.sum(2) + own.kind_counts, counts.sum(1) + own.spread_counts
        urns = kinds[:, :, None] * spreads[:, None] / (kinds.sum(1) * spreads.sum(1))[:, None, None]

        table = np.zeros((models, classes, 3))
        table[:, :-1, 1:] = entry.cumsum(1)[:, None]
        table[:, :-1] += np.log(urns).reshape(models, -1, 1)
        entering = absent.take(own.first, axis=1) + absent.take(own.second, axis=1)
        return table.take(entering + (3 * own.class_of + 3 * classes * row)) + own.log_shares
