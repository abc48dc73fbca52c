"""Each kind of target as a weighted least-squares problem around a linear predictor (outputs, n).

The search and the tests see a target only through `Family.linearise`, so a new kind needs one class here.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from cstg.stats.discovery.noise import clipped_residuals, noise_scale, pulled_in

_LEAST_PROBABILITY = 1e-7


@dataclass(frozen=True, eq=False)
class Linearised:
    """The square roots of the working weights and the Pearson residuals, both (outputs, n).

    `probabilities` couples the outputs of one row, and is None where they are independent.
    """

    root_weights: np.ndarray
    residuals: np.ndarray
    probabilities: np.ndarray | None = None


class Family(ABC):
    """A target. `unit` is the size of one step of the linear predictor in the target's own units."""

    outputs = 1
    unit = 1.0
    known_dispersion = True
    largest_step = 2.0  # Newton's method overshoots where the weights are small
    ridge = 1 / 5**2  # for one standard deviation of a term; it keeps separable classes finite

    @abstractmethod
    def start(self) -> np.ndarray:
        """The linear predictor of a model that knows nothing."""

    @abstractmethod
    def linearise(self, predictor: np.ndarray, drivers: np.ndarray | None) -> Linearised:
        """`drivers` (m, n) are columns on which the size of the noise may depend. None assumes plain noise."""

    def tempered(self, predictor: np.ndarray, spread: float) -> np.ndarray:
        """`predictor`, whose features' part has this spread, shrunk to where the weights do not vanish."""
        widest = 0.8 * np.log(predictor.shape[1])
        return predictor * min(1.0, widest / (spread + 1e-12))


class Gaussian(Family):
    """A number, whose noise may have heavy tails and a size that varies from row to row."""

    known_dispersion = False
    largest_step = np.inf
    ridge = 1e-8

    def __init__(self, y: np.ndarray) -> None:
        centred = y - np.median(y)
        centred = pulled_in(centred)
        largest = np.abs(centred).max() or 1.0
        self.unit = float(largest * (centred / largest).std()) or 1.0
        self.y = centred[None] / self.unit

    def start(self) -> np.ndarray:
        return np.full_like(self.y, self.y.mean())

    def linearise(self, predictor: np.ndarray, drivers: np.ndarray | None) -> Linearised:
        residuals = self.y - predictor
        if drivers is None:
            return Linearised(np.ones_like(residuals), residuals)
        scale = noise_scale(residuals[0], np.vstack([predictor, drivers]))
        return Linearised(1 / scale[None], clipped_residuals(residuals[0] / scale)[None])

    def tempered(self, predictor: np.ndarray, spread: float) -> np.ndarray:
        return predictor


class Logistic(Family):
    """Two classes, coded 0 and 1."""

    def __init__(self, y: np.ndarray) -> None:
        self.y = y[None].astype(float)

    def start(self) -> np.ndarray:
        return np.full_like(self.y, logit((self.y.sum() + 0.5) / (self.y.size + 1)))

    def linearise(self, predictor: np.ndarray, drivers: np.ndarray | None) -> Linearised:
        probability = expit(predictor).clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        root_weights = np.sqrt(probability * (1 - probability))
        return Linearised(root_weights, (self.y - probability) / root_weights)


class Multinomial(Family):
    """Several classes, coded from 0, each with a linear predictor of its own."""

    def __init__(self, y: np.ndarray, classes: int) -> None:
        self.outputs = classes
        self.y = (y == np.arange(self.outputs)[:, None]).astype(float)

    def start(self) -> np.ndarray:
        return np.log(self.y.mean(1, keepdims=True) + _LEAST_PROBABILITY) + np.zeros_like(self.y)

    def linearise(self, predictor: np.ndarray, drivers: np.ndarray | None) -> Linearised:
        probabilities = softmax(predictor, axis=0).clip(_LEAST_PROBABILITY)
        root_weights = np.sqrt(probabilities)
        return Linearised(root_weights, (self.y - probabilities) / root_weights, probabilities)
