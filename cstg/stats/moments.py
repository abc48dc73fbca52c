"""Means and variances that one wild value cannot steer."""

import numpy as np


def robust_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, p) with NaN -> each column's mean and variance, after wild values are pulled in.

    Wild is more than twice the 5-95% range outside that range. Ordinary data is left as it is.
    """
    ordered = values.T.copy()
    ordered.sort()  # NaN goes last
    missing = np.isnan(ordered)
    count = np.maximum(len(values) - np.count_nonzero(missing, axis=1), 1)
    tail = count // 20
    low, high = (ordered[np.arange(len(ordered)), at].astype(float) for at in (tail, count - 1 - tail))
    reach = np.where(high > low, 2 * (high - low), np.inf)
    pulled = ordered.astype(float, order="C")
    wild = np.flatnonzero(~((pulled[:, 0] >= low - reach) & (pulled[:, -1] <= high + reach)))
    pulled[wild] = pulled[wild].clip((low - reach)[wild, None], (high + reach)[wild, None])
    pulled[missing] = 0
    mean = pulled.sum(1) / count
    pulled -= mean[:, None]
    pulled[missing] = 0
    return mean, np.vecdot(pulled, pulled) / count
