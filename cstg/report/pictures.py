"""The pictures of one audit. Each is None where the audit has nothing to show in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cstg.report.charts import ZONES, Axis, Cell, Grid, Panel, Panels, Point, Range, Ranges, Strips
from cstg.report.text import amount, level, measured, percent, score, short, span
from cstg.result import AuditResult

MOST_FEATURES = 30
MOST_RESAMPLES = 200
_MOST_STRIPS = 600
_MOST_PANELS = 9
_MOST_LINES = 6
_GATE_BAND = 0.1, 0.9


def leading(result: AuditResult, most: int = MOST_FEATURES) -> list[int]:
    """The features worth drawing: the stable ones, then the others that were selected most."""
    found, place = result.summary["features"], {name: j for j, name in enumerate(result.features)}
    listed = [place[name] for name in [*found["everywhere"], *found["somewhere"], *found["unstable"]][:most]]
    frequency = result.Z.mean(0)
    rest = np.lexsort((-frequency.mean(0), -frequency.max(0)))[: 2 * most].tolist()
    order = list(dict.fromkeys(listed + rest))[:most]
    # In a narrow table it is worth seeing what was never selected. In a wide one those rows are arbitrary.
    return order if len(place) <= most else [j for j in order if frequency[:, j].any()] or order[:10]


def context_names(summary: dict[str, Any]) -> list[str]:
    if not summary["data"]["context"]:
        return ["all rows"]
    return [one["label"] + ("" if one["reliable"] else " †") for one in summary["contexts"]]


def _share_grid(result: AuditResult, title: str, values: np.ndarray, as_percent: bool) -> Grid:
    """`values` is (K, d)."""
    shown, names = leading(result), result.features
    stable = [set(one["selected"]) for one in result.summary["contexts"]]
    cells = [
        [
            Cell(percent(value)[:-1] if as_percent else score(value), value, names[j] in stable[k])
            for k, value in enumerate(values[:, j].tolist())
        ]
        for j in shown
    ]
    title += f" ({len(shown)} of {len(names):,} features)" if len(shown) < len(names) else ""
    return Grid(title, [names[j] for j in shown], context_names(result.summary), cells)


def frequency_map(result: AuditResult) -> Grid:
    return _share_grid(result, "Selected in % of resamples", result.Z.mean(0), True)


def gate_map(result: AuditResult) -> Grid:
    if result.config.selector is not None:
        return frequency_map(result)
    return _share_grid(result, "Mean gate", result.selection.gates.mean(0), False)


def frequency(result: AuditResult) -> Grid | Ranges:
    grid = frequency_map(result)
    if len(grid.columns) > 1:
        return grid
    rows = [
        Range(name, 100 * cell.shade, (0, 100 * cell.shade), f"{cell.text}%", not cell.stable)
        for name, (cell,) in zip(grid.rows, grid.cells, strict=True)
        if cell.shade is not None
    ]
    axis = Axis.over("% of resamples", [0, 100], margin=0.01)
    return Ranges(grid.title, axis, rows, 100 * result.config.stable_frequency)


def profile(result: AuditResult) -> Panels | None:
    """The gates along one continuous context, or on the map of two."""
    summary, contexts = result.summary, result.summary["contexts"]
    smooth = [name for name, kind in summary["data"]["context_kinds"].items() if kind == "numeric"]
    if len(smooth) not in (1, 2) or len(contexts) < 2:
        return None
    smooth.sort(key=lambda name: name.lower().startswith("lat"))  # north is up
    cells: dict[str, list[int]] = {}
    for k in sorted(range(len(contexts)), key=lambda k: contexts[k]["values"][smooth[0]]):
        levels = [f"{name}={value}" for name, value in contexts[k]["values"].items() if name not in smooth]
        cells.setdefault(", ".join(levels), []).append(k)
    is_map, gated = len(smooth) == 2, result.config.selector is None
    largest = sorted(cells, key=lambda label: -sum(contexts[k]["rows"] for k in cells[label]))
    kept = sorted(largest[: 3 if is_map else _MOST_LINES])
    what = "mean gate" if gated else "share of resamples"
    axes = [
        Axis.over(name, [one["values"][name] for one in contexts], margin=0.1 if is_map else 0.06)
        for name in smooth
    ]

    def point(k: int, j: int) -> Point:
        gates, context = result.selection.gates[:, k, j], contexts[k]
        mean, place = float(gates.mean()), [context["values"][name] for name in smooth]
        note, doubtful = f"{context['label']}: {score(mean)}", not context["reliable"]
        if is_map:
            return Point(place[0], place[1], None, note, doubtful, shade=mean)
        return Point(
            place[0], mean, np.quantile(gates, _GATE_BAND).tolist() if gated else None, note, doubtful
        )

    # What varies over the contexts is what this picture is for.
    varying = {
        *summary["features"]["somewhere"],
        *(one["feature"] for one in summary["features"]["context_dependent"]),
    }
    names = result.features
    shown = sorted(leading(result), key=lambda j: names[j] not in varying)
    shown = [j for j in shown if result.Z[:, :, j].any()] or shown
    title = f"{what.capitalize()} by {' and '.join(map(short, smooth))}"
    title += f" (the {len(kept)} largest of {len(cells)} groups)" if len(kept) < len(cells) else ""
    if is_map:
        maps = [
            Panel(
                f"{names[j]}, {label}" if label else names[j],
                axes[0],
                axes[1],
                [[point(k, j) for k in cells[label]]],
            )
            for j in shown[: _MOST_PANELS // len(kept)]
            for label in kept
        ]
        return Panels(title, maps, shades=what)
    rule = result.config.threshold if gated else result.config.stable_frequency
    panels = [
        Panel(
            names[j],
            axes[0],
            Axis.over(what, [0, 1]),
            [[point(k, j) for k in cells[label]] for label in kept],
            rule,
        )
        for j in shown[:_MOST_PANELS]
    ]
    return Panels(title, panels, kept if any(kept) else ())


def effect_text(effect: dict[str, Any]) -> str:
    return ("+" if effect["direction"] and effect["size"] > 0 else "") + amount(effect["size"])


def effects(result: AuditResult) -> Grid | Ranges | None:
    summary, data = result.summary, result.summary["data"]
    found = [one["effects"] if one["reliable"] else {} for one in summary["contexts"]]
    names = [
        name
        for name in np.array(result.features, object)[leading(result)]
        if any(name in one for one in found)
    ]
    if not names:
        return None
    outcome = short(data["target"])
    if data["classes"]:
        outcome = (
            f"the probability of {outcome}={short(data['positive'])}"
            if data["positive"]
            else "class probability"
        )
    title = f"Change in {outcome} per standard deviation"
    stable = [set(one["selected"]) for one in summary["contexts"]]
    if len(found) == 1:
        rows = []
        for name in names:
            one = found[0][name]
            text = effect_text(one) + ("" if one["direction"] else " (size only)")
            rows.append(Range(name, one["size"], one["range"], text, name not in stable[0]))
        return Ranges(
            title, Axis.over("effect", [0, *(end for row in rows for end in row.ends or ())]), rows, 0
        )
    largest = max(abs(one[name]["size"]) for one in found for name in names if name in one) or 1

    def cell(name: str, k: int) -> Cell:
        if (one := found[k].get(name)) is None:
            return Cell()
        note = " to ".join(map(amount, one["range"]))
        if one["direction"] == "mixed":
            return Cell("±", None, name in stable[k], note=note)
        return Cell(effect_text(one), one["size"] / largest, name in stable[k], not one["direction"], note)

    cells = [[cell(name, k) for k in range(len(found))] for name in names]
    return Grid(title, names, context_names(summary), cells)


def selections(result: AuditResult) -> Strips:
    shown, names = (
        leading(result, max(3, min(MOST_FEATURES, _MOST_STRIPS // len(result.contexts)))),
        result.features,
    )
    title = "Selections, resample by resample"
    title += f" (the first {MOST_RESAMPLES})" if len(result.Z) > MOST_RESAMPLES else ""
    return Strips(
        title,
        [names[j] for j in shown],
        context_names(result.summary),
        result.Z[:MOST_RESAMPLES, :, shown].transpose(1, 2, 0),
    )


def _on_the_scale(summary: dict[str, Any], title: str, rows: Sequence[Range]) -> Ranges:
    low = min([0, *(row.ends[0] for row in rows if row.ends)])
    axis = Axis("stability", low - 0.02, 1.02, [(at, f"{at:g}") for at in (0, 0.4, 0.75, 1)])
    return Ranges(title, axis, rows, summary["criteria"]["min_stability"], ZONES)


def intervals(summary: dict[str, Any]) -> Ranges:
    stability = summary["stability"]
    kinds = {"guarded": "interval", "conformal": "conformal", "asymptotic": "asymptotic"}
    rows = [
        Range(name, stability["estimate"], stability[key], span(stability[key]), key != "interval")
        for name, key in kinds.items()
    ]
    return _on_the_scale(summary, f"Stability, with {level(stability['alpha'])} intervals", rows)


def stability(result: AuditResult) -> Ranges:
    summary = result.summary
    if len(summary["contexts"]) == 1:
        return intervals(summary)
    parts = [("overall", summary["stability"], True)]
    parts += [
        (name, one["stability"], one["reliable"])
        for name, one in zip(context_names(summary), summary["contexts"], strict=True)
    ]
    rows = [
        Range(name, one["estimate"], one["interval"], measured(one), not sure) for name, one, sure in parts
    ]
    return _on_the_scale(
        summary, f"Stability by context, with {level(summary['stability']['alpha'])} intervals", rows
    )


def path(result: AuditResult) -> Panels | None:
    trials = sorted(result.summary["tuning"]["path"], key=lambda trial: trial["penalty"])
    if not trials:
        return None
    recipes: dict[str, list[dict[str, Any]]] = {}
    for trial in trials:
        name = "lasso"
        if trial["hidden"] is not None:
            shape = f"network {trial['hidden']}" if trial["hidden"] else "linear"
            name = f"{shape}, {trial['steps']:,} steps"
        recipes.setdefault(name, []).append(trial)
    names = sorted(recipes)[:_MOST_LINES]
    x = Axis.over("penalty λ", [trial["penalty"] for trial in trials], log=trials[0]["penalty"] > 0)
    panels = []
    for key, title in (
        ("skill", "Cross-validated skill"),
        ("features", "Features selected"),
        ("stability", "Stability"),
    ):
        lines = [
            [
                Point(
                    one["penalty"],
                    one[key],
                    note=f"λ = {one['penalty']:g}: {score(one[key])}",
                    chosen=one["chosen"],
                )
                for one in recipes[name]
                if one[key] is not None
            ]
            for name in names
        ]
        y = Axis.over(key, [0, key == "stability", *(point.y for line in lines for point in line)])
        panels.append(Panel(title, x, y, lines))
    return Panels("The penalty's path", panels, names if len(names) > 1 else ())


def accumulation(result: AuditResult) -> Panels | None:
    points = [
        Point(
            one["resamples"],
            one["estimate"],
            one["interval"],
            f"{one['resamples']} resamples: {measured(one)}",
        )
        for one in result.summary["accumulation"]
        if one["estimate"] is not None
    ]
    if not points:
        return None
    x = Axis.over("resamples", [0, max(5, points[-1].x)], margin=0.03)
    y = Axis.over("stability", [0, 1, *(point.band[0] for point in points if point.band)])
    panel = Panel("", x, y, [points], result.summary["criteria"]["min_stability"])
    return Panels("The interval as resamples accumulate", [panel])
