"""What a comparison without an alarm could have seen, and so whether "no drift" is an answer."""

import numpy as np

from cstg.drift.pair import Pair
from cstg.messages.phrases import first_few
from cstg.results.comparison import EffectChange

POWER = 0.8
_NEARLY = 0.75  # of the largest effect, from which a feature is a main one
_SINGLE_TEST = 2.33  # standard errors, for a one-sided 1%


def main_features(pair: Pair, effects: list[EffectChange]) -> list[str]:
    """The earlier audit's first feature, and those of its others whose effect is about the largest."""
    sizes = {one.feature: abs(one.before) for one in effects if one.feature in pair.found_earlier}
    large = [name for name, size in sizes.items() if size >= _NEARLY * max(sizes.values())]
    return list(dict.fromkeys(pair.found_earlier[:1] + large))


def unchecked(pair: Pair, effects: list[EffectChange]) -> list[str]:
    """The main features that may have been shuffled without an alarm, and any other whose effect seems gone.

    Power is reckoned from an effect that was picked for being large, and is flattered by that. So the effect
    must also show in the new rows, which that of a shuffled feature does only one time in twenty.
    """
    checked = {one.feature for one in effects if _is_checked(one)}
    faded = [one.feature for one in effects if one.feature in pair.found_earlier and _has_faded(one)]
    return list(dict.fromkeys([name for name in main_features(pair, effects) if name not in checked] + faded))


def notes(pair: Pair, effects: list[EffectChange]) -> list[str]:
    """The size of change that would have shown in the first feature, and the features in which none might."""
    if not pair.watched:
        return ["Neither audit found a feature, so there was no effect to test."]
    by_name, lines = {one.feature: one for one in effects}, []
    for name in [name for name in main_features(pair, effects) if name in by_name][:1]:
        share = by_name[name].detectable
        size = f"{share:.0%} of" if share <= 1 else f"{share:.1f} times"
        lines.append(f"A change of {size} the effect of {name} would have been seen four times in five.")
    seen = [name for name in pair.found_earlier if name in by_name and _is_checked(by_name[name])]
    if seen:
        lines.append(f"A shuffle would have been seen in {first_few(seen, 8)}.")
    if unseen := [name for name in pair.found_earlier if name not in seen]:
        lines.append(f"A shuffle could have gone unseen in {first_few(unseen, 8)}.")
    return lines


def _has_faded(effect: EffectChange) -> bool:
    """Whether the new rows lack the effect, and differ by more than a single test would put down to chance."""
    fall = np.sign(effect.before) * (effect.before - effect.after)
    return not effect.replicated and bool(
        fall > _SINGLE_TEST * np.hypot(effect.before_error, effect.after_error)
    )


def _is_checked(effect: EffectChange) -> bool:
    return (effect.power or 0) >= POWER and bool(effect.replicated)
