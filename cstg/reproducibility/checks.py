"""Turns what callers pass into checked arrays and numbers."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from cstg.errors import InputError

_LAYOUT = "one row for each resample and one column for each feature"


def as_selection(Z: Any, *, contexts: bool = True) -> np.ndarray:
    """A boolean copy of Z, of shape (M, d) or, where `contexts` allows it, (M, K, d)."""
    if np.ma.is_masked(Z):
        raise InputError("Z has masked entries. Drop the resamples that failed, and pass only 0 and 1.")
    try:
        array = np.asarray(Z.toarray() if hasattr(Z, "toarray") else Z)
    except ValueError:
        raise InputError(f"The rows of Z differ in length. Pass 0s and 1s with {_LAYOUT}.") from None
    if array.ndim not in ((2, 3) if contexts else (2,)):
        shapes = "(M, d), or (M, K, d) with K contexts" if contexts else "(M, d), one context at a time"
        raise InputError(f"Z has shape {array.shape}. It must be {shapes}: {_LAYOUT}.")
    if 0 in array.shape[1:]:
        raise InputError(f"Z has shape {array.shape}, so it holds no features. Pass {_LAYOUT}.")
    if array.dtype == bool:
        return array.copy()
    if array.dtype.kind in "iuf":
        selected = array == 1
        valid = selected | (array == 0)
    else:
        valid = np.vectorize(_is_bit, otypes=[bool])(array)
        selected = np.where(valid, array.astype(object), 0) == 1
    if not valid.all():
        where = [int(i) for i in np.unravel_index(valid.argmin(), valid.shape)]
        raise InputError(
            f"Z must hold only 0 and 1 (or False and True), but Z{where} is {array.item(*where)!r:.40}. "
            "Threshold scores first (Z > 0.5), and drop label columns and the resamples that failed."
        )
    return np.ascontiguousarray(selected)


def _is_bit(value: Any) -> bool:
    return isinstance(value, Real | np.bool_) and value in (0, 1)


def by_context(Z: Any, weights: Any, paired: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Z as booleans (M, K, d), and the contexts' weights (K,) summing to 1."""
    selected = as_selection(Z)
    if selected.ndim == 2:
        selected = selected[:, None]
    if paired and len(selected) % 2:
        raise InputError(
            f"Paired rows come in twos, but Z has {len(selected)} rows. Drop the row that lacks its partner."
        )
    count = selected.shape[1]
    try:
        shares = np.ones(count) if weights is None else np.asarray(weights, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"weights must be {count} numbers, one for each context of Z.") from None
    if shares.shape != (count,):
        raise InputError(f"weights has shape {shares.shape}. Pass {count}, one for each context of Z.")
    if not np.isfinite(shares).all() or shares.min() < 0 or shares.max() == 0:
        raise InputError("weights must be finite, not negative and not all 0. Pass the contexts' row counts.")
    return selected, shares / shares.sum()


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r:.40}.")
    return float(value)


def whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r:.40}.")
    return int(value)


def level(alpha: Any) -> float:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha!r:.40}. Use 0.05 for a 95% interval.")
    return float(alpha)
