"""Means and variances that one wild value cannot steer."""

import numpy as np


def robust_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, p) with NaN -> each column's mean and variance, after wild values are pulled in.

    Wild is more than twice the 5-95% range outside that range. Ordinary data is left as it is.
    """
    ordered = np.sort(values.T, axis=1)  # NaN goes last
    present = ~np.isnan(ordered)
    count = np.maximum(present.sum(1), 1)
    tail = count // 20
    low, high = (ordered[np.arange(len(ordered)), at].astype(float) for at in (tail, count - 1 - tail))
    reach = np.where(high > low, 2 * (high - low), np.inf)
    pulled = np.where(present, np.clip(ordered, (low - reach)[:, None], (high + reach)[:, None]), 0)
    mean = pulled.sum(1) / count
    pulled = (pulled - mean[:, None]) * present
    return mean, np.einsum("ij,ij->i", pulled, pulled) / count
