"""Charts of an audit's stability, and of the tuning behind it."""

from collections.abc import Sequence

from cstg.messages.phrases import level
from cstg.report.charts import COLOURS, ZONES, Axis, Facet, Panels, Point, Range, Ranges
from cstg.report.text import context_names, measured, score, span
from cstg.reproducibility.records import GuardedEstimate
from cstg.results.audit import Audit
from cstg.results.summary import Summary
from cstg.selection.records import TuningTrial


def _on_the_scale(summary: Summary, title: str, rows: Sequence[Range]) -> Ranges:
    low = min([0, *(row.ends[0] for row in rows if row.ends)])
    axis = Axis("stability", low - 0.02, 1.02, [(at, f"{at:g}") for at in (0, 0.4, 0.75, 1)])
    return Ranges(title, axis, rows, summary.criteria.min_stability, ZONES)


def intervals(summary: Summary) -> Ranges:
    stability = summary.stability
    kinds = {"guarded": "interval", "conformal": "conformal", "asymptotic": "asymptotic"}
    rows = [
        Range(
            name,
            stability.estimate,
            getattr(stability, key),
            span(getattr(stability, key)),
            key != "interval",
        )
        for name, key in kinds.items()
    ]
    return _on_the_scale(summary, f"Stability, with {level(stability.alpha)} intervals", rows)


def stability(result: Audit) -> Ranges:
    summary = result.summary
    if len(summary.contexts) == 1:
        return intervals(summary)
    parts: list[tuple[str, GuardedEstimate, bool]] = [("overall", summary.stability, True)]
    parts += [
        (name, one.stability, one.reliable)
        for name, one in zip(context_names(summary), summary.contexts, strict=True)
    ]
    rows = [Range(name, one.estimate, one.interval, measured(one), not sure) for name, one, sure in parts]
    return _on_the_scale(
        summary, f"Stability by context, with {level(summary.stability.alpha)} intervals", rows
    )


def _kind(trial: TuningTrial) -> str:
    if trial.hidden is None:
        return "penalised regression"
    shape = f"hidden layers {trial.hidden}" if trial.hidden else "linear"
    name = f"{shape}, {trial.steps:,} steps" + (", contexts pooled" if trial.pooled else "")
    return name + ", shortlist" * bool(trial.shortlist)


def path(result: Audit) -> Panels | None:
    trials = sorted(result.summary.tuning.path, key=lambda trial: trial.penalty)
    if not trials:
        return None
    chosen_first = sorted(trials, key=lambda trial: not trial.chosen)
    kinds = list(dict.fromkeys(map(_kind, chosen_first)))[: len(COLOURS)]
    x = Axis.over("penalty λ", [trial.penalty for trial in trials], log=trials[0].penalty > 0)

    def point(trial: TuningTrial, key: str) -> Point:
        note = f"λ = {trial.penalty:g}: {score(getattr(trial, key))}"
        return Point(trial.penalty, getattr(trial, key), note=note, chosen=trial.chosen)

    def panel(key: str, title: str, *reach: float) -> Facet:
        known = [trial for trial in trials if getattr(trial, key) is not None]
        lines = [[point(trial, key) for trial in known if _kind(trial) == name] for name in kinds]
        return Facet(title, x, Axis.over(key, [0, *reach, *(getattr(trial, key) for trial in known)]), lines)

    panels = [
        panel("skill", "Cross-validated skill"),
        panel("features", "Features selected", 1),
        panel("stability", "Stability between folds", 1),
    ]
    return Panels("The penalty's path", panels, kinds if len(kinds) > 1 else ())


def accumulation(result: Audit) -> Panels | None:
    points = [
        Point(
            one.resamples,
            one.estimate,
            one.interval,
            f"{one.resamples} resamples: {measured(one)}",
        )
        for one in result.summary.accumulation
        if one.estimate is not None
    ]
    if not points:
        return None
    x = Axis.over("resamples", [0, max(5, points[-1].x)], margin=0.03)
    y = Axis.over("stability", [0, 1, *(point.band[0] for point in points if point.band)])
    panel = Facet("", x, y, [points], result.summary.criteria.min_stability)
    return Panels("The interval as resamples accumulate", [panel])
