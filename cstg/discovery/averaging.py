"""Intervals that allow for doubt about which other features belong in the model.

A correlated feature that matters, but was not discovered, lends its effect to those that were. So an effect is
estimated again beside the further terms of each sampled model, and the estimates' distributions are mixed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from cstg.bayes.rounds import Posterior
from cstg.discovery.model import TermRegression
from cstg.glm.contrasts import Contrast

_DRAWS = 300  # about eight for each tail of a 95% interval
_MOST_TERMS = 150


@dataclass(frozen=True, eq=False)
class Mixture:
    """How far each of R models moves an estimate, and what each adds to its variance. Both are (R,)."""

    shifts: np.ndarray
    variances: np.ndarray

    def scaled(self, factor: float) -> "Mixture":
        return Mixture(self.shifts * factor, self.variances * factor**2)

    def interval(self, contrast: Contrast, alpha: float) -> tuple[float, float]:
        widening = special.stdtrit(contrast.df, 1 - alpha / 2) / special.ndtri(1 - alpha / 2)
        shifts, errors = (
            self.shifts / contrast.error,
            widening * np.sqrt(1 + self.variances / contrast.error**2),
        )
        reach = (np.abs(shifts) + 10 * errors).max()

        def quantile(share: float) -> float:
            return optimize.brentq(
                lambda at: special.ndtr((at - shifts) / errors).mean() - share, -reach, reach
            )

        return contrast.value_at(quantile(alpha / 2)), contrast.value_at(quantile(1 - alpha / 2))


class SampledModels:
    """The terms that draws from the `posterior` hold beyond those of `model`."""

    def __init__(self, model: TermRegression, posterior: Posterior) -> None:
        slots = posterior.draws.slots.reshape(-1, posterior.draws.slots.shape[2])
        slots = slots[np.unique(np.linspace(0, len(slots) - 1, _DRAWS).astype(int))]
        further = posterior.likely(0)
        further = further[np.isin(further, slots) & ~np.isin(posterior.terms[further], model.terms)][
            :_MOST_TERMS
        ]
        self._model, self._terms = model, posterior.terms[further]
        self._held = (slots[:, :, None] == further).any(1)
        terms = np.concatenate([model.terms, self._terms])
        self._columns = model.problem.columns(model.dictionary.values(terms), terms["output"])
        self._gram = self._columns @ self._columns.T

    def mixtures(
        self, features: Sequence[int], values: np.ndarray, outputs: np.ndarray, weights: np.ndarray
    ) -> list[Mixture]:
        """For each contrast `weights` (r, k) of the first columns of `values` (m, n), which stand for `features`."""
        model, problem, family = self._model, self._model.problem, self._model.problem.target.family
        own = problem.columns(values, outputs)
        cross = own @ self._columns.T
        gram = np.block([[own @ own.T, cross], [cross.T, self._gram]])
        products = np.append(own @ problem.response, self._columns @ problem.response)
        fixed = np.flatnonzero(np.append(np.ones(len(own), bool), ~model.holds(features)))
        further = len(own) + len(model.terms) + np.arange(len(self._terms))

        # Take the fixed columns out of the further ones and of the response.
        ridge = family.ridge + 1e-9 * gram.diagonal().max()
        inverse = np.linalg.inv(gram[np.ix_(fixed, fixed)] + ridge * np.eye(len(fixed)))
        overlaps = inverse @ gram[np.ix_(fixed, further)]
        left = np.pad(gram[np.ix_(further, further)] - gram[np.ix_(further, fixed)] @ overlaps, (0, 1))
        scores = np.append(products[further] - products[fixed] @ overlaps, 0)
        loadings = np.pad(weights @ overlaps[: weights.shape[1]], ((0, 0), (0, 1))) * family.unit
        variance = 1.0
        if not family.known_dispersion:
            unexplained = problem.response @ problem.response - products[fixed] @ inverse @ products[fixed]
            variance = max(unexplained, 0) / max(problem.df - len(fixed), 1)

        # Each model's further terms, padded with the last, empty one.
        held = self._held & ~np.isin(model.dictionary.features(self._terms), features).any(1)
        slots = np.sort(np.where(held, np.arange(len(further)), len(further)), axis=1)[:, : held.sum(1).max()]
        mine = loadings.T[slots]
        solved = np.linalg.solve(
            left[slots[:, :, None], slots[:, None]] + ridge * np.eye(slots.shape[1]), mine
        )
        shifts = -np.einsum("dsr,ds->rd", solved, scores[slots])
        variances = variance * np.einsum("dsr,dsr->rd", solved, mine).clip(0)
        return [Mixture(*one) for one in zip(shifts, variances, strict=True)]
