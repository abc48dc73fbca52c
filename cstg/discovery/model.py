"""One regression on the likeliest terms, in which each feature is then examined with sandwich variances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cstg.bayes.terms import MISSING, Dictionary
from cstg.glm.inference import Nuisance
from cstg.glm.penalties import Ridge
from cstg.glm.separation import held_back
from cstg.glm.solver import Response, Whitened, solve


class TermRegression:
    """The target regressed on the baseline and `terms`, by Newton's method from `start`.

    `problem` is at the fit, but for a term that separates the outcomes, which is held where it can be tested.
    """

    def __init__(self, dictionary: Dictionary, start: Whitened, terms: np.ndarray) -> None:
        self.dictionary, self.terms = dictionary, terms
        target, values = start.target, dictionary.values(terms)
        solution = solve(start, values, terms["output"], Ridge(target.family.ridge))
        self.coefficients, self.fitted = solution.coefficients, Whitened(target, solution.predictor)
        self.problem = held_back(self.fitted, solution.coefficients, values, terms["output"])
        self._columns = self.problem.columns(values, terms["output"])
        self._gram = self._columns @ self._columns.T
        self._leverage = np.square(self.problem.basis).sum(0)

    def ordinary(self, plain: Response, features: Sequence[int]) -> "TermRegression":
        """The terms that hold the values of no other than `features`, for the target as it is.

        The search may have weighted or clipped the target, or taken its logarithm.
        """
        target, all_ = self.problem.target, self.dictionary.columns.feature_of
        kept = ~self.holds(np.setdiff1d(all_, features).tolist())
        if target.family is not plain.family:
            start = replace(plain, dependence=target.dependence).start()
            return TermRegression(self.dictionary, start, self.terms[kept])
        return self if kept.all() else TermRegression(self.dictionary, self.fitted, self.terms[kept])

    def holds(self, features: Sequence[int]) -> np.ndarray:
        """(len(terms),) whether a term holds the value of one of `features`. Being blank is no value."""
        named = np.isin(self.dictionary.features(self.terms), features).any(1)
        return named & (self.terms["shape"] != MISSING)

    def without(self, features: Sequence[int]) -> "Nuisance":
        """The model less every term that holds one of `features`."""
        kept = ~self.holds(features)
        strengths, directions = np.linalg.eigh(self._gram[np.ix_(kept, kept)])
        known = strengths > 1e-9 * strengths.max(initial=1)
        basis = (directions[:, known] / np.sqrt(strengths[known])).T @ self._columns[kept]
        return Nuisance(self.problem, basis, self._leverage + np.square(basis).sum(0))
