"""Imputation and scaling, learned from the rows of one resample."""

import numpy as np

from cstg.model.records import CLIP
from cstg.stats.moments import robust_moments

MAX_ROWS = 8192  # more would not move a mean or a spread enough to matter


def thinned(rows: np.ndarray, most: int = MAX_ROWS) -> np.ndarray:
    """At most `most` of `rows`, evenly spread but in step with no period that the table may have."""
    if len(rows) <= most:
        return rows
    edges = np.arange(most + 1) * len(rows) // most  # one row from each stretch, so that none comes twice
    along = np.arange(most) * 0.6180339887
    along -= np.floor(along)
    return rows[edges[:-1] + (along * np.diff(edges)).astype(int)]


def learn_scaling(values: np.ndarray, feature_of: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, p) -> centres and multipliers. The columns of a categorical share a variance of 1 between them."""
    mean, variance = robust_moments(values)
    spread = np.sqrt(np.bincount(feature_of, variance))[feature_of]
    varies = np.sqrt(variance) > 1e-9 * np.abs(mean) + 1e-30
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    return mean.astype(np.float32), scale.astype(np.float32)


def standardised(values: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """What the network sees of `values`."""
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (values - centre) * scale
    scaled[np.isnan(scaled)] = 0
    return scaled.clip(-CLIP, CLIP, out=scaled)
