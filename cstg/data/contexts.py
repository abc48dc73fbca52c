"""Reference contexts: the few places, fixed before resampling, at which selections are reported."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.encoders import MOST_CONTEXTS
from cstg.data.points import nearest, spread_points
from cstg.data.schema import CONTEXT_BOUND, OTHER, Encoder, side_by_side
from cstg.errors import InputError
from cstg.io.numerals import readings
from cstg.io.text import name_key, number_text, plain_number, tidy
from cstg.messages.findings import Finding
from cstg.messages.phrases import count, listing, quote

_ROWS_PER_POINT = 40
_FEWEST_ROWS = 10
_MOST_ALONG_A_LINE = 10


@dataclass(frozen=True)
class ReferenceContexts:
    """K contexts: z (K, q), rows (K,) and weights (K,); assignment (n,) is each row's nearest one."""

    labels: tuple[str, ...]
    values: tuple[dict[str, Any], ...]
    z: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    assignment: np.ndarray


def given_values(contexts: Sequence[Mapping[str, Any]], names: Sequence[str]) -> list[list[Any]]:
    """The user's reference contexts, each as its values in the order of the context columns `names`."""
    ordered = []
    for context in contexts:
        exact = {tidy(name): value for name, value in context.items()}
        loose = {name_key(name): value for name, value in context.items()}
        if len(context) != len(names) or any(name_key(name) not in loose for name in names):
            raise InputError(
                f"A reference context gives {listing(context) or 'no column'}, but it needs a value for each "
                f"context column and no other: {listing(names) or 'there is none, so add --context'}."
            )
        ordered.append([exact.get(name, loose[name_key(name)]) for name in names])
    return ordered


class _Space:
    """The rows' contexts. A place is a value for each column: a number, or a level's slot in its encoder."""

    def __init__(self, encoders: Sequence[Encoder], cells: Sequence[Cells]) -> None:
        self.encoders = encoders
        self.continuous = np.array([encoder.kind == "numeric" for encoder in encoders])
        columns = []
        cell = np.zeros(len(cells[0].absent), np.int64)  # A cell is one combination of levels.
        for encoder, column in zip(encoders, cells, strict=True):
            columns.append(encoder.slots(column) if isinstance(column, Levels) else column.values)
            if isinstance(column, Levels):
                cell = np.unique(cell * encoder.width + columns[-1], return_inverse=True)[1]
        self.places = np.column_stack(columns).astype(np.float64)
        _, first, self.cell, self.sizes = np.unique_all(cell)
        self.cell_levels = self.places[first][:, ~self.continuous]
        self.positions = self.encode(self.places, with_levels=False)

    def encode(self, places: np.ndarray, with_levels: bool = True) -> np.ndarray:
        """`places` as the model sees them, or only their continuous part."""
        blocks = []
        for encoder, column in zip(self.encoders, places.T, strict=True):
            if encoder.kind == "numeric":
                blocks.append(encoder.encode(Numbers(column), CONTEXT_BOUND))
            elif with_levels:
                blocks.append(np.eye(encoder.width, dtype=np.float32)[:, column.astype(int)])
        return side_by_side(blocks, len(places))

    def assign(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest place, levels before numbers, and whether the row has that place's levels."""
        differing = np.zeros((len(self.sizes), len(places)))
        for mine, theirs in zip(self.cell_levels.T, places[:, ~self.continuous].T, strict=True):
            differing += mine[:, None] != theirs
        assignment = nearest(
            self.positions, self.encode(places, with_levels=False), 1e6 * differing, self.cell
        )
        return assignment, differing[self.cell, assignment] == 0

    def values(self, place: np.ndarray) -> dict[str, Any]:
        """A place as the user knows it, by column name."""
        values: dict[str, Any] = {}
        for encoder, value in zip(self.encoders, place, strict=True):
            level = value if encoder.kind == "numeric" else (*encoder.levels, OTHER)[int(value)]
            is_number = encoder.kind == "numeric" or (encoder.numbered and level != OTHER)
            values[encoder.name] = plain_number(float(level)) if is_number else level
        return values


def reference_contexts(
    encoders: Sequence[Encoder], cells: Sequence[Cells], rows: int, given: list[list[Any]], extend: bool
) -> tuple[ReferenceContexts, list[Finding]]:
    """Fix the contexts at which selections are reported.

    Parameters
    ----------
    encoders, cells
        One of each for every context column.
    rows
        The number of rows in use.
    given
        The user's contexts, as `given_values` orders them. Without any, they are chosen from the rows.
    extend
        Add levels that `given` lacks, and skip those of its contexts that have no rows.

    Returns
    -------
    The contexts, and the findings.
    """
    if not encoders:
        z, everyone = np.zeros((1, 0), np.float32), np.zeros(rows, np.int64)
        return ReferenceContexts(("all",), ({},), z, np.array([rows]), np.ones(1), everyone), []
    space = _Space(encoders, cells)
    findings: list[Finding] = []
    places = _given_places(space, given, extend, findings) if given else _choose(space)
    assignment, alike = space.assign(places)
    counts = np.bincount(assignment[alike], minlength=len(places))
    if not counts.any():
        raise InputError("No row has the levels of any reference context. Choose combinations that occur.")
    if not given and not alike.all():
        message = (
            f"{count(int((~alike).sum()), 'row')} with a rarer combination of context levels have no reference "
            "context of their own. They are used in training. Name one in reference_contexts to report on it."
        )
        findings.append(Finding("contexts_not_covered", "warning" if alike.mean() < 0.8 else "info", message))
    values = tuple(space.values(place) for place in places)
    labels = [_label(value) for value in values]
    unique = [f"{label} ({k + 1})" if labels.count(label) > 1 else label for k, label in enumerate(labels)]
    z, weights = space.encode(places), counts / counts.sum()
    return ReferenceContexts(tuple(unique), values, z, counts, weights, assignment), findings


def _label(values: Mapping[str, Any]) -> str:
    """Such as "age=45, sex=female"."""
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _choose(space: _Space) -> np.ndarray:
    """Places in the commonest cells: one each, or several along the continuous columns."""
    cells = np.argsort(-space.sizes, kind="stable")[:MOST_CONTEXTS]
    if np.count_nonzero(~space.continuous) > 1:
        cells = cells[space.sizes[cells] >= min(_FEWEST_ROWS, np.median(space.sizes[cells]))]
    cells = np.sort(cells)
    rows = len(space.places)
    budget = int(min(MOST_CONTEXTS, max(2, rows / _ROWS_PER_POINT), max(2, math.sqrt(rows) / 2)))
    # A cell too small to be divided takes one place, and the others share the rest.
    large = max(1, int(np.count_nonzero(space.sizes[cells] >= 2 * _FEWEST_ROWS)))
    small = len(cells) - large
    each = max(1, (budget - small) // large)
    if 2 * large + small <= min(MOST_CONTEXTS, rows / (2 * _FEWEST_ROWS)):
        each = max(each, 2)
    shared = _along_a_line(space, each) if np.count_nonzero(space.continuous) == 1 else None
    found = []
    for cell in cells:
        members = np.flatnonzero(space.cell == cell)
        if not space.continuous.any():
            found.append(space.places[members[:1]])
        elif shared is not None:
            found.append(_within_cell(space, members, shared))
        else:
            points = spread_points(space.positions[members], each, _FEWEST_ROWS)
            found.append(space.places[members[points]])
    places = np.concatenate(found)
    for index in np.flatnonzero(space.continuous).tolist():
        places[:, index] = _readable(places[:, index], space.encoders[index].scale)
    places = np.unique(places, axis=0)
    # Levels vary slowest, so that one group's points are read together.
    places = places[np.lexsort((*places[:, space.continuous].T[::-1], *places[:, ~space.continuous].T[::-1]))]
    return places[np.unique(space.assign(places)[0])]


def _along_a_line(space: _Space, most: int) -> np.ndarray:
    """Values of the one continuous column, shared by all cells so that they can be compared."""
    values = space.places[:, space.continuous][:, 0]
    distinct = np.unique(values)
    if len(distinct) <= most:
        return distinct
    most = min(most, _MOST_ALONG_A_LINE)
    points = np.unique(np.quantile(values, (np.arange(most) + 0.5) / most, method="inverted_cdf"))
    rest = values[~np.isin(values, points)]
    if len(points) == 1 < most and len(rest):
        # One value fills most rows, as zero does in a dose. The others still deserve a point.
        points = np.union1d(points, np.quantile(rest, [0.5], method="inverted_cdf"))
    return points


def _within_cell(space: _Space, members: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Those of `points` near which this cell has rows. One that lies beside these rows moves among them."""
    column = int(np.flatnonzero(space.continuous)[0])
    values = space.places[members, column]
    while True:
        closest = np.searchsorted(points[1:] / 2 + points[:-1] / 2, values)
        counts = np.bincount(closest, minlength=len(points))
        if len(points) == 1 or counts.min() >= _FEWEST_ROWS:
            break
        points = np.delete(points, counts.argmin())
    places = np.repeat(space.places[members[:1]], len(points), axis=0)
    for index, point in enumerate(points):
        near = values[closest == index]
        has_close_row = np.abs(near - point).min() < space.encoders[column].scale / 4
        among = has_close_row and near.min() <= point <= near.max()
        places[index, column] = point if among else np.quantile(near, 0.5, method="inverted_cdf")
    return places


def _readable(values: np.ndarray, scale: float) -> np.ndarray:
    """Rounded to about a hundredth of the column's spread, or as finely as it takes to keep them apart."""
    start = max(0, 2 - round(math.log10(scale)))
    for digits in range(start, start + 10):
        rounded = np.array([round(float(value), digits) for value in values])
        if len(np.unique(rounded)) == len(np.unique(values)):
            return rounded
    return values


def _given_places(space: _Space, given: list[list[Any]], extend: bool, findings: list[Finding]) -> np.ndarray:
    """The places of the user's contexts. What is amiss with them is added to `findings`."""
    located = [_locate(space, values, extend) for values in given]
    distinct = list(dict.fromkeys(filter(None, located)))
    places = np.array(distinct, np.float64).reshape(-1, len(space.encoders))
    if extend:
        covered = np.zeros(len(space.sizes), bool)
        if len(places):
            assignment, alike = space.assign(places)
            covered[space.cell[alike]] = True
            places = places[np.unique(assignment[alike])]
        kept = set(map(tuple, places.tolist()))
        names = [encoder.name for encoder in space.encoders]
        gone = [values for values, place in zip(given, located, strict=True) if place not in kept]
        if gone:
            labels = listing(_label(dict(zip(names, values, strict=True))) for values in gone)
            message = f"These reference contexts have no rows in this table, and are skipped: {labels}."
            findings.append(Finding("context_vanished", "warning", message))
        # Only what would have earned a reference context in a first audit counts as new.
        usual = _choose(space)
        known = set(map(tuple, space.cell_levels[covered].tolist()))
        new = [tuple(levels) not in known for levels in usual[:, ~space.continuous].tolist()]
        places = np.concatenate([places, usual[new]])
    low, high = space.places.min(axis=0), space.places.max(axis=0)
    margin = 0.01 * (high - low)
    outside = [_label(space.values(p)) for p in places if ((p < low - margin) | (p > high + margin)).any()]
    if outside:
        message = f"No data lies at {listing(outside)}, so what is reported there is an extrapolation."
        findings.append(Finding("context_outside_data", "warning", message))
    return places


def _locate(space: _Space, values: list[Any], extend: bool) -> tuple[float, ...] | None:
    """The place of one given context. With `extend`, None if the table lacks one of its levels."""
    place = []
    for encoder, value in zip(space.encoders, values, strict=True):
        problem = f"A reference context has {quote(value)} for {quote(encoder.name)}"
        if encoder.kind == "numeric":
            number = readings(str(value)).value(None)
            if number is None or not math.isfinite(number):
                raise InputError(f"{problem}. Give a number.")
            place.append(number)
            continue
        keys = [encoder.key(level) for level in (*encoder.levels, *[OTHER] * encoder.other)]
        key = encoder.key(number_text(value) if isinstance(value, float) else value)
        if key in keys:
            place.append(keys.index(key))
        elif extend:
            return None
        else:
            raise InputError(f"{problem}, but its levels are {listing(encoder.levels, 12)}. Use one of them.")
    return tuple(place)
