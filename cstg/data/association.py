"""Quick measures of how columns go together, for the checks before training."""

import numpy as np
from scipy.special import fdtrc


def unit_columns(x: np.ndarray) -> np.ndarray:
    """Columns centred and of length one, with zero where a value is missing. Their products are correlations."""
    present = np.isfinite(x)
    x = np.where(present, x, 0).astype(float, copy=False)
    x /= np.maximum(np.maximum(x.max(axis=0), -x.min(axis=0)), 1e-300)
    x -= x.sum(axis=0) / np.maximum(np.count_nonzero(present, axis=0), 1)
    x *= present
    x /= np.maximum(np.sqrt(np.einsum("i...,i...->...", x, x)), 1e-300)
    return x


def ranks(values: np.ndarray) -> np.ndarray:
    """(n,) from 0 to 1, with ties at their mean rank and NaN where a value is missing."""
    present = ~np.isnan(values)
    _, place, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    ranked = np.full(len(values), np.nan)
    ranked[present] = (np.cumsum(counts) - counts / 2)[place] / present.sum()
    return ranked


def plain_response(y: np.ndarray, has_classes: bool) -> np.ndarray:
    """(n,) any target as one number: the commonest class or not, or else the rank of the amount, count or time."""
    return (y == np.bincount(y).argmax()) * 1.0 if has_classes else ranks(y.reshape(len(y), -1)[:, 0])


def residuals(columns: np.ndarray, regressors: np.ndarray) -> np.ndarray:
    """What is left of centred `columns` (n, ...) once centred `regressors` (n, k) are projected out."""
    basis, sizes, _ = np.linalg.svd(regressors, full_matrices=False)
    basis = basis[:, sizes > 1e-8]
    return np.asarray(columns - basis @ (basis.T @ columns))


def forward_selection(unit: np.ndarray, goal: np.ndarray, steps: int) -> list[int]:
    """Up to `steps` columns of `unit`, each the one that explains most of what is left of `goal`."""
    chosen: list[int] = []
    lengths, products = np.einsum("ij,ij->j", unit, unit), goal @ unit  # of what the chosen leave
    for _ in range(steps):
        gains = np.where(lengths > 1e-10, np.square(products) / np.maximum(lengths, 1e-10), -1)
        if gains.max(initial=-1) < 0:
            break
        chosen.append(int(gains.argmax()))
        direction = np.linalg.qr(unit[:, chosen])[0][:, -1]
        overlaps = direction @ unit
        lengths, products = lengths - overlaps**2, products - overlaps * (direction @ goal)
    return chosen


def unexplained(codes: np.ndarray, y: np.ndarray, classes: bool) -> float:
    """The share of the target's variance, or of a blind guess's errors, that `codes` leave."""
    if classes:
        counts = np.bincount(codes * (y.max() + 1) + y, minlength=(codes.max() + 1) * (y.max() + 1))
        table = counts.reshape(codes.max() + 1, -1)
        return float((len(y) - table.max(axis=1).sum()) / max(len(y) - table.sum(axis=0).max(), 1))
    y = unit_columns(y)
    means = np.bincount(codes, y) / np.maximum(np.bincount(codes), 1)
    return float(np.square(y - means[codes]).sum())


def differs_between(codes: np.ndarray, values: np.ndarray) -> bool:
    """Whether `values` differ between the groups `codes` (each from 0), by an analysis of variance at 0.1%."""
    groups = len(np.unique(codes))
    if not 1 < groups < len(codes) or values.min() == values.max():
        return False
    left = max(unexplained(codes, values, False), 1e-12)
    ratio = (1 - left) / (groups - 1) / (left / (len(codes) - groups))
    return bool(fdtrc(groups - 1, len(codes) - groups, ratio) < 0.001)
