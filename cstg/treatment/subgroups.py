"""The treatment's effect within subgroups, and the test that it is the same in all contexts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from cstg.glm.inference import Nuisance
from cstg.treatment.arms import ArmFit, ArmRegression, Arms
from cstg.treatment.records import Subgroup, TreatmentContrast

_FEWEST_ROWS = 5  # at the level, and at the reference


class Reporting(NamedTuple):
    """How a coefficient becomes an effect: for `step` of its column, perhaps as a ratio, at level 1 - `alpha`.

    Its standard error is taken `widening` times.
    """

    step: float
    is_ratio: bool
    alpha: float
    widening: float = 1.0

    def contrast(self, fit: ArmFit, place: int) -> TreatmentContrast:
        """The effect of one of a fit's columns."""
        coefficient = fit.coefficient(place)
        reach = self.widening * special.stdtrit(coefficient.df, 1 - self.alpha / 2)
        values = self.step * fit.unit * np.array([coefficient.value_at(at) for at in (0, -reach, reach)])
        p_value = 2 * special.stdtr(coefficient.df, -abs(coefficient.deviate) / self.widening)
        estimate, low, high = (np.exp(values.clip(-700, 700)) if self.is_ratio else values).tolist()
        return TreatmentContrast(estimate=estimate, low=low, high=high, p=p_value)


def within_subgroups(
    regression: ArmRegression, arms: Arms, codes: np.ndarray, labels: Sequence[str], reporting: Reporting
) -> list[tuple[Subgroup, ...]]:
    """Each effect in each subgroup that has the rows for it, from one model with a term for each.

    `codes` (n,) index `labels`, and are -1 for a row in no subgroup. Nothing is shrunk.
    """
    present = np.unique(codes)
    inside = codes == present[:, None]
    columns = (regression.arms[:, None] * inside).reshape(-1, len(codes))
    fit = regression.holding(inside).fit(columns)
    places = np.arange(len(fit.values)).reshape(len(regression.arms), len(present), -1)
    found = []
    for arm, output in np.ndindex(len(regression.arms), len(regression.outputs)):
        subgroups = []
        for position in np.flatnonzero(present >= 0):
            own = arms.codes[inside[position]]
            sides = [(own == 0).sum(), (own == arm + 1).sum()] if arms.levels else [len(own) / 2] * 2
            if min(sides) < _FEWEST_ROWS:
                continue
            place = places[arm, position, output]
            if fit.is_informed(place):
                ends = reporting.contrast(fit, place).model_dump(exclude={"p"})
                subgroups.append(Subgroup(label=labels[present[position]], rows=int(sum(sides)), **ends))
        found.append(tuple(subgroups))
    return found


def interaction_p(model: Nuisance, regression: ArmRegression, effect: int, along: np.ndarray) -> float:
    """The score test that one effect does not change `along` some columns (m, n), while the others may."""
    values, outputs = regression.on_each_output(regression.arms)
    products, outputs = values[:, None] * along, np.repeat(outputs[:, None], len(along), axis=1)
    model = model.adjusted(*regression.on_each_output(along))
    others = np.arange(len(values)) != effect
    if others.any():
        model = model.adjusted(np.vstack(products[others]), outputs[others].ravel())
    return model.test(products[effect], outputs[effect])


def heterogeneity_p(
    model: Nuisance, regression: ArmRegression, effect: int, contrasts: Sequence[np.ndarray]
) -> float:
    """The least p-value along any of the contexts' `contrasts`, after Bonferroni's correction."""
    return min(
        min(interaction_p(model, regression, effect, along) for along in contrasts) * len(contrasts), 1.0
    )
