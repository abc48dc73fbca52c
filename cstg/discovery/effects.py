"""The effects and curves of a discovery, overall and by context."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.bayes.terms import NONE
from cstg.discovery import designs
from cstg.discovery.averaging import SampledModels
from cstg.discovery.claims import Claim
from cstg.discovery.designs import EffectContrast, EffectDesign
from cstg.discovery.estimation import ContrastEstimate, DesignFit, Estimator
from cstg.discovery.intervals import conditional_interval
from cstg.discovery.own_rows import scales, shrunk
from cstg.discovery.records import OVERALL, Curve, Effect
from cstg.discovery.wording import is_bent, partner_columns
from cstg.glm.contrasts import Contrast
from cstg.glm.inference import Nuisance

_MOST_CELLS = 2000  # of one feature by context
_ROWS_PER_KNOT = 100  # of a context, for each knot past the third
_LARGEST_LOG_RATIO = 700


@dataclass(frozen=True, eq=False)
class Reporter:
    """Works out the effects of `claim`, whose effect `differs` between contexts or was not shown to.

    The intervals have level 1 - `alpha`, given that the claim was `threshold` standard errors from no effect.
    """

    estimator: Estimator
    models: SampledModels
    claim: Claim
    differs: bool
    alpha: float
    threshold: float

    @property
    def space(self) -> SearchSpace:
        return self.estimator.space

    def report(self) -> tuple[list[Effect], list[Curve]]:
        """Overall and by context. The first feature of a group is estimated in place of them all."""
        design = self._design()
        fit = self.estimator.pooled(design, self._left_out)
        curves = self._curves(None, design, fit)
        pooled = self._averaged(design, fit, design.contrasts)
        effects = [
            self._effect(None, cell, claimed=claimed)
            for cell, claimed in zip(pooled, self._claimed(pooled), strict=True)
        ]
        effects += [self._effect(None, cell, claimed=True) for cell in self._turns(design, fit)]

        contexts = len(self.claim.contexts)
        if 1 < contexts <= _MOST_CELLS / max(len(pooled), 1):
            if design.points and self.differs:
                design = self._design(3 + self.space.rows // contexts // _ROWS_PER_KNOT)
            fits = dict(self.estimator.by_context(design, self._left_out))
            own = {k: fit.cells(design.contrasts, profiled=self.differs) for k, fit in fits.items()}
            effects += self._apart(own) if self.differs else self._together(own, pooled)
            for context in fits if self.differs else ():
                curves += self._curves(context, design, fits[context])
        return effects, curves

    @property
    def _name(self) -> str:
        return self.space.dataset.features[self.claim.group.features[0]]

    @cached_property
    def _left_out(self) -> np.ndarray:
        return self.estimator.model.holds(self.claim.group.features)

    def _design(self, most_knots: int = 7) -> EffectDesign:
        space, claim = self.space, self.claim
        design = designs.design_of(
            space, claim.group.features[0], self._evidence, bent=is_bent(space, claim), most_knots=most_knots
        )
        partners = partner_columns(space, claim)
        partners = partners[~np.isin(space.dictionary.columns.feature_of[partners], claim.group.features)]
        acts_alone = bool((claim.terms["partner"] == NONE).any())
        return designs.with_partners(space, design, partners.tolist(), average=acts_alone)

    @cached_property
    def _rest(self) -> Nuisance:
        return self.estimator.model.without(self.claim.group.features)

    def _evidence(self, columns: np.ndarray) -> float:
        return self._rest.statistic(*self.estimator.on_every_output(columns))

    def _averaged(
        self, design: EffectDesign, fit: DesignFit, contrasts: list[EffectContrast]
    ) -> list[ContrastEstimate]:
        """The estimates of `contrasts` on all rows, each with how it moves among the sampled models."""
        if not (cells := fit.cells(contrasts, profiled=True)):
            return []
        blocks = self.estimator.outputs == np.array([[cell.output] for cell in cells])
        weights = np.array(
            [np.kron(block, cell.contrast.weights) for block, cell in zip(blocks, cells, strict=True)]
        )
        mixtures = self.models.mixtures(
            self.claim.group.features, *self.estimator.columns_of(design), weights
        )
        return [replace(cell, mixture=mixture) for cell, mixture in zip(cells, mixtures, strict=True)]

    def _claimed(self, cells: list[ContrastEstimate]) -> list[bool]:
        """One of several levels or classes is claimed only on its own evidence, by Holm's (1979) rule."""
        if len({(cell.contrast.fields.get("level"), cell.output) for cell in cells}) < 2:
            return [True] * len(cells)
        p_values = np.array([cell.estimate.p for cell in cells])
        order = np.argsort(p_values, kind="stable")
        passed = p_values[order] * np.arange(len(cells), 0, -1) <= self.alpha
        return np.logical_and.accumulate(passed)[np.argsort(order)].tolist()

    def _turns(self, design: EffectDesign, fit: DesignFit) -> list[ContrastEstimate]:
        """Both ends of a curve against its middle, where they lie on one side of it. The quartiles then say little."""
        inner = len(design.points) // 12
        ends = [design.points[inner], design.points[-1 - inner]] if design.points else []
        clear = [cell for cell in self._averaged(design, fit, ends) if cell.estimate.p < self.alpha]
        sides = [(cell.output, cell.estimate.estimate > 0) for cell in clear]
        return [cell for cell, side in zip(clear, sides, strict=True) if sides.count(side) == 2]

    def _apart(self, own: dict[int, list[ContrastEstimate]]) -> list[Effect]:
        """Each context's `own` estimates as they are."""
        return [
            self._effect(context, cell, claimed=claimed and bool(self.claim.contexts[context]))
            for context, cells in own.items()
            for cell, claimed in zip(cells, self._claimed(cells), strict=True)
        ]

    def _together(
        self, own: dict[int, list[ContrastEstimate]], pooled: list[ContrastEstimate]
    ) -> list[Effect]:
        """Each context's `own` estimates, drawn towards the `pooled` ones."""
        effects, sizes = [], scales(self.space)
        for overall, claimed in zip(pooled, self._claimed(pooled), strict=True):
            alike = {
                context: cell
                for context, cells in own.items()
                for cell in cells
                if cell.contrast is overall.contrast and cell.output == overall.output
            }
            estimates = [cell.estimate for cell in alike.values()]
            drawn = shrunk(estimates, overall.estimate, sizes[list(alike)]) if alike else []
            for (context, cell), shown in zip(alike.items(), drawn, strict=True):
                mixture = overall.mixture and overall.mixture.scaled(sizes[context])
                here = claimed and bool(self.claim.contexts[context])
                effects.append(
                    self._effect(context, replace(cell, mixture=mixture), claimed=here, shown=shown)
                )
        return effects

    def _effect(
        self, context: int | None, cell: ContrastEstimate, *, claimed: bool, shown: Contrast | None = None
    ) -> Effect:
        """The interval holds the one given the selection, and the one over the sampled models."""
        shown = shown or cell.estimate
        # This contrast had to supply only the evidence that the claim's other parts left wanting.
        elsewhere = max(self.claim.deviate**2 - shown.deviate**2, 0)
        threshold = np.sqrt(max(self.threshold**2 - elsewhere, 0)) * (context is None or claimed)
        ends = list(conditional_interval(shown, threshold, self.alpha))
        if cell.mixture and not shown.profile:
            ends += cell.mixture.interval(shown, self.alpha)
        low, high = measured(self.space, [min(ends), max(ends)])
        effect = plain_effect(self.estimator, self._name, cell, self.alpha, shown)
        return effect.replace(context=self._label(context), low=low, high=high, claimed=claimed)

    def _curves(self, context: int | None, design: EffectDesign, fit: DesignFit) -> list[Curve]:
        curves, cells = [], fit.cells(design.points, profiled=False)
        for output in self.estimator.outputs.tolist():
            if len(mine := [cell for cell in cells if cell.output == output]) < 2:
                continue
            values = [(cell.estimate.estimate, *cell.estimate.interval(self.alpha)) for cell in mine]
            estimate, low, high = measured(self.space, np.transpose(values))
            curves.append(
                Curve(
                    feature=self._name,
                    context=self._label(context),
                    measure=self.space.measure,
                    reference=design.points[0].fields["reference_value"],
                    x=[cell.contrast.fields["at"] for cell in mine],
                    estimate=estimate,
                    low=low,
                    high=high,
                    **_classes(self.estimator, output),
                )
            )
        return curves

    def _label(self, context: int | None) -> str:
        return OVERALL if context is None else self.space.dataset.contexts.labels[context]


def plain_effect(
    estimator: Estimator,
    name: str,
    own: ContrastEstimate,
    alpha: float,
    shown: Contrast | None = None,
) -> Effect:
    """The overall effect as an ordinary regression has it. A `shown` estimate takes the place of its `own`."""
    space, contrast, shown = estimator.space, own.contrast, shown or own.estimate
    low, high = measured(space, own.estimate.interval(alpha))
    effect = Effect(
        feature=name,
        context=OVERALL,
        measure=space.measure,
        estimate=measured(space, shown.estimate),
        low=low,
        high=high,
        standard_error=shown.error,
        claimed=False,
        per_sd=None if contrast.sd is None else measured(space, shown.estimate * contrast.sd),
        **contrast.fields,
        **_classes(estimator, own.output),
    )
    if own.estimate.sparse and not own.estimate.profile:
        return effect
    return effect.replace(plain_low=low, plain_high=high, p=own.estimate.p)


def _classes(estimator: Estimator, output: int) -> dict[str, Any]:
    classes = estimator.space.classes
    return (
        {"target_class": classes[output], "reference_class": classes[estimator.reference_output]}
        if classes
        else {}
    )


def measured(space: SearchSpace, steps: Any) -> Any:
    """Steps of the linear predictor, in the target's units, as differences or as ratios. They come as plain floats."""
    steps = np.asarray(steps, float)
    is_ratio = space.measure != "difference"
    return (np.exp(steps.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO)) if is_ratio else steps).tolist()
