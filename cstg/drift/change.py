"""Whether an estimate differs between two tables, which may share rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

_MOST_NOISIER = 4.0  # the variance of a new row, over that of an old one
_UNSHARED = 0.05**2  # of an estimate's variance: two runs never treat the same rows in quite the same way
_RARE = 0.01  # how often a change in all contexts may be put down to some of them


class EffectEstimate(NamedTuple):
    """`values` (k,) and their `covariance` (k, k)."""

    values: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, value: float, error: float) -> "EffectEstimate":
        return cls(np.array([value], float), np.array([[float(error) ** 2]]))

    def mapped(self, matrix: np.ndarray) -> "EffectEstimate":
        """The estimate of `matrix` (j, k) times the values."""
        return EffectEstimate(matrix @ self.values, matrix @ self.covariance @ matrix.T)

    def without(self, unknown: np.ndarray, variance: float) -> "EffectEstimate":
        """The same, with zero and this `variance` for the values that the mask `unknown` marks."""
        values, covariance = self.mapped(np.diag(1.0 - unknown))
        return EffectEstimate(values, covariance + np.diag(variance * unknown))


@dataclass(frozen=True)
class Overlap:
    """Two tables of `earlier` and `later` rows, of which `shared` are in both, and the rows in a unit of each."""

    earlier: int
    later: int
    shared: int = 0
    unit_sizes: tuple[float, float] = (1.0, 1.0)

    @property
    def new(self) -> int:
        return self.later - self.shared

    @property
    def units(self) -> tuple[float, float]:
        """The independent units among the earlier rows, and among the new ones."""
        return self.earlier / self.unit_sizes[0], self.new / self.unit_sizes[1]

    @property
    def dilution(self) -> float:
        """How many times a change in the new rows is diluted in the later table."""
        return self.later / max(self.new, 1)

    def in_new_rows(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The mean over the new rows, from the means over the two tables."""
        return before + (after - before) * self.dilution

    def variance(self, before: np.ndarray, after: np.ndarray, noisier: np.ndarray) -> np.ndarray:
        """The variance of `in_new_rows` less the earlier estimate, from those of the two tables' estimates.

        Shared rows cancel, as far as they weigh the same in both. `noisier` is `after` over `before`.
        """
        if not self.shared:
            return before + after
        earlier, later, shared, new = self.earlier, self.later, self.shared, max(self.new, 1)
        new_row = np.clip((noisier * later**2 / earlier - shared) / new, 1, _MOST_NOISIER)
        weights = (earlier - shared) / earlier**2 + shared * (1 / earlier - 1 / later) ** 2
        weights = weights + new_row * new / later**2
        return before * (earlier * weights + _UNSHARED) * self.dilution**2


@dataclass(frozen=True, eq=False)
class EffectPair:
    """An effect `before` and `after`, both (k,), in coordinates whose length is the effect's size.

    `after` is for the new rows alone, and `covariance` is that of the difference. `strength` is the
    chi-square of the two tables pooled, which is independent of the difference if there is none.
    A change of up to `margin` times the earlier effect is not counted.
    """

    before: np.ndarray
    after: np.ndarray
    covariance: np.ndarray
    before_covariance: np.ndarray
    df: float
    strength: float
    margin: float = 0.0

    @classmethod
    def of(
        cls, before: EffectEstimate, after: EffectEstimate, overlap: Overlap, margin: float = 0.0
    ) -> "EffectPair":
        """Contrast the estimates from two whole tables."""
        tiny = 1e-12 * np.eye(len(before.values))
        first, second = before.covariance + tiny, after.covariance + tiny
        precisions = np.linalg.pinv(first, hermitian=True), np.linalg.pinv(second, hermitian=True)
        noisier = np.trace(precisions[0] @ second) / len(tiny)
        score = precisions[0] @ before.values + precisions[1] @ after.values
        pooled = score @ np.linalg.pinv(precisions[0] + precisions[1], hermitian=True) @ score
        distinct = 1 - overlap.shared / (overlap.earlier + overlap.later)
        # Welch's degrees of freedom, with each side's share of the variance taken from its size.
        units = np.maximum(overlap.units, 1.5)
        df = (1 / units).sum() ** 2 / (1 / units**2 / (units - 1)).sum()
        return cls(
            before.values,
            overlap.in_new_rows(before.values, after.values) if overlap.new else before.values,
            overlap.variance(first, second, noisier),
            first,
            float(df),
            float(pooled * distinct - len(tiny) + 1),
            margin,
        )

    @property
    def size(self) -> float:
        """Of the change. With several coordinates, less what their noise adds to a length."""
        k, square = len(self.before), np.square(self.after - self.before).sum()
        return float(np.sqrt(max(square - np.trace(self.covariance) * (k - 1) / k, 0)))

    @cached_property
    def chi_square(self) -> float:
        change = self.after - self.before
        counted = max(1 - self.margin * np.linalg.norm(self.before) / (np.linalg.norm(change) + 1e-300), 0)
        return float(counted**2 * change @ np.linalg.pinv(self.covariance, hermitian=True) @ change)

    @cached_property
    def p_value(self) -> float:
        k = len(self.before)
        df = max(self.df - k + 1, 0.5)  # Hotelling's
        return float(special.fdtrc(k, df, max(self.chi_square, 0) / k * df / self.df))

    def detectable(self, level: float) -> float:
        """The size of a change along the earlier effect that a test at `level` would see four times in five."""
        deviate = self._critical(level) - special.ndtri(0.2)
        return float(deviate * self.along(self.before).error + self.margin * np.linalg.norm(self.before))

    def power(self, level: float) -> float:
        """The chance that a test at `level` would see the loss of the whole earlier effect."""
        deviate = (1 - self.margin) * np.linalg.norm(self.before) / self.along(self.before).error
        return float(special.ndtr(deviate - self._critical(level)))

    def _critical(self, level: float) -> float:
        """How many standard errors a change in one direction takes to be significant."""
        k = len(self.before)
        df = max(self.df - k + 1, 0.5)
        return float(np.sqrt(special.fdtri(k, df, 1 - level) * k * self.df / df - k + 1))

    def along(self, direction: np.ndarray) -> "EffectPair":
        """The contrast in one coordinate, which is positive along `direction` (k,)."""
        length = np.linalg.norm(direction)
        row = (direction / length if length else np.eye(len(direction))[0])[None]
        return replace(
            self,
            before=row @ self.before,
            after=row @ self.after,
            covariance=row @ self.covariance @ row.T,
            before_covariance=row @ self.before_covariance @ row.T,
        )

    @property
    def error(self) -> float:
        """The standard error of the difference, for a contrast in one coordinate."""
        return float(np.sqrt(self.covariance.item()))

    @property
    def before_error(self) -> float:
        return float(np.sqrt(self.before_covariance.item()))

    @property
    def after_error(self) -> float:
        return float(np.sqrt(max(self.error**2 - self.before_error**2, 1e-24)))


def confined_to(changes: np.ndarray, errors: np.ndarray, least: float) -> np.ndarray | None:
    """The contexts to which a change is confined, or None unless the others are shown to differ from them.

    `changes` and `errors` are (K,), and positive in the direction of the change. One under `least` is none.
    """
    if len(changes) < 2:
        return None
    weights, deviates = errors**-2.0, changes / errors
    departures = changes - weights @ changes / weights.sum()
    cochran = special.chdtrc(len(changes) - 1, weights @ departures**2)
    lone = departures / np.sqrt(np.maximum(errors**2 - 1 / weights.sum(), 1e-300))
    if min(cochran, 2 * len(changes) * special.ndtr(-np.abs(lone).max())) > _RARE:
        return None
    order = np.argsort(-deviates)
    pooled = np.cumsum((weights * changes)[order]) / np.sqrt(np.cumsum(weights[order]))
    inside = np.isin(np.arange(len(changes)), order[: pooled.argmax() + 1])
    inside |= (np.abs(deviates) > -special.ndtri(_RARE / len(changes))) & (np.abs(changes) >= least)
    if inside.all():
        return None
    rest = weights[~inside] @ changes[~inside] / weights[~inside].sum()
    shows_there_too = rest >= least and rest * np.sqrt(weights[~inside].sum()) > -special.ndtri(_RARE)
    return None if shows_there_too else np.flatnonzero(inside)
