"""A count, perhaps per unit of an exposure: the Poisson deviance, scored by the share D² that is explained.

`y` (n, 2) holds the count and the exposure, and a prediction is a rate.
"""

import numpy as np

from cstg.glm import counts
from cstg.glm.counts import COUNT, EXPOSURE
from cstg.glm.families import Family
from cstg.glm.rates import OverdispersedPoisson
from cstg.outcomes.base import Outcome, Picture
from cstg.stats.scores import unexplained_interval


class Count(Outcome):
    task = family = "count"
    description = "count regression"
    metric = "d2"
    lasso_name = "L1-penalised Poisson regression"
    loss_name = "Poisson deviance"
    network_loss = "count"
    link = "log"
    measure = "rate_ratio"

    def standardisation(self, y: np.ndarray) -> tuple[float, float]:
        """Of the log rate, whose spread is small where large counts vary little."""
        variance = self.dispersion(y) + 1 / max(y[:, COUNT].mean(), 1)
        return float(np.log(counts.mean_rate(y))), float(max(variance**-0.5, 1))

    def dispersion(self, y: np.ndarray) -> float:
        return counts.dispersion(y[:, COUNT], counts.mean_rate(y) * y[:, EXPOSURE].astype(float))

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """If counts are rare, every resample gets its share of the rows that have one."""
        is_counted = y[:, COUNT] > 0
        return is_counted.astype(int) if is_counted.mean() < 0.5 else None

    def informative_rows(self, y: np.ndarray) -> int:
        return min(len(y), 2 * int(np.count_nonzero(y[:, COUNT])))

    def targets(self, y: np.ndarray) -> np.ndarray:
        return y[:, [COUNT]].astype(float) / y[:, [EXPOSURE]]

    def decode(self, prediction: np.ndarray) -> np.ndarray:
        return prediction[:, 0]

    def losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return counts.deviances(y[:, COUNT], _expected(y, prediction))

    def constant_loss(self, y: np.ndarray) -> float:
        return float(self.losses(y, np.full((len(y), 1), counts.mean_rate(y))).mean())

    def residuals(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """In units of the mean count, so that a slope is about a log rate ratio."""
        expected = _expected(y, prediction)
        return (y[:, COUNT] - expected)[:, None] / expected.mean()

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        held_out, baseline = 1 - losses.mean(1) / (self.constant_loss(y) or 1)
        return {"held_out": held_out, "baseline": baseline}

    def distribution(self, y: np.ndarray) -> Family:
        return OverdispersedPoisson(y)

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return counts.rates_of(predictor)

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        if not y[:, COUNT].any() or self.constant_loss(y) < 1e-12:
            return np.nan
        return float(1 - self.losses(y, prediction).mean() / self.constant_loss(y))

    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        return unexplained_interval(score, error, reach)

    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _expected(y, prediction), y[:, COUNT]

    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        labels = f"expected {self.name}", f"observed {self.name}"
        return Picture("Observed against expected", *labels, *self.calibration(y, prediction), joined=False)

    @property
    def quantity(self) -> str:
        return f"the rate of {self.name}"

    def moved(self, up: bool, output: int = 0) -> str:
        return f"a {'higher' if up else 'lower'} rate of {self.name}"


def _expected(y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """(n,) the counts that the predicted rates give."""
    return prediction[:, 0] * y[:, EXPOSURE].astype(float)
