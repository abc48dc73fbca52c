"""Changes in who the rows are. They are no drift, but they move what a simple model makes of an effect."""

from collections.abc import Collection

import numpy as np
from scipy import special

from cstg.drift.columns import ColumnShifts
from cstg.drift.pair import Pair
from cstg.results.comparison import Alarm

_PER_SPREAD, _MOST = 0.5, 0.6  # the allowance for a shift of one spread, and the largest
_OTHER_UNITS = 2.0  # a ratio of the target's spreads


def allowance(columns: ColumnShifts, broken: Collection[str]) -> float:
    """The share by which an effect may change merely because the rows are others.

    Where the truth is not a line, the best line depends on where the rows lie. And the slope of a chance or a
    rate is in step with its variance, which follows from how common the outcome is.
    """
    pair = columns.pair
    places = [place for name in pair.found_earlier if name not in broken for place in columns.places(name)]
    moved = columns.moves(pair.alpha / max(len(places), 1))[places].max(initial=0)
    share = _PER_SPREAD * max(moved, context_shift(pair)[0])
    if pair.sketches and not pair.b.summary.data.outcome.has_units:
        share = max(share, _variance_change(pair))
    return float(min(share, _MOST))


def context_shift(pair: Pair) -> tuple[float, str]:
    """The share of rows that moved between contexts, and a note. Both are empty unless it is beyond chance."""
    if not pair.aligned or not pair.new_rows:
        return 0.0, ""
    before = np.zeros(len(pair.b.contexts))
    for k, m in pair.matched:
        before[m] = pair.a.summary.contexts[k].rows / pair.a.summary.data.rows
    whole = np.array([context.rows for context in pair.b.summary.contexts]) / pair.b.summary.data.rows
    after = pair.overlap.in_new_rows(before, whole).clip(0, 1)
    variance = (before + after) / 2 * (1 - (before + after) / 2) * (2 if pair.overlap.shared else 1)
    deviates = np.abs(after - before) / np.sqrt(variance * np.sum(1 / np.array(pair.overlap.units)) + 1e-12)
    moved, m = np.abs(after - before).sum() / 2, int(deviates.argmax())
    if moved < pair.min_change or 2 * special.ndtr(-deviates[m]) > pair.alpha / len(before):
        return 0.0, ""
    shares = f"{pair.b.contexts[m]} has {after[m]:.0%} of the new rows, against {before[m]:.0%} before"
    return float(moved), f"The mix of contexts changed, which by itself is not drift: {shares}."


def target_units(pair: Pair) -> tuple[float, Alarm | None]:
    """The factor by which the target's units changed, and its alarm.

    That is so if its spread changed greatly, and the watched features explain it just as they did.
    """
    data = pair.b.summary.data
    if pair.sketches is None or not data.outcome.has_units or pair.overlap.shared:
        return 1.0, None
    (first, second), ratio = pair.sketches, _spread_ratio(pair)
    columns = [both for name in pair.watched for both in pair.columns(name)]
    earlier, later = np.array(columns, int).reshape(-1, 2).T
    before, after = first.slopes[0, earlier], second.slopes[0, later]
    errors = np.hypot(first.slope_errors[0, earlier], second.slope_errors[0, later])
    alike = (np.abs(after - before) < np.maximum(4 * errors, 0.1)).all()
    moved = np.abs(np.log(second.spread[later] + 1e-300) - np.log(first.spread[earlier] + 1e-300))
    error = np.sqrt(first.loss_covariance[0, 1, 1] + second.loss_covariance[0, 1, 1]) / 2
    change = abs(np.log(ratio))
    if not (columns and alike) or change < max(np.log(_OTHER_UNITS), 5 * error, 2 * moved.max()):
        return 1.0, None
    message = f"The target {data.target} seems to be in other units: its SD is {ratio:.3g} times what it was."
    return ratio, Alarm(feature=data.target, kind="units", contexts=pair.b.contexts, message=message)


def _spread_ratio(pair: Pair) -> float:
    """Of the target in the new rows over the earlier ones, in the output where it changed most."""
    assert pair.sketches
    first, second = pair.sketches
    earlier, later = list(pair.names.outputs.values()), list(pair.names.outputs)
    squares = np.square(second.target_spread[later] / first.target_spread[earlier])
    squares = pair.overlap.in_new_rows(np.ones(len(later)), squares).clip(1e-300)
    return float(np.sqrt(max(squares, key=lambda square: abs(np.log(square)), default=1)))


def _variance_change(pair: Pair) -> float:
    """The share by which the target's variance is shown to have changed."""
    assert pair.sketches
    before, after = (one.loss_covariance[:, 1, 1].max() + 1e-300 for one in pair.sketches)
    error = np.sqrt(pair.overlap.variance(before, after, after / before))
    ratio = _spread_ratio(pair) ** 2
    return float(max(1 - min(ratio, 1 / ratio) * np.exp(min(2 * error, 50)), 0))
