"""The features' columns, standardised and with their gaps filled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cstg.arrays import Array, beside, fetched, namespace
from cstg.glm.noise import winsorising_limits
from cstg.glm.penalties import tuned_ridge

_MOST_IMPUTED = 300
_MOST_PREDICTORS = 40
_MOST_IMPUTING_ROWS = 5000
# By which copies' products with each probe may differ. With more in the first, all of a wide table would run together.
_PROBE_GAPS = (1e-5, 1e-4, 1e-4)
_MANY_LEVELS, _RARE = 16, 0.005


@dataclass(frozen=True, eq=False)
class StandardColumns:
    """p columns of d features.

    lines: (p, n) float32, (value - centre) / scale, with wild values pulled in to `low` and `high`.
    missing: (p, n) bool. feature_of: (p,). usable: (p,) false for constants and for exact copies.
    filled: (p,) the share of the rows that got a value from the other columns.
    copies: for a feature, the later ones that are exact copies of it, perhaps in other units.
    """

    lines: Array
    missing: Array
    centre: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    feature_of: np.ndarray
    usable: np.ndarray
    filled: np.ndarray
    copies: dict[int, list[int]]

    @cached_property
    def widths(self) -> np.ndarray:
        """(p,) the number of columns of each column's feature."""
        return np.bincount(self.feature_of)[self.feature_of]

    @cached_property
    def gapped(self) -> np.ndarray:
        """The columns that have a gap."""
        return fetched(self.missing.any(1)).nonzero()[0]

    @cached_property
    def rare_level(self) -> np.ndarray:
        """(p,) whether a column is a level, with few of the rows, of a feature with many levels."""
        return (self.widths > _MANY_LEVELS) & (self.centre < _RARE)

    def take(self, rows: np.ndarray, columns: np.ndarray) -> "StandardColumns":
        """Some rows of some ascending columns, on the same scale."""
        lines, missing = (cells(part, columns, rows) for part in (self.lines, self.missing))
        each = {
            name: getattr(self, name)[columns]
            for name in ("centre", "scale", "low", "high", "feature_of", "usable", "filled")
        }
        return replace(self, lines=lines, missing=missing, **each)

    def of(self, feature: int) -> np.ndarray:
        """The columns of one feature."""
        return np.arange(*np.searchsorted(self.feature_of, [feature, feature + 1]))

    def correlations(self, columns: np.ndarray) -> np.ndarray:
        """(len(columns), p) the size of their correlation with every column."""
        return np.abs(self.lines[columns] @ self.lines.T) / self.lines.shape[1]


def cells(matrix: Array, columns: np.ndarray, rows: np.ndarray) -> Array:
    """(p, n) -> (len(columns), len(rows))."""
    is_all = np.array_equal(columns, np.arange(len(matrix)))
    return namespace(matrix).take(matrix if is_all else matrix[columns], beside(rows, matrix), axis=1)


def prepare(x: np.ndarray, feature_of: np.ndarray, signal: np.ndarray) -> StandardColumns:
    """Standardise x (n, p), which has NaN for a gap.

    A gap gets its expected value given the other columns. With the column's mean in its place, a correlated
    column would stand in for it in those rows, and be discovered. If very many columns have gaps, only those
    that are most correlated with `signal` (outputs, n) get this care.
    """
    values = np.array(x.T, dtype=np.float64, order="C")
    missing = np.isnan(values)
    present = values.shape[1] - missing.sum(1)
    low, high = np.nan_to_num(winsorising_limits(np.sort(values, axis=1), present))
    np.clip(values, low[:, None], high[:, None], out=values)
    values[missing] = 0
    centre = values.sum(1) / np.maximum(present, 1)
    values -= centre[:, None]
    values[missing] = 0
    varies = high > low
    scale = np.where(varies, np.sqrt(np.einsum("ij,ij->i", values, values) / np.maximum(present, 1)), 1.0)
    lines = (values * (varies / scale)[:, None]).astype(np.float32)

    copies = _copies(lines, feature_of, varies)
    usable = varies & ~np.isin(feature_of, [copy for same in copies.values() for copy in same])
    gapped = np.flatnonzero(usable & missing.any(1))
    relevance = np.abs(lines[gapped] @ signal.T).max(1)
    filled = np.zeros(len(lines))
    for column in gapped[np.argsort(-relevance, kind="stable")[:_MOST_IMPUTED]]:
        others = usable & (feature_of != feature_of[column])
        guess = _expected(lines, column, missing[column], others)
        limits = (np.array([low[column], high[column]]) - centre[column]) / scale[column]
        lines[column, missing[column]] = guess.clip(*limits)
        filled[column] = missing[column].mean() * guess.any()
    return StandardColumns(lines, missing, centre, scale, low, high, feature_of, usable, filled, copies)


def _copies(lines: np.ndarray, feature_of: np.ndarray, varies: np.ndarray) -> dict[int, list[int]]:
    """Features of one column that equal an earlier one but for their units."""
    alone = np.flatnonzero(varies & (np.bincount(feature_of)[feature_of] == 1))
    phases = np.outer(np.arange(lines.shape[1]) ** 2.0, 1 + np.arange(len(_PROBE_GAPS)))
    probes = np.cos(phases) / np.sqrt(lines.shape[1])
    # Copies have the same product with any probe. Among very many columns, it takes several to part the others.
    set_of = np.zeros(len(alone), int)
    for prints, gap in zip(np.abs(lines[alone] @ probes).T, _PROBE_GAPS, strict=True):
        order = np.lexsort((prints, set_of))
        is_new = (np.diff(prints[order], prepend=-1) > gap) | (np.diff(set_of[order], prepend=-1) > 0)
        set_of[order] = is_new.cumsum()
    shared = np.flatnonzero(np.bincount(set_of)[set_of] > 1)
    shared = shared[np.argsort(set_of[shared], kind="stable")]
    copies: dict[int, list[int]] = {}
    for run in np.split(alone[shared], np.flatnonzero(np.diff(set_of[shared])) + 1):
        while len(run) > 1:
            first, rest = lines[run[0]], lines[run[1:]]
            same = np.abs(rest * np.sign(rest @ first)[:, None] - first).max(1) < 1e-4
            if same.any():
                copies[int(feature_of[run[0]])] = feature_of[run[1:][same]].tolist()
            run = run[1:][~same]
    return copies


def _expected(lines: np.ndarray, column: int, gaps: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A ridge regression's guess for the gaps, with the ridge chosen by generalised cross-validation."""
    seen = np.flatnonzero(~gaps)
    seen = seen[:: len(seen) // _MOST_IMPUTING_ROWS + 1]
    closeness = np.abs(lines @ (lines[column] * ~gaps)) * others
    count = min(_MOST_PREDICTORS, len(seen) // 8, int(others.sum()))
    if not count:
        return np.zeros(int(gaps.sum()))
    predictors = lines[np.argsort(-closeness, kind="stable")[:count]].astype(float)
    predictors -= predictors[:, seen].mean(1, keepdims=True)
    known, wanted = predictors[:, seen], lines[column, seen].astype(float)
    return tuned_ridge(known, wanted, len(seen) - 1) @ predictors[:, gaps]
