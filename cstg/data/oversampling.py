"""Rows that were made up from other rows."""

from collections.abc import Iterator

import numpy as np

from cstg.data.dataset import Dataset
from cstg.data.points import continuous_points, sample_rows
from cstg.data.stops import stop
from cstg.messages.findings import Finding
from cstg.messages.phrases import quote

# 1 + the cosine of the angle at a row. How straight a made-up row lies depends on how it was rounded.
_BENDS = (1e-9, 1e-7, 1e-5, 1e-4, 1e-3)
_NEARLY = 16  # times such a bend
_FEWEST_COLUMNS = 4
_LEAST_SHARE = 0.1  # of a class; a designed experiment has a few such rows too
# A made-up row's two ends are mostly near, but many of its kind can be nearer. Among more rows, more line up by chance.
_NEIGHBOURS = (12, 48, 240)


def interpolated_rows(dataset: Dataset) -> Iterator[Finding]:
    """Stop if many rows of a class lie on the straight line between two others, as SMOTE puts them."""
    rows, points = continuous_points(dataset.x)
    if points.shape[1] < _FEWEST_COLUMNS:
        return
    labels = dataset.y[rows] if dataset.classes else np.zeros(len(rows), int)
    present = np.flatnonzero(np.bincount(labels) >= 30)[:10]
    for label in present:
        if (share := _made_up_share(points[labels == label], max(30, 120 // len(present)))) >= _LEAST_SHARE:
            whose = f" of the class {quote(dataset.classes[label])}" if dataset.classes else ""
            message = (
                f"At least {share:.0%} of the rows{whose} lie on a straight line between two others, as rows do "
                "that oversampling (SMOTE) or interpolation made up. They give held-out rows away, so that even "
                "noise predicts well. Audit the original rows: a rare class needs no balancing."
            )
            yield stop("interpolated_rows", message)
            return


def _made_up_share(points: np.ndarray, most: int) -> float:
    """The share of the distinct `points` that lie between two others, from a sample of at `most` so many."""
    points = np.unique(points, axis=0)
    probes = points[sample_rows(len(points), most)]
    distances = np.square(points).sum(1) - 2 * probes @ points.T
    nearest = np.argsort(distances, axis=1)[:, 1 : max(_NEIGHBOURS) + 1]
    arms = points[nearest] - probes[:, None].astype(float)
    # Rounded values line up by chance where rows differ in only a few columns.
    arms *= np.count_nonzero(arms, axis=2, keepdims=True) >= _FEWEST_COLUMNS
    arms /= np.linalg.norm(arms, axis=2, keepdims=True) + 1e-12
    share = 0.0
    for neighbours in {min(size, arms.shape[1]) for size in _NEIGHBOURS}:
        bends = [_small_bends(own[:neighbours]) for own in arms]
        share = max(share, *(_share_between(bends, limit, neighbours**2) for limit in _BENDS))
    return share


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
