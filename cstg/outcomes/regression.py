"""A continuous target: squared error, scored by R²."""

from typing import ClassVar

import numpy as np

from cstg.glm.families import Family, Gaussian
from cstg.model.records import CLIP
from cstg.outcomes.base import Measure, Outcome, Picture, TrainingTarget
from cstg.stats.moments import robust_moments
from cstg.stats.scores import unexplained_interval


class Regression(Outcome):
    task = family = description = "regression"
    metric = "r2"
    lasso_name = "the lasso"
    has_units = True
    link = "identity"
    measure: ClassVar[Measure] = "difference"

    def training_target(self, y: np.ndarray) -> TrainingTarget:
        # Taking out the level first keeps the digits of a target such as 1e9 + x in float32.
        (offset,), (variance,) = robust_moments(y[:, None])
        centred = y - offset
        limit = CLIP * variance**0.5
        clipped = centred.clip(-limit, limit)
        return TrainingTarget(clipped, float(offset), int(np.count_nonzero(clipped != centred)))

    def standardisation(self, y: np.ndarray) -> tuple[float, float]:
        return float(y.mean()), 1 / (float(y.std()) or 1)

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, None].astype(float)

    def decode(self, prediction: np.ndarray) -> np.ndarray:
        return prediction[:, 0]

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        held_out, baseline = 1 - losses.mean(1) / (self.targets(y).var() or 1)
        return {"held_out": held_out, "baseline": baseline}

    def distribution(self, y: np.ndarray) -> Family:
        return Gaussian.of(y)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        if y.min() == y.max():
            return np.nan
        return float(1 - self.losses(y, prediction).mean() / y.var())

    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        return unexplained_interval(score, error, reach)

    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return prediction[:, 0], y

    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        labels = f"predicted {self.name}", f"observed {self.name}"
        return Picture("Observed against predicted", *labels, prediction[:, 0], y, joined=False)
