"""Charts of which features an audit selected, where, and to what effect."""

from collections.abc import Sequence

import numpy as np

from cstg.report.charts import COLOURS, Axis, Cell, Facet, Grid, Panels, Point, Range, Ranges, Strips
from cstg.report.text import amount, context_names, percent, score, short, some
from cstg.reproducibility.records import ModelEffect
from cstg.results.audit import Audit

MOST_FEATURES = 30
_MOST_RESAMPLES = 200
_FEW = 15
_MOST_STRIPS = 600
_MOST_PANELS = 9
_GATE_BAND = 0.25, 0.75  # gates are near 0 or 1, so a wider band would fill the plot


def leading(result: Audit, most: int = MOST_FEATURES) -> list[int]:
    """The features worth drawing: the discovered and the stable ones, then those selected most."""
    found, place = result.summary.features, {name: j for j, name in enumerate(result.features)}
    # A long list of features that are stable everywhere must not crowd out those that vary.
    everywhere = found.everywhere[: max(most // 2, most - len(found.somewhere))]
    discovered = [one.features[0] for one in result.summary.discoveries or ()][: most // 2]
    listed = [place[name] for name in [*discovered, *everywhere, *found.somewhere, *found.unstable]]
    frequency = result.Z.mean(0)
    rest = np.lexsort((-frequency.mean(0), -frequency.max(0)))[: 2 * most].tolist()
    order = list(dict.fromkeys(listed + rest))[:most]
    # In a narrow table it is worth seeing what was never selected. In a wide one those rows are arbitrary.
    return (
        order
        if len(place) <= _FEW
        else [j for j in order if j in listed or frequency[:, j].any()] or order[:_FEW]
    )


def _share_grid(result: Audit, title: str, values: np.ndarray, as_percent: bool) -> Grid:
    """`values` is (K, d)."""
    shown, names = leading(result), result.features
    stable = [set(one.selected) for one in result.summary.contexts]
    cells = [
        [
            Cell(percent(value)[:-1] if as_percent else score(value), value, names[j] in stable[k])
            for k, value in enumerate(values[:, j].tolist())
        ]
        for j in shown
    ]
    title += f" ({len(shown)} of {len(names):,} features)" if len(shown) < len(names) else ""
    return Grid(title, [names[j] for j in shown], context_names(result.summary), cells)


def share_cells(result: Audit, features: Sequence[int]) -> list[Cell]:
    """For each context, how often any of `features` was selected."""
    shares, often = result.Z[:, :, features].any(2).mean(0).tolist(), result.config.stable_frequency
    pairs = zip(shares, result.summary.contexts, strict=True)
    return [Cell(percent(share)[:-1], share, context.reliable and share >= often) for share, context in pairs]


def frequency_map(result: Audit) -> Grid:
    """Features that take turns, or are discovered as one, also get a row together, above the first of them."""
    summary = result.summary
    grid = _share_grid(result, "Selected in % of resamples", result.Z.mean(0), True)
    groups = [one.features for one in summary.discoveries or () if len(one.features) > 1]
    groups += [tuple(one.features) for one in summary.interchangeable or ()]
    waiting = list({frozenset(group): group for group in groups}.values())
    rows, cells = [], []
    for name, own in zip(grid.rows, grid.cells, strict=True):
        for group in [group for group in waiting if name in group]:
            waiting.remove(group)
            rows.append(some(group, 3, " or "))
            cells.append(share_cells(result, [result.features.index(member) for member in group]))
        rows.append(name)
        cells.append(list(own))
    return Grid(grid.title, rows, grid.columns, cells)


def gate_map(result: Audit) -> Grid:
    if not result.config.gated:
        return frequency_map(result)
    return _share_grid(result, "Mean gate", result.selection.gates.mean(0), False)


def frequency(result: Audit) -> Grid | Ranges:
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


def profile(result: Audit) -> Panels | None:
    """The gates along one continuous context, or on the map of two."""
    summary, contexts = result.summary, result.summary.contexts
    smooth = summary.data.continuous_context
    if len(smooth) not in (1, 2) or len(contexts) < 2:
        return None
    smooth.sort(key=lambda name: name.lower().startswith("lat"))  # north is up
    cells: dict[str, list[int]] = {}
    for k in sorted(range(len(contexts)), key=lambda k: contexts[k].values[smooth[0]]):
        levels = [f"{name}={value}" for name, value in contexts[k].values.items() if name not in smooth]
        cells.setdefault(", ".join(levels), []).append(k)
    is_map, gated = len(smooth) == 2, result.config.gated
    largest = sorted(cells, key=lambda label: -sum(contexts[k].rows for k in cells[label]))
    kept = sorted(largest[: 3 if is_map else len(COLOURS)])
    what = "mean gate" if gated else "share of resamples"
    axes = [
        Axis.over(name, [one.values[name] for one in contexts], margin=0.1 if is_map else 0.06)
        for name in smooth
    ]

    def point(k: int, j: int) -> Point:
        gates, context = result.selection.gates[:, k, j], contexts[k]
        mean, place = float(gates.mean()), [context.values[name] for name in smooth]
        note, doubtful = f"{context.label}: {score(mean)}", not context.reliable
        if is_map:
            return Point(place[0], place[1], None, note, doubtful, shade=mean)
        return Point(
            place[0], mean, np.quantile(gates, _GATE_BAND).tolist() if gated else None, note, doubtful
        )

    # What varies over the contexts is what this picture is for.
    found, names = summary.features, result.features
    varying = {*found.somewhere, *(one.feature for one in found.context_dependent)}
    noticed = {*found.everywhere, *found.somewhere, *found.unstable}
    shown = sorted(leading(result), key=lambda j: names[j] not in varying)
    shown = [j for j in shown if names[j] in noticed] or shown[:3]
    title = f"{what.capitalize()} by {' and '.join(map(short, smooth))}"
    title += f" (the {len(kept)} largest of {len(cells)} groups)" if len(kept) < len(cells) else ""
    if is_map:
        maps = [
            Facet(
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
        Facet(
            names[j],
            axes[0],
            Axis.over(what, [0, 1]),
            [[point(k, j) for k in cells[label]] for label in kept],
            rule,
        )
        for j in shown[:_MOST_PANELS]
    ]
    return Panels(title, panels, kept if any(kept) else ())


def effect_text(effect: ModelEffect) -> str:
    return ("+" if effect.direction and effect.size > 0 else "") + amount(effect.size)


def effects(result: Audit) -> Grid | Ranges | None:
    summary, names = result.summary, result.features
    found = [one.effects if one.reliable else {} for one in summary.contexts]
    # A sign belongs to one level of a two-level feature, so its row is named for that level.
    labels = {}
    for j in leading(result):
        if any(names[j] in one for one in found):
            columns = result.selection.columns_of(j)
            labels[names[j]] = summary.encoded_columns[columns[0]] if len(columns) == 1 else names[j]
    if not labels:
        return None
    title = f"Change in {short(summary.data.outcome.quantity, 100)} per standard deviation"
    stable = [set(one.selected) for one in summary.contexts]
    if len(found) == 1:
        rows = []
        for name, label in labels.items():
            one = found[0][name]
            text = effect_text(one) + ("" if one.direction else " (size only)")
            rows.append(Range(label, one.size, one.range, text, name not in stable[0]))
        ends = [end for name in labels for end in found[0][name].range]
        return Ranges(title, Axis.over("effect", [0, *ends]), rows, 0)
    largest = max(abs(one[name].size) for one in found for name in labels if name in one) or 1
    # Thousands, or thousandths, go in the title, which keeps the cells narrow.
    unit = 1.0 if 0.01 <= largest < 1000 else 1000.0 ** np.floor(np.log10(largest) / 3)
    title += "" if unit == 1 else f", in units of {amount(unit, 1)}"

    def cell(name: str, k: int) -> Cell:
        if (one := found[k].get(name)) is None:
            return Cell()
        note = " to ".join(map(amount, one.range))
        if one.direction == "mixed":
            return Cell("±", None, name in stable[k], note=note)
        text = effect_text(one.replace(size=one.size / unit))
        return Cell(text, one.size / largest, name in stable[k], not one.direction, note)

    cells = [[cell(name, k) for k in range(len(found))] for name in labels]
    return Grid(title, list(labels.values()), context_names(summary), cells)


def selections(result: Audit) -> Strips:
    shown = leading(result, max(3, min(MOST_FEATURES, _MOST_STRIPS // len(result.contexts))))
    names, selected = result.features, result.Z[:_MOST_RESAMPLES, :, shown].transpose(1, 2, 0)
    title = "Selections, resample by resample"
    title += f" (the first {_MOST_RESAMPLES})" if len(result.Z) > _MOST_RESAMPLES else ""
    return Strips(title, [names[j] for j in shown], context_names(result.summary), selected)
