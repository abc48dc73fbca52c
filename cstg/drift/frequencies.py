"""The features that came and went: moves in the share of resamples that selected them."""

from collections.abc import Collection
from typing import NamedTuple

from cstg.drift.pair import Pair
from cstg.messages.phrases import first_few
from cstg.results.comparison import Alarm, Change

_LISTED_GAP = 0.3  # a smaller move in frequency is not worth a line
_TOTAL, _TOTAL_WHEN_SHRUNK = 0.9, 0.82  # a move in frequency, as it is and by Laplace's rule of succession


class Move(NamedTuple):
    """A change that is not yet judged. `flipped` says that a nonlinear selector took or dropped it outright."""

    change: Change
    flipped: bool


def moves(pair: Pair) -> list[Move]:
    """The moves that are worth a line, largest first."""
    a, b, found = pair.a, pair.b, []
    shares = a.Z.mean(0), b.Z.mean(0)
    for k, m in pair.matched:
        for name, (i, j) in pair.names.features.items():
            before = 0.0 if i is None else float(shares[0][k, i])
            after = 0.0 if j is None else float(shares[1][m, j])
            crossed = (before >= a.config.stable_frequency) != (after >= b.config.stable_frequency)
            if abs(after - before) < (_LISTED_GAP if crossed else 0.5):
                continue
            change = Change(
                context=b.contexts[m],
                feature=name,
                change="came" if after > before else "went",
                before=before,
                after=after,
                p_value=None,
                significant=False,
            )
            comparable = name in pair.names.common and pair.reliable(k, m)
            flipped = comparable and all(_flipped(pair, shares[0][r, i], after) for r in pair.around(k, m))
            found.append(Move(change, flipped))
    return sorted(found, key=lambda move: -abs(move.change.after - move.change.before))


def _flipped(pair: Pair, before: float, after: float) -> bool:
    """Resamples share their table's accidents, so only a total move over enough of them counts."""
    # Under other settings, a feature can come or go for no reason that lies in the data.
    if pair.changed_settings or not (pair.a if before > after else pair.b).may_be_nonlinear:
        return False
    first, second = (
        (share * len(one.Z) + 1) / (len(one.Z) + 2) for share, one in ((before, pair.a), (after, pair.b))
    )
    return abs(after - before) + 1e-9 >= _TOTAL and abs(second - first) >= _TOTAL_WHEN_SHRUNK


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


def judged(
    pair: Pair, found: list[Move], alarms: list[Alarm], p_values: dict[tuple[str, str], float]
) -> list[Change]:
    """A move is significant where an alarm names its feature and its context. `p_values` are by those two."""
    reliable = {pair.b.contexts[m] for k, m in pair.matched if pair.reliable(k, m)}
    named = {
        (alarm.feature, context) for alarm in alarms for context in alarm.contexts if context in reliable
    }
    changes = [
        one.replace(
            significant=(one.feature, one.context) in named, p_value=p_values.get((one.feature, one.context))
        )
        for one, _ in found
    ]
    return sorted(changes, key=lambda change: not change.significant)
