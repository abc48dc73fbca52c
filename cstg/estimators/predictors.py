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
from cstg.estimators.inputs import Columns, checked_target, dataset_of, named_frame
from cstg.results.model import FittedModel
from cstg.selection.fitting import fit_batch, tune_table
from cstg.selection.jobs import Job


class CSTGBase(BaseEstimator):
    """The parameters, the fit and the gates that all kinds of target share."""

    def __init__(
        self,
        context: Columns = None,
        *,
        adjust: Columns = None,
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
        self.adjust = adjust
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

    def _fit(self, frame: pd.DataFrame, y: np.ndarray, groups: Any, task: str, **design: Any) -> Self:
        model = {
            name: value for name, value in self.get_params().items() if name in ModelSettings.model_fields
        }
        dataset, config = dataset_of(self, frame, y, groups, {"task": task, "model": model}, **design)
        tuning = tune_table(dataset, config, "whole")
        (fit,) = fit_batch(dataset, config, tuning, [Job("final", 0)])
        if fit.failure:
            raise CstgError(fit.failure)
        self.model_ = FittedModel(dataset.schema, fit.arrays)
        self.penalty_, self.tuning_ = tuning.candidate.penalty, tuning.as_dict()
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return named_frame(self, X, fitting=False)

    def _contexts(self, contexts: Any) -> Any:
        check_is_fitted(self, "model_")
        whole_rows = isinstance(contexts, np.ndarray) and contexts.shape[1:] == (self.n_features_in_,)
        return self._frame(contexts) if whole_rows else contexts

    def gates(self, contexts: Any = None) -> pd.DataFrame:
        """Read each feature's gate. One above 0.5 selects its feature.

        Parameters
        ----------
        contexts : DataFrame, dict of columns or array, optional
            Rows of X, or just the context columns. The values need not have been seen in training.

        Returns
        -------
        DataFrame of shape (contexts, features)
        """
        contexts = self._contexts(contexts)
        return self.model_.gates(contexts)

    def weights(self, contexts: Any = None) -> pd.DataFrame:
        """Each feature's weight w(z), laid out as `gates`."""
        contexts = self._contexts(contexts)
        return self.model_.weights(contexts)


class CSTGRegressor(RegressorMixin, CSTGBase):
    """Regression whose features are selected for each context.

    Parameters
    ----------
    context, adjust : str, int or a sequence of them, optional
        The context columns and the covariates of X, by name or position.
    penalty : float or "auto"
        λ, the penalty for an open gate. This and the other parameters that are left on "auto" are tuned by
        cross-validation in each `fit`, or follow from the table's size.
    weighted, context_intercept : bool, default True
        Let the context also set a weight for each feature, and shift the prediction.
    hidden, context_hidden : sequence of int or "auto"
        The layer widths of the predictor ([] is linear) and of the hypernetwork.
    pooled : bool or "auto"
        Pull the contexts towards one shared selection.
    steps, batch_size, learning_rate, weight_decay
        For AdamW.
    early_stopping : bool, default False
        Set rows aside, and stop on their loss.
    warmup, refit : float
        The share of the steps over which λ rises, and the share at the end on hard gates.
    screen : int or "auto"
        How many features are kept for training.
    folds : int, default 5
        For tuning.
    device : str, default "cpu"
    threads : int, optional
        Every usable core by default.
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    model_ : FittedModel
    penalty_ : float
    tuning_ : dict
        What tuning chose, and the `path` of candidates.

    References
    ----------
    Sristi et al., "Contextual feature selection with conditional stochastic gates", ICML 2024.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune, and fit one model on all rows.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The features and the context. Missing values are allowed, and in a DataFrame categories.
        y : array of shape (rows,)
        groups : array of shape (rows,), optional
            Each row's subject. A subject's rows stay together in the tuning folds.

        Returns
        -------
        self
        """
        frame = named_frame(self, X, fitting=True)
        return self._fit(frame, checked_target(self, y).astype(float), groups, "regression")

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target (rows,) for X, which has the columns of `fit`."""
        frame = self._frame(X)
        return self.model_.predict(frame)


class CSTGClassifier(ClassifierMixin, CSTGBase):
    """Classification whose features are selected for each context. The parameters are CSTGRegressor's."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tune, and fit one model on all rows.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The features and the context. Missing values are allowed, and in a DataFrame categories.
        y : array of shape (rows,)
        groups : array of shape (rows,), optional
            Each row's subject. A subject's rows stay together in the tuning folds.

        Returns
        -------
        self
        """
        frame, y = named_frame(self, X, fitting=True), checked_target(self, y)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y has one class, {self.classes_[0]!r}. A classifier needs at least two.")
        return self._fit(frame, codes, groups, "binary" if len(self.classes_) == 2 else "multiclass")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict probabilities (rows, classes) for X, in the order of `classes_`."""
        frame = self._frame(X)
        probabilities = np.zeros((len(frame), len(self.classes_)))
        probabilities[:, [int(code) for code in self.model_.classes]] = self.model_.predict_proba(frame)
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class (rows,) for X, which has the columns of `fit`."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]
