"""Rows that were made up from other rows."""

from collections.abc import Iterator

import numpy as np

from cstg.data.dataset import Dataset
from cstg.data.points import continuous_points, sample_rows
from cstg.data.stops import stop
from cstg.messages.findings import Finding

# 1 + the cosine of the angle at a row. How straight a made-up row lies depends on how it was rounded.
_BENDS = (1e-9, 1e-7, 1e-5, 1e-4, 1e-3)
_NEARLY = 16  # times such a bend
_FEWEST_COLUMNS = 4


def interpolated_rows(dataset: Dataset) -> Iterator[Finding]:
    """Stop if many rows lie on the straight line between two others, as SMOTE puts them."""
    points = continuous_points(dataset.x)[1]
    if points.shape[1] < _FEWEST_COLUMNS or len(points) < 30:
        return
    probes = points[sample_rows(len(points), 120)]
    distances = np.square(points).sum(1) - 2 * probes @ points.T
    # Many made-up rows can lie nearer to one of their kind than its two ends do.
    neighbours = min(240, len(points) - 1)
    nearest = np.argpartition(distances, neighbours, axis=1)[:, :neighbours]
    arms = points[nearest] - probes[:, None].astype(float)
    # Rounded values line up by chance where rows differ in only a few columns.
    arms *= np.count_nonzero(arms, axis=2, keepdims=True) >= _FEWEST_COLUMNS
    arms /= np.linalg.norm(arms, axis=2, keepdims=True) + 1e-12
    bends = [_small_bends(own) for own in arms]
    if share := max(_share_between(bends, limit, neighbours**2) for limit in _BENDS):
        message = (
            f"At least {share:.0%} of the rows lie on a straight line between two others, as rows do that "
            "oversampling (SMOTE) or interpolation made up. They give held-out rows away, so that even noise "
            "predicts well. Audit the original rows: a rare class needs no balancing."
        )
        yield stop("interpolated_rows", message)


def _small_bends(arms: np.ndarray) -> np.ndarray:
    """How far pairs of one probe's unit `arms` are from opposite, for the pairs that come near enough to count."""
    cosines = arms @ arms.T
    return 1 + cosines[cosines < _NEARLY * max(_BENDS) - 1]


def _share_between(bends: list[np.ndarray], limit: float, pairs: int) -> float:
    """The share of the probes that lie between two neighbours within `limit`, or 0 if chance could explain it."""
    straight = np.array([np.count_nonzero(own < limit) for own in bends])
    between = straight > 0
    if between.sum() < 5:
        return 0.0
    # Rows that only happen to lie in few dimensions are far more often nearly straight, or else all straight.
    nearly = sum(np.count_nonzero(own < _NEARLY * limit) for own in bends)
    on_purpose = straight.sum() > 0.6 * nearly and straight.mean() < 0.1 * pairs
    return float(between.mean()) * on_purpose
