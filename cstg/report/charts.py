"""What a picture shows, apart from how it is drawn: pages draw these in HTML, and notebooks in matplotlib."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's colours, each with its own dashes, so that colour is never the only cue.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#222222", "#e69f00")
DASHES = ((), (5, 2), (1, 2), (6, 2, 1, 2), (3, 3), (9, 2))
MUTED = "#8a929b"
ZONES = (("poor", 0.0, 0.4), ("intermediate", 0.4, 0.75), ("excellent", 0.75, 1.0))


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    @classmethod
    def over(cls, label: str, values: Sequence[float], log: bool = False, margin: float = 0.06) -> "Axis":
        seen = np.array(values, float)
        seen = seen[np.isfinite(seen)]
        low, high = (seen.min(), seen.max()) if len(seen) else (0.0, 1.0)
        if log:
            decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
            marks = np.outer(
                decades, [1] if high > 100 * low else [1, 3] if high > 10 * low else [1, 2, 5]
            ).ravel()
            low, high = low / 1.6, high * 1.6
        else:
            room = margin * (high - low) or 0.1 * abs(high) or 0.5
            low, high = low - room, high + room
            marks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
        ticks = [(float(at), f"{at:z.10g}".replace("-", "−")) for at in marks if low <= at <= high]
        return cls(label, float(low), float(high), ticks, log)

    @classmethod
    def of_ratios(cls, label: str, values: Sequence[float]) -> "Axis":
        """A logarithmic axis that shows 1, and stops at a million either way."""
        logs = np.log(np.clip([1.0, *values], 1e-6, 1e6))
        room = 0.06 * np.ptp(logs) or 0.5
        low, high = np.exp([logs.min() - room, logs.max() + room]).tolist()
        if high < 4 * low:
            ticks = cls.over(label, [low, high], margin=0).ticks
            return cls(label, low, high, ticks[:: 1 + (len(ticks) > 4 and high < 1.1 * low)], True)
        for steps, stride in ((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3):
            marks = [step * 10.0**power for power in range(-6, 7, stride) for step in steps]
            marks = [at for at in marks if low <= at <= high]
            if len(marks) <= 5:
                break
        return cls(label, low, high, [(at, f"{at:g}") for at in marks], True)

    def place(self, value: float) -> float:
        """How far along the axis `value` lies, in percent."""
        ends = [min(max(value, self.low), self.high), self.low, self.high]
        at, low, high = map(math.log, ends) if self.log else ends
        return round(float(100 * (at - low) / (high - low)), 2)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    band: Sequence[float] | None = None
    note: str = ""
    doubtful: bool = False
    chosen: bool = False
    shade: float | None = None  # on a map, where points are not joined
    label: str = ""  # written beside it
    rise: int = 0  # how many pixels above it the label's foot stands


@dataclass(frozen=True)
class Facet:
    title: str
    x: Axis
    y: Axis
    lines: Sequence[Sequence[Point]]
    rule: float | None = None
    dots: bool = True  # False for a smooth curve, whose points were not measured


@dataclass(frozen=True)
class Panels:
    """Small plots side by side. `legend` names each panel's lines, and `shades` the colour of a map."""

    title: str
    panels: Sequence[Facet]
    legend: Sequence[str] = ()
    shades: str = ""


@dataclass(frozen=True)
class Cell:
    """`shade` runs from 0 to 1, or from -1 where it has a sign."""

    text: str = ""
    shade: float | None = None
    stable: bool = False
    unsigned: bool = False
    note: str = ""


@dataclass(frozen=True)
class Grid:
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Range:
    label: str
    value: float | None
    ends: Sequence[float] | None
    text: str
    doubtful: bool = False


@dataclass(frozen=True)
class Ranges:
    title: str
    axis: Axis
    rows: Sequence[Range]
    rule: float | None = None
    zones: Sequence[tuple[str, float, float]] = ()


@dataclass(frozen=True)
class Strips:
    """`selected` is (contexts, features, resamples) bool."""

    title: str
    features: Sequence[str]
    contexts: Sequence[str]
    selected: np.ndarray


Chart = Panels | Grid | Ranges | Strips


@lru_cache(4096)
def fill(shade: float | None, unsigned: bool = False) -> str:
    if shade is None:
        return "#ffffff"
    name, darkest = ("Greys", 0.45) if unsigned else ("Oranges" if shade < 0 else "Blues", 0.9)
    return to_hex(colormaps[name](darkest * min(abs(shade), 1.0)))


@lru_cache(4096)
def ink(shade: float | None, unsigned: bool = False) -> str:
    """The colour of text on that `fill`."""
    luminance = np.power(to_rgb(fill(shade, unsigned)), 2.2) @ (0.2126, 0.7152, 0.0722)
    return "#000000" if luminance > 0.179 else "#ffffff"  # where the two have equal contrast
