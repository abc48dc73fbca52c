"""A right-censored time under proportional hazards: Cox's partial likelihood, scored by the concordance index.

`y` is as in `cstg.glm.hazards`, and a prediction is a log hazard. Losses, residuals and
scores compare the rows of one call with each other, so they take a whole held-out set at once.
"""

from collections.abc import Callable

import numpy as np

from cstg.glm import hazards
from cstg.glm.families import Family
from cstg.glm.hazards import EVENT, STRATUM, TIME
from cstg.glm.incidence import Incidence
from cstg.glm.rates import Cox
from cstg.outcomes import concordance
from cstg.outcomes.base import Outcome, Picture, TrainingTarget
from cstg.stats.scores import share_interval

_PICTURED_GROUPS = 10


class Survival(Outcome):
    task = family = "survival"
    description = "survival analysis"
    metric = "c_index"
    lasso_name = "the Cox lasso"
    loss_name = "pairwise Brier score"
    network_loss = "cox"
    link = "log hazard"
    measure = "hazard_ratio"

    def training_target(self, y: np.ndarray) -> TrainingTarget:
        """Only the order of the times counts, and ranks keep it in float32."""
        return TrainingTarget(concordance.ranked(y)[:, : y.shape[1]])

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y[:, EVENT].astype(int)

    def informative_rows(self, y: np.ndarray) -> int:
        return min(len(y), 2 * int(np.count_nonzero(y[:, EVENT])))

    def targets(self, y: np.ndarray) -> np.ndarray:
        """No finite log hazard is perfect. The event stands in for it."""
        return y[:, [EVENT]].astype(float)

    def decode(self, prediction: np.ndarray) -> np.ndarray:
        return prediction[:, 0]

    def losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return concordance.pair_losses(y, prediction[:, 0])

    def constant_loss(self, y: np.ndarray) -> float:
        return float(y[:, EVENT].mean())

    def residuals(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Martingale residuals per event, so that a slope is about a log hazard ratio."""
        expected, observed = self.calibration(y, prediction)
        return (observed - expected)[:, None] / (self.constant_loss(y) or 1)

    def score_sums(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.array([0, *concordance.concordant_pairs(y, prediction[:, 0])])

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        _, concordant, pairs = sums.T
        held_out, baseline = concordant / pairs if pairs.all() else (0.5, 0.5)
        return {"held_out": held_out, "baseline": baseline}

    def levels(
        self, y: np.ndarray, train: np.ndarray, predictor: Callable[[], np.ndarray]
    ) -> np.ndarray | None:
        strata = int(y[:, STRATUM].max()) + 1
        if strata == 1:
            return None
        return hazards.stratum_levels(y[train], predictor()[:, 0], strata)[y[:, [STRATUM]].astype(int)]

    def distribution(self, y: np.ndarray) -> Family:
        return Cox(y)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return predictor

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        concordant, pairs = concordance.concordant_pairs(y, prediction[:, 0])
        return concordant / pairs if pairs else np.nan

    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        return share_interval(score, error, reach, units)

    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expected events under these rows' own baseline hazard. That tests the hazard ratios, not their level."""
        return hazards.partial_likelihood(y, prediction[:, 0])[1], y[:, EVENT]

    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        """For each tenth of the predicted risk, the share that had the event by the median event's time.

        Here alone, an event of -1 in `y` is a competing one.
        """
        competing, y = y[:, EVENT] < 0, y.copy()
        y[competing, EVENT] = 0
        time = np.quantile(y[y[:, EVENT] > 0, TIME], [0.5], method="inverted_cdf")
        order = np.argsort(prediction[:, 0], kind="stable")
        groups = np.array_split(order, int(np.clip(len(y) // 30, 2, _PICTURED_GROUPS)))
        risks = np.array([prediction[rows, 0].mean() for rows in groups])
        shares = np.array([Incidence(y[rows], competing[rows]).at(time[0])[0] for rows in groups])
        title = f"Events by {self.name} = {time[0]:g}, in groups of predicted risk"
        labels = "predicted log hazard", "share with the event"
        return Picture(title, *labels, risks, shares, joined=False, has_diagonal=False)

    @property
    def quantity(self) -> str:
        return "the log hazard"

    def moved(self, up: bool, output: int = 0) -> str:
        return f"a {'higher' if up else 'lower'} hazard ({'shorter' if up else 'longer'} {self.name})"
