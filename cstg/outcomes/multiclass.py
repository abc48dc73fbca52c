"""Several classes: the Brier score, scored by accuracy."""

from typing import Any

import numpy as np

from cstg.errors import InputError
from cstg.glm.families import Family, Multinomial
from cstg.outcomes.base import Outcome, Picture
from cstg.stats.scores import roc_curve, share_interval


class Multiclass(Outcome):
    task = "multiclass"
    family = "classification"
    description = "multiclass classification"
    metric = "accuracy"
    lasso_name = "L1-penalised logistic regression"
    loss_name = "Brier score"
    lasso_scale = 0.5
    predict_method = "predict_proba"
    link = "softmax"
    measure = "odds_ratio"

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y.astype(int)

    def informative_rows(self, y: np.ndarray) -> int:
        return min(len(y), 2 * int(len(y) - np.bincount(y.astype(int)).max()))

    def targets(self, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(len(self.classes))).astype(float)

    def decode(self, prediction: np.ndarray) -> np.ndarray:
        return typed_classes(self.classes)[prediction.argmax(1)]

    def baseline(self, fitted: np.ndarray) -> np.ndarray:
        positive = fitted.clip(1e-6)
        return positive / positive.sum(1, keepdims=True)

    def score_sums(self, y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.array([np.count_nonzero(prediction.argmax(1) == y), 0, 0], float)

    def scores(self, y: np.ndarray, losses: np.ndarray, sums: np.ndarray, predicted: int) -> dict[str, float]:
        model, baseline = sums[:, 0] / predicted
        return {"held_out": model, "baseline": baseline, "accuracy": model, "baseline_accuracy": baseline}

    def distribution(self, y: np.ndarray) -> Family:
        return Multinomial(y, len(self.classes))

    def inverse_link(self, predictor: np.ndarray) -> np.ndarray:
        return np.exp(self._log_probabilities(predictor))

    def _log_probabilities(self, predictor: np.ndarray) -> np.ndarray:
        """(n, classes). Of two classes, the first has the predictor 0."""
        logits = np.zeros((len(predictor), len(self.classes)))
        logits[:, -self.outputs :] = predictor
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    def score(self, y: np.ndarray, prediction: np.ndarray) -> float:
        return float(np.mean(prediction.argmax(1) == y))

    def score_interval(self, score: float, error: float, reach: float, units: int) -> tuple[float, float]:
        return share_interval(score, error, reach, units)

    def calibration(self, y: np.ndarray, prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of the likeliest class, and whether it was that class."""
        return prediction.max(1), (prediction.argmax(1) == y).astype(float)

    def picture(self, y: np.ndarray, prediction: np.ndarray) -> Picture:
        """With several classes, each row counts once for each class."""
        truth, chances = self.targets(y)[:, -self.outputs :], prediction[:, -self.outputs :]
        title = "ROC curve" if self.outputs == 1 else "ROC curve, each class against the rest"
        curve = roc_curve(truth.ravel(), chances.ravel())
        return Picture(title, "1 − specificity", "sensitivity", *curve, joined=True)

    def lasso(self, penalty: float, rows: int, spread: float, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.multiclass import OneVsRestClassifier

        model = LogisticRegression(
            l1_ratio=1, C=1 / (penalty * rows), solver="liblinear", intercept_scaling=20, random_state=seed
        )
        return OneVsRestClassifier(model) if self.outputs > 1 else model

    def linear_model(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=200)

    def check_selector(self, selector: Any) -> None:
        from sklearn.base import is_regressor

        if self.outputs > 1 and is_regressor(selector):
            raise InputError(
                f"{type(selector).__name__} is a regressor, but the target has {len(self.classes)} classes. "
                "Use a classifier."
            )

    def fit_target(self, y: np.ndarray) -> np.ndarray:
        return y.astype(int)

    def predict_with(self, estimator: Any, x: np.ndarray) -> np.ndarray:
        probabilities = np.zeros((len(x), len(self.classes)))
        probabilities[:, estimator.classes_] = estimator.predict_proba(x)
        return probabilities

    @property
    def quantity(self) -> str:
        return "class probability"

    def moved(self, up: bool, output: int = 0) -> str:
        level = self.classes[-self.outputs :][output]
        return f"a {'higher' if up else 'lower'} chance of {self.name}={level}"


def typed_classes(classes: tuple[str, ...]) -> np.ndarray:
    """The classes as truth values or numbers, where all of them are."""
    if {name.lower() for name in classes} == {"false", "true"}:
        return np.array([name.lower() == "true" for name in classes])
    for kind in (int, float):
        try:
            if all(str(kind(name)).removesuffix(".0") == name for name in classes):
                return np.array([kind(name) for name in classes])
        except ValueError:
            continue
    return np.array(classes, object)
