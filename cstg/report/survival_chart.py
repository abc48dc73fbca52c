"""Kaplan-Meier curves, or the cumulative incidence where other events compete."""

from cstg.report.charts import Axis, Facet, Panels, Point
from cstg.report.text import short
from cstg.results.audit import Audit
from cstg.selection.records import RiskGroup, RiskGroups


def by_risk(result: Audit) -> Panels | None:
    """The curves by held-out predicted risk, or None if the audit is not of survival."""
    survival = result.summary.survival
    return curves_chart(survival, short(result.summary.data.target), "held-out risk") if survival else None


def curves_chart(curves: RiskGroups, time: str, grouping: str) -> Panels:
    """A line of steps for each group of rows."""
    rising = curves.estimator is not None
    lines = [_steps(curves.times, group, rising) for group in curves.groups]
    title, shares = "Kaplan–Meier curves", Axis.over("share without the event", [0, 1], margin=0.02)
    if rising:
        tops = [1 - low for group in curves.groups for low in group.low]
        title, shares = "Cumulative incidence", Axis.over("share with the event", [0, *tops], margin=0.02)
    times = Axis.over(time, curves.times, margin=0.01)
    legend = [f"{group.label} ({group.events:,} events in {group.rows:,})" for group in curves.groups]
    return Panels(f"{title} by {grouping}", [Facet("", times, shares, lines, dots=False)], legend)


def _steps(times: list[float], group: RiskGroup, rising: bool) -> list[Point]:
    """Each value holds until the next time."""
    points = []
    for place, (value, low, high) in enumerate(zip(group.survival, group.low, group.high, strict=True)):
        if rising:
            value, low, high = 1 - value, 1 - high, 1 - low
        ends = times[place : min(place + 2, len(group.survival))]
        points += [Point(time, value, (low, high)) for time in ends]
    return points
