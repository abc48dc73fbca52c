"""Charts of the discoveries' effects: the forest plot, the curves, and the effects by context."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cstg.discovery.records import OVERALL, Curve, Effect
from cstg.messages.phrases import level
from cstg.report import story
from cstg.report.charts import Axis, Facet, Panels, Point, Range, Ranges
from cstg.report.effect_text import classes, comparison, leading_effect, measure_name, with_interval
from cstg.report.text import short
from cstg.results.audit import Audit
from cstg.results.summary import ListedDiscovery, Summary

_MOST_DISCOVERIES = 60
_MOST_CURVES = 12
_MOST_COMPARISONS = 6  # of one feature, drawn by context
_MOST_ROWS = 8  # more contexts than this, along one column, are drawn as a line


@dataclass(frozen=True)
class Tree:
    """One discovery in the forest plot."""

    discovery: ListedDiscovery
    row: story.DiscoveryRow
    marks: Sequence[Range]


@dataclass(frozen=True)
class Forest:
    """`rule` is the place of no effect."""

    axis: Axis
    rule: float
    trees: Sequence[Tree]


def effects_of(summary: Summary, feature: str) -> list[Effect]:
    effects = summary.inference.effects if summary.inference else ()
    return [effect for effect in effects if effect.feature == feature]


def curves_of(summary: Summary, feature: str) -> list[Curve]:
    curves = summary.inference.curves if summary.inference else ()
    return [curve for curve in curves if curve.feature == feature]


def forest(summary: Summary) -> Forest | None:
    """The discoveries on one axis, on which a numeric feature moves by one standard deviation."""
    if not summary.discoveries or not summary.inference:
        return None
    trees = []
    for discovery, row in zip(summary.discoveries[:_MOST_DISCOVERIES], story.rows(summary), strict=False):
        marks = [_standardised(effect) for effect in leading_effect(summary, discovery)[1]]
        trees.append(Tree(discovery, row, marks))
    measured: list[Effect | Curve] = [*summary.inference.effects, *summary.inference.curves]
    measure = measure_name(measured[0]) if measured else "difference"
    ends = [end for tree in trees for mark in tree.marks for end in mark.ends or ()]
    what = f"difference in {short(summary.data.target)}" if measure == "difference" else measure
    axis = _axis(f"{what}, per standard deviation or between the values named", ends, measure)
    return Forest(axis, float(axis.log), trees)


def forest_plot(result: Audit) -> Ranges | None:
    if (plot := forest(result.summary)) is None:
        return None
    rows = []
    for tree in plot.trees:
        name, evidence = tree.row.features, f"q {tree.row.q}, selected in {tree.row.stability}"
        if not tree.marks:
            rows.append(Range(name, None, None, f"{tree.row.effect}; {evidence}"))
        for mark in tree.marks:
            rows.append(Range(name, mark.value, mark.ends, f"{mark.text}; {evidence}"))
    return Ranges(story.heading(result.summary), plot.axis, rows, plot.rule)


def curves(result: Audit) -> Panels | None:
    """The overall curve of each discovery that has one."""
    inference = result.summary.inference
    overall = [one for one in inference.curves if one.context == OVERALL] if inference else []
    if not inference or not overall:
        return None
    panels = [_curve_panel(one, ", ".join([one.feature, *classes(one)]), [one]) for one in overall]
    return Panels(f"Curved effects, with {level(inference.alpha)} pointwise bands", panels[:_MOST_CURVES])


def shapes(summary: Summary, feature: str) -> list[Panels | Ranges]:
    """The pictures of one discovered feature's effect: overall, and then by context."""
    charts: list[Panels | Ranges] = []
    interval, name = f"{level(summary.stability.alpha)} interval", short(feature, 60)
    found = curves_of(summary, feature)
    overall = [curve for curve in found if curve.context == OVERALL]
    for chosen, scope in (overall, ""), ([one for one in found if one not in overall], " by context"):
        if chosen:
            panels = [_curve_panel(one, _curve_title(one), chosen) for one in chosen[:48]]
            against = f"against {name}={chosen[0].reference:.4g}"
            charts.append(Panels(f"The effect of {name}{scope}, {against} (pointwise {interval})", panels))
    comparisons: dict[str, list[Effect]] = {}
    for effect in effects_of(summary, feature):
        comparisons.setdefault(comparison(effect), []).append(effect)
    several = len(comparisons) > 1
    if several:
        shared = [one for own in comparisons.values() for one in own if one.context == OVERALL]
        charts += [_ranges(f"The effect of {name} ({interval})", shared, comparison)] if shared else []
    on_average = {words: own for words, own in comparisons.items() if own[0].partner is None}
    for words, own in list((on_average or comparisons).items())[:_MOST_COMPARISONS]:
        title = f"The effect of {name}, {short(words, 120)} ({interval})"
        if (
            len(own) > _MOST_ROWS + 1
            and len(summary.data.context) == len(summary.data.continuous_context) == 1
        ):
            charts.append(_along_the_context(summary, title, own))
        elif len(own) > 1 or not several:
            charts.append(_ranges(title, own, lambda effect: effect.context))
    return charts


def _standardised(effect: Effect) -> Range:
    """An effect for one standard deviation, so that features in different units can share an axis."""
    values = [effect.estimate, effect.low, effect.high]
    if effect.per_sd is not None and effect.measure == "difference" and effect.estimate:
        values = [value * effect.per_sd / effect.estimate for value in values]
    elif effect.per_sd is not None and effect.measure != "difference" and effect.estimate != 1:
        spread = math.log(effect.per_sd) / math.log(effect.estimate)
        values = [math.exp(min(max(spread * math.log(value), -700), 700)) for value in values]
    where = "" if effect.context == OVERALL else f", at {effect.context}"
    text = f"{with_interval(effect)} {comparison(effect)}{where}"
    return Range(effect.feature, values[0], values[1:], text)


def _axis(label: str, ends: Sequence[float], measure: str) -> Axis:
    """It always shows the place of no effect."""
    return Axis.over(label, [0, *ends]) if measure == "difference" else Axis.of_ratios(label, ends)


def _ranges(title: str, effects: Sequence[Effect], label: Callable[[Effect], str]) -> Ranges:
    rows = []
    for effect in effects:
        text = with_interval(effect)
        rows.append(
            Range(label(effect), effect.estimate, (effect.low, effect.high), text, not effect.claimed)
        )
    measure = measure_name(effects[0])
    axis = _axis(measure, [end for effect in effects for end in (effect.low, effect.high)], measure)
    return Ranges(title, axis, rows, float(axis.log))


def _along_the_context(summary: Summary, title: str, effects: Sequence[Effect]) -> Panels:
    [column] = summary.data.context
    place = {context.label: context.values[column] for context in summary.contexts}
    points = []
    for one in effects:
        if one.context != OVERALL:
            note = f"{one.context}: {with_interval(one)}"
            points.append(Point(place[one.context], one.estimate, (one.low, one.high), note, not one.claimed))
    points.sort(key=lambda point: point.x)
    measure = measure_name(effects[0])
    y = _axis(measure, [end for point in points for end in point.band or ()], measure)
    overall = [f"overall {with_interval(one)}" for one in effects if one.context == OVERALL]
    panel = Facet("".join(overall), Axis.over(column, list(place.values())), y, [points], float(y.log))
    return Panels(title, [panel])


def _curve_title(curve: Curve) -> str:
    return ", ".join([curve.context] * (curve.context != OVERALL) + classes(curve))


def _curve_panel(curve: Curve, title: str, beside: Sequence[Curve]) -> Facet:
    """`curve` on axes that would also hold those `beside` it."""
    measure = measure_name(curve)
    x = Axis.over(curve.feature, [value for one in beside for value in (*one.x, one.reference)], margin=0.02)
    y = _axis(measure, [end for one in beside for end in (*one.low, *one.high)], measure)
    values = zip(curve.x, curve.estimate, curve.low, curve.high, strict=True)
    points = [Point(at, estimate, (low, high)) for at, estimate, low, high in values]
    none = float(y.log)
    if curve.reference not in curve.x:
        points.append(Point(curve.reference, none, (none, none)))
    return Facet(title, x, y, [sorted(points, key=lambda point: point.x)], none, dots=False)
