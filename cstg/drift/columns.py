"""How the columns themselves differ: their missing shares, means, SDs and commonest values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from cstg.drift.pair import Pair
from cstg.drift.sketch import Sketch
from cstg.results.audit import Audit
from cstg.results.comparison import Alarm

_GROSS = 4.0  # a ratio of SDs, or a shift in SDs, that hardly anything but other units explains
_NOTICED = 0.1  # in SDs


class ColumnSummary(NamedTuple):
    """Some columns of one table, as in a Sketch. NaN is unknown."""

    missing: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    kurtosis: np.ndarray
    top_share: np.ndarray


def summarise_columns(audit: Audit, columns: list[int]) -> ColumnSummary:
    sketch = Sketch.from_evidence(audit.selection.evidence)
    summary = ColumnSummary(*(getattr(sketch, name)[columns].astype(float) for name in ColumnSummary._fields))
    # An SD of 0 only says that the other values were too rare to be summed.
    return summary._replace(sd=np.where(np.isnan(summary.mean) | (summary.sd == 0), np.nan, summary.sd))


@dataclass(frozen=True, eq=False)
class ColumnShifts:
    """The encoded columns that both tables have, in the order of `pair.names.earlier_column`."""

    pair: Pair

    @cached_property
    def place(self) -> dict[int, int]:
        """Of each later column."""
        return {column: place for place, column in enumerate(self.pair.names.earlier_column)}

    @cached_property
    def before(self) -> ColumnSummary:
        return summarise_columns(self.pair.a, list(self.pair.names.earlier_column.values()))

    @cached_property
    def whole(self) -> ColumnSummary:
        """Of all the later rows."""
        return summarise_columns(self.pair.b, list(self.pair.names.earlier_column))

    @cached_property
    def after(self) -> ColumnSummary:
        """Of the new rows alone."""
        before, whole, in_new_rows = self.before, self.whole, self.pair.overlap.in_new_rows
        mean = in_new_rows(before.mean, whole.mean)
        square = in_new_rows(before.sd**2, whole.sd**2 + (whole.mean - before.mean) ** 2)
        sd = np.sqrt((square - (mean - before.mean) ** 2).clip(0))
        missing, top_share = (
            in_new_rows(before.missing, whole.missing),
            in_new_rows(before.top_share, whole.top_share),
        )
        top_share = np.where(np.isnan(top_share), whole.top_share, top_share)
        return ColumnSummary(missing.clip(0, 1), mean, sd, whole.kurtosis, top_share.clip(0, 1))

    @property
    def _present(self) -> np.ndarray:
        """(2, columns) the share of either table's rows over which a mean or an SD is taken."""
        return 1 - np.array([self.before.missing, self.whole.missing]).clip(max=1 - 1e-6)

    @cached_property
    def shift(self) -> np.ndarray:
        """Of the mean, in earlier SDs."""
        return (self.after.mean - self.before.mean) / self.before.sd

    @cached_property
    def stretch(self) -> np.ndarray:
        """The logarithm of the ratio of the SDs."""
        return np.log(self.after.sd + 1e-300) - np.log(self.before.sd)

    @cached_property
    def shift_p(self) -> np.ndarray:
        return self._p_value(
            self.shift, 1 / self._present[0], (self.whole.sd / self.before.sd) ** 2 / self._present[1]
        )

    @cached_property
    def stretch_p(self) -> np.ndarray:
        kurtosis = np.nan_to_num(np.fmax(self.before.kurtosis, self.whole.kurtosis), nan=10).clip(3)
        change = np.log(self.whole.sd + 1e-300) - np.log(self.before.sd)
        if self.pair.overlap.shared:
            kurtosis, change = self.before.kurtosis.clip(3), np.expm1(2 * change.clip(max=50)) / 2
        # Twice the usual variance, since the limits to which a long tail was winsorised vary too.
        return self._p_value(change * self.pair.overlap.dilution, *((kurtosis - 1) / 2 / self._present))

    @cached_property
    def missing_p(self) -> np.ndarray:
        return self._share_p(self.before.missing, self.after.missing)

    @cached_property
    def top_share_p(self) -> np.ndarray:
        return self._share_p(self.before.top_share, self.after.top_share)

    def _share_p(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        variance = (before + after) / 2 * (1 - (before + after) / 2)
        return self._p_value(after - before, variance, variance)

    def _p_value(
        self, change: np.ndarray, before: np.ndarray | float, after: np.ndarray | float
    ) -> np.ndarray:
        """For a change in a mean of values with these variances. All rows of a unit may have the same."""
        overlap = self.pair.overlap
        first = np.asarray(before) * overlap.unit_sizes[0] / overlap.earlier + 1e-300
        second = np.asarray(after) * overlap.unit_sizes[1] / overlap.later + 1e-300
        deviate = np.abs(change) / np.sqrt(overlap.variance(first, second, second / first))
        return np.nan_to_num(2 * special.stdtr(max(min(overlap.units) - 1, 1), -deviate), nan=1)

    def places(self, feature: str) -> list[int]:
        return [self.place[later] for _, later in self.pair.columns(feature)]

    def moves(self, level: float) -> np.ndarray:
        """How far each column's mean or SD is shown at `level` to have moved, in SDs."""
        sizes, p_values = np.abs([self.shift, self.stretch]), np.array([self.shift_p, self.stretch_p])
        deviates = -special.ndtri(p_values.clip(1e-300, 0.999) / 2)
        return np.nan_to_num(sizes * (1 + special.ndtri(level / 4) / deviates).clip(0)).max(0)

    def shifted(self) -> list[str]:
        """The features whose values or missing shares clearly moved."""
        pair, level = self.pair, self.pair.alpha / max(len(self.place), 1)
        blank = (self.missing_p < level) & (
            np.abs(self.after.missing - self.before.missing) >= pair.min_change
        )
        moved = np.array(list(self.place), int)[blank | (self.moves(level) >= _NOTICED)]
        return [pair.b.features[j] for j in np.unique(pair.b.selection.evidence["feature_of"][moved])]

    def gross(self, feature: str) -> bool:
        """Whether the feature's values lie far from where they did."""
        places = self.places(feature)
        far = np.maximum(np.abs(self.shift[places]) / _GROSS, np.abs(self.stretch[places]) / np.log(_GROSS))
        return (
            len(places) == 1
            and far[0] >= 1
            and min(self.shift_p[places[0]], self.stretch_p[places[0]]) < 1e-3
        )

    def explained(self, alarm: Alarm) -> Alarm:
        """An alarm about an effect, put down to the units if the feature's values moved far as well."""
        if alarm.feature is None or alarm.kind == "reversed" or not self.gross(alarm.feature):
            return alarm
        message = f"{alarm.feature} seems to be in other units: {self.scales(alarm.feature)}."
        return alarm.replace(kind="units", contexts=self.pair.b.contexts, message=message)

    def scales(self, feature: str) -> str:
        """The mean and the SD, before and now."""
        [place] = self.places(feature)
        before, after = (
            f"{_rounded(one.mean[place])} ± {_rounded(one.sd[place])}" for one in (self.before, self.after)
        )
        return f"its mean ± SD went from {before} to {after}"


def _rounded(value: float) -> str:
    """Three digits, without an exponent for an everyday number."""
    return f"{float(f'{value:.3g}'):z,.9g}"
