"""The lasso of any outcome beyond an offset, which scikit-learn has no estimator for."""

import numpy as np
from sklearn.linear_model import Lasso

from cstg.selection.adjustment import fit_linear
from cstg.selection.problem import Problem
from cstg.stats.penalised import Linear


class OffsetLasso:
    """Reweighted least squares with an L1 `penalty` (Friedman, Hastie and Tibshirani 2010; Simon et al. 2011).

    As for a continuous target, the penalty is about the correlation that a column needs in order to enter.
    """

    def __init__(self, problem: Problem, penalty: float) -> None:
        self._outcome, y = problem.outcome, problem.table.y[problem.scored]
        constant = self._outcome.start(y) + np.zeros((len(y), 1))
        spread = self._outcome.residuals_and_weights(y, constant)[0].std(0).mean()
        self._threshold = max(penalty, 1e-6) * spread / self._outcome.lasso_scale

    def fit(self, x: np.ndarray, y: np.ndarray, offset: np.ndarray) -> Linear:
        """Fit standardised x (n, p) to `y`, beyond `offset` (n, outputs)."""
        lasso = Lasso(warm_start=self._outcome.outputs == 1, tol=1e-3)

        def solve(columns: np.ndarray, response: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
            lasso.alpha = self._threshold / weights.mean()
            lasso.fit(columns, response, sample_weight=weights)
            return float(lasso.intercept_), lasso.coef_.copy()

        return fit_linear(self._outcome, y, np.asfortranarray(x, float), offset, solve)
