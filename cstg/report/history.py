"""The page of a series of audits, oldest first."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from cstg.report.answer import answer
from cstg.report.charts import Axis, Cell, Facet, Grid, Panels, Point
from cstg.report.comparison import KINDS, subject, where
from cstg.report.feature_charts import MOST_FEATURES
from cstg.report.markup import fill_in
from cstg.report.text import measured, percent, score
from cstg.reproducibility.records import ContextSummary
from cstg.results.summary import Summary

Summaries = Sequence[Summary]

_MOST_ROWS = 300  # of a table
_MOST_AUDITS = 40  # in the pictures


class Episode(NamedTuple):
    """One change, which raised an alarm in each audit from number `first` to `last`."""

    feature: str | None
    kind: str
    where: str
    message: str
    first: int
    last: int
    started: str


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

    def panel(title: str, label: str, points: list[Point], rule: float) -> Facet:
        y = Axis.over(label, [0, 1, *(point.band[0] for point in points if point.band)])
        return Facet(title, x, y, [points], rule)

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
    return Grid(title, shown, _columns(summaries, first), cells)


def _columns(summaries: Summaries, first: int) -> list[str]:
    return [f"{number}: {started(one)[:10]}".rstrip(": ") for number, one in enumerate(summaries, first)]


def changes_in(summary: Summary, number: int) -> list[Episode]:
    """The alarms of one audit. Where none were recorded, the features that came and went stand for them."""
    drift, everywhere = summary.drift, [context.label for context in summary.contexts]
    if drift is None:
        return []
    found: dict[tuple[str | None, str], tuple[list[str], str]] = {}
    for alarm in drift.alarms or []:
        found[alarm.feature, alarm.kind] = alarm.contexts, alarm.message
    for change in drift.changes if drift.alarms is None else []:
        if change.significant:
            shares = f"Selected in {change.before:.0%} of resamples before, {change.after:.0%} now."
            found.setdefault((change.feature, change.change), ([], shares))[0].append(change.context)
    return [
        Episode(feature, KINDS[kind], where(contexts, everywhere), message, number, number, started(summary))
        for (feature, kind), (contexts, message) in found.items()
    ]


def episodes(summaries: Summaries) -> list[Episode]:
    """Every change in the series, the latest first. The same alarm in a run of audits is one change."""
    found: list[Episode] = []
    latest: dict[tuple[str | None, str], int] = {}
    for number, summary in enumerate(summaries, 1):
        for change in changes_in(summary, number):
            place = latest.get((change.feature, change.kind))
            if place is not None and found[place].last == number - 1:
                found[place] = found[place]._replace(last=number)
            else:
                latest[change.feature, change.kind] = len(found)
                found.append(change)
    return sorted(found, key=lambda one: -one.last)


def effect_history(summaries: Summaries, first: int) -> Grid:
    """Each watched feature's effect, from the comparisons. Those that ever had an alarm come first."""
    effects: list[dict[str, float]] = [{} for _ in summaries]
    for place, summary in enumerate(summaries):
        if summary.drift is None:
            continue
        for one in summary.drift.effects or []:
            effects[place][one.feature] = one.after
            if place == 1 and summaries[0].drift is None:
                effects[0][one.feature] = one.before
    kinds = [{one.feature: one.kind for one in changes_in(summary, 0)} for summary in summaries]
    alarmed = [name for own in kinds[::-1] for name in own if name]
    names = list(dict.fromkeys(alarmed + [name for own in effects[::-1] for name in own]))
    names = names[:MOST_FEATURES] if any(effects) else []

    def cell(effect: float | None, kind: str | None) -> Cell:
        size = "" if effect is None else f"{effect:+z.2f}".replace("-", "−")
        return Cell(kind or size or "·", effect, stable=bool(kind), note=size)

    cells = [
        [cell(own.get(name), kind.get(name)) for own, kind in zip(effects, kinds, strict=True)]
        for name in names
    ]
    return Grid("Effect in SDs of the target", names, _columns(summaries, first), cells)


def _signature_moved(summary: Summary) -> bool:
    change = summary.drift and summary.drift.signature
    return bool(change and (change.entered or change.left))


def render_history(summaries: Sequence[Summary], stopped: str | None = None) -> str:
    """`summaries` are oldest first. `stopped` says why the delivery after them was not audited."""
    recent = summaries[-_MOST_AUDITS:]
    first = len(summaries) - len(recent) + 1
    audits = [
        {"number": number, "started": started(one), "summary": one}
        | {
            "changes": [
                f"{subject(change.feature, change.kind)}, {change.kind}" for change in changes_in(one, number)
            ]
        }
        for number, one in enumerate(summaries, 1)
    ]
    if not audits:
        return fill_in("history.html", audits=audits, stopped=stopped)
    labels = [one.label for one in recent[-1].contexts if one.reliable]
    most = max(3, min(MOST_FEATURES, _MOST_ROWS // max(len(labels), 1)))
    return fill_in(
        "history.html",
        audits=audits[::-1],
        turnover=[audit for audit, one in zip(audits, summaries, strict=True) if _signature_moved(one)][::-1],
        stopped=stopped,
        subject=subject,
        answer=answer(recent[-1]),
        trend=trend(recent, first),
        episodes=episodes(summaries),
        effects=effect_history(recent, first),
        features=feature_history(recent, first),
        by_context={one: feature_history(recent, first, one, most) for one in labels if len(labels) > 1},
        most=_MOST_ROWS,
    )
