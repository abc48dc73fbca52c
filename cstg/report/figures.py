"""Charts as matplotlib figures. Nothing here touches pyplot or rcParams."""

import io
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from cstg.errors import InputError
from cstg.report.charts import (
    COLOURS,
    DASHES,
    MUTED,
    Axis,
    Chart,
    Facet,
    Grid,
    Panels,
    Ranges,
    Strips,
    fill,
    ink,
)
from cstg.report.feature_charts import gate_map
from cstg.report.fonts import Fonts
from cstg.report.pictures import KINDS
from cstg.results.audit import Audit

_LETTER = 0.075  # inches


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure as text until pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def plot(result: Audit, kind: str) -> Figure:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"There is no plot called {kind!r}. Choose one of: {', '.join(KINDS)}.")
    picture, lack = KINDS[kind]
    if (chart := picture(result)) is None:
        raise InputError(f'This audit has no "{kind}" plot: {lack}. Try "frequency".')
    return _draw(chart)


def heatmap_png(result: Audit) -> bytes:
    return _draw(gate_map(result))._repr_png_()


def _draw(chart: Chart) -> _Figure:
    figure, letter = _Figure(layout="constrained"), Fonts()
    match chart:
        case Grid():
            size = _grid(figure.add_subplot(), chart, letter)
        case Ranges():
            size = _ranges(figure.add_subplot(), chart, letter)
        case Strips():
            size = _strips(figure.add_subplot(), chart, letter)
        case Panels():
            size = _panels(figure, chart, letter)
    title = figure.suptitle(letter(chart.title, 120), fontsize=11)
    figure.set_size_inches(max(size[0], 0.5 + 1.2 * _room([title.get_text()])), size[1])
    for axes in figure.axes:
        axes.tick_params(labelsize=9)
    for text in figure.findobj(Text):
        text.set(fontfamily=letter.families, parse_math=False, usetex=False)
    return figure


def _room(labels: list[str]) -> float:
    """Inches enough for the longest label. Letters from U+2E80 on are about twice as wide."""
    return _LETTER * max(len(label) + sum(ord(one) >= 0x2E80 for one in label) for label in labels)


def _rows(axes: Axes, names: list[str]) -> float:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    return _room(names)


def _columns(axes: Axes, names: list[str], width: float) -> float:
    """Label columns of `width` inches, and return the height that the labels take."""
    parts = [name.split(", ") for name in names]
    if _room([part for name in parts for part in name]) <= width:
        axes.set_xticks(range(len(names)), [",\n".join(name) for name in parts])
        return 0.2 * max(map(len, parts))
    axes.set_xticks(range(len(names)), names, rotation=90)
    return _room(names)


def _grid(axes: Axes, grid: Grid, letter: Fonts) -> tuple[float, float]:
    axes.imshow([[to_rgb(fill(c.shade, c.unsigned)) for c in row] for row in grid.cells], aspect="auto")
    for (i, k), cell in np.ndenumerate(np.array(grid.cells, object)):
        colour = ink(cell.shade, cell.unsigned)
        axes.text(k, i, cell.text, ha="center", va="center", size=8, color=colour, in_layout=False)
        if cell.stable:
            axes.add_artist(
                Rectangle((k - 0.46, i - 0.43), 0.92, 0.86, fill=False, edgecolor="black", in_layout=False)
            )
    width = max(0.15 + _room([c.text for row in grid.cells for c in row]), min(1.4, 6 / len(grid.columns)))
    left = _rows(axes, [letter(name) for name in grid.rows])
    below = _columns(axes, [letter(name) for name in grid.columns], width)
    legend = "boxed: stable" + (
        "    †: too few rows" if any(one.endswith("†") for one in grid.columns) else ""
    )
    axes.set_xlabel(legend, size=8)
    return left + width * len(grid.columns) + 0.6, below + 0.26 * len(grid.rows) + 1.0


def _along(axes: Axes, axis: Axis, letter: Fonts, upright: bool = False) -> None:
    side = "y" if upright else "x"
    axes.set(**{f"{side}scale": "log" if axis.log else "linear"})
    line = axes.yaxis if upright else axes.xaxis
    line.set_ticks([at for at, _ in axis.ticks], [text for _, text in axis.ticks])
    line.minorticks_off()
    axes.set(
        **{f"{side}lim": (axis.low, axis.high), f"{side}label": letter(axis.label, 36 if upright else 90)}
    )


def _ranges(axes: Axes, chart: Ranges, letter: Fonts) -> tuple[float, float]:
    for place, (name, low, high) in enumerate(chart.zones):
        axes.axvspan(low, high, color=fill(0.02 + 0.1 * place), lw=0)
        axes.text(
            (low + high) / 2,
            1.01,
            name,
            ha="center",
            va="bottom",
            size=8,
            transform=axes.get_xaxis_transform(),
        )
    for i, row in enumerate(chart.rows):
        colour = MUTED if row.doubtful else COLOURS[0]
        if row.value is not None:
            axes.plot(row.ends or (row.value, row.value), (i, i), color=colour, lw=2.5)
            axes.plot(row.value, i, "o", color=colour, markerfacecolor="white" if row.doubtful else colour)
        axes.text(1.02, i, letter(row.text, 120), va="center", size=8, transform=axes.get_yaxis_transform())
    if chart.rule is not None:
        axes.axvline(chart.rule, color="black", lw=0.8, ls="--")
    _along(axes, chart.axis, letter)
    right = _room([letter(row.text, 120) for row in chart.rows])
    return _rows(axes, [letter(row.label) for row in chart.rows]) + 5 + right, 0.26 * len(chart.rows) + 1.3


def _strips(axes: Axes, chart: Strips, letter: Fonts) -> tuple[float, float]:
    count = len(chart.contexts)
    image = np.hstack(list(chart.selected))
    extent = -0.5, count - 0.5, len(image) - 0.5, -0.5
    shades = ListedColormap([fill(0), COLOURS[0]])
    axes.imshow(image, shades, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    for k in range(1, count):
        axes.axvline(k - 0.5, color="black", lw=0.8)
    width = max(0.6, 7 / count)
    left = _rows(axes, [letter(name) for name in chart.features])
    below = _columns(axes, [letter(name) for name in chart.contexts], width)
    return left + width * count + 0.5, below + 0.22 * len(image) + 0.9


def _panels(figure: Figure, chart: Panels, letter: Fonts) -> tuple[float, float]:
    across = min(3, len(chart.panels))
    down = -(-len(chart.panels) // across)
    for place, panel in enumerate(chart.panels):
        _panel(figure.add_subplot(down, across, place + 1), panel, letter)
    width = max(6.0, 3.4 * across)
    if chart.shades:
        shades = ScalarMappable(cmap=ListedColormap([fill(at) for at in np.linspace(0, 1, 64)]))
        ticks = figure.colorbar(shades, ax=figure.axes, label=chart.shades, shrink=0.6).ax
        ticks.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
    if chart.legend:
        keys = [Line2D([], [], color=COLOURS[i], dashes=DASHES[i]) for i in range(len(chart.legend))]
        names = [letter(name, 60) for name in chart.legend]
        columns = max(1, int(width / (_room(names) + 0.8)))
        figure.legend(keys, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)
    return width, 2.5 * down + 0.9


def _panel(axes: Axes, panel: Facet, letter: Fonts) -> None:
    for line, colour, dashes in zip(panel.lines, cycle(COLOURS), cycle(DASHES)):
        x, y = [point.x for point in line], [point.y for point in line]
        if line and line[0].shade is not None:
            edges = [MUTED if point.doubtful else "black" for point in line]
            axes.scatter(x, y, 150, [fill(point.shade) for point in line], edgecolors=edges, linewidths=0.6)
            continue
        if line and line[0].band:
            axes.fill_between(
                x, *np.transpose([point.band for point in line]), color=colour, alpha=0.15, lw=0
            )
        axes.plot(x, y, color=colour, dashes=dashes)
        if panel.dots:
            faces = ["white" if point.doubtful else colour for point in line]
            axes.scatter(x, y, 14, faces, edgecolors=colour, zorder=3)
        for point in (point for point in line if point.label):
            label, place, offset = letter(point.label, 24), (point.x, point.y), (0, 0.75 * point.rise)
            axes.annotate(label, place, offset, textcoords="offset points", ha="center", size=8, color=colour)
        for point in (point for point in line if point.chosen):
            axes.scatter(point.x, point.y, 140, "none", edgecolors="black", zorder=4)
    if panel.rule is not None:
        axes.axhline(panel.rule, color="black", lw=0.8, ls="--")
    _along(axes, panel.x, letter)
    _along(axes, panel.y, letter, upright=True)
    axes.set_title(letter(panel.title), size=10)
