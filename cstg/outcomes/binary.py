"""Two classes, of which the second is the positive one: scored by the area under the ROC curve."""

import numpy as np

from cstg.glm.families import Family, Logistic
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

    def distribution(self, y: np.ndarray) -> Family:
        return Logistic(y)

    @property
    def quantity(self) -> str:
        return f"the chance of {self.name}={self.classes[1]}"
