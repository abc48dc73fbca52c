"""The effects and curves of a discovery, overall and by context."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from cstg.bayes.study import SearchSpace
from cstg.bayes.terms import MISSING, NONE
from cstg.discovery import designs
from cstg.discovery.claims import Claim
from cstg.discovery.designs import EffectDesign
from cstg.discovery.intervals import selective_interval
from cstg.discovery.records import OVERALL, Curve, Effect
from cstg.discovery.wording import is_bent, members, partner_columns
from cstg.glm.inference import Nuisance

_MOST_COLUMNS = 150  # of a design by context
_ROWS_PER_COLUMN = 8
_MOST_MEMBERS = 10
_LARGEST_LOG_RATIO = 700


@dataclass(frozen=True)
class _Cell:
    """A design's contrasts (r,) in one context, None for overall, and for one class. `known` masks real ones."""

    context: int | None
    output: int
    estimates: np.ndarray
    errors: np.ndarray
    known: np.ndarray
    df: float


@dataclass(frozen=True, eq=False)
class Reporter:
    """Works out the effects of `claim`, given the `rest` of the model.

    The intervals have level 1 - `alpha`, given that the claim was `threshold` standard errors from no effect.
    """

    study: SearchSpace
    claim: Claim
    rest: Nuisance
    alpha: float
    threshold: float

    def effects(self) -> list[Effect]:
        """For each feature of the claim, as if it were the one that acts."""
        effects: list[Effect] = []
        for feature in members(self.study, self.claim)[:_MOST_MEMBERS]:
            for design in self._designs(feature):
                for cell in self._cells(design, by_context=True):
                    effects += self._effects(feature, design, cell)
        return effects

    def curves(self, *, differs: bool) -> list[Curve]:
        """Of the first feature, if it is bent: overall, and by context too if its effect is not shared."""
        study = self.study
        if not is_bent(study, self.claim):
            return []
        feature = self.claim.group.features[0]
        column = int(study.dictionary.columns.of(feature)[0])
        count, cells = len(self.claim.contexts), []
        if differs or not self.claim.contexts.all():
            design, points, reference = designs.spline(
                study, column, study.rows // count, _MOST_COLUMNS // count
            )
            cells = list(self._cells(design, by_context=True, averaged=True))
        if not cells:
            design, points, reference = designs.spline(study, column, study.rows, _MOST_COLUMNS)
            cells = list(self._cells(design, by_context=False))
        curves = []
        for cell in cells:
            reach = special.stdtrit(cell.df, 1 - self.alpha / 2) * cell.errors
            estimate, low, high = (
                self._measured(cell.estimates + side * reach)[cell.known] for side in (0, -1, 1)
            )
            if len(estimate) > 1:
                curves.append(
                    Curve(
                        feature=study.dataset.features[feature],
                        context=self._label(cell),
                        measure=study.measure,
                        reference=reference,
                        x=points[cell.known].tolist(),
                        estimate=estimate.tolist(),
                        low=low.tolist(),
                        high=high.tolist(),
                        target_class=study.classes[cell.output] if study.classes else None,
                        reference_class=study.classes[0] if study.classes else None,
                    )
                )
        return curves

    def _designs(self, feature: int) -> Iterator[EffectDesign]:
        study, terms = self.study, self.claim.terms
        columns = study.dictionary.columns.of(feature)
        gaps = terms["shape"] == MISSING
        if gaps.any():
            yield designs.gaps(study, feature)
        if gaps.all() or is_bent(study, self.claim):
            return
        if len(columns) > 1:
            yield designs.levels(study, feature)
        else:
            own = bool((~gaps & (terms["partner"] == NONE)).any())
            yield designs.slopes(study, int(columns[0]), partner_columns(study, self.claim), average=own)

    def _cells(self, design: EffectDesign, *, by_context: bool, averaged: bool = False) -> Iterator[_Cell]:
        """The overall cell is a fit of its own, or else `averaged` over the contexts by their rows."""
        study = self.study
        count = len(self.claim.contexts)
        if not averaged and design.contrasts:
            yield from self._estimated(design, [None], np.ones((1, study.rows)))
        size = count * len(design.columns) * max(len(study.classes) - 1, 1)
        if (
            by_context
            and design.contrasts
            and count > 1
            and size <= min(_MOST_COLUMNS, study.rows / _ROWS_PER_COLUMN)
        ):
            inside = study.context.assignment == np.arange(count)[:, None]
            yield from self._estimated(design, list(range(count)), inside.astype(float), averaged)

    def _estimated(
        self, design: EffectDesign, contexts: list[int | None], inside: np.ndarray, averaged: bool = False
    ) -> Iterator[_Cell]:
        """Fit the design in each of `contexts`, whose rows are `inside` (len(contexts), n), for each class."""
        study = self.study
        outputs = np.arange(1, len(study.classes)) if study.classes else np.zeros(1, int)
        values = np.vstack([(inside[:, None] * design.columns).reshape(-1, study.rows), design.nuisance])
        estimate = self.rest.estimate(np.tile(values, (len(outputs), 1)), np.repeat(outputs, len(values)))
        weights = np.array([contrast.weights for contrast in design.contrasts])
        # Where only a group's mean counts, a context's rows count by their share of the group.
        shares = (self.rest.problem.dependence.pooled(inside) * inside).sum(1) / inside.sum(1).clip(1)
        for block, output in enumerate(outputs.tolist()):
            contrasts: dict[int | None, np.ndarray] = {}
            for place, context in enumerate(contexts):
                start = block * len(values) + place * len(design.columns)
                contrasts[context] = np.zeros((len(weights), len(estimate.coefficients)))
                contrasts[context][:, start : start + len(design.columns)] = weights * shares[place]
            if averaged:
                contrasts = {None: np.average(list(contrasts.values()), 0, inside.sum(1)), **contrasts}
            for context, padded in contrasts.items():
                estimates, errors, assumed = estimate.contrasts(padded)
                known = (assumed < (0.99 if context is None else 0.5)) & (errors > 0)
                yield _Cell(context, output, estimates, errors, known, estimate.df)

    def _effects(self, feature: int, design: EffectDesign, cell: _Cell) -> Iterator[Effect]:
        study, claim = self.study, self.claim
        claimed = cell.context is None or bool(claim.contexts[cell.context])
        for place in np.flatnonzero(cell.known):
            contrast, estimate, error = design.contrasts[place], cell.estimates[place], cell.errors[place]
            # This contrast had to supply only the evidence that the claim's other parts left wanting.
            elsewhere = max(claim.deviate**2 - (estimate / error) ** 2, 0)
            threshold = np.sqrt(max(self.threshold**2 - elsewhere, 0)) * claimed
            low, high = selective_interval(estimate, error, cell.df, threshold, self.alpha)
            if self._probability(feature, cell.context) < 1 - self.alpha:
                low, high = min(low, 0), max(high, 0)
            step = contrast.step or 1.0
            values = self._measured(np.array([estimate / step, low / step, high / step, estimate]))
            yield Effect(
                feature=study.dataset.features[feature],
                context=self._label(cell),
                measure=study.measure,
                estimate=values[0],
                low=values[1],
                high=values[2],
                standard_error=error * study.target.family.unit / step,
                claimed=claimed,
                per_sd=None if contrast.step is None else values[3],
                level=contrast.level,
                reference_level=contrast.reference_level,
                partner=contrast.partner,
                partner_at=contrast.partner_at,
                target_class=study.classes[cell.output] if study.classes else None,
                reference_class=study.classes[0] if study.classes else None,
            )

    def _probability(self, feature: int, context: int | None) -> float:
        """That this very feature acts, in a context or anywhere."""
        group = self.claim.group
        if feature not in group.features or feature in self.study.dictionary.columns.copies:
            return 0.0
        own = np.minimum(group.own[group.features.index(feature)], self.claim.probability)
        return float(own.max() if context is None else own[context])

    def _label(self, cell: _Cell) -> str:
        return OVERALL if cell.context is None else self.study.dataset.contexts.labels[cell.context]

    def _measured(self, coefficients: np.ndarray) -> np.ndarray:
        return measured(self.study, coefficients)


def measured(study: SearchSpace, coefficients: np.ndarray) -> np.ndarray:
    """Steps of the linear predictor as differences in the target's units, or as ratios."""
    if study.measure == "difference":
        return coefficients * study.target.family.unit
    return np.exp(coefficients.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))
