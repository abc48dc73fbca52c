"""Each kind of target as a weighted least-squares problem around a linear predictor (outputs, n).

Every regression in cstg sees a target only through `Family.linearise`, so a new kind needs one class here.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax

from cstg.arrays import Array, alike, namespace
from cstg.glm.noise import best_clip, noise_scale, winsorised

_LEAST_PROBABILITY = 1e-7
_SATURATION = (
    1.38  # for each unit of a class's variance, from the probit that is nearest to the logistic curve
)


@dataclass(frozen=True, eq=False)
class Linearised:
    """The square roots of the working weights and the Pearson residuals, both (outputs, n).

    `probabilities` couples the outputs of one row, and is None where they are independent.
    `profiled` couples the rows: of orthonormal directions (k, n), only the shares (k,) of a column's length count.
    """

    root_weights: np.ndarray
    residuals: np.ndarray
    probabilities: np.ndarray | None = None
    profiled: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def scores(self) -> np.ndarray:
        """(outputs, n) the derivative of the log likelihood by the linear predictor."""
        return self.beyond_profiled(self.residuals) * self.root_weights

    def beyond_profiled(self, weighted: Array, power: int = 1) -> Array:
        """(m, n) weighted columns, less what the profiled parameters take from them. The power -1 undoes that."""
        if self.profiled is None:
            return weighted
        directions, kept = (alike(part, weighted) for part in self.profiled)
        return weighted - ((weighted @ directions.T) * (1 - kept**power)) @ directions


class Family(ABC):
    """A target, whose rows count by their `weights`. In its own units a linear predictor is `centre` + `unit` * it."""

    outputs = 1
    centre = 0.0
    unit = 1.0
    weights: np.ndarray | float = 1.0
    known_dispersion = True
    fixed_weights = False  # whether the working weights are the same at every linear predictor
    whitened = True  # whether each row's residual has mean 0, so that a working correlation may mix them
    largest_step = 2.0  # Newton's method overshoots where the weights are small
    ridge = 1 / 5**2  # for one standard deviation of a term; it keeps separable classes finite

    @abstractmethod
    def start(self) -> np.ndarray:
        """The linear predictor of a model that knows nothing."""

    @abstractmethod
    def linearise(self, predictor: np.ndarray) -> Linearised:
        """The weights and residuals at `predictor`."""

    @property
    def is_linear(self) -> bool:
        """Whether one step of least squares is the whole fit."""
        return False

    def weighted(self, weights: np.ndarray) -> "Family":
        """The same, with each row standing for `weights` (n,) like it."""
        family = copy(self)
        vars(family)["weights"] = weights
        return family

    def learn(self, predictor: np.ndarray, drivers: Array) -> "Family":
        """The same, with its noise estimated at `predictor`. The noise may depend on `drivers` (m, n)."""
        return self

    def saturation(self, linear: Linearised) -> float:
        """The c with which a normal column's coefficient b gives the evidence of b / sqrt(1 + c b^2)."""
        return 0.0

    def row_scores(
        self, predictor: np.ndarray, linear: Linearised, columns: np.ndarray, residuals: np.ndarray
    ) -> np.ndarray:
        """(m, N) each row's part of the scores of whitened `columns` (m, N), given whitened `residuals` (N,)."""
        return columns * residuals

    def fixed_columns(self, rows: int) -> np.ndarray:
        """(any, rows) columns that every model of this target must hold."""
        return np.zeros((0, rows))

    def tempered(self, predictor: np.ndarray, spread: float) -> np.ndarray:
        """`predictor`, whose features' part has this spread, shrunk to where the weights do not vanish."""
        widest = 0.8 * np.log(predictor.shape[1])
        return predictor * min(1.0, widest / (spread + 1e-12))


@dataclass(frozen=True, eq=False)
class Gaussian(Family):
    """A number y (1, n). Its noise has the relative size `scale`, and its residuals are clipped at `clip`.

    Least squares on the clipped residuals, divided by the share that is `inside` the clip, gives Huber's
    estimate and its variance (Huber 1981, section 7.8).
    """

    y: np.ndarray
    centre: float = 0.0
    unit: float = 1.0
    weights: np.ndarray | float = 1.0
    scale: np.ndarray | float = 1.0
    clip: np.ndarray | float = np.inf
    inside: float = 1.0

    known_dispersion = False
    fixed_weights = True
    largest_step = np.inf
    ridge = 1e-8

    @classmethod
    def of(cls, y: np.ndarray) -> "Gaussian":
        """From the target (n,) in its own units."""
        centre = float(np.median(y))
        centred = winsorised(y.astype(float) - centre)
        largest = np.abs(centred).max() or 1.0
        unit = float(largest * (centred / largest).std()) or 1.0
        return cls(centred[None] / unit, centre, unit)

    @property
    def is_linear(self) -> bool:
        return bool(np.isinf(self.clip).all())

    def start(self) -> np.ndarray:
        return np.full_like(self.y, self.y.mean())

    def linearise(self, predictor: np.ndarray) -> Linearised:
        residuals = (self.y - predictor).clip(-self.clip, self.clip) / self.inside
        root_weights = np.full(residuals.shape, self.weights**0.5 / self.scale)
        return Linearised(root_weights, residuals * root_weights)

    def learn(self, predictor: np.ndarray, drivers: Array) -> "Gaussian":
        residuals = (self.y - predictor)[0]
        scale = noise_scale(residuals, namespace(drivers).concat([alike(predictor, drivers), drivers]))
        clip, inside = best_clip(residuals / scale)
        return replace(self, scale=scale, clip=clip * scale, inside=inside)


class Logistic(Family):
    """Two classes, coded 0 and 1."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y[None].astype(float)

    def start(self) -> np.ndarray:
        return np.full_like(self.y, logit((self.y.sum() + 0.5) / (self.y.size + 1)))

    def linearise(self, predictor: np.ndarray) -> Linearised:
        probability = expit(predictor).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        root_weights = np.sqrt(self.weights * probability * (1 - probability))
        return Linearised(root_weights, self.weights * (self.y - probability) / root_weights)

    def saturation(self, linear: Linearised) -> float:
        return _SATURATION * float(np.square(linear.root_weights).mean())


class Multinomial(Family):
    """Several classes, coded from 0, each with a linear predictor of its own."""

    def __init__(self, y: np.ndarray, classes: int) -> None:
        self.outputs = classes
        self.y = (y == np.arange(self.outputs)[:, None]).astype(float)

    def start(self) -> np.ndarray:
        return np.log(self.y.mean(1, keepdims=True) + _LEAST_PROBABILITY) + np.zeros_like(self.y)

    def linearise(self, predictor: np.ndarray) -> Linearised:
        probabilities = softmax(predictor, axis=0).clip(_LEAST_PROBABILITY)
        root_weights = np.sqrt(self.weights * probabilities)
        return Linearised(root_weights, self.weights * (self.y - probabilities) / root_weights, probabilities)

    def saturation(self, linear: Linearised) -> float:
        probability = np.square(linear.root_weights[0])
        return _SATURATION * float((probability * (1 - probability)).mean())
