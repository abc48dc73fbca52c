"""Which way, and how far, a panel's prediction moves with one of its features."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cstg.data.references import default_level, reference_level
from cstg.data.schema import Encoder
from cstg.discovery.designs import rounded
from cstg.discovery.records import QUARTILES, Direction
from cstg.discovery.terms import level_names
from cstg.signature.fitting import LabelledRows
from cstg.signature.panel import LinearModel, Rows
from cstg.stats.blurring import blurred_quantiles

STANDARD_DEVIATION = "standard deviation"
_IDLE = 0.25  # of the step in the context where that is largest
_FAIR_SHARE = 0.05  # of the rows, for a level to stand for its feature


class _Comparison(NamedTuple):
    """The feature's encoded columns set to `to` in every row, against `start`."""

    to: np.ndarray
    start: np.ndarray
    fields: dict[str, Any]


def direction_of(
    model: LinearModel, sample: LabelledRows, name: str, assignment: np.ndarray
) -> tuple[Direction, np.ndarray]:
    """The predictor's mean step with the feature `name`, and the contexts in which it has next to none.

    `assignment` (n,) is each row's context, and the mean leaves out the rows of those. A line's step is for one
    standard deviation. Any other number goes from its lower to its upper quartile, or from the median to a quartile
    if it turns between them. A category goes from its reference to the level that is furthest from it.
    """
    own = tuple(one for one in model.summands if name in one.features)
    part, rows = LinearModel(intercept=(0.0,) * sample.outcome.outputs, summands=own), sample.rows
    (encoder, block), (classes, reference) = rows.block(name), _classes(sample)

    def by_row(comparison: _Comparison) -> tuple[np.ndarray, dict[str, Any]]:
        to, start = (part.predictor(_with_value(rows, name, value)) for value in comparison[:2])
        steps = to - start - ((to - start)[:, [reference]] if classes else 0)
        output = int(np.square(steps).sum(0).argmax())
        named = {"target_class": classes[output], "reference_class": classes[reference]} if classes else {}
        return steps[:, output], comparison.fields | named

    if encoder.kind != "numeric":
        comparisons = _levels(encoder, block)
    else:
        comparisons = _numbers(encoder, block[~np.isnan(block)], is_line=is_line(model, name))
    steps, fields = max(map(by_row, comparisons), key=lambda found: np.square(found[0]).sum())
    counts = np.bincount(assignment)
    sizes = np.sqrt(np.bincount(assignment, np.square(steps)) / counts.clip(1))
    idle = np.flatnonzero((counts > 0) & (sizes < _IDLE * sizes.max()))
    steps = steps[~np.isin(assignment, idle)]
    if abs(steps.mean()) < np.abs(steps).mean() / 2:
        return Direction(step=np.abs(steps).mean(), either_way=True, **fields), idle
    return Direction(step=steps.mean(), **fields), idle


def is_line(model: LinearModel, name: str) -> bool:
    """Whether the feature's part of the model is straight in it."""
    own = [one for one in model.summands if name in one.features]
    factors = [factor for one in own for factor in one.terms[0].features if factor.name == name]
    return not any(one.waves for one in own) and all(
        len(one.knots) <= 2 and not one.levels for one in factors
    )


def _numbers(encoder: Encoder, seen: np.ndarray, *, is_line: bool) -> list[_Comparison]:
    values, mean, half = np.unique(seen), seen.mean(dtype=float), seen.std(dtype=float) / 2

    def against(at: float, start: float, **fields: str) -> _Comparison:
        shown = [
            rounded(value * encoder.scale + encoder.centre, 2 * half * encoder.scale) for value in (at, start)
        ]
        return _Comparison(
            np.array([at]), np.array([start]), {"at": shown[0], "reference_value": shown[1], **fields}
        )

    if len(values) == 2:
        return [against(float(values[1]), float(values[0]))]
    if is_line:
        return [_Comparison(np.array([mean + half]), np.array([mean - half]), {"per": STANDARD_DEVIATION})]
    low, median, high = blurred_quantiles(seen, [0.25, 0.5, 0.75]).tolist()
    if low == high:
        low, high = blurred_quantiles(values, [0.25, 0.75]).tolist()
        return [against(end, median) for end in (high, low) if end != median] or [
            against(mean + half, median)
        ]
    return [
        against(high, low, per=QUARTILES),
        *(against(end, median) for end in (high, low) if end != median),
    ]


def _levels(encoder: Encoder, block: np.ndarray) -> list[_Comparison]:
    columns = dict(zip(level_names(encoder), np.eye(encoder.width), strict=True))
    columns |= dict.fromkeys(encoder.implied[:1], np.zeros(encoder.width))
    reference = reference_level(encoder)
    start = columns.pop(reference)
    shares = {level: (block == value).all(1).mean() for level, value in columns.items()}
    least = min(_FAIR_SHARE, max(shares.values()))
    return [
        _Comparison(value, start, {"level": level, "reference_level": reference})
        for level, value in columns.items()
        if shares[level] >= least
    ]


def _classes(sample: LabelledRows) -> tuple[tuple[str, ...], int]:
    """Several unordered classes, and the place of the one that the others' odds are measured against."""
    schema = sample.rows.schema
    if schema.task != "multiclass":
        return (), 0
    rows = np.bincount(sample.y, minlength=len(schema.classes)).tolist()
    return schema.classes, schema.classes.index(schema.reference_class or default_level(schema.classes, rows))


def _with_value(rows: Rows, name: str, value: np.ndarray) -> Rows:
    changed = replace(rows, x=rows.x.copy())
    changed.block(name)[1][:] = value
    return changed
