"""The lasso or elastic net of any outcome beyond an offset, which scikit-learn has no estimator for."""

import numpy as np
from sklearn.linear_model import ElasticNet

from cstg.glm.linear import LinearFit, regress
from cstg.selection.problem import Problem


class OffsetLasso:
    """Reweighted least squares with an L1 `penalty` (Friedman, Hastie and Tibshirani 2010; Simon et al. 2011).

    As for a continuous target, the penalty is about the correlation that a column needs in order to enter.
    With a `mixing` under 1, a ridge penalty is added to it.
    """

    def __init__(self, problem: Problem, penalty: float, mixing: float = 1.0) -> None:
        self._outcome, self._mixing = problem.outcome, mixing
        family = self._outcome.distribution(problem.table.y[problem.scored])
        self._threshold = max(penalty, 1e-6) / self._outcome.lasso_scale
        self._threshold *= family.linearise(family.start()).scores.std(1).mean() * family.unit

    def fit(self, x: np.ndarray, y: np.ndarray, offset: np.ndarray) -> LinearFit:
        """Fit standardised x (n, p) to `y`, beyond `offset` (n, outputs)."""
        family = self._outcome.distribution(y)
        lasso = ElasticNet(
            self._threshold / family.unit / self._mixing,
            l1_ratio=self._mixing,
            fit_intercept=False,
            warm_start=family.outputs == 1,
            tol=1e-3,
        )

        def penalty(columns: np.ndarray, response: np.ndarray, df: int | None) -> np.ndarray:
            return lasso.fit(columns.T, response).coef_.copy()

        return regress(family, x, penalty, offset)
