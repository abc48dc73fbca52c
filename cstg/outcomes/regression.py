"""A continuous target: squared error, scored by R²."""

import numpy as np

from cstg.model.records import CLIP
from cstg.outcomes.base import LinearTarget, Outcome, Picture, TrainingTarget
from cstg.stats.moments import robust_moments
from cstg.stats.scores import unexplained_interval


class Regression(Outcome):
    task = family = description = "regression"
    metric = "r2"
    lasso_name = "the lasso"
    has_units = True
    link = "identity"
    measure = "difference"
    known_dispersion = False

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

    def linear_target(self, y: np.ndarray) -> LinearTarget:
        target = self.training_target(y)
        unit = float(target.y.std()) or 1.0
        return LinearTarget(target.y / unit, target.offset, unit)

    def likelihood(self, y: np.ndarray, predictor: np.ndarray) -> tuple[float, np.ndarray]:
        errors = predictor - y[:, None]
        return float(np.square(errors).sum() / 2), errors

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

    def working_response(
        self, y: np.ndarray, context: np.ndarray, terms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Huber's pseudo-observations, so that a few large residuals do not hide the features."""
        response, rows = y.astype(float), len(y)
        if not len(terms):
            return response[None], np.ones(rows)
        design = np.concatenate([context, terms], dtype=float)
        inverse = np.linalg.inv(design @ design.T + 1e-6 * np.eye(len(design)))
        for _ in range(2):
            fitted = inverse @ (design @ response) @ design
            residual = y - fitted
            sizes = np.sort(np.abs(residual))
            # 2.5 robust standard deviations, unless most rows are fitted exactly, as in a target that is mostly 0.
            limit = max(3.7 * sizes[rows // 2], np.sqrt(sizes @ sizes / rows))
            response = fitted + residual.clip(-limit, limit) * (rows / sizes.searchsorted(limit, "right"))
        return response[None], np.ones(rows)
