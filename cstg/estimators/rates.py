"""c-STG as scikit-learn estimators of survival times and of counts."""

from typing import Any, Self

import numpy as np

from cstg.estimators.inputs import checked_target, named_frame, survival_target
from cstg.estimators.predictors import CSTGBase
from cstg.outcomes import outcome_of


class CSTGSurvival(CSTGBase):
    """Proportional hazards whose features are selected for each context. The parameters are CSTGRegressor's.

    `y` is a structured array of the event and then the time, as in scikit-survival, or a DataFrame of those two.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` keeps the rows of one subject in one tuning fold."""
        frame, (event, time) = named_frame(self, X, fitting=True), survival_target(y)
        return self._fit(frame, time, groups, "survival", event=event)

    def predict(self, X: Any) -> np.ndarray:
        """A risk score: the log of the hazard against an average row's."""
        frame = self._frame(X)
        return self.model_.predict(frame)

    def predict_survival(self, X: Any, times: Any) -> np.ndarray:
        """(rows, times) the chance of being without the event. It is NaN past the longest follow-up."""
        frame = self._frame(X)
        return self.model_.predict_survival(frame, times)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's concordance index."""
        event, time = survival_target(y)
        observed = np.column_stack([time, event, np.zeros(len(time))])
        return outcome_of("survival", "y").score(observed, self.predict(X)[:, None])


class CSTGCountRegressor(CSTGBase):
    """Overdispersed counts whose features are selected for each context. The parameters are CSTGRegressor's.

    Each method takes an `exposure` for each row, which is 1 by default.
    """

    def fit(self, X: Any, y: Any, groups: Any = None, exposure: Any = None) -> Self:
        """`groups` keeps the rows of one subject in one tuning fold."""
        frame = named_frame(self, X, fitting=True)
        return self._fit(frame, checked_target(self, y), groups, "count", exposure=exposure)

    def predict(self, X: Any, exposure: Any = None) -> np.ndarray:
        """The expected counts."""
        frame = self._frame(X)
        if column := self.model_.schema.design.exposure:
            frame = frame.assign(**{column: 1.0})
        return self.model_.predict(frame) * (1 if exposure is None else np.asarray(exposure, float))

    def score(self, X: Any, y: Any, exposure: Any = None) -> float:
        """D², the share of the Poisson deviance that is explained."""
        counts = checked_target(self, y)
        observed = np.column_stack([counts, np.ones(len(counts)) if exposure is None else exposure])
        return outcome_of("count", "y").score(observed.astype(float), self.predict(X)[:, None])
