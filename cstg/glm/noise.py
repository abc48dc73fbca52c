"""Noise that is not normal: wild values, heavy tails, and a size that differs between rows."""

import numpy as np

from cstg.arrays import Array, alike, fetched, namespace

_WILD_RANGES = 5
_MOST_DRIVERS = 3
_WIDEST_RATIO = 4.0
_CLIPS = (4.0, 3.0, 2.0, 1.5, 1.0, 0.75)
_GAIN_TO_CLIP = 1.1
_GAIN_TO_LOG = 1.3
_LEAST_INSIDE = 0.7


def winsorising_limits(ordered: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The range of each sorted row of `ordered` (m, n), whose first `present` (m,) values count.

    It ends five times the 5-95% range outside that range, if the values go further.
    """
    rows, last = np.arange(len(ordered)), np.maximum(present - 1, 0)
    tail = np.minimum(np.maximum(present // 20, 1), last // 2)
    low, high = ordered[rows, tail].astype(float), ordered[rows, last - tail].astype(float)
    reach = np.where(high > low, _WILD_RANGES * (high - low), np.inf)
    return np.maximum(low - reach, ordered[:, 0]), np.minimum(high + reach, ordered[rows, last])


def winsorised(values: np.ndarray) -> np.ndarray:
    """(n,) with its wild values at the limits."""
    low, high = winsorising_limits(np.sort(values)[None], np.array([len(values)]))
    return values.clip(low[0], high[0])


def noise_scale(residuals: np.ndarray, drivers: Array) -> np.ndarray:
    """(n,) the relative size of each row's noise: log-linear in those `drivers` (m, n) that clearly move it."""
    rows = len(residuals)
    size = np.abs(residuals) + 1e-3 * np.abs(residuals).mean() + 1e-12
    xp = namespace(drivers)
    standard = drivers - xp.mean(drivers, axis=1, keepdims=True)
    standard /= xp.sqrt(xp.vecdot(standard, standard) / rows)[:, None] + 1e-12
    standard = standard.clip(-3, 3)
    design, scale = np.ones((1, rows)), np.full(rows, size.mean())
    for _ in range(_MOST_DRIVERS):
        excess = _excess(size, scale)
        excess -= excess.mean()
        evidence = np.square(fetched(standard @ alike(excess, standard))) / (excess @ excess + 1e-12)
        best = int(evidence.argmax())
        if evidence[best] < 2 * np.log(len(drivers)) + 7:
            break
        design = np.vstack([design, fetched(standard[best])])
        projection = np.linalg.pinv(design @ design.T) @ design
        for _ in range(5):  # Fisher scoring of a gamma regression
            scale = np.exp(projection @ (np.log(scale) + _excess(size, scale)) @ design)
    return (scale / np.median(scale)).clip(1 / _WIDEST_RATIO, _WIDEST_RATIO**2)


def _excess(size: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """How far each size is above its scale, bounded so that an outlier does not pass for a trend."""
    return np.minimum(size / scale, 4) - 1


def best_clip(residuals: np.ndarray) -> tuple[float, float]:
    """The clip at which Huber's estimate is most efficient, if it gains enough, and the share inside it."""
    size = np.abs(residuals)
    spread = np.sqrt(np.square(np.minimum(size, np.quantile(size, 0.98))).mean())
    best, least = (np.inf, 1.0), np.square(size).mean() / _GAIN_TO_CLIP
    for clip in spread * np.array(_CLIPS):
        inside = (size < clip).mean()
        if inside < _LEAST_INSIDE:
            break
        variance = np.square(np.minimum(size, clip) / inside).mean()
        if variance < least:
            best, least = (float(clip), float(inside)), variance
    return best


def multiplies(y: np.ndarray, regressors: np.ndarray) -> bool:
    """Whether `regressors` (m, n) explain the logarithm of y far better than y, by Box and Cox's likelihood."""
    if y.min() <= 0:
        return False
    logarithm = np.log(y)
    # On the geometric mean's scale the two sums of squares can be compared as they are.
    both = np.array([winsorised(y) / np.exp(logarithm.mean()), winsorised(logarithm)]).T
    both -= both.mean(0)
    coefficients = np.linalg.lstsq(regressors @ regressors.T, regressors @ both, rcond=1e-10)[0]
    plain, logged = np.square(both - regressors.T @ coefficients).sum(0)
    return bool(logged * max(_GAIN_TO_LOG, np.exp(20 / len(y))) < plain)
