"""Which effects changed, how and where, under one error rate."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cstg.drift.change import EffectPair, confined_to
from cstg.drift.contrasts import Component, Contrasts
from cstg.drift.pair import Pair
from cstg.messages.phrases import first_few
from cstg.results.comparison import Alarm, AlarmKind, EffectChange

# The shares of alpha. The columns take 0.15 and the skill 0.1.
_ADJUSTED, _ALONE, _BY_CONTEXT = 0.3, 0.25, 0.2
_FOR_ALL = 0.4  # the part of each that all features share alike
_ONE_SIDED = 1.645  # standard errors, for 5%
_WORDING: dict[AlarmKind, str] = {
    "lost": "has lost its effect",
    "reversed": "has reversed its effect",
    "weaker": "has a weaker effect",
    "stronger": "has a stronger effect",
    "new": "has gained an effect",
    "shape": "has an effect of another shape",
}


class EffectTests(NamedTuple):
    """`slight` names the features whose change is real, but under `min_change`.

    `p_values` are by feature and later context.
    """

    alarms: list[Alarm]
    changes: list[EffectChange]
    slight: list[str]
    strength: dict[str, float]
    p_values: dict[tuple[str, str], float]


@dataclass(frozen=True, eq=False)
class _Test:
    """One contrast of a feature, and the `level` at which it is significant."""

    component: Component
    contrast: EffectPair
    level: float

    @property
    def significant(self) -> bool:
        return self.contrast.p_value < self.level


@dataclass(frozen=True, eq=False)
class _Feature:
    """What there is to test of one feature, and at which levels."""

    adjusted: list[Component]
    alone: list[Component]
    levels: tuple[float, float, float]

    def whole_tests(self) -> list[_Test]:
        return [_Test(one, one.whole, self.levels[0] / len(self.adjusted)) for one in self.adjusted]

    def alone_tests(self) -> list[_Test]:
        return [_Test(one, one.whole, self.levels[1] / len(self.alone)) for one in self.alone]

    def context_tests(self) -> list[_Test]:
        cells = [(one, sides) for one in self.adjusted for sides in one.contexts.values()]
        return [
            _Test(one, _least_changed(sides), self.levels[2] / len(cells))
            for one, sides in cells
            if _beyond(sides)
        ]

    def significant(self) -> list[_Test]:
        """A slope in the feature alone also moves with its companions, so the adjusted effect must agree."""
        tests = self.whole_tests() + self.context_tests()
        if not self.adjusted or any(_moved(one.whole) for one in self.adjusted):
            tests += self.alone_tests()
        return [test for test in tests if test.significant]

    @property
    def chi_square(self) -> float:
        """How clearly this feature, and not a companion, is the one that changed."""
        families = self.whole_tests() + self.context_tests(), self.alone_tests()
        return sum(max((test.contrast.chi_square for test in tests), default=0) for tests in families)


def effect_alarms(contrasts: Contrasts, broken: Collection[str]) -> EffectTests:
    """Test the watched features, but for the `broken` ones, whose columns have an alarm already.

    The clearest change is named first. A change in one feature moves the effects of those that go with it, so
    each further one must also show when the named features are no longer held fixed.
    """
    pair = contrasts.pair
    names = [name for name in pair.watched if name in pair.names.common and name not in broken]
    adjusted = {name: contrasts.adjusted(name, names) + contrasts.products(name) for name in names}
    alone = {name: contrasts.alone(name) for name in names}
    strengths = (
        {name: _strongest([one.whole for one in adjusted[name]]) for name in names},
        {name: _strongest([one.whole for one in alone[name]]) for name in names},
        {
            name: _strongest([one for component in adjusted[name] for one in _all_of(component)])
            for name in names
        },
    )
    shares = [_shares(strength, len(pair.names.common)) for strength in strengths]
    features = {}
    for name in names:
        levels = pair.alpha * np.array([_ADJUSTED, _ALONE, _BY_CONTEXT]) * [share[name] for share in shares]
        features[name] = _Feature(adjusted[name], alone[name], tuple(levels))

    alarms: dict[str, Alarm] = {}
    slight = []
    for name in sorted(names, key=lambda name: -features[name].chi_square):
        feature = features[name]
        tests = feature.significant()
        if tests and (alarms or broken):
            held = [other for other in names if other not in alarms]
            again = replace(feature, adjusted=contrasts.adjusted(name, held) + contrasts.products(name))
            tests = tests if _stands(feature, again) else []
        if large := [test for test in tests if test.contrast.size >= pair.min_change]:
            alarms[name] = _alarm(pair, name, feature, large)
        elif tests:
            slight.append(name)
    changes = [_effect_change(pair, name, one) for name, one in features.items() if one.adjusted or one.alone]
    changes.sort(key=lambda one: -max(abs(one.before), abs(one.after)))
    strength = {name: max(one[name] for one in strengths) for name in names}
    return EffectTests(list(alarms.values()), changes, slight, strength, _p_values(pair, adjusted))


def _p_values(pair: Pair, adjusted: Mapping[str, list[Component]]) -> dict[tuple[str, str], float]:
    """For an equal effect of each feature in each context that could be tested, corrected for its components."""
    p_values: dict[tuple[str, str], float] = {}
    for name, components in adjusted.items():
        for one in components:
            for m, sides in (one.contexts if len(pair.b.contexts) > 1 else {0: [one.whole]}).items():
                key = name, pair.b.contexts[m]
                p_values[key] = min(p_values.get(key, 1), _least_changed(sides).p_value * len(components))
    return p_values


def _all_of(component: Component) -> list[EffectPair]:
    return [component.whole, *(sides[0] for sides in component.contexts.values())]


def _strongest(contrasts: list[EffectPair]) -> float:
    return max((one.strength for one in contrasts), default=0.0)


def _least_changed(sides: list[EffectPair]) -> EffectPair:
    return min(sides, key=lambda one: one.chi_square)


def _beyond(sides: list[EffectPair]) -> bool:
    """Whether a change exceeds the differences among the earlier contexts, by which a moved point can err."""
    steps = [np.linalg.norm(one.before - other.before) for one in sides for other in sides]
    return len(sides) == 1 or bool(_least_changed(sides).size > max(steps))


def _shares(strength: Mapping[str, float], features: int) -> dict[str, float]:
    """Share out an error rate, in a way that the winner's curse cannot bias.

    A feature is watched for having looked strong in one table, which makes it look weaker in the other. Much
    of the rate therefore goes by the strength in both pooled, which says nothing of their difference, and the
    rest to all `features` alike, watched or not.
    """
    clear = {name: value * (value > 2 * np.log(features)) for name, value in strength.items()}
    total = sum(clear.values())
    if not total:
        return dict.fromkeys(clear, 1 / features)
    return {name: _FOR_ALL / features + (1 - _FOR_ALL) * value / total for name, value in clear.items()}


def _moved(contrast: EffectPair) -> bool:
    """Whether an effect may well have changed by a good part of itself."""
    line = contrast.along(contrast.before)
    return (
        abs(line.after - line.before).item() > line.before.item() / 3 or line.before.item() < 2 * line.error
    )


def _stands(feature: _Feature, again: _Feature) -> bool:
    """Whether an adjusted effect changed, both with and without the features that are named already."""
    for one in (feature, again):
        tests = one.whole_tests() + one.context_tests()
        nominal = any(test.contrast.p_value < 0.01 / len(one.adjusted) for test in one.whole_tests())
        if not nominal and not any(test.significant for test in tests):
            return False
    return bool(again.significant())


def _alarm(pair: Pair, name: str, feature: _Feature, tests: list[_Test]) -> Alarm:
    """Word the clearest of the significant `tests`."""
    best = min(tests, key=lambda test: (test.contrast.p_value / test.level, -test.contrast.chi_square))
    contrast, component = best.contrast, best.component
    is_alone = any(component is one for one in feature.alone)
    if is_alone and feature.adjusted:
        component = max(feature.adjusted, key=lambda one: one.whole.chi_square)
    leading = component.whole if is_alone else contrast
    contexts, where = pair.b.contexts, " in the whole table" * (len(pair.b.contexts) > 1)
    if inside := _confined(component, leading.after - leading.before, pair.min_change):
        contexts = [pair.b.contexts[m] for m in inside]
        where = f" in {first_few(contexts, 4, between='; ')}"
        contrast, is_alone = (
            max((_least_changed(component.contexts[m]) for m in inside), key=lambda one: one.chi_square),
            False,
        )
    kind = _kind(contrast)
    data = pair.b.summary.data
    target = data.target + (f"={data.classes[component.output]}" if data.outcome.outputs > 1 else "")
    subject = f"{name}, together with {component.partner}," if component.partner else name
    before, after = _ends(contrast)
    sign = "+" if len(contrast.before) == 1 else ""
    size = f"by {contrast.size:.2f}" if kind == "shape" else f"from {before:{sign}z.2f} to {after:{sign}z.2f}"
    message = f"{subject} {_WORDING[kind]}{where}: {size} SD of {target}{', taken alone' * is_alone}."
    return Alarm(feature=name, kind=kind, contexts=contexts, message=message)


def _confined(component: Component, direction: np.ndarray, least: float) -> list[int]:
    """The later contexts to which a change along `direction` is confined; none if it may be in all."""
    lines = [_least_changed(sides).along(direction) for sides in component.contexts.values()]
    changes = np.array([(line.after - line.before).item() for line in lines])
    inside = confined_to(changes, np.array([line.error for line in lines]), least)
    return [] if inside is None else [list(component.contexts)[place] for place in inside]


def _direction(contrast: EffectPair) -> np.ndarray:
    """Up, for a slope. For a curve or categories, the earlier effect's shape, unless there was hardly any."""
    if len(contrast.before) == 1:
        return np.ones(1)
    gained = np.linalg.norm(contrast.after) > 2.5 * np.linalg.norm(contrast.before)
    return contrast.after if gained and not contrast.along(contrast.before).after < 0 else contrast.before


def _ends(contrast: EffectPair) -> tuple[float, float]:
    line = contrast.along(_direction(contrast))
    return line.before.item(), line.after.item()


def _kind(contrast: EffectPair) -> AlarmKind:
    line = contrast.along(_direction(contrast))
    before, after = _ends(contrast)
    if _is_none(before, line.before_error, after) and abs(after) > abs(before):
        return "new"
    if _is_none(after, line.after_error, before):
        return "lost"
    if before * after < 0:
        return "reversed"
    if abs(after - before) < 0.7 * contrast.size:
        return "shape"
    return "weaker" if abs(after) < abs(before) else "stronger"


def _is_none(effect: float, error: float, other: float) -> bool:
    """Whether one table's effect is next to nothing, beside the `other` table's."""
    return abs(effect) < 0.2 * abs(other) or (abs(effect) < 2.5 * error and abs(effect) < 0.5 * abs(other))


def _effect_change(pair: Pair, name: str, feature: _Feature) -> EffectChange:
    """The feature's strongest component in the whole table, and what its most powerful test could have seen."""
    tests = feature.whole_tests() or feature.alone_tests()
    test = max(tests, key=lambda one: np.linalg.norm(one.contrast.before) + one.contrast.size)
    line = test.contrast.along(_direction(test.contrast))
    tests = feature.whole_tests() + feature.alone_tests() + feature.context_tests()
    # The loss of an effect under `min_change` would raise no alarm.
    large = [one for one in tests if np.linalg.norm(one.contrast.before) >= pair.min_change]
    best = max(large or tests, key=lambda one: one.contrast.power(one.level))
    replication, size = best.contrast.along(best.contrast.before), np.linalg.norm(best.contrast.before)
    return EffectChange(
        feature=name,
        before=line.before.item(),
        after=line.after.item(),
        before_error=line.before_error,
        after_error=line.after_error,
        detectable=min(max(best.contrast.detectable(best.level), pair.min_change) / (size + 1e-6), 1e6),
        power=best.contrast.power(best.level) if large else 0,
        replicated=replication.after.item() > _ONE_SIDED * replication.after_error,
    )
