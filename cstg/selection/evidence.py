"""Small arrays that a run keeps, so that it can be read again without its table."""

from collections.abc import Sequence

import numpy as np

from cstg.selection.jobs import Fit
from cstg.selection.problem import Problem


def gather_evidence(problem: Problem, fits: Sequence[Fit]) -> dict[str, np.ndarray]:
    """`feature_of` (p,), and `model_slopes` (K, outputs, p): the fits' mean slopes in the standardised columns."""
    slopes = np.zeros((len(problem.reference), problem.outcome.outputs, len(problem.feature_of)))
    for fit in fits:
        slopes[:, :, fit.arrays["columns"]] += fit.arrays["slopes"] / len(fits)
    return {"feature_of": problem.feature_of, "model_slopes": slopes.astype(np.float32)}
