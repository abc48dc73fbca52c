"""Two classes, of which the second is the positive one: scored by the area under the ROC curve."""

import numpy as np

from cstg.outcomes.multiclass import Multiclass
from cstg.stats.ranks import mid_ranks


class Binary(Multiclass):
    task = "binary"
    description = "binary classification"
    metric = "roc_auc"
    link = "logit"

    def score_sums(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Correct rows, the pairs of opposite rows that are ranked rightly, and all such pairs."""
        positives = np.count_nonzero(y == 1)
        concordant = mid_ranks(prediction[:, 1])[y == 1].sum() - positives * (positives + 1) / 2
        return super().score_sums(y, prediction) + [0, concordant, positives * (len(y) - positives)]

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        _, concordant, pairs = sums.T
        held_out, baseline = concordant / pairs if pairs.all() else (0.5, 0.5)
        return super().scores(y, losses, sums, predicted) | {"held_out": held_out, "baseline": baseline}

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        _, concordant, pairs = self.score_sums(y, prediction)
        return float(concordant / pairs) if pairs else np.nan

    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return prediction[:, 1], y.astype(float)

    def working_response(
        self, y: np.ndarray, context: np.ndarray, terms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """That of logistic regression. A ridge keeps it finite where the terms separate the classes."""
        design = np.vstack([context, terms]).astype(float)
        ridge = np.repeat([0.01, 1.5], [len(context), len(terms)]) / len(y)
        coefficients, chance = np.zeros(len(design)), np.full(len(y), 0.5)
        for _ in range(6):
            hessian = (design * (chance * (1 - chance))) @ design.T + np.diag(ridge)
            coefficients += np.linalg.solve(hessian, design @ (y - chance) - ridge * coefficients)
            chance = 0.5 + 0.5 * np.tanh(coefficients @ design / 2)
        weights = np.maximum(chance * (1 - chance), 0.03)  # or one surprising row would outweigh the rest
        response = coefficients @ design + (y - chance) / weights
        return response[None], weights / weights.mean()

    @property
    def quantity(self) -> str:
        return f"the chance of {self.name}={self.classes[1]}"
