"""The features that came and went: moves in the share of resamples that selected them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from cstg.drift.pair import Pair
from cstg.messages.phrases import first_few
from cstg.results.comparison import Alarm, Change
from cstg.selection.slopes import Side, Slopes, flips_without_slope, slope_p_value

_LISTED_GAP = 0.3  # a smaller move in frequency is not worth a line


class Move(NamedTuple):
    """A change that is not yet judged. `flipped` says that a feature without a slope came or went entirely."""

    change: Change
    flipped: bool


def moves(pair: Pair) -> list[Move]:
    """The moves that are worth a line, largest first."""
    a, b, found = pair.a, pair.b, []
    shares = a.Z.mean(0), b.Z.mean(0)
    # Under other settings, a feature can come or go for no reason that lies in the data.
    nonlinear = [one.may_be_nonlinear and not pair.changed_settings for one in (a, b)]
    for k, m in pair.matched:
        for name, (i, j) in pair.names.features.items():
            before = 0.0 if i is None else float(shares[0][k, i])
            after = 0.0 if j is None else float(shares[1][m, j])
            crossed = (before >= a.config.stable_frequency) != (after >= b.config.stable_frequency)
            if abs(after - before) < (_LISTED_GAP if crossed else 0.5):
                continue
            p_values, flips = [], []
            for r in pair.around(k, m) if name in pair.names.common else ():
                earlier, later = _slopes(pair, r, m, name)
                p_values.append(slope_p_value(earlier, later))
                sides = (
                    Side(shares[0][r, i], len(a.Z), earlier, nonlinear[0]),
                    Side(after, len(b.Z), later, nonlinear[1]),
                )
                flips.append(flips_without_slope(*sides) and pair.reliable(k, m))
            change = Change(
                context=b.contexts[m],
                feature=name,
                change="came" if after > before else "went",
                before=before,
                after=after,
                p_value=max(p_values, default=None),
                significant=False,
            )
            found.append(Move(change, bool(flips) and all(flips)))
    return sorted(found, key=lambda move: -abs(move.change.after - move.change.before))


def flip_alarms(found: list[Move], untested: Collection[str]) -> list[Alarm]:
    """Alarms for those `untested` features that flipped. They act in a way that no stored sum shows."""
    places: dict[tuple[str, str], list[Change]] = {}
    for change, flipped in found:
        if flipped and change.feature in untested:
            places.setdefault((change.feature, change.change), []).append(change)
    alarms = []
    for (feature, way), changes in places.items():
        contexts = [change.context for change in changes]
        message = (
            f"{feature} has {'gained an' if way == 'came' else 'lost an'} effect that is no slope, in "
            f"{first_few(contexts, 4, between='; ')}: selected in {changes[0].before:.0%} of resamples before, "
            f"{changes[0].after:.0%} now."
        )
        alarms.append(
            Alarm(
                feature=feature, kind="new" if way == "came" else "lost", contexts=contexts, message=message
            )
        )
    return alarms


def judged(pair: Pair, found: list[Move], alarms: list[Alarm]) -> list[Change]:
    """A move is significant where an alarm names its feature and its context."""
    reliable = {pair.b.contexts[m] for k, m in pair.matched if pair.reliable(k, m)}
    named = {
        (alarm.feature, context) for alarm in alarms for context in alarm.contexts if context in reliable
    }
    changes = [change.replace(significant=(change.feature, change.context) in named) for change, _ in found]
    return sorted(changes, key=lambda change: not change.significant)


def _slopes(pair: Pair, k: int, m: int, feature: str) -> tuple[Slopes, Slopes]:
    """The feature's slopes in the columns and classes that both audits have."""
    earlier, later = np.array(pair.columns(feature), int).reshape(-1, 2).T
    before, after = pair.a.selection.slopes(k, earlier), pair.b.selection.slopes(m, later)
    first, second = list(pair.names.outputs.values()), list(pair.names.outputs)
    before = Slopes(pair.names.sign * before.values[first], before.errors[first])
    return before, Slopes(after.values[second], after.errors[second])
