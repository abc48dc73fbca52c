"""Each column's own distribution, in a few numbers."""

from typing import NamedTuple

import numpy as np

_TAIL = 0.025


class Marginals(NamedTuple):
    """Each (p,). Moments are of the values that are present, after winsorising them at `low` and `high`."""

    missing: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    kurtosis: np.ndarray
    top_share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def marginals_of(x: np.ndarray) -> Marginals:
    """Describe the columns of x (n, p), in which NaN is missing."""
    ordered = np.sort(np.ascontiguousarray(x.T), axis=1).astype(float)
    absent = np.isnan(ordered)
    present = np.maximum(len(x) - absent.sum(1), 1)
    ordered[absent.all(1), 0] = 0
    places, every = np.arange(len(x)), np.arange(len(ordered))
    fresh = np.diff(ordered, axis=1, prepend=np.nan) != 0
    run_lengths = places + 1 - np.maximum.accumulate(places * fresh, axis=1)
    top_end, top_count = run_lengths.argmax(1), run_lengths.max(1)

    # The limits come from the other values, or those of a column that is mostly zero would be a matter of luck.
    others = present - top_count
    tail = (_TAIL * others).astype(int)
    ends = np.array([tail, others - 1 - tail]).clip(0)
    ends += top_count * (ends > top_end - top_count)
    low, high = ordered[every, np.minimum(ends, present - 1)]
    low, high = np.minimum(low, ordered[every, top_end]), np.maximum(high, ordered[every, top_end])
    low, high = low - (high - low) / 4, high + (high - low) / 4

    values = np.where(absent, 0, ordered.clip(low[:, None], high[:, None]))
    mean = values.sum(1) / present
    squares = np.where(absent, 0, np.square(values - mean[:, None]))
    variance = np.where(low < high, squares.sum(1) / present, 0)
    kurtosis = np.square(squares / np.where(variance > 0, variance, 1)[:, None]).sum(1) / present
    return Marginals(absent.mean(1), mean, np.sqrt(variance), kurtosis, top_count / present, low, high)
