"""An audit as a scikit-learn feature selector."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cstg.api import AuditResult
from cstg.estimators.inputs import (
    Columns,
    checked_target,
    dataset_of,
    is_survival,
    named_frame,
    survival_target,
)
from cstg.pipeline.direct import run_audit
from cstg.pipeline.loading import Inputs, check_trainable


class StabilitySelector(SelectorMixin, BaseEstimator):
    """Keeps the contexts, the covariates, and the features of the audit's signature.

    Parameters
    ----------
    selector : a name such as "lasso" or "stg", or a scikit-learn selector, optional
        What selects in each resample; c-STG by default.
    context, adjust : str, int or a sequence of them, optional
        The context columns and the covariates of X, by name or position.
    panel_size : int, optional
        How many features to keep. By default the fewest that keep the skill, and none if there is no skill.
    resamples : int, default 100
    stable_frequency : float, default 0.8
        A feature that this share of the resamples selects is stable in `result_`.
    scheme : {"bootstrap", "halves"}
    task : str, optional
        By default it follows from y.
    model : dict, optional
        An audit's `model` settings.
    device : str, default "cpu"
    threads : int, optional
    random_state : int, RandomState or None, default 0

    Attributes
    ----------
    support_ : ndarray of shape (columns,), bool
    frequencies_ : DataFrame of shape (contexts, features)
    stability_ : float or None
    result_ : AuditResult
        The audit, whose verdict says whether to believe the selection.
    """

    def __init__(
        self,
        selector: Any = None,
        *,
        context: Columns = None,
        adjust: Columns = None,
        panel_size: int | None = None,
        resamples: int = 100,
        stable_frequency: float = 0.8,
        scheme: str = "bootstrap",
        task: str | None = None,
        model: dict[str, Any] | None = None,
        device: str = "cpu",
        threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.selector = selector
        self.context = context
        self.adjust = adjust
        self.panel_size = panel_size
        self.resamples = resamples
        self.stable_frequency = stable_frequency
        self.scheme = scheme
        self.task = task
        self.model = model
        self.device = device
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, exposure: Any = None) -> Self:
        """Audit X.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The features and the context. Missing values are allowed, and in a DataFrame categories.
        y : array of shape (rows,)
            For survival, as CSTGSurvival takes it.
        groups : array of shape (rows,), optional
            Each row's subject. A subject's rows stay together in the resamples.
        exposure : array of shape (rows,), optional
            For the task "count".

        Returns
        -------
        self
        """
        frame, event = named_frame(self, X, fitting=True), None
        if self.task == "survival" or is_survival(y):
            event, y = survival_target(y)
        y = checked_target(self, y)
        settings = {
            name: getattr(self, name)
            for name in ("selector", "panel_size", "resamples", "stable_frequency", "scheme", "task")
        }
        dataset, config = dataset_of(
            self, frame, y, groups, settings | {"model": self.model or {}}, event=event, exposure=exposure
        )
        check_trainable(dataset, config)
        audit = run_audit(Inputs(config, dataset))
        self.result_, self.stability_ = AuditResult(audit), audit.summary.stability.estimate
        self.frequencies_ = pd.DataFrame(audit.Z.mean(0), audit.contexts, audit.features)
        kept = set(audit.summary.signature.names if audit.summary.signature else ())
        self.support_ = frame.columns.isin(config.context + config.adjust)
        self.support_[~self.support_] = [name in kept for name in dataset.features]
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def transform(self, X: Any) -> Any:
        """A DataFrame stays one, so that a later step can find its context by name."""
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        support = self.get_support()
        named_frame(self, X, fitting=False)
        return X.loc[:, support]
