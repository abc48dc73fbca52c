"""Broken deliveries: rows that are lost, and columns that are gone, blank, stuck, recoded or in other units."""

from typing import NamedTuple

import numpy as np
from scipy import special

from cstg.data.spelling import fold
from cstg.drift.columns import ColumnShifts, summarise_columns
from cstg.drift.pair import Pair
from cstg.messages.phrases import count, first_few
from cstg.results.comparison import Alarm, AlarmKind

_LEVEL = 0.05  # the share of alpha for each of the three tests here
_STUCK, _SPIKE = 0.85, 0.5  # of the rows at one value: in any column, and in one whose values hardly recurred
_OTHER_SCALE, _OTHER_ZERO = (
    1.4,
    0.5,
)  # a ratio of SDs, and a shift in SDs, that other units can explain
_LONG_TAILS, _FEWEST_UNITS = 6.0, 30  # a kurtosis, and the size of a context, at which a variance is reliable


def lost_rows_alarms(pair: Pair) -> list[Alarm]:
    """An alarm if the later table is the earlier one with many rows lost.

    A smaller table of new rows is not that, nor is a window that slid on by more than it shrank.
    """
    before, after = pair.a.summary.data.rows, pair.b.summary.data.rows
    if before - after < pair.min_change * before or pair.new_rows >= min(before - after, pair.shared):
        return []
    message = (
        f"Rows are lost: the table has only {pair.shared:,} of the {before:,} earlier rows, "
        f"and {count(pair.new_rows, 'new row') if pair.new_rows else 'no new one'}."
    )
    return [Alarm(feature=None, kind="rows", contexts=pair.b.contexts, message=message)]


def column_alarms(columns: ColumnShifts) -> list[Alarm]:
    """An alarm for each feature that the earlier audit relied on, and whose column is broken or new."""
    pair = columns.pair
    level, alarms = pair.alpha * _LEVEL / max(len(pair.watched), 1), []
    for feature in pair.found_earlier + [
        name for name in pair.watched if pair.names.features[name][0] is None
    ]:
        for check in (_absent, _blank, _stuck, _recoded, _other_units):
            if fault := check(columns, feature, level):
                alarms.append(
                    Alarm(feature=feature, kind=fault[0], contexts=pair.b.contexts, message=fault[1])
                )
                break
        else:
            alarms += _stuck_somewhere(columns, feature)
    return alarms


def _stuck_somewhere(columns: ColumnShifts, feature: str) -> list[Alarm]:
    """An alarm if a column of many values, without long tails, has all but stopped varying in some contexts."""
    pair, places = columns.pair, columns.places(feature)
    if len(places) != 1 or not pair.aligned:
        return []
    if not (
        columns.before.top_share[places[0]] <= _SPIKE / 2
        and columns.before.kurtosis[places[0]] <= _LONG_TAILS
    ):
        return []
    variances = []
    for sketch, column in zip(pair.sketches, pair.columns(feature)[0], strict=True):
        own = (sketch.column == column) & (sketch.power == 1)
        sums = sketch.gram[1:].diagonal(axis1=1, axis2=2)[:, np.flatnonzero(own)].sum(1)
        known = own.any() & (sketch.units[1:] * (1 - columns.before.missing[places[0]]) >= _FEWEST_UNITS)
        variances.append(np.where(known, sums / sketch.rows[1:].clip(1) * sketch.sd[column] ** 2, np.nan))
    contexts = [pair.b.contexts[m] for k, m in pair.matched if variances[1][m] < variances[0][k] / 10]
    blank = (
        columns.after.missing[places[0]] - columns.before.missing[places[0]]
        > _FEWEST_UNITS / pair.overlap.later
    )
    kind: AlarmKind = "missing" if blank else "stuck"
    message = f"{feature} is {kind} in {first_few(contexts, 4, between='; ')}: under a tenth of its variance is left."
    return [Alarm(feature=feature, kind=kind, contexts=contexts, message=message)] if contexts else []


Fault = tuple[AlarmKind, str] | None


def _absent(columns: ColumnShifts, feature: str, level: float) -> Fault:
    """No accident of sampling adds or removes a column, though it can leave a few rows with one value."""
    pair = columns.pair
    earlier, later = pair.names.features[feature]
    if earlier is not None and later is not None:
        return None
    lacking = pair.a if earlier is None else pair.b
    reason = {fold(name): why for name, why in lacking.summary.data.left_out.items()}.get(fold(feature))
    if earlier is None:
        return None if reason == "constant" else ("added", f"{feature} is a new column, and it matters.")
    before = summarise_columns(pair.a, pair.a.selection.columns_of(earlier).tolist())
    if reason == "empty" and _unlikely(pair, before.missing[0], level):
        return "missing", f"{feature} is missing in every row, against {before.missing[0]:.0%} before."
    if reason == "constant" and _unlikely(pair, np.nan_to_num(before.top_share.min(), nan=0.5), level):
        return "stuck", f"{feature} is stuck: it has one value in every row."
    if reason in ("empty", "constant"):
        return None
    return "removed", f"{feature} mattered, and is {'left out of' if reason else 'not in'} the later table."


def _unlikely(pair: Pair, share: float, level: float) -> bool:
    """Whether chance would hardly give every new unit what this `share` of the earlier ones had."""
    earlier, new = pair.overlap.units
    alike = share * earlier
    return special.betaln(alike + 0.5 + new, earlier - alike + 0.5) - special.betaln(
        alike + 0.5, earlier - alike + 0.5
    ) < np.log(level)


def _blank(columns: ColumnShifts, feature: str, level: float) -> Fault:
    for place in columns.places(feature)[:1]:
        before, after = columns.before.missing[place], columns.after.missing[place]
        if columns.missing_p[place] < level and after - before >= columns.pair.min_change:
            return (
                "missing",
                f"{feature} is missing in {after:.0%} of the new rows, against {before:.0%} before.",
            )
    return None


def _stuck(columns: ColumnShifts, feature: str, level: float) -> Fault:
    """A category is stuck only if all its levels' columns are."""
    places = columns.places(feature)
    if not places:
        return None
    place = places[np.nan_to_num(columns.before.top_share[places]).argmin()]
    before, after = columns.before.top_share[place], columns.after.top_share[places].min()
    if np.isnan(before):
        stuck = after >= _STUCK and columns.stretch[place] < -np.log(2) and columns.stretch_p[place] < level
    else:
        collapsed = after >= _STUCK and 1 - after <= (1 - before) / 4
        spiked = after >= _SPIKE and before <= _SPIKE / 4
        stuck = (collapsed or spiked) and columns.top_share_p[place] < level
    earlier = "" if np.isnan(before) else f", against {before:.0%} before"
    return (
        ("stuck", f"{feature} is stuck: {after:.0%} of the new rows have one value{earlier}.")
        if stuck
        else None
    )


def _recoded(columns: ColumnShifts, feature: str, level: float) -> Fault:
    """Numbers became words, or most rows are at levels that the earlier table did not have."""
    pair = columns.pair
    earlier, later = pair.names.features[feature]
    if earlier is None or later is None:
        return None
    before, after = pair.a.summary.data.column(pair.a.features[earlier]), pair.b.summary.data.column(feature)
    if before.type != after.type:
        return "recoded", f"{feature} is recoded: it was {before.type}, and is now {after.type}."
    old, new = before.levels or [], after.levels or []
    if old and new and set(map(fold, old)).isdisjoint(map(fold, new)):
        return (
            "recoded",
            f"{feature} is recoded: its levels were {first_few(old, 3)}, and are {first_few(new, 3)}.",
        )
    return None


def _other_units(columns: ColumnShifts, feature: str, level: float) -> Fault:
    """The values moved, and the target did not follow them as it would if only the rows were others."""
    pair, places = columns.pair, columns.places(feature)
    if len(places) != 1 or pair.b.summary.data.column(feature).type != "numeric":
        return None
    [place], [(earlier, later)] = places, pair.columns(feature)
    shift, stretch = columns.shift[place], columns.stretch[place]
    shifted = columns.shift_p[place] < level / 2 and abs(shift) >= _OTHER_ZERO
    stretched = columns.stretch_p[place] < level / 2 and abs(stretch) >= np.log(_OTHER_SCALE)
    if not (shifted or stretched):
        return None
    mean, sd = columns.before.mean[place], columns.before.sd[place]
    mirrored = abs(columns.after.mean[place] + mean) < abs(shift) * sd / 3 and not stretched
    first, second = pair.sketches
    if not pair.names.outputs or np.isinf(first.slope_errors[0, earlier] + second.slope_errors[0, later]):
        broken, turned = columns.gross(feature), False
    else:
        slope = _Slope.of(pair, earlier, later)
        broken = slope.kept_in_sds(columns.gross(feature)) if stretched else slope.left_behind(shift)
        turned = slope.turned if not pair.overlap.shared else mirrored
    if broken and turned:
        return "reversed", f"{feature} is reversed in sign: {columns.scales(feature)}."
    return ("units", f"{feature} seems to be in other units: {columns.scales(feature)}.") if broken else None


class _Slope(NamedTuple):
    """The target's slope for one SD of a column in either table, in the output where it was clearest.

    `ratio` is the later SD over the earlier. The target's mean moved by `target_shift` SDs.
    """

    before: float
    after: float
    before_error: float
    after_error: float
    ratio: float
    target_shift: float
    target_error: float

    @classmethod
    def of(cls, pair: Pair, earlier: int, later: int) -> "_Slope":
        first, second = pair.sketches
        clarity = np.abs(first.slopes[:, earlier]) / first.slope_errors[:, earlier]
        new, old = max(pair.names.outputs.items(), key=lambda outputs: clarity[outputs[1]])
        sign, unit = pair.names.sign, second.target_sd[new] / first.target_sd[old]
        mean = second.target_mean[new] if sign > 0 else 1 - second.target_mean[new]
        overlap, sizes = pair.overlap, pair.overlap.unit_sizes
        variances = np.array(sizes[0] / overlap.earlier), np.array(unit**2 * sizes[1] / overlap.later)
        return cls(
            first.slopes[old, earlier],
            second.slopes[new, later] * sign * unit,
            first.slope_errors[old, earlier],
            second.slope_errors[new, later] * unit,
            second.sd[later] / (first.sd[earlier] + 1e-300),
            (mean - first.target_mean[old]) / first.target_sd[old] * overlap.dilution,
            float(np.sqrt(overlap.variance(*variances, variances[1] / variances[0]))),
        )

    @property
    def turned(self) -> bool:
        return self.before * self.after < 0 and abs(self.after) > 2 * self.after_error

    def kept_in_sds(self, gross: bool) -> bool:
        """Other units keep the slope for one SD, and other rows keep that for one unit."""
        for_one_unit = abs(self.after) / (self.ratio + 1e-300)
        error = np.hypot(self.before_error, self.after_error / (self.ratio + 1e-300))
        change = abs(for_one_unit - abs(self.before))
        nearer = (
            np.log(for_one_unit / (abs(self.before) + 1e-300) + 1e-300) / np.log(self.ratio + 1e-300) < -0.5
        )
        kept = abs(self.after) > abs(self.before) / 2 and change > 2.5 * error
        return bool(nearer and (gross or kept))

    def left_behind(self, shift: float) -> bool:
        """Whether the target's mean stayed put, though the slope says that it should have moved."""
        expected = self.before * shift
        error = np.hypot(self.target_error, self.before_error * shift)
        return bool(
            abs(expected) > 3 * error
            and abs(self.target_shift) < max(abs(expected) / 8, 2 * self.target_error)
        )
