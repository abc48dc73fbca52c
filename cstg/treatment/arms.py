"""The treatment as columns of a regression, and the regression in which they are compared."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cstg.data import Dataset
from cstg.data.references import reference_level
from cstg.glm.contrasts import Contrast, OrdinaryFit
from cstg.glm.dependence import dependence_of
from cstg.glm.families import Family, Gaussian, Logistic
from cstg.glm.inference import Nuisance
from cstg.glm.solver import Response
from cstg.outcomes import Outcome
from cstg.stats.serial import Ordering

_MOST_ASSUMED = 0.5  # of a coefficient's variance may come from the fit's slight ridge
_PLAIN_SPREADS = 0.1, 100  # a number with a standard deviation between these has its effect for one unit


class Arms(NamedTuple):
    """`columns` (L, n) has a 0/1 column for each of `levels` but the first, which is the reference.

    A number has no levels, and one standardised column, in which `per` of the file's units are `step`.
    `codes` (n,) index the levels, and are 0 for a number. `place` is where the treatment lies in a dataset's w.
    """

    columns: np.ndarray
    levels: tuple[str, ...]
    codes: np.ndarray
    place: slice
    per: float | None = None
    step: float = 1.0


def arms_of(dataset: Dataset) -> Arms:
    """The dataset's treatment, which is the last of its covariates."""
    encoder = dataset.schema.covariate_encoders[-1]
    place = slice(dataset.w.shape[1] - encoder.width, None)
    values = dataset.w[:, place].T.astype(float)
    if encoder.kind == "numeric":
        spread = float(values.std() * encoder.scale)
        per = 1.0 if _PLAIN_SPREADS[0] <= spread < _PLAIN_SPREADS[1] else 10 ** float(np.log10(spread) // 1)
        return Arms(standardised(values), (), np.zeros(values.shape[1], int), place, per, per / spread)
    reference = encoder.levels.index(reference_level(encoder))
    order = sorted(range(encoder.width), key=lambda level: level != reference)
    levels = tuple(encoder.levels[level] for level in order)
    return Arms(values[order[1:]], levels, values[order].argmax(0), place)


def standardised(values: np.ndarray) -> np.ndarray:
    """(m, n) with mean 0, and variance 1 unless a row is constant."""
    centred = values - values.mean(1, keepdims=True)
    return centred / (centred.std(1, keepdims=True) + 1e-30)


def least_squares(values: np.ndarray) -> Gaussian:
    """The family for a difference in the plain means of `values` (n,), of which none is pulled in."""
    centre, unit = float(values.mean()), float(values.std()) or 1.0
    return Gaussian((values[None] - centre) / unit, centre, unit)


class ArmFit:
    """The columns `values` (m, n), each acting on one of `outputs` (m,), with the rows' correlation learned too."""

    def __init__(self, response: Response, values: np.ndarray, outputs: np.ndarray) -> None:
        self.values, self._outputs, self.unit = values, outputs, response.family.unit
        self._fit = OrdinaryFit.of(response, values, outputs)

    @property
    def nuisance(self) -> Nuisance:
        """The whole model, beside which further columns can be tested."""
        return Nuisance.baseline(self._fit.problem).adjusted(self.values, self._outputs)

    def is_informed(self, place: int) -> bool:
        """Whether the rows tell a column's coefficient. They do not where none of them has the event."""
        return bool(self._fit.coefficients.contrasts(np.eye(len(self.values))[[place]])[2][0] < _MOST_ASSUMED)

    def coefficient(self, place: int) -> Contrast:
        """That of one column, in the family's `unit`s."""
        return self._fit.contrasts(np.eye(len(self.values))[[place]])[0]


@dataclass(frozen=True, eq=False)
class ArmRegression:
    """The target `y` on the treatment's columns `arms` (L, n), beside the columns `held` (q, n).

    It has an effect for each of the treatment's columns and each of the linear predictors `outputs`, in that order.
    """

    outcome: Outcome
    y: np.ndarray
    arms: np.ndarray
    outputs: np.ndarray
    held: np.ndarray
    groups: np.ndarray | None
    ordering: Ordering | None

    @property
    def effects(self) -> int:
        return len(self.arms) * len(self.outputs)

    def holding(self, columns: np.ndarray) -> "ArmRegression":
        return replace(self, held=np.vstack([self.held, columns]))

    def take(self, rows: np.ndarray) -> "ArmRegression":
        return replace(
            self,
            y=self.y[rows],
            arms=self.arms[:, rows],
            held=self.held[:, rows],
            groups=None if self.groups is None else self.groups[rows],
            ordering=self.ordering.take(rows) if self.ordering else None,
        )

    def on_each_output(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`columns` (m, n) as the regression layer takes them, each repeated for every output."""
        return np.repeat(columns, len(self.outputs), axis=0), np.tile(self.outputs, len(columns))

    def fit(self, columns: np.ndarray | None = None) -> ArmFit:
        """Fit the treatment's columns, or others in their place."""
        family = least_squares(self.y) if self.outcome.has_units else self.outcome.distribution(self.y)
        values, outputs = self.on_each_output(self.arms if columns is None else columns)
        return ArmFit(self.response(family, self.y), values, outputs)

    def assignments(self) -> list[Response]:
        """Each of the treatment's columns as a target, to be explained by what is held and more."""
        is_level = np.isin(self.arms, (0, 1)).all()
        return [self.response(Logistic(arm) if is_level else Gaussian.of(arm), arm) for arm in self.arms]

    def response(self, family: Family, y: np.ndarray, *, whitened: bool = True) -> Response:
        """Any target `y` of these rows, with their dependence and the held columns."""
        dependence = dependence_of(
            self.groups, y, whitened=whitened and family.whitened, ordering=self.ordering
        )
        return Response.of(family, dependence, self.held)
