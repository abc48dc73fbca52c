"""What every kind of target has to say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from cstg.errors import InputError
from cstg.glm.families import Family
from cstg.model.layout import Loss

Measure = Literal["difference", "odds_ratio", "hazard_ratio", "rate_ratio"]


class TrainingTarget(NamedTuple):
    """`y` (n,) is the target less `offset`, with `clipped` of its values pulled in."""

    y: np.ndarray
    offset: float = 0.0
    clipped: int = 0


class Picture(NamedTuple):
    """Predictions against the target: the points (`x`, `y`), which are `joined` if they form a curve."""

    title: str
    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    joined: bool
    has_diagonal: bool = True  # whether the axes are alike


@dataclass(frozen=True)
class Outcome(ABC):
    """The target `name` of one table: its coding, loss, baseline, score and wording.

    Throughout, `y` (n,) holds values or class codes, and a prediction is (n, 1) values or (n, classes)
    probabilities. A count and a survival time have further columns in `y`, which only their own files read.
    """

    name: str
    classes: tuple[str, ...] = ()

    task: ClassVar[str]
    family: ClassVar[str]  # audits can be compared only within one family
    description: ClassVar[str]
    metric: ClassVar[str]
    lasso_name: ClassVar[str]
    has_units: ClassVar[bool] = False  # otherwise the target's variance follows from how common it is
    network_loss: ClassVar[Loss] = "plain"
    loss_name: ClassVar[str] = "squared error"

    @property
    def outputs(self) -> int:
        """How many of a prediction's columns, counted from the last, carry all that it says."""
        return 1

    @property
    def as_trained(self) -> "Outcome":
        """The target as the resampled fits learn it."""
        return self

    # Coding

    def training_target(self, y: np.ndarray) -> TrainingTarget:
        return TrainingTarget(y)

    def standardisation(self, y: np.ndarray) -> tuple[float, float]:
        """The centre and the multiplier with which a network sees `y`."""
        return 0.0, 1.0

    def dispersion(self, y: np.ndarray) -> float:
        """What a network's loss needs to know of the noise in `y`."""
        return 0.0

    def informative_rows(self, y: np.ndarray) -> int:
        """About how many rows of a continuous target `y` is worth."""
        return len(y)

    def strata(self, y: np.ndarray) -> np.ndarray | None:
        """(n,) codes whose shares every resample keeps."""
        return None

    @abstractmethod
    def targets(self, y: np.ndarray) -> np.ndarray:
        """The perfect prediction for `y`."""

    @abstractmethod
    def decode(self, prediction: np.ndarray) -> np.ndarray:
        """(n,) a prediction as the file would spell it."""

    # Loss, baseline and score

    def losses(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """(n,) squared errors. For classes that is the Brier score, which no single row can dominate."""
        return np.square(prediction - self.targets(y)).sum(1)

    def constant_loss(self, y: np.ndarray) -> float:
        """The mean loss of the best prediction that is the same for all rows."""
        return float(self.targets(y).var(0).sum())

    def residuals(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """(n, outputs) what `prediction` leaves unexplained."""
        return (self.targets(y) - prediction)[:, -self.outputs :]

    def baseline(self, fitted: np.ndarray) -> np.ndarray:
        """A least-squares fit of `targets` on the context, as a prediction."""
        return fitted

    def score_sums(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """(3,) whatever one fit's held-out rows add to the sums that `scores` takes."""
        return np.zeros(3)

    @abstractmethod
    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        """The `held_out` and `baseline` values of the metric, and any further scores.

        Parameters
        ----------
        y : ndarray of shape (n,)
            The target in the rows that were ever held out.
        losses : ndarray of shape (2, n)
            Each row's mean loss under the fits, and under the baseline.
        sums : ndarray of shape (2, 3)
            `score_sums` over all fits, and over all baselines.
        predicted : int
            How many predictions went into the sums.
        """

    # Its linear models, whose `predictor` is (n, outputs), and its validation. `y[rows]` must work.

    link: ClassVar[str]  # what the predictor is, for a reader of panel.json
    measure: ClassVar[Measure]  # of an effect; a ratio is the exponential of the predictor's step

    @abstractmethod
    def distribution(self, y: np.ndarray) -> Family:
        """`y` as the regression layer takes it."""

    @abstractmethod
    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        """The prediction that `predictor` stands for."""

    def probabilities(self, predictor: np.ndarray) -> np.ndarray:
        """(n, classes) the chances that `predictor` stands for, if the target has classes."""
        return self.inverse_link(predictor)

    @abstractmethod
    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        """The `metric` of one model on these rows, or NaN where they do not define it."""

    @abstractmethod
    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        """About `reach` standard errors to each side of a `score` from `units` independent rows."""

    @abstractmethod
    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What was predicted and what was observed, both (n,). Calibrated, they agree on average."""

    @abstractmethod
    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        """The usual plot of how well `prediction` tells the rows apart."""

    def levels(
        self, y: np.ndarray, train: np.ndarray, predictor: Callable[[], np.ndarray]
    ) -> np.ndarray | None:
        """(n, outputs) to add to a fit whose loss left its level open, given its `predictor` of the rows `train`."""
        return None

    # scikit-learn selectors

    def lasso(self, penalty: float, rows: int, spread: float, seed: int) -> Any:
        """The L1-penalised model for `rows` rows of a target whose standard deviation is `spread`."""
        from sklearn.linear_model import Lasso

        return Lasso(alpha=penalty * spread)

    def linear_model(self) -> Any:
        """The plain model that scores a selector which cannot predict."""
        from sklearn.linear_model import Ridge

        return Ridge()

    def check_selector(self, selector: Any) -> None:
        """Raise InputError for a scikit-learn selector that is meant for another kind of target."""
        from sklearn.base import is_classifier

        name = type(selector).__name__
        if is_classifier(selector):
            raise InputError(
                f"{name} is a classifier, but the target is continuous. Use a regressor, or set task."
            )
        if any(getattr(value, "__name__", "") == "f_classif" for value in selector.get_params().values()):
            raise InputError(
                f"{name} scores with f_classif, but the target is continuous. Give it f_regression."
            )

    lasso_scale: ClassVar[float] = 1.0  # of the penalties that tuning tries
    predict_method: ClassVar[str] = "predict"

    def fit_target(self, y: np.ndarray) -> np.ndarray:
        """`y` as scikit-learn takes it."""
        return y.astype(float)

    def predict_with(self, estimator: Any, x: np.ndarray) -> np.ndarray:
        return np.reshape(estimator.predict(x), (-1, 1))

    # Wording

    @property
    def quantity(self) -> str:
        """What a prediction is of."""
        return self.name

    def moved(self, up: bool, output: int = 0) -> str:
        """A rise or a fall in one of the `outputs`, as in "higher age goes with ..."."""
        return f"{'higher' if up else 'lower'} {self.name}"
