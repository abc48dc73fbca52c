"""One regression on the likeliest terms, in which each feature is then examined with sandwich variances."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cstg.bayes.terms import Dictionary
from cstg.glm.inference import Nuisance
from cstg.glm.penalties import Ridge
from cstg.glm.solver import Response, Whitened, solve


class TermRegression:
    """The target regressed on the baseline and `terms`, by Newton's method from `start`."""

    def __init__(self, dictionary: Dictionary, start: Whitened, terms: np.ndarray) -> None:
        self.dictionary, self.terms = dictionary, terms
        target, values = start.target, dictionary.values(terms)
        predictor = solve(start, values, terms["output"], Ridge(target.family.ridge)).predictor
        self.problem = Whitened(target, predictor)
        self._columns = self.problem.columns(values, terms["output"])
        self._gram = self._columns @ self._columns.T
        self._leverage = np.square(self.problem.basis).sum(0)

    def for_effects(self, plain: Response | None = None) -> "TermRegression":
        """The same terms with every row counting alike, so that an effect is its average over the rows.

        `plain` is the target in its own units, if this is a model of its logarithm.
        """
        target = self.problem.target
        if plain is not None:
            start = Whitened(replace(plain, dependence=target.dependence), plain.family.start())
        elif (unweighted := target.family.homoscedastic()) is not target.family:
            start = Whitened(replace(target, family=unweighted), self.problem.predictor)
        else:
            return self
        return TermRegression(self.dictionary, start, self.terms)

    def without(self, features: Sequence[int]) -> "Nuisance":
        """The model less every term that holds one of `features`."""
        kept = ~np.isin(self.dictionary.features(self.terms), features).any(1)
        strengths, directions = np.linalg.eigh(self._gram[np.ix_(kept, kept)])
        known = strengths > 1e-9 * strengths.max(initial=1)
        basis = (directions[:, known] / np.sqrt(strengths[known])).T @ self._columns[kept]
        return Nuisance(self.problem, basis, self._leverage + np.square(basis).sum(0))
