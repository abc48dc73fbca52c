"""Ordered levels, such as grades: proportional odds, scored by the concordance index.

`y` (n,) numbers the levels from 0, and a prediction (n, 1) is the expected number.
"""

import numpy as np
from scipy.special import expit

from cstg.glm.families import Family
from cstg.glm.ordinal import ProportionalOdds
from cstg.outcomes.base import Outcome, Picture, TrainingTarget
from cstg.outcomes.concordance import concordant_pairs
from cstg.outcomes.multiclass import typed_classes
from cstg.outcomes.regression import Regression
from cstg.stats.scores import share_interval


class Grades(Regression):
    """The level's number as an amount. The resampled fits learn this, and only its order is scored."""

    task = family = "ordinal"
    description = "ordinal regression"
    metric = "c_index"
    loss_name = "squared error in the level's number"

    def training_target(self, y: np.ndarray) -> TrainingTarget:
        return TrainingTarget(y.astype(float))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.unique(y, return_inverse=True)[1]

    def informative_rows(self, y: np.ndarray) -> int:
        return min(len(y), 2 * int(len(y) - np.bincount(y.astype(int)).max()))

    def score_sums(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Of the pairs of rows at different levels, those that are ranked rightly, and all."""
        as_times = np.column_stack([-y, np.ones(len(y)), np.zeros(len(y))])
        return np.array([0, *concordant_pairs(as_times, prediction[:, 0])])

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        _, concordant, pairs = sums.T
        held_out, baseline = concordant / pairs if pairs.all() else (0.5, 0.5)
        return {"held_out": held_out, "baseline": baseline}

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        _, concordant, pairs = self.score_sums(y, prediction)
        return float(concordant / pairs) if pairs else np.nan

    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        return share_interval(score, error, reach, units)

    @property
    def quantity(self) -> str:
        return f"the level of {self.name}"

    def moved(self, up: bool, output: int = 0) -> str:
        return f"a {'higher' if up else 'lower'} level of {self.name}"


class Ordinal(Grades):
    """A linear model's predictor is (n, levels - 1): the log odds of being above each level but the last."""

    has_units = False
    link = "cumulative logit"
    measure = "odds_ratio"

    @property
    def as_trained(self) -> Outcome:
        return Grades(self.name)

    def distribution(self, y: np.ndarray) -> Family:
        return ProportionalOdds(y, len(self.classes))

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return expit(predictor).sum(1, keepdims=True)

    def probabilities(self, predictor: np.ndarray) -> np.ndarray:
        return 0.0 - np.diff(expit(predictor), axis=1, prepend=1, append=0)

    def decode(self, prediction: np.ndarray) -> np.ndarray:
        """The level nearest to the expected one."""
        nearest = prediction[:, 0].round().clip(0, len(self.classes) - 1)
        return typed_classes(self.classes)[nearest.astype(int)]

    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        """For each tenth of the predictions, the mean level."""
        groups = np.array_split(
            np.argsort(prediction[:, 0], kind="stable"), int(np.clip(len(y) // 30, 2, 10))
        )
        expected, observed = np.transpose([(prediction[rows, 0].mean(), y[rows].mean()) for rows in groups])
        title = f"The mean level of {self.name}, from 0 for {self.classes[0]}, in groups of the prediction"
        return Picture(title, "expected level", "observed level", expected, observed, joined=False)
