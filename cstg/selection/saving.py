"""What the final fit stores besides its network: the covariates' part, baseline hazards and the levels' odds."""

from collections.abc import Callable

import numpy as np

from cstg.glm.hazards import STRATUM, BaselineHazard, stratum_levels
from cstg.glm.linear import regress
from cstg.glm.ordinal import ProportionalOdds
from cstg.glm.penalties import Ridge
from cstg.selection.problem import Problem
from cstg.selection.scaling import thinned
from cstg.selection.stored_design import Adjustment, hazard_arrays

_MOST_ROWS = 200_000


def design_arrays(
    problem: Problem, columns: np.ndarray, predict: Callable[[np.ndarray], np.ndarray]
) -> dict[str, np.ndarray]:
    """The further arrays of a network that was fitted to all rows. A plain audit has none.

    Parameters
    ----------
    problem : Problem
    columns : ndarray of shape (p,)
        The columns of x that the network reads.
    predict : callable
        From rows to their predictions, with the covariates' part but without the strata's levels.
    """
    arrays: dict[str, np.ndarray] = {}
    rows, partialled = np.arange(len(problem.z)), problem.partialled
    if len(partialled.centre):
        columns = np.unique(columns)
        coefficients = problem.null_model.coefficients(rows)
        arrays |= Adjustment(
            partialled.centre, columns, partialled.slopes[:, columns], coefficients
        ).to_arrays()
    if problem.outcome.network_loss == "cox":
        rows = thinned(rows, _MOST_ROWS)
        y, predictor = problem.observed[rows], predict(rows)[:, 0]
        levels = stratum_levels(y, predictor, int(problem.observed[:, STRATUM].max()) + 1)
        arrays |= hazard_arrays(BaselineHazard.fit(y, predictor + levels[y[:, STRATUM].astype(int)]), levels)
    if problem.outcome.task == "ordinal":
        rows = thinned(rows, _MOST_ROWS)
        family = ProportionalOdds(problem.observed[rows], int(problem.observed.max()) + 1)
        fitted = regress(family, predict(rows), Ridge(family.ridge))
        arrays |= {"ordinal.intercepts": fitted.intercept, "ordinal.slope": fitted.coefficients[0]}
    return arrays
