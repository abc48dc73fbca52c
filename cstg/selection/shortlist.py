"""The features that are likely to matter given the context and each other, from the rows of one resample."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cstg.selection.problem import Problem, Resample
from cstg.selection.scaling import learn_scaling, standardised, thinned
from cstg.selection.screening import FEWEST_ROWS, columns_worth_reading, marginal_evidence
from cstg.selection.search import SearchTable, search
from cstg.selection.terms import LOCAL, context_regions

_STRONG = 5.5  # a t statistic
_BEYOND_CHANCE = 5.0  # one that chance hardly ever reaches
_DOUBTFUL = 3.5  # and one that it sometimes does
_LIKELY = 0.35  # the inclusion probability that puts a feature on the shortlist
_SEARCH_STREAM = 2  # of a resample's seed
_SEARCH_CELLS = 2**19  # rows times columns that a search aims to stay within


class Evidence(NamedTuple):
    """What one search says of the features. Every array is (features,)."""

    inclusion: np.ndarray  # the probability that it matters, given the others
    uneven: np.ndarray  # if it does, the probability that its effect is more than one slope for all contexts
    likely: np.ndarray  # bool
    t: Callable[[], np.ndarray]  # gives the t statistic of a likely feature, given the other likely ones

    def shortlist(self, least_t: float) -> np.ndarray:
        return np.flatnonzero(self.likely & (self.t() >= least_t) if least_t else self.likely)


def weigh_features(problem: Problem, resample: Resample, readable: np.ndarray | None = None) -> Evidence:
    """Search one resample for the features that matter.

    Parameters
    ----------
    problem : Problem
    resample : Resample
        Only its own rows are read, and each once: copies of a row would make noise look like signal.
    readable : ndarray of shape (columns,), bool, optional
        The resample's `columns_worth_reading`, if they are known.

    Returns
    -------
    Evidence
    """
    rows = problem.distinct_rows(resample)
    columns = np.flatnonzero(columns_worth_reading(problem, rows) if readable is None else readable)
    rows = thinned(rows, int(np.clip(_SEARCH_CELLS // 2 // len(columns), 4096, 16_384)))
    columns = _searched_columns(problem, rows, columns)
    rng = np.random.default_rng((*resample.seed, _SEARCH_STREAM))
    posterior = search(_search_table(problem, rows, columns, _row_weight(problem, resample)), rng)
    if posterior is None:
        nothing = np.zeros(problem.features)
        return Evidence(nothing, nothing, nothing > 0, nothing.copy)

    feature_of = problem.feature_of[columns]
    inclusion = np.bincount(feature_of, posterior.by_column(), problem.features)
    uneven = np.bincount(feature_of, posterior.by_column(posterior.kind >= LOCAL), problem.features)
    # With few rows to a feature, the probability is spread over many stand-ins, and a true one gets less of it.
    rows_to_a_feature = np.clip(len(rows) / problem.features, 0.05, 1)
    likely = inclusion > _LIKELY * rows_to_a_feature**0.75

    def t() -> np.ndarray:
        statistics = np.zeros(problem.features)
        np.maximum.at(statistics, feature_of, posterior.t_statistics(likely[feature_of]))
        return statistics

    return Evidence(inclusion, np.minimum(uneven / inclusion.clip(1e-9, 1), 1), likely, t)


def affordable_t(problem: Problem, whole: Resample) -> float:
    """The t statistic that shortlists could ask for, and still hold what the rows of `whole` support.

    A shortlist lets in weak features, and with them a few by chance. That buys nothing if even the weakest feature
    that the table supports is strong. Otherwise the result is 0.
    """
    evidence = weigh_features(problem, whole)
    supported = evidence.t()[evidence.inclusion > 0.5]
    doubtful = supported < _DOUBTFUL
    if not doubtful.all() and supported[~doubtful].min() > 3 * _DOUBTFUL:
        supported = supported[~doubtful]  # so far below all the others, it is more likely to be chance
    if not len(supported) or supported.min() < _STRONG:
        return 0.0
    # A bootstrap has 63% of the rows, where a t statistic is 0.79 of the table's, give or take 0.6.
    return round(min(0.7 * float(supported.min()) - 0.9, _BEYOND_CHANCE), 1)


def _searched_columns(problem: Problem, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """All `columns`, or of too many those that are the most promising alone."""
    most = int(np.clip(_SEARCH_CELLS // len(rows), 256, 1500))
    if len(columns) <= most:
        return columns
    return np.sort(columns[np.argsort(-marginal_evidence(problem, rows)[columns], kind="stable")[:most]])


def _search_table(problem: Problem, rows: np.ndarray, columns: np.ndarray, row_weight: float) -> SearchTable:
    """The levels of a categorical feature share its prior, and those too rare to judge become 0."""
    levels = np.bincount(problem.feature_of)[problem.feature_of[columns]]
    values = problem.cells(rows, columns)
    centre, scale = learn_scaling(values, np.arange(len(columns)))
    # A rare level's sum of squares is about its count, also once covariates are partialled out of it.
    scale[(levels > 1) & (scale > np.sqrt(len(rows) / (FEWEST_ROWS - 1)))] = 0
    regions = context_regions(problem.z[rows], problem.assignment[rows])
    baseline = (problem.baseline if problem.is_plain else problem.null_model.predictor)(rows, rows).T
    return SearchTable(
        x=np.ascontiguousarray(standardised(values, centre, scale).T),
        prior=1 / (problem.features * levels),
        regions=regions,
        context=np.vstack([np.ones(len(rows)), regions, baseline / (np.abs(baseline).max() or 1)]),
        units=problem.units.of_row[rows],
        row_weight=row_weight,
        working_response=partial(problem.outcome.working_response, problem.table.y[rows]),
    )


def _row_weight(problem: Problem, resample: Resample) -> float:
    """Count a resample's rows as if they were the whole table's, since that is what an audit asks about.

    The weight is at most a bootstrap's 1.6. Few units get less, or the search could fit them exactly.
    """
    units = np.count_nonzero(resample.counts)
    return 1 + min(len(problem.units) / units - 1, 0.6) * min(units / 300, 1)
