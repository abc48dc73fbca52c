"""Narrow a table to its most promising features, each judged alone, from the rows of one resample."""

import numpy as np

from cstg.bayes.proposals import best
from cstg.selection.marginal import marginal_evidence
from cstg.selection.problem import Problem
from cstg.selection.scaling import thinned

_RARE = 0.005  # a level's share of the rows
_RARE_LEVELS = 8  # of one feature, that are kept whatever their evidence
_LEVEL_EVIDENCE = 6.0  # the chi-square that keeps any other


def features_kept(problem: Problem, setting: int | str) -> int:
    """How many features a network sees if it has no shortlist, for this `setting` of model.screen."""
    rows, features = len(problem.z), problem.features
    if isinstance(setting, int):
        return min(setting, features)
    is_wide = features > max(rows, 50)
    return int(np.clip(rows // 5, 20, 500)) if is_wide else features


def most_correlated(problem: Problem, evidence: np.ndarray, keep: int) -> np.ndarray:
    """The `keep` features, in the table's order, that have the columns with the most marginal `evidence`."""
    first_columns = np.searchsorted(problem.feature_of, np.arange(problem.features))
    return np.sort(best(np.maximum.reduceat(evidence, first_columns), keep)[0])


def columns_worth_reading(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """(columns,) bool: all but those rare levels of a categorical feature that show no effect in these `rows`.

    A column of postcodes would otherwise cost as much as a hundred features, in every step of every fit.
    """
    worthwhile = np.ones(len(problem.feature_of), bool)
    for feature in np.flatnonzero(np.bincount(problem.feature_of) > 2 * _RARE_LEVELS):
        first, stop = np.searchsorted(problem.feature_of, [feature, feature + 1])
        x = problem.table.x[thinned(rows, 16_384), first:stop]
        # A level's mean square is about its share, also once covariates are partialled out of it.
        rare = np.flatnonzero(np.fmax(np.square(x), 0).mean(0) < _RARE)
        if len(rare) > _RARE_LEVELS:
            evidence = marginal_evidence([(problem, rows)], range(first, stop), by_context=False)[0, rare]
            weakest = np.argsort(-evidence, kind="stable")[_RARE_LEVELS:]
            worthwhile[first + rare[weakest]] = evidence[weakest] > _LEVEL_EVIDENCE
    return worthwhile
