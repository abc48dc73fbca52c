"""The features that are likely to matter given the context and each other, from the rows of one resample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cstg.arrays import Put
from cstg.bayes.proposals import best
from cstg.bayes.rounds import Posterior
from cstg.bayes.search import quick_search
from cstg.bayes.terms import NONE, Dictionary
from cstg.selection.marginal import marginal_evidence
from cstg.selection.near_copies import LEAST_CORRELATION, unit_lines
from cstg.selection.problem import Problem, Resample
from cstg.selection.scaling import thinned

_LIKELY = 0.35  # the inclusion probability that puts a feature on the shortlist
_FEW = 10
_SEARCH_STREAM = 2  # of a resample's seed
_SEARCH_CELLS = 2**19  # rows times columns that a search aims to stay within
_DEVICE_CELLS = 2**18  # a smaller search is unlikely to repay a GPU's launches; the limit is unmeasured


class Shortlist(NamedTuple):
    """Both arrays are (features,)."""

    listed: np.ndarray  # bool
    uneven: (
        np.ndarray
    )  # if it matters, the probability that its effect is more than one slope for all contexts


def shortlist(
    problem: Problem,
    resample: Resample,
    readable: np.ndarray,
    evidence: np.ndarray | None = None,
    put: Put = np.asarray,
) -> Shortlist:
    """Search one resample for the features that matter.

    Parameters
    ----------
    problem : Problem
    resample : Resample
        Only its own rows are read, and each once: copies of a row would make noise look like signal.
    readable : ndarray of shape (columns,), bool
        The resample's `columns_worth_reading`.
    evidence : ndarray of shape (columns,), optional
        Its `marginal_evidence`, if that is known already.
    put
        Puts arrays on the device.
    """
    space = problem.space()
    columns = np.flatnonzero(readable & space.dictionary.columns.usable)
    rows = space.among(problem.distinct_rows(resample))
    if not len(columns) or len(rows) < 3:
        return Shortlist(np.zeros(problem.features, bool), np.zeros(problem.features))
    rows = thinned(rows, int(np.clip(_SEARCH_CELLS // 2 // len(columns), 4096, 16_384)))
    if len(columns) > (most := columns_searched(len(rows))):
        if evidence is None:
            [evidence] = marginal_evidence([(problem, problem.distinct_rows(resample))], put=put)
        columns = np.sort(columns[best(evidence[columns], most)])
    if len(rows) * len(columns) >= _DEVICE_CELLS:
        space = replace(space, dictionary=space.dictionary.placed(put))
    space = space.take(rows, columns, problem.source)
    rng = np.random.default_rng((*resample.seed, _SEARCH_STREAM))
    posterior = quick_search(space.dictionary, space.searched, rng, _row_weight(problem, resample))

    terms, features = posterior.terms, space.dictionary.features(posterior.terms)

    def by_feature(values: np.ndarray) -> np.ndarray:
        return np.bincount(features.ravel() - NONE, np.repeat(values, 2), problem.features + 1)[1:]

    inclusion = by_feature(posterior.inclusion)
    is_uneven = (terms["profile"] > 0) | (terms["partner"] != NONE) | space.dictionary.is_bent(terms)
    uneven = np.minimum(by_feature(posterior.inclusion * is_uneven) / inclusion.clip(1e-9, 1), 1)
    listed = _likely(inclusion, len(rows))
    # Among near copies, each wins by its probability: a rule would pick the same one by this table's accident.
    likely = listed.nonzero()[0]
    priority = inclusion[likely] / rng.exponential(size=len(likely))
    listed[_redundant(space.dictionary, posterior, likely, priority)] = False
    return Shortlist(listed, uneven)


def _likely(inclusion: np.ndarray, rows: int) -> np.ndarray:
    """(d,) the features whose probability is high enough.

    With few rows to a feature, the probability is spread over many stand-ins, and a true one gets less of it. The
    bar is then lower, and for the likeliest few it is relative to the likeliest of all.
    """
    bar = _LIKELY * np.clip(rows / len(inclusion), 0.05, 1) ** 0.75
    listed = inclusion > bar
    if rows < len(inclusion):
        near = (inclusion > bar * inclusion.max()).nonzero()[0]
        listed[near[np.argsort(-inclusion[near], kind="stable")[: min(_FEW, rows // 3)]]] = True
    return listed


def _redundant(
    dictionary: Dictionary, posterior: Posterior, features: np.ndarray, priority: np.ndarray
) -> np.ndarray:
    """The `features` that take turns with a near copy of a higher `priority` in the sampler's models."""
    lines = unit_lines(dictionary.columns, features)
    of_term = np.vstack([dictionary.features(posterior.terms), [NONE, NONE]])
    held = (of_term[posterior.draws.slots] == features[:, None, None, None, None]).any((3, 4))
    held = held.reshape(len(features), posterior.sizes.size).astype(float)
    apart = held @ held.T <= held.sum(1, keepdims=True) / 2
    outranked = priority[:, None] < priority
    return features[((np.abs(lines @ lines.T) >= LEAST_CORRELATION) & apart & outranked).any(1)]


def columns_searched(rows: int) -> int:
    """The most columns that a search of so many rows takes. Of more, it takes the most promising."""
    return int(np.clip(_SEARCH_CELLS // rows, 256, 1500))


def _row_weight(problem: Problem, resample: Resample) -> float:
    """Count a resample's rows as if they were the whole table's, since that is what an audit asks about.

    The weight is at most a bootstrap's 1.6. Few units get less, or the search could fit them exactly.
    """
    units = np.count_nonzero(resample.counts)
    return 1 + min(len(problem.units) / units - 1, 0.6) * min(units / 300, 1)
