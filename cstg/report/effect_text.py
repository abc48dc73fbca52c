"""Effects in words, and the few that stand for a discovery."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cstg.discovery.records import OVERALL, QUARTILES, Curve, Direction, Effect
from cstg.report.text import amount, short, some

if TYPE_CHECKING:
    from cstg.results.summary import ListedDiscovery, Summary

_MOST_QUOTED = 3
_BOUNDLESS = 1e6  # a ratio this large only says that the outcomes are separated


def figures(effect: Effect, values: Sequence[float] | None = None) -> list[str]:
    """The estimate and its interval, or other `values`. A ratio near 1 gets the digits that tell it from 1."""
    own = effect.estimate, effect.low, effect.high
    values = own if values is None else values
    if effect.measure == "difference":
        return [amount(value, 3) for value in values]
    if 0 < (reach := max(abs(value - 1) for value in own)) < 0.1:
        return [f"{value:.{min(2 - math.floor(math.log10(reach)), 12)}f}" for value in values]
    return [
        ">1,000,000" if value > _BOUNDLESS else "<0.000001" if value < 1 / _BOUNDLESS else amount(value, 3)
        for value in values
    ]


def with_interval(effect: Effect) -> str:
    return "{} ({} to {})".format(*figures(effect))


def p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def measure_name(effect: Effect | Curve) -> str:
    return effect.measure.replace("_", " ")


def comparison(effect: Effect | Direction) -> str:
    """What is compared with what, such as "per doubling" or "flat against up, at age=60"."""
    return ", ".join([_step(effect), *_partner(effect), *classes(effect)])


def _step(effect: Effect | Direction) -> str:
    if effect.level is not None:
        return f"{short(effect.level)} against {short(effect.reference_level)}"
    if effect.at is None or effect.reference_value is None:
        return f"per {effect.per or 'unit'}"
    return values_compared(effect.at, effect.reference_value) + " (quartiles)" * (effect.per == QUARTILES)


def values_compared(at: float, reference: float) -> str:
    """With the digits that tell the two apart."""
    digits = 3 + max(0, math.floor(math.log10(max(abs(at), abs(reference)) / abs(at - reference))))
    return " against ".join(f"{float(f'{value:.{digits}g}'):.12g}" for value in (at, reference))


def _partner(effect: Effect | Direction) -> list[str]:
    if isinstance(effect, Direction):
        return ["up or down"] * effect.either_way
    return [f"at {short(effect.partner)}={short(effect.partner_at)}"] if effect.partner else []


def classes(effect: Effect | Curve | Direction) -> list[str]:
    if effect.target_class is None:
        return []
    return [f"odds of {short(effect.target_class)} against {short(effect.reference_class)}"]


def effects_text(effects: Sequence[Effect]) -> str:
    """Such as "odds ratio 4.1 (1.4 to 8.7) per unit". What is the same for all `effects` is said once."""
    details = []
    for one in effects:
        step = _step(one) if one.level is None and one.at is None else f"for {_step(one)}"
        where = [f"at {short(one.context)}"] * (one.context != OVERALL)
        details.append([step, *classes(one), *_partner(one), *where])
    parts = []
    for place, (one, words) in enumerate(zip(effects, details, strict=True)):
        new = [word for word in words if not place or not all(word in other for other in details)]
        parts.append(f"{with_interval(one)} {', '.join(new)}".strip())
    measure = "" if effects[0].measure == "difference" else measure_name(effects[0]) + " "
    return measure + "; ".join(parts)


def leading_effect(summary: "Summary", discovery: "ListedDiscovery") -> tuple[str, Sequence[Effect]]:
    """The few effects that are fair to a discovery: the words, and what they quote.

    They are pooled over the contexts, unless the effect is shown to differ between those.
    """
    assert summary.inference is not None
    name = discovery.features[0]
    own = [one for one in summary.inference.effects if one.feature == name]
    is_curve = any(curve.feature == name for curve in summary.inference.curves)
    overall = _telling([one for one in own if one.context == OVERALL], discovery)
    local = [one for one in own if one.context != OVERALL and one.claimed]
    kind, quoted = "a curve: " * is_curve, overall
    if local and discovery.differs:
        clearest = _telling(local, discovery)[0]
        alike = [one for one in local if comparison(one) == comparison(clearest)]
        ends = sorted(alike, key=lambda one: one.estimate)
        kind, quoted = ("differs: ", [ends[0], ends[-1]]) if ends[1:] else (kind, ends)
    elif (
        local
        and not any(map(_excludes_no_effect, overall))
        and len(discovery.contexts) < len(summary.contexts)
    ):
        quoted = [*overall[:1], *_telling(local, discovery)[:1]]
    if not quoted:
        return "a curve" if is_curve else f"depends on {some(discovery.partners, 3)}" * bool(
            discovery.partners
        ), ()
    return f"{short(name)}: " * (len(discovery.features) > 1) + kind + effects_text(quoted), quoted


def _telling(effects: Sequence[Effect], discovery: "ListedDiscovery") -> list[Effect]:
    """The clearest of one feature's effects, with those that a reader needs beside it."""
    with_partner, alone = [one for one in effects if one.partner], [one for one in effects if not one.partner]
    effects = with_partner if with_partner and (discovery.shape == "interaction" or not alone) else alone
    ranked = sorted(effects, key=lambda one: (not one.claimed, -_signal_to_noise(one)))
    if not ranked:
        return []
    first = ranked[0]
    if first.partner:
        same = {"feature", "context", "level", "partner", "target_class"}
        return [one for one in effects if one.model_dump(include=same) == first.model_dump(include=same)]
    turns = [
        one
        for one in effects
        if one.at is not None and not one.per and one.target_class == first.target_class
    ]
    if len(turns) == 2 and first.context == OVERALL:
        return turns
    return [first, *(one for one in ranked[1:_MOST_QUOTED] if one.claimed)]


def _excludes_no_effect(effect: Effect) -> bool:
    return not effect.low <= (effect.measure != "difference") <= effect.high


def _signal_to_noise(effect: Effect) -> float:
    size = effect.estimate if effect.measure == "difference" else math.log(max(effect.estimate, 1e-300))
    return abs(size) / (effect.standard_error or math.inf)
