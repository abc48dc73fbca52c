"""Whether the features predict at all: by the audited fits, or by a ridge regression on every one of them."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from cstg.data import Dataset
from cstg.glm.linear import regress
from cstg.selection.jobs import Fit
from cstg.selection.problem import Problem, problem_of
from cstg.selection.records import Score
from cstg.selection.scoring import mean_and_error
from cstg.signature.design import context_terms
from cstg.signature.fitting import LabelledRows, score_of
from cstg.signature.folds import Folds

# Held-out rows train each other's fits, which makes a test of them bolder than its level says.
# At these levels, each errs on about 2% of pure-noise tables.
_LEVEL_OF_FITS, _LEVEL_OF_RIDGE = 0.01, 0.002
_MOST_COMPONENTS = 500


def fits_have_skill(problem: Problem, fits: Sequence[Fit]) -> bool:
    """Whether the mean prediction of the fits that did not see a row goes with its target, beyond the context."""
    rows, agreement = (
        np.concatenate([fit.arrays[name] for fit in fits]) for name in ("held_out", "agreement")
    )
    seen, place, times = np.unique(rows, return_inverse=True, return_counts=True)
    return _is_clearly_positive(
        np.bincount(place, agreement) / times, problem.units.of_row[seen], _LEVEL_OF_FITS
    )


def ridge_score(dataset: Dataset, folds: Folds, alpha: float) -> Score | None:
    """The cross-validated score of a ridge regression on all features, if it clearly predicts."""
    if dataset.ordering:  # Neighbours in time would lend it skill.
        return None
    space = problem_of(dataset).space()
    table = LabelledRows.of(dataset).narrowed([]).take(space.used)
    outcome, context = table.outcome, table.rows.values(context_terms(table.rows))
    both = np.hstack(
        [context, _components(space.dictionary.columns.lines, _MOST_COMPONENTS // outcome.outputs)]
    )
    splits = [[np.flatnonzero(np.isin(space.used, rows)) for rows in split] for split in folds.splits]
    predictions = []
    for columns in (both, context):
        held_out = [
            regress(table.take(train).family, columns[train]).predictor(columns[test])
            for train, test in splits
        ]
        predictions.append(outcome.inverse_link(np.concatenate(held_out)))
    scored = table.take(np.concatenate([test for _, test in splits]))
    gains = outcome.losses(scored.y, predictions[1]) - outcome.losses(scored.y, predictions[0])
    is_clear = _is_clearly_positive(gains, scored.units, _LEVEL_OF_RIDGE)
    return score_of(outcome, scored.y, scored.units, predictions, alpha) if is_clear else None


def _components(lines: np.ndarray, most: int) -> np.ndarray:
    """(n, most or fewer) the principal components of `lines` (p, n), on which a ridge regression is the same."""
    if len(lines) <= lines.shape[1]:
        return lines.T @ np.linalg.eigh(lines @ lines.T)[1][:, -most:]
    strengths, directions = np.linalg.eigh(lines.T @ lines)
    return (directions * np.sqrt(strengths.clip(0)))[:, -most:]


def _is_clearly_positive(values: np.ndarray, units: np.ndarray, level: float) -> bool:
    count = len(np.unique(units))
    if count < 2:
        return False
    mean, error = mean_and_error(values, units)
    return bool(mean > stdtrit(count - 1, 1 - level) * error + 1e-12)
