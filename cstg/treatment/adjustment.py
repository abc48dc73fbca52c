"""What the treatment's effect is adjusted for, by double selection (Belloni, Chernozhukov and Hansen 2014).

The sampler looks for the terms that predict the target, and again for those that predict the treatment. Only what
is weak in both can be missed. A column that is middling in both can still bias the effect, so the two kinds of
evidence are then added up, and whatever stands out by their sum is taken too. What doubt remains widens
the interval.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse.linalg import svds

from cstg.bayes.columns import prepare
from cstg.bayes.curves import curves_of
from cstg.bayes.search import search
from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import NONE, TERM, Dictionary, distinct, make_terms
from cstg.glm.inference import Nuisance
from cstg.glm.penalties import Ridge
from cstg.glm.solver import Response, Whitened, solve
from cstg.treatment.arms import ArmRegression, standardised

_FALSE_TERMS = 0.25  # to be expected among idle columns. One moves the effect by a fraction of its error
_CLEAR = 0.05  # the level, over all features, of saying that one goes with the treatment
_SLAB = 3.0**2  # the variance of a true effect in standard errors: that of those which are hardest to decide
_ROWS_PER_TERM = 6
_MOST_STEPS, _MOST_CANDIDATES = 30, 200
_MOST_COMPONENTS = 10
_ABOVE_NOISE = 1.2  # times the largest eigenvalue that independent columns tend to
MOST_LEVELS = 12  # a category with no more is taken whole


class Adjusters(NamedTuple):
    """`columns` (m, n) of `features` and of principal `components`. Those `imbalanced` go with the treatment.

    `widening` is the factor on an adjusted standard error that allows for the doubt in this choice.
    """

    columns: np.ndarray
    features: tuple[int, ...] = ()
    imbalanced: tuple[int, ...] = ()
    components: int = 0
    widening: float = 1.0


def choose_adjusters(space: SearchSpace, regression: ArmRegression, seed: int) -> Adjusters:
    """Select among the usable features of `study`, for a `regression` on all rows of its dataset."""
    dictionary, rng = space.dictionary, np.random.default_rng(seed)
    columns, base = dictionary.columns, regression.take(space.used)
    room = base.outcome.informative_rows(base.y) // _ROWS_PER_TERM
    components = _components(space, room)
    components = components[stepwise(base, components[:, space.used], room).chosen]
    sample = base.holding(components[:, space.used])

    of_target = replace(
        space.searched, baseline=np.vstack([space.searched.baseline, components[:, space.used]])
    )
    found = [_likely_terms(dictionary, of_target, rng, room)]
    for response in sample.assignments():
        found.append(_likely_terms(replace(dictionary, outputs=1), response, rng, room // len(sample.arms)))

    # Lines are tried without the sampler's terms too, to learn how sure each one's place is.
    usable = np.flatnonzero(columns.usable)
    first = stepwise(sample, columns.lines[usable], room)
    terms = _completed(dictionary, np.concatenate([*found, make_terms(usable[first.chosen])]))
    last = stepwise(sample.holding(dictionary.values(terms)), columns.lines[usable], room - len(terms))
    terms = _completed(dictionary, np.concatenate([terms, make_terms(usable[last.chosen])]))
    features = np.setdiff1d(dictionary.features(terms), NONE)
    own = np.flatnonzero(np.isin(columns.feature_of, features))
    clear = _with_treatment(base, columns.lines[own]) < np.log(_CLEAR / len(usable))
    units = min(response.dependence.informative_rows(space.rows) for response in base.assignments())
    return Adjusters(
        np.vstack([components, in_all_rows(space, terms)]),
        tuple(features.tolist()),
        tuple(np.unique(columns.feature_of[own[clear]]).tolist()),
        len(components),
        _widening(
            np.hstack([first.taken, last.taken]), last.passed, (len(features) + 1) / len(usable), units
        ),
    )


class Steps(NamedTuple):
    """The `chosen` candidates. `taken` and `passed` (2, any) have the log p-values, for the target and for the
    treatment, of those as they entered, and of the most promising others at the end."""

    chosen: list[int]
    taken: np.ndarray
    passed: np.ndarray


def stepwise(regression: ArmRegression, candidates: np.ndarray, room: int) -> Steps:
    """Up to `room` of `candidates` (m, n), one by one, while Fisher's sum of the two log p-values stands out."""
    chosen: list[int] = []
    left, taken, passed = np.arange(len(candidates)), np.zeros((2, 0)), np.zeros((2, 0))
    while len(left):
        held, values = regression.holding(candidates[chosen]), candidates[left]
        both = np.array(
            [log_p_values(held.fit().nuisance, values, held.outputs), _with_treatment(held, values)]
        )
        order = np.argsort(both.sum(0), kind="stable")
        p_value = special.chdtrc(4, -2 * both[:, order[0]].sum())
        if len(chosen) >= min(room, _MOST_STEPS) or p_value > min(_FALSE_TERMS / len(candidates), _CLEAR):
            passed = both
            break
        chosen.append(int(left[order[0]]))
        left, taken = left[order[1:_MOST_CANDIDATES]], np.hstack([taken, both[:, order[:1]]])
    return Steps(chosen, taken, passed)


def _widening(taken: np.ndarray, passed: np.ndarray, prior_odds: float, units: int) -> float:
    """The factor by which the effect's standard error grows, since each choice of a column may have been wrong.

    A column with the deviate a for the target and b for the treatment moves the effect by about ab / √units of its
    error, and adds b² / units to its variance. That counts with the posterior chance that the choice was wrong.
    """
    target, treatment = special.ndtri_exp(np.hstack([taken, passed]) - np.log(2)) ** 2
    log_odds = np.log(prior_odds / (1 + _SLAB)) + (target + treatment) * _SLAB / (1 + _SLAB) / 2
    wrong = special.expit(np.where(np.arange(len(log_odds)) < taken.shape[1], -log_odds, log_odds))
    return float(np.sqrt(1 + wrong @ (treatment * (target + 1)) / units))


def log_p_values(model: Nuisance, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """(m,) score tests of adding each of `values` (m, n) to `model` alone, on the best of `outputs`."""
    problem, deviates = model.problem, np.zeros(len(values))
    residuals = model.beyond(problem.response)
    for output in outputs:
        weighted = problem.weighted(values, np.full(len(values), output))
        columns = model.beyond(problem.beyond_baseline(weighted))
        squares = np.vecdot(columns, columns)
        squares[squares <= 1e-8 * np.vecdot(weighted, weighted)] = np.inf
        deviates = np.maximum(
            deviates, np.abs(columns @ residuals) / np.sqrt(squares * model.variance(residuals))
        )
    return np.minimum(special.log_ndtr(-deviates) + np.log(2 * len(outputs)), 0)


def in_all_rows(space: SearchSpace, terms: np.ndarray) -> np.ndarray:
    """(len(terms), n) the terms' values in the whole dataset, of which a search may have seen only a sample."""
    dataset, dictionary = space.dataset, space.dictionary
    if space.rows == len(dataset.y):
        return dictionary.values(terms)
    if not len(terms):
        return np.zeros((0, len(dataset.y)))
    own = np.flatnonzero(np.isin(dataset.feature_of, dictionary.features(terms)))
    columns = prepare(dataset.x[:, own], dataset.feature_of[own], np.ones((1, len(dataset.y)), np.float32))
    partners = np.where(terms["partner"] == NONE, NONE, np.searchsorted(own, terms["partner"]))
    shared = make_terms(np.searchsorted(own, terms["column"]), terms["shape"], partners)
    profiles = replace(dictionary.profiles, values=np.ones((1, len(dataset.y)), np.float32))
    values = replace(dictionary, columns=columns, curves=curves_of(columns), profiles=profiles).values(shared)
    for row, profile in zip(values, terms["profile"], strict=True):
        for ramp in dictionary.profiles.ramps[profile]:
            row *= ramp.at(dataset.z)
    return values


def _with_treatment(regression: ArmRegression, values: np.ndarray) -> np.ndarray:
    """(m,) log p-values for each of `values` (m, n) going with the treatment, beyond what is held."""
    nothing, first = np.zeros((0, values.shape[1])), np.zeros(1, int)
    each = []
    for response in regression.assignments():
        fitted = Whitened(response, solve(response.start(), nothing, first[:0], Ridge(1.0)).predictor)
        each.append(log_p_values(Nuisance.baseline(fitted), values, first))
    return np.minimum(np.min(each, axis=0) + np.log(len(each)), 0)


def _likely_terms(
    dictionary: Dictionary, target: Response, rng: np.random.Generator, most: int
) -> np.ndarray:
    posterior = search(dictionary, target, np.zeros(len(dictionary.columns.lines)), rng, None)
    return posterior.terms[posterior.likely(0.5)[:most]]


def _completed(dictionary: Dictionary, terms: np.ndarray) -> np.ndarray:
    """`terms` without their outputs, with the line under each curve or product, and all levels of a category."""
    columns, terms = dictionary.columns, terms.astype(TERM)
    terms["output"] = 0
    used = np.setdiff1d([terms["column"], terms["partner"]], NONE)
    is_small = columns.widths <= MOST_LEVELS
    lines = np.flatnonzero(np.isin(columns.feature_of, columns.feature_of[used]) & is_small)
    return distinct(terms, make_terms(np.union1d(used, lines)))[0]


def _components(space: SearchSpace, room: int) -> np.ndarray:
    """(k, n) the principal components that stand above noise, if the columns are more than there is `room` for.

    A cause that shows faintly in hundreds of columns is then adjusted for as a whole.
    """
    columns, x = space.dictionary.columns, space.dataset.x
    usable = np.flatnonzero(columns.usable)
    if len(usable) <= max(room, _MOST_COMPONENTS):
        return np.zeros((0, len(x)))
    start = np.random.default_rng(0).normal(size=min(len(usable), space.rows))
    loadings, sizes, _ = svds(
        columns.lines[usable], min(_MOST_COMPONENTS, space.rows - 1), tol=1e-2, v0=start
    )
    loadings = loadings[:, sizes**2 > _ABOVE_NOISE * (space.rows**0.5 + len(usable) ** 0.5) ** 2]
    values = x[:, usable].clip(columns.low[usable], columns.high[usable], dtype=np.float32)
    values -= columns.centre[usable]
    weights = (loadings / columns.scale[usable, None]).astype(np.float32)
    return standardised((np.nan_to_num(values, copy=False) @ weights).T.astype(float))
