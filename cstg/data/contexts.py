"""Reference contexts: the few places, fixed before resampling, at which selections are reported."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cstg.data.cells import Cells, Levels, Numbers
from cstg.data.encoders import MOST_CONTEXTS
from cstg.data.numerals import readings
from cstg.data.points import nearest, spread_points
from cstg.data.schema import CONTEXT_BOUND, OTHER, Encoder, side_by_side
from cstg.data.spelling import number_text, plain_number, tidy
from cstg.data.table import name_key
from cstg.errors import InputError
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
        self.smooth = np.array([encoder.kind == "numeric" for encoder in encoders])
        columns = [
            e.slots(c) if isinstance(c, Levels) else c.values for e, c in zip(encoders, cells, strict=True)
        ]
        self.places = np.column_stack(columns).astype(np.float64)
        # A cell is one combination of levels.
        cell = np.zeros(len(self.places), np.int64)
        for index in np.flatnonzero(~self.smooth).tolist():
            cell = np.unique(cell * encoders[index].width + columns[index], return_inverse=True)[1]
        _, first, self.cell, self.sizes = np.unique(
            cell, return_index=True, return_inverse=True, return_counts=True
        )
        self.cell_levels = self.places[first][:, ~self.smooth]
        self.positions = self.standard(self.places)

    def standard(self, places: np.ndarray) -> np.ndarray:
        """The continuous part of `places`, as the model sees it."""
        blocks = [
            self.encoders[i].encode(Numbers(places[:, i]), CONTEXT_BOUND)
            for i in np.flatnonzero(self.smooth).tolist()
        ]
        return side_by_side(blocks, len(places))

    def encode(self, places: np.ndarray) -> np.ndarray:
        blocks = [
            encoder.encode(Numbers(column), CONTEXT_BOUND)
            if encoder.kind == "numeric"
            else np.eye(encoder.width, dtype=np.float32)[:, column.astype(int)]
            for encoder, column in zip(self.encoders, places.T, strict=True)
        ]
        return side_by_side(blocks, len(places))

    def assign(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest place, levels before numbers, and whether the row has that place's levels."""
        differing = np.zeros((len(self.sizes), len(places)))
        for mine, theirs in zip(self.cell_levels.T, places[:, ~self.smooth].T, strict=True):
            differing += mine[:, None] != theirs
        assignment = nearest(self.positions, self.standard(places), 1e6 * differing, self.cell)
        return assignment, differing[self.cell, assignment] == 0

    def values(self, place: np.ndarray) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for encoder, value in zip(self.encoders, place, strict=True):
            if encoder.kind == "numeric":
                values[encoder.name] = plain_number(value)
            else:
                level = (*encoder.levels, OTHER)[int(value)]
                values[encoder.name] = (
                    plain_number(float(level)) if encoder.numbered and level != OTHER else level
                )
        return values


def reference_contexts(
    encoders: Sequence[Encoder], cells: Sequence[Cells], rows: int, given: list[list[Any]], extend: bool
) -> tuple[ReferenceContexts, list[Finding]]:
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
            f"{count(int((~alike).sum()), 'row')} with a rarer combination of context levels have no "
            "reference context of their own. They are used in training. Name one in reference_contexts to "
            "report on it."
        )
        findings.append(Finding("contexts_not_covered", "warning" if alike.mean() < 0.8 else "info", message))
    values = tuple(space.values(place) for place in places)
    labels = [_label(value) for value in values]
    unique = tuple(
        f"{label} ({k + 1})" if labels.count(label) > 1 else label for k, label in enumerate(labels)
    )
    return ReferenceContexts(
        unique, values, space.encode(places), counts, counts / counts.sum(), assignment
    ), findings


def _label(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def _choose(space: _Space) -> np.ndarray:
    """Places in the commonest cells: one each, or several along the continuous columns."""
    cells = np.argsort(-space.sizes, kind="stable")[:MOST_CONTEXTS]
    if np.count_nonzero(~space.smooth) > 1:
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
    shared = _along_a_line(space, each) if np.count_nonzero(space.smooth) == 1 else None
    found = []
    for cell in cells:
        members = np.flatnonzero(space.cell == cell)
        if not space.smooth.any():
            found.append(space.places[members[:1]])
        elif shared is not None:
            found.append(_within_cell(space, members, shared))
        else:
            points = spread_points(space.positions[members], each, _FEWEST_ROWS)
            found.append(space.places[members[points]])
    places = np.concatenate(found)
    for index in np.flatnonzero(space.smooth).tolist():
        places[:, index] = _readable(places[:, index], space.encoders[index].scale)
    places = np.unique(places, axis=0)
    # Levels vary slowest, so that one group's points are read together.
    places = places[np.lexsort((*places[:, space.smooth].T[::-1], *places[:, ~space.smooth].T[::-1]))]
    return places[np.unique(space.assign(places)[0])]


def _along_a_line(space: _Space, most: int) -> np.ndarray:
    """Values of the one continuous column, shared by all cells so that they can be compared."""
    values = space.places[:, space.smooth][:, 0]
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
    column = int(np.flatnonzero(space.smooth)[0])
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
        among = (
            near.min() <= point <= near.max()
            and np.abs(near - point).min() < space.encoders[column].scale / 4
        )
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
    located = [_locate(space, values, extend) for values in given]
    places = np.array(list(dict.fromkeys(p for p in located if p)), np.float64).reshape(
        -1, len(space.encoders)
    )
    if extend:
        covered = np.zeros(len(space.sizes), bool)
        if len(places):
            assignment, alike = space.assign(places)
            covered[space.cell[alike]] = True
            places = places[np.unique(assignment[alike])]
        kept = set(map(tuple, places.tolist()))
        names = [encoder.name for encoder in space.encoders]
        gone = [
            _label(dict(zip(names, v, strict=True)))
            for v, p in zip(given, located, strict=True)
            if p not in kept
        ]
        if gone:
            message = (
                f"These reference contexts have no rows in this table, and are skipped: {listing(gone)}."
            )
            findings.append(Finding("context_vanished", "warning", message))
        # Only what would have earned a reference context in a first audit counts as new.
        usual = _choose(space)
        known = set(map(tuple, space.cell_levels[covered].tolist()))
        new = [tuple(levels) not in known for levels in usual[:, ~space.smooth].tolist()]
        places = np.concatenate([places, usual[new]])
    low, high = space.places.min(axis=0), space.places.max(axis=0)
    margin = 0.01 * (high - low)
    outside = [_label(space.values(p)) for p in places if ((p < low - margin) | (p > high + margin)).any()]
    if outside:
        message = f"No data lies at {listing(outside)}, so what is reported there is an extrapolation."
        findings.append(Finding("context_outside_data", "warning", message))
    return places


def _locate(space: _Space, values: list[Any], extend: bool) -> tuple[float, ...] | None:
    place = []
    for encoder, value in zip(space.encoders, values, strict=True):
        if encoder.kind == "numeric":
            number = readings(str(value)).value(None)
            if number is None or not math.isfinite(number):
                raise InputError(
                    f"A reference context has {quote(value)} for {quote(encoder.name)}. Give a number."
                )
            place.append(number)
            continue
        keys = [encoder.key(level) for level in (*encoder.levels, *[OTHER] * encoder.other)]
        key = encoder.key(number_text(value) if isinstance(value, float) else value)
        if key in keys:
            place.append(keys.index(key))
        elif extend:
            return None
        else:
            raise InputError(
                f"A reference context has {quote(value)} for {quote(encoder.name)}, "
                f"but its levels are {listing(encoder.levels, 12)}. Use one of them."
            )
    return tuple(place)
