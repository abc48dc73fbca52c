"""Fit a panel's model: a ridge regression on its terms, and on random waves of its features if it is nonlinear."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.discovery.records import Discovery, Term
from cstg.glm.linear import LinearFit, regress
from cstg.glm.penalties import DF_INFLATION, tuned_ridge
from cstg.signature.design import context_terms, feature_terms, line_terms, term_name
from cstg.signature.fitting import LabelledRows
from cstg.signature.panel import LinearModel, Summand, Waves
from cstg.signature.ranking import Votes

_LEEWAY = 0.1  # of the range of the fitted values, by which a prediction may lie beyond it
_WAVES = 300
_WAVE_SPREAD = 0.3  # of a wave's prior against a term's, so that lines and curves are used first


@dataclass(frozen=True, eq=False)
class PanelFitter:
    """Fits models of some `features` of the table to `sample`, with the terms that the fits and discoveries suggest."""

    space: SearchSpace
    sample: LabelledRows
    features: Sequence[int]
    votes: Votes
    found: Sequence[Discovery]

    def fit(self, features: Sequence[int], *, nonlinear: bool = False) -> LinearModel:
        """The model of some of the `features`, the context and the covariates."""
        names = {self.space.dataset.features[feature] for feature in features}
        # A product with a feature that is not there is left out. The line under it stays.
        places = [k for k, term in enumerate(self._terms) if {one.name for one in term.features} <= names]
        values = self._values[:, places]
        spread = np.where(values.std(0) > 1e-9, values.std(0), np.inf)
        inputs = tuple(term for feature in features if nonlinear for term in line_terms(self.space, feature))
        if inputs:
            waves = _random_waves(len(inputs))
            values = np.hstack([values, waves.each(self.sample.rows.values(inputs))])
            spread = np.append(spread, np.full(_WAVES, 1 / _WAVE_SPREAD))
        intercept, coefficients = self._regress(values, spread, len(features))
        summands = [
            Summand(name=term_name(self._terms[k]), coefficients=row.tolist(), terms=(self._terms[k],))
            for k, row in zip(places, coefficients, strict=False)
        ]
        for output, amplitudes in enumerate(coefficients[len(places) :].T if inputs else ()):
            only, own = (
                np.eye(coefficients.shape[1])[output],
                waves.replace(amplitudes=tuple(amplitudes.tolist())),
            )
            summands.append(Summand(name="all together", coefficients=only.tolist(), terms=inputs, waves=own))
        fitted = intercept + values @ coefficients
        limits = fitted.min() - _LEEWAY * np.ptp(fitted), fitted.max() + _LEEWAY * np.ptp(fitted)
        return LinearModel(intercept=intercept.tolist(), summands=tuple(summands), limits=limits)

    @cached_property
    def _terms(self) -> list[Term]:
        terms: dict[object, Term] = {}
        for feature in self.features:
            for term in feature_terms(self.space, feature, self.votes.frequency([feature]), self.found):
                terms.setdefault((frozenset(term.features), term.context), term)
        names = set(self.sample.rows.schema.features)
        known = [term for term in terms.values() if {one.name for one in term.features} <= names]
        return [*known, *context_terms(self.sample.rows)]

    @cached_property
    def _values(self) -> np.ndarray:
        return self.sample.rows.values(self._terms)

    def _regress(self, values: np.ndarray, spread: np.ndarray, features: int) -> LinearFit:
        """The coefficients of `values` (n, m), which share one ridge once divided by `spread` (m,).

        A feature that these rows picked from many fits them better than it will fit others. So each degree of
        freedom counts log(candidates / features) times, after the risk inflation of Foster and George (1994).
        """
        picked = np.log(self.space.dictionary.candidates / features) if features else 0
        penalty, centre = partial(tuned_ridge, inflation=max(picked, DF_INFLATION)), values.mean(0)
        fitted = regress(self.sample.family, (values - centre) / spread, penalty)
        coefficients = fitted.coefficients / spread[:, None]
        return LinearFit(fitted.intercept - centre @ coefficients, coefficients)


def _random_waves(inputs: int) -> Waves:
    """Their sums stand for a Gaussian kernel exp(-distance² / inputs) (Rahimi and Recht 2007)."""
    frequencies = np.random.default_rng(0).normal(0, np.sqrt(2 / inputs), (inputs, _WAVES)).T
    phases = np.linspace(0, 2 * np.pi, _WAVES, endpoint=False)
    return Waves(frequencies=frequencies.tolist(), phases=phases.tolist(), amplitudes=())
