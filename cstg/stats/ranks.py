"""Ranks. SciPy's `rankdata` gives the same, but its module takes longer to load than a small audit to train."""

import numpy as np


def mid_ranks(values: np.ndarray) -> np.ndarray:
    """The ranks from 1 along the last axis of `values`, which has no NaN. Ties share their mean rank."""
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    is_first = np.ones(values.shape, bool)
    is_first[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    firsts = np.flatnonzero(is_first)
    ties = np.diff(firsts, append=values.size)
    shared = firsts % max(values.shape[-1], 1) + (ties + 1) / 2
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, np.repeat(shared, ties).reshape(values.shape), axis=-1)
    return ranks
