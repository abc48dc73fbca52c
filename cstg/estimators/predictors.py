"""c-STG as scikit-learn estimators."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from cstg.config import ModelSettings
from cstg.errors import CstgError, InputError
from cstg.estimators.inputs import checked_target, dataset_of, named_frame
from cstg.pipeline.fitting import fit_batch, tune_table
from cstg.pipeline.jobs import Job
from cstg.results.model import FittedModel


class _CSTG(BaseEstimator):
    def __init__(
        self,
        context: Sequence[str | int] | str | int | None = None,
        *,
        penalty: float | str = "auto",
        weighted: bool = True,
        context_intercept: bool = True,
        hidden: Sequence[int] | str = "auto",
        context_hidden: Sequence[int] | str = "auto",
        pooled: bool | str = "auto",
        steps: int | str = "auto",
        batch_size: int | str = "auto",
        early_stopping: bool = False,
        learning_rate: float = 0.01,
        weight_decay: float | str = "auto",
        warmup: float = 0.1,
        refit: float = 0.2,
        screen: int | str = "auto",
        folds: int = 5,
        device: str = "cpu",
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.context = context
        self.penalty = penalty
        self.weighted = weighted
        self.context_intercept = context_intercept
        self.hidden = hidden
        self.context_hidden = context_hidden
        self.pooled = pooled
        self.steps = steps
        self.batch_size = batch_size
        self.early_stopping = early_stopping
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.refit = refit
        self.screen = screen
        self.folds = folds
        self.device = device
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _fit(self, frame: pd.DataFrame, y: np.ndarray, groups: Any, task: str) -> Self:
        model = {
            name: value for name, value in self.get_params().items() if name in ModelSettings.model_fields
        }
        dataset, config = dataset_of(self, frame, y, groups, {"task": task, "model": model})
        tuning = tune_table(dataset, config, "whole")
        (fit,) = fit_batch(dataset, config, tuning, [Job("final", 0)])
        if fit.failure:
            raise CstgError(fit.failure)
        self.model_ = FittedModel(dataset.schema, fit.arrays)
        self.penalty_, self.tuning_ = tuning.recipe.penalty, tuning.as_dict()
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return named_frame(self, X, fitting=False)

    def _contexts(self, contexts: Any) -> Any:
        check_is_fitted(self, "model_")
        whole_rows = isinstance(contexts, np.ndarray) and contexts.shape[1:] == (self.n_features_in_,)
        return self._frame(contexts) if whole_rows else contexts

    def gates(self, contexts: Any = None) -> pd.DataFrame:
        """Each feature's gate at each row of `contexts`: rows of X, or just the context columns.

        The values need not have been seen in training. A gate above 0.5 selects its feature.
        """
        contexts = self._contexts(contexts)
        return self.model_.gates(contexts)

    def weights(self, contexts: Any = None) -> pd.DataFrame:
        """Each feature's weight w(z), laid out as `gates`."""
        contexts = self._contexts(contexts)
        return self.model_.weights(contexts)


class CSTGRegressor(RegressorMixin, _CSTG):
    """Regression whose features are selected for each context. `context` names columns of X, or their places.

    The other parameters are an audit's `model` settings; those left on "auto" tune themselves.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps the rows of one subject in one tuning fold."""
        frame = named_frame(self, X, fitting=True)
        return self._fit(frame, checked_target(self, y).astype(float), groups, "regression")

    def predict(self, X: Any) -> np.ndarray:
        frame = self._frame(X)
        return self.model_.predict(frame)


class CSTGClassifier(ClassifierMixin, _CSTG):
    """Classification whose features are selected for each context. The parameters are CSTGRegressor's."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps the rows of one subject in one tuning fold."""
        frame, y = named_frame(self, X, fitting=True), checked_target(self, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]!r}. A classifier needs at least two.")
        return self._fit(frame, codes, groups, "binary" if len(self.classes_) == 2 else "multiclass")

    def predict_proba(self, X: Any) -> np.ndarray:
        frame = self._frame(X)
        probabilities = np.zeros((len(frame), len(self.classes_)))
        probabilities[:, [int(code) for code in self.model_.classes]] = self.model_.predict_proba(frame)
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]
