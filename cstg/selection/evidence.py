"""Small arrays that a run keeps, so that it can be compared and re-read without its table."""

from collections.abc import Sequence

import numpy as np

from cstg.data import Dataset
from cstg.selection.jobs import Fit
from cstg.selection.problem import Problem
from cstg.selection.scaling import learn_scaling, standardised, thinned
from cstg.selection.slopes import partial_slopes

_CELLS = 2**22


def gather_evidence(
    dataset: Dataset, problem: Problem, fits: Sequence[Fit], frequency: np.ndarray
) -> dict[str, np.ndarray]:
    """Each array but `feature_of` is (K, outputs, p).

    model_slopes: the fits' mean slopes in the standardised columns.
    slopes, slope_errors: regression slopes from the data alone, in the columns' own units.
    """
    shape = len(frequency), problem.outcome.outputs, len(problem.feature_of)
    model_slopes, slopes, errors = np.zeros(shape), np.zeros(shape), np.full(shape, np.inf)
    for fit in fits:
        model_slopes[:, :, fit.arrays["columns"]] += fit.arrays["slopes"] / len(fits)
    unit = np.concatenate([np.full(one.width, one.scale) for one in dataset.schema.feature_encoders])
    widths = np.bincount(problem.feature_of)
    for k, rows in enumerate(problem.context_rows):
        rows = thinned(rows, int(np.clip(_CELLS // shape[2], 200, 4096)))
        if len(rows) < 8:
            continue
        x = problem.table.x[rows]
        centre, scale = learn_scaling(x, problem.feature_of)
        y = problem.residuals(problem.scored, rows)
        ranked = np.argsort(-frequency[k], kind="stable")
        adjust = ranked[
            (frequency[k, ranked] >= 0.5) & (np.cumsum(widths[ranked]) <= min(len(rows) // 5, 40))
        ]
        x = standardised(x, centre, scale).astype(float)
        found = partial_slopes(x, y, problem.units.of_row[rows], problem.feature_of, adjust)
        slopes[k] = found.values * scale / unit
        errors[k] = np.where(scale > 0, found.errors * np.where(scale > 0, scale, 1) / unit, np.inf)
    return {
        "feature_of": problem.feature_of,
        "model_slopes": model_slopes.astype(np.float32),
        "slopes": slopes,
        "slope_errors": errors,
    }
