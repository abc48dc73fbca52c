"""Nogueira's stability with its intervals and tests: `cstg.stability` and its result."""

from dataclasses import dataclass, field
from functools import cached_property
from math import erfc, sqrt
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from cstg.errors import InputError
from cstg.reproducibility import checks
from cstg.reproducibility.conformal import DEFAULT_SUBSETS, conformal, next_pair
from cstg.reproducibility.guarded import Guard
from cstg.reproducibility.sample import Interval, UnitMoments


class ZTest(NamedTuple):
    """One of Nogueira's large-sample tests. If undefined, the numbers are None and `reason` says why."""

    statistic: float | None
    p_value: float | None
    reason: str | None = None


@dataclass(frozen=True)
class Stability:
    """The stability of a selection. Where it is undefined, the numbers are None and `reason` says why."""

    resamples: int
    alpha: float
    estimate: float | None = None
    variance: float | None = None
    interval: Interval | None = None
    conformal: Interval | None = None
    asymptotic: Interval | None = None
    next_pair: Interval | None = None
    worst_case: float | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()
    _source: tuple[np.ndarray, dict[str, Any]] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def contexts(self) -> tuple["Stability", ...]:
        """The result for each context of an (M, K, d) matrix on its own; empty for an (M, d) one."""
        if self._source is None:
            return ()
        Z, settings = self._source
        return tuple(stability(Z[:, context], self.alpha, **settings) for context in range(Z.shape[1]))

    def test_above(self, threshold: float) -> ZTest:
        """Test that the stability exceeds a threshold.

        Parameters
        ----------
        threshold : float

        Returns
        -------
        ZTest
            One-sided: a small `p_value` says that it does.
        """
        threshold = checks.number("threshold", threshold, -1, 1)
        if self.estimate is None or self.variance is None:
            return ZTest(None, None, self.reason)
        return _z_test(self.estimate - threshold, self.variance, two_sided=False)

    def test_equal(self, other: "Stability") -> ZTest:
        """Test that two methods are equally stable on one table. It is no test for drift.

        Parameters
        ----------
        other : Stability
            The other method's result, from resamples of its own.

        Returns
        -------
        ZTest
            Two-sided.
        """
        if not isinstance(other, Stability):
            raise InputError("test_equal compares two results. Pass cstg.stability(Z) for the other method.")
        if self.estimate is None or self.variance is None or other.estimate is None or other.variance is None:
            return ZTest(None, None, self.reason or other.reason)
        return _z_test(self.estimate - other.estimate, self.variance + other.variance, two_sided=True)

    def as_dict(self) -> dict[str, Any]:
        """Every field as strict JSON values."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__ if name != "_source"}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()}


def _z_test(difference: float, variance: float, two_sided: bool) -> ZTest:
    if variance == 0:
        reason = "The estimated variance is 0, so the normal test does not apply. Use the guarded interval."
        return ZTest(None, None, reason)
    z = difference / sqrt(variance)
    return ZTest(z, erfc(abs(z) / sqrt(2)) if two_sided else erfc(z / sqrt(2)) / 2)


def stability(
    Z: Any,
    alpha: float = 0.05,
    *,
    weights: Any = None,
    paired: bool = False,
    kappa: int | None = None,
    subsets: int | None = None,
    seed: int = 0,
) -> Stability:
    """Estimate the stability of a selection (Nogueira, Sechidis and Brown, JMLR 2018), with intervals.

    Parameters
    ----------
    Z : array of shape (M, d) or (M, K, d)
        0 or 1 for each of M resamples, K contexts and d features.
    alpha : float, default 0.05
        The intervals have level 1 - alpha.
    weights : array of shape (K,), optional
        The contexts' weights; equal by default.
    paired : bool, default False
        Rows 2i and 2i + 1 come from complementary halves.
    kappa : int, optional
        Rows in each subset of the conformal interval; half of M by default.
    subsets : int, optional
        If there are more conformal subsets than this (1,000), so many are drawn.
    seed : int, default 0
        The seed of that draw.

    Returns
    -------
    Stability
        Its `interval` is the guarded one, by which verdicts go.

    Examples
    --------
    >>> cstg.stability([[1, 1, 0, 0]] * 20).estimate
    1.0
    """
    alpha = checks.level(alpha)
    kappa = None if kappa is None else checks.whole("kappa", kappa, 2)
    subsets = DEFAULT_SUBSETS if subsets is None else checks.whole("subsets", subsets, 3)
    seed = checks.whole("seed", seed, 0)
    given = checks.as_selection(Z)
    selected, weights = checks.by_context(given, weights, paired)
    settings = {"paired": paired, "kappa": kappa, "subsets": subsets, "seed": seed}
    source = (selected, settings) if given.ndim == 3 else None

    sample = UnitMoments(selected, weights, paired)
    if sample.reason:
        return Stability(len(selected), alpha, reason=sample.reason, _source=source)
    guard = Guard(sample, alpha)
    half_width = -NormalDist().inv_cdf(alpha / 2) * sqrt(sample.variance)
    published, notes = conformal(sample, alpha, kappa, subsets, seed)
    prediction, more = next_pair(sample, selected if weights.all() else selected[:, weights > 0], alpha)
    if sample.variance == 0:
        more.append(
            "The estimated variance is 0, so the asymptotic interval is a point. Use the guarded one."
        )
    if paired:
        more.append(
            "The estimate compares halves from different pairs only. Complementary halves share no rows, "
            "and their agreement is a different quantity."
        )
    return Stability(
        resamples=len(selected),
        alpha=alpha,
        estimate=sample.estimate,
        variance=sample.variance,
        interval=guard.interval,
        conformal=published,
        asymptotic=(sample.estimate - half_width, sample.estimate + half_width),
        next_pair=prediction,
        worst_case=guard.worst_case,
        notes=(*notes, *more),
        _source=source,
    )
