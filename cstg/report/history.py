"""The page of a series of audits, oldest first."""

from collections.abc import Sequence
from datetime import UTC, datetime

from cstg.report.answer import answer, standing
from cstg.report.charts import Axis, Cell, Grid, Panel, Panels, Point
from cstg.report.feature_charts import MOST_FEATURES
from cstg.report.markup import fill_in
from cstg.report.text import measured, percent, score
from cstg.results.stability import ContextSummary
from cstg.results.summary import Summary

Summaries = Sequence[Summary]

_MOST_ROWS = 300  # of a table
_MOST_AUDITS = 40  # in the pictures


def started(summary: Summary) -> str:
    """When the audit began, or nothing for one that was never stored."""
    moment = summary.run.started
    return f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else ""


def trend(summaries: Summaries, first: int) -> Panels:
    """Audits are spaced evenly, since a series can have two in a minute and then none for a month."""
    numbers = range(first, first + len(summaries))
    step = -(-len(numbers) // 8)
    days = [started(one)[:10] for one in (summaries[0], summaries[-1])]
    name = f"audit, {' to '.join(dict.fromkeys(days))}" if all(days) else "audit"
    x = Axis(name, first - 0.5, numbers[-1] + 0.5, [(n, str(n)) for n in numbers[::-step]])
    stability, skill = [], []
    for number, summary in zip(numbers, summaries, strict=True):
        own, prediction, when = summary.stability, summary.prediction, started(summary)
        marks = summary.verdict != "pass", bool(summary.drift and summary.drift.drifted)
        if own.estimate is not None:
            stability.append(Point(number, own.estimate, own.interval, f"{when} {measured(own)}", *marks))
        if (value := prediction.skill) is not None:
            skill.append(Point(number, value, prediction.skill_interval, f"{when} {score(value)}", *marks))

    def panel(title: str, label: str, points: list[Point], rule: float) -> Panel:
        y = Axis.over(label, [0, 1, *(point.band[0] for point in points if point.band)])
        return Panel(title, x, y, [points], rule)

    minimum = summaries[-1].criteria.min_stability
    panels = panel("Stability", "stability", stability, minimum), panel("Held-out skill", "skill", skill, 0)
    return Panels("Over time", panels)


def feature_history(
    summaries: Summaries, first: int, label: str | None = None, most: int = MOST_FEATURES
) -> Grid:
    """Each feature's frequency in the context `label`, or else its highest in a context with enough rows."""
    runs = [
        [one for one in summary.contexts if one.reliable and label in (None, one.label)]
        for summary in summaries
    ]
    stable = [{name for one in contexts for name in one.selected} for contexts in runs]
    names = {
        name: None for contexts in runs[::-1] for one in contexts for name in [*one.selected, *one.effects]
    }

    def share(name: str, contexts: list[ContextSummary]) -> float | None:
        return max((one.frequency[name] for one in contexts if name in one.frequency), default=None)

    def rank(name: str) -> tuple[bool, bool, int]:
        times = sum(name in one for one in stable)
        return not times, name not in stable[-1], -times

    shown, cells = sorted(names, key=rank)[:most], []
    for name in shown:
        shares = [share(name, contexts) for contexts in runs]
        cells.append(
            [
                Cell("·") if one is None else Cell(percent(one)[:-1], one, name in own)
                for one, own in zip(shares, stable, strict=True)
            ]
        )
    title = "Selected in % of resamples" + (
        f" ({most} of {len(names):,} features)" if len(names) > most else ""
    )
    columns = [f"{first + i}: {started(one)[:10]}".rstrip(": ") for i, one in enumerate(summaries)]
    return Grid(title, shown, columns, cells)


def render_history(summaries: Sequence[Summary]) -> str:
    """`summaries` are oldest first."""
    recent = summaries[-_MOST_AUDITS:]
    first = len(summaries) - len(recent) + 1
    audits = [
        {"number": number, "started": started(one), "standing": standing(one), "summary": one}
        for number, one in enumerate(summaries, 1)
    ]
    if not audits:
        return fill_in("history.html", audits=audits)
    labels = [one.label for one in recent[-1].contexts if one.reliable]
    most = max(3, min(MOST_FEATURES, _MOST_ROWS // max(len(labels), 1)))
    return fill_in(
        "history.html",
        audits=audits[::-1],
        answer=answer(recent[-1]),
        trend=trend(recent, first),
        features=feature_history(recent, first),
        by_context={one: feature_history(recent, first, one, most) for one in labels if len(labels) > 1},
        most=_MOST_ROWS,
    )
