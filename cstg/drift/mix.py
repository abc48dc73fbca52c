"""Changes in who the rows are. They are no drift, but they move what a simple model makes of an effect."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from cstg.drift.columns import ColumnShifts
from cstg.drift.pair import Pair
from cstg.results.comparison import Alarm

_PER_SD, _MOST = 0.5, 0.6  # the margin for a shift of one SD, and the largest
_OTHER_UNITS = 2.0  # a ratio of the target's SDs


class Margins(NamedTuple):
    """The share by which an effect may change merely because the rows are others.

    `standardised` is for effects in one context, or with the contexts weighted alike, and `crude` for the rest.
    """

    standardised: float
    crude: float


@dataclass(frozen=True, eq=False)
class ContextMix:
    """How the rows of the two tables are spread over the contexts."""

    pair: Pair

    @cached_property
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Of each later context, in the earlier table and in the new rows."""
        a, b = self.pair.a.summary, self.pair.b.summary
        before = np.zeros(len(b.contexts))
        for k, m in self.pair.matched:
            before[m] = a.contexts[k].rows / a.data.rows
        whole = np.array([context.rows for context in b.contexts]) / b.data.rows
        return before, self.pair.overlap.in_new_rows(before, whole).clip(0, 1)

    @cached_property
    def _deviates(self) -> np.ndarray:
        (before, after), overlap = self.shares, self.pair.overlap
        variance = (before + after) / 2 * (1 - (before + after) / 2) * (2 if overlap.shared else 1)
        return np.abs(after - before) / np.sqrt(variance * np.sum(1 / np.array(overlap.units)) + 1e-12)

    @cached_property
    def moved(self) -> float:
        """The share of the rows that moved between contexts, or 0 unless that is beyond chance."""
        if not self.pair.aligned:
            return 0.0
        share = float(np.abs(np.subtract(*self.shares)).sum() / 2)
        p_value = 2 * special.ndtr(-self._deviates.max()) * len(self._deviates)
        return share if share >= self.pair.min_change and p_value <= self.pair.alpha else 0.0

    @property
    def note(self) -> str:
        (before, after), m = self.shares, int(self._deviates.argmax())
        shares = (
            f"{self.pair.b.contexts[m]} has {after[m]:.0%} of the new rows, against {before[m]:.0%} before"
        )
        return f"The mix of contexts changed, which by itself is not drift: {shares}." if self.moved else ""

    @cached_property
    def _common(self) -> np.ndarray:
        """(2, contexts) the places in either sketch of the contexts that can be weighted alike."""
        same = [(k, m) for m, [(k, _), *_] in self.pair.testable.items() if self.pair.aligned]
        return 1 + np.array(same, int).reshape(-1, 2).T

    @cached_property
    def is_standardised(self) -> bool:
        """Whether the mix changed, and `sums` undo all of that. The common contexts need half of either table."""
        sides = zip(self.pair.sketches, self._common, strict=True)
        return bool(self.moved) and all(one.rows[own].sum() >= one.rows[0] / 2 for one, own in sides)

    @cached_property
    def sums(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each table's gram and meat, by direct standardisation to one mix of contexts."""
        sides = list(zip(self.pair.sketches, self._common, strict=True))
        rows = np.array([one.rows[own] for one, own in sides], float)
        common = 1 / (1 / rows).sum(0)
        others, sums = 0 if self.is_standardised else 1, []  # the weight of the rows in the other contexts
        for (sketch, own), sizes in zip(sides, rows, strict=True):
            rest = others * (sketch.rows[0] - sizes.sum())
            weights = common / sizes * (sketch.rows[0] - rest) / max(common.sum(), 1)
            gram = others * sketch.gram[0].astype(float)
            for part, weight in zip(own, weights, strict=True):
                gram += (weight - others) * sketch.completed_gram(part)
            sums.append((gram, sketch.meat[0] * (rest + sizes @ weights**2) / sketch.rows[0]))
        return sums

    def shift_of(self, column: int) -> float:
        """How far the new mix by itself moves the mean of an earlier column, in its SDs."""
        first, change = self.pair.sketches[0], np.subtract(*self.shares)
        means = first.term_means[1:, (first.column == column) & (first.power == 1)].sum(1)
        return abs(sum(change[m] * means[k] for k, m in self.pair.matched))


def margins(columns: ColumnShifts, mix: ContextMix, broken: Collection[str]) -> Margins:
    """How far effects may differ.

    Where the truth is not a line, the best line depends on where the rows lie. And the slope of a chance or a
    rate is in step with its variance, which follows from how common the outcome is. What the contexts account
    for needs no margin once they are weighted alike.
    """
    pair = columns.pair
    watched = [both for name in pair.found_earlier if name not in broken for both in pair.columns(name)]
    moves = columns.moves(pair.alpha / max(len(watched), 1))[[columns.place[later] for _, later in watched]]
    crude = max(_PER_SD * moves.max(initial=mix.moved), _variance_change(pair, [1, 1]))
    if not mix.is_standardised:
        return Margins(min(crude, _MOST), min(crude, _MOST))
    within = moves - [mix.shift_of(earlier) for earlier, _ in watched]
    reweighting = [
        gram.diagonal()[len(one.column) :] / one.gram[0].diagonal()[len(one.column) :]
        for (gram, _), one in zip(mix.sums, pair.sketches, strict=True)
    ]
    standardised = max(_PER_SD * within.max(initial=0), _variance_change(pair, reweighting))
    return Margins(min(standardised, _MOST), min(crude, _MOST))


def target_units(pair: Pair) -> tuple[float, Alarm | None]:
    """The factor by which the target's units changed, and its alarm.

    That is so if its SD changed greatly, and the watched features explain it just as they did.
    """
    data, (first, second) = pair.b.summary.data, pair.sketches
    error = np.sqrt(first.loss_covariance[0, 1, 1] + second.loss_covariance[0, 1, 1]) / 2
    if not data.outcome.has_units or pair.overlap.shared or np.isnan(error):
        return 1.0, None
    ratio = float(second.target_sd[0] / first.target_sd[0])
    columns = [both for name in pair.watched for both in pair.columns(name)]
    earlier, later = np.array(columns, int).reshape(-1, 2).T
    before, after = first.slopes[0, earlier], second.slopes[0, later]
    errors = np.hypot(first.slope_errors[0, earlier], second.slope_errors[0, later])
    alike = (np.abs(after - before) < np.maximum(4 * errors, 0.1)).all()
    moved = np.abs(np.log(second.sd[later] + 1e-300) - np.log(first.sd[earlier] + 1e-300))
    if not (columns and alike) or abs(np.log(ratio)) < max(np.log(_OTHER_UNITS), 5 * error, 2 * moved.max()):
        return 1.0, None
    message = f"The target {data.target} seems to be in other units: its SD is {ratio:.3g} times what it was."
    return ratio, Alarm(feature=data.target, kind="units", contexts=pair.b.contexts, message=message)


def _variance_change(pair: Pair, factors: list) -> float:
    """The share by which the variance of a chance or a rate is shown to have changed, each side's times its factors."""
    before, after = (one.loss_covariance[:, 1, 1].max() + 1e-300 for one in pair.sketches)
    error = np.sqrt(pair.overlap.variance(before, after, after / before))
    if pair.b.summary.data.outcome.has_units or np.isnan(error):
        return 0.0
    first, second = (one.target_sd**2 * factor for one, factor in zip(pair.sketches, factors, strict=True))
    ratios = second[list(pair.names.outputs)] / first[list(pair.names.outputs.values())]
    ratios = pair.overlap.in_new_rows(np.ones(len(ratios)), ratios).clip(1e-300)
    return float(max(1 - np.minimum(ratios, 1 / ratios).min(initial=1) * np.exp(min(2 * error, 50)), 0))
