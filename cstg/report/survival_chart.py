"""Kaplan-Meier curves by held-out predicted risk."""

from cstg.report.charts import Axis, Facet, Panels, Point
from cstg.report.text import short
from cstg.results.audit import Audit
from cstg.selection.records import RiskGroup


def kaplan_meier(result: Audit) -> Panels | None:
    """A line of steps for each group of rows, or None if the audit is not of survival."""
    survival = result.summary.survival
    if survival is None:
        return None
    times = Axis.over(short(result.summary.data.target), survival.times, margin=0.01)
    shares = Axis.over("share without the event", [0, 1], margin=0.02)
    lines = [_steps(survival.times, group) for group in survival.groups]
    legend = [f"{group.label} ({group.events:,} events in {group.rows:,})" for group in survival.groups]
    return Panels(
        "Kaplan–Meier curves by held-out risk", [Facet("", times, shares, lines, dots=False)], legend
    )


def _steps(times: list[float], group: RiskGroup) -> list[Point]:
    """Each value holds until the next time."""
    points = []
    for place, (value, low, high) in enumerate(zip(group.survival, group.low, group.high, strict=True)):
        ends = times[place : min(place + 2, len(group.survival))]
        points += [Point(time, value, (low, high)) for time in ends]
    return points
