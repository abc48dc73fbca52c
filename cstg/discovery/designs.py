"""The columns that estimate a feature's effects, and the contrasts of their coefficients that are reported."""

from dataclasses import dataclass, field

import numpy as np

from cstg.bayes.study import SearchSpace
from cstg.discovery.wording import encoder_of, in_file_units, level_of
from cstg.glm.splines import spline_basis
from cstg.stats.blurring import blurred_quantiles

_FEWEST_ROWS_AT_A_LEVEL = 3
_MOST_PARTNERS = 2
_MOST_KNOTS = 12
_POINTS = np.linspace(0.02, 0.98, 25)


@dataclass(frozen=True)
class EffectContrast:
    """One reported effect: the sum of the coefficients with `weights` (m,).

    For a numeric feature it is that of one standard deviation, which is `step` of the file's units.
    The other fields are those of Effect.
    """

    weights: np.ndarray
    step: float | None = None
    level: str | None = None
    reference_level: str | None = None
    partner: str | None = None
    partner_at: str | None = None


@dataclass(frozen=True)
class EffectDesign:
    """`columns` (m, n) are estimated in each context. `nuisance` (r, n) are only adjusted for."""

    columns: np.ndarray
    nuisance: np.ndarray
    contrasts: list[EffectContrast] = field(default_factory=list)


def _observed(
    study: SearchSpace, column: int, values: np.ndarray, contrasts: list[EffectContrast]
) -> EffectDesign:
    """A design in which only the rows that have the feature speak for its effect."""
    gaps = study.dictionary.columns.missing[column]
    nuisance = np.array([gaps, gaps * study.dictionary.columns.lines[column]])[: 2 * gaps.any()]
    return EffectDesign(values * ~gaps, nuisance, contrasts)


def slopes(study: SearchSpace, column: int, partners: np.ndarray, *, average: bool) -> EffectDesign:
    """The slope of a feature of one column: on `average`, and at a low and a high value of its `partners`."""
    columns, encoder = study.dictionary.columns, encoder_of(study, column)
    partners = partners[:_MOST_PARTNERS]
    line = columns.lines[column].astype(float)
    unit = np.eye(1 + len(partners))
    step, level, reference = float(columns.scale[column] * encoder.scale), None, None
    weight = 1.0
    if encoder.kind != "numeric":
        level, weight = level_of(study, column), 1 / step
        reference = encoder.implied[0] if len(encoder.implied) == 1 else "(other)"
    per = step if level is None else None
    contrasts = [EffectContrast(weight * unit[0], per, level, reference)] if average else []
    for place, partner in enumerate(partners.tolist()):
        for value, label in _low_and_high(study, partner):
            weights = weight * (unit[0] + value * unit[place + 1])
            contrasts.append(
                EffectContrast(weights, per, level, reference, encoder_of(study, partner).name, label)
            )
    return _observed(study, column, np.vstack([line, line * columns.lines[partners]]), contrasts)


def _low_and_high(study: SearchSpace, column: int) -> list[tuple[float, str]]:
    """The column's quartiles, or else its ends, standardised and as a reader is told them."""
    columns = study.dictionary.columns
    line = columns.lines[column, ~columns.missing[column]]
    values = blurred_quantiles(line, [0.25, 0.75])
    if values[0] == values[1]:
        values = np.array([line.min(), line.max()])
    if encoder_of(study, column).kind != "numeric":
        return [(values[0], f"not {level_of(study, column)}"), (values[1], level_of(study, column))]
    numbers = in_file_units(study, column, values)
    precision = 4 - int(np.floor(np.log10(numbers[1] - numbers[0])))
    return [
        (value, f"{round(number, precision) + 0:.12g}") for value, number in zip(values, numbers, strict=True)
    ]


def levels(study: SearchSpace, feature: int) -> EffectDesign:
    """Each level of a category against the commonest one."""
    columns = study.dictionary.columns
    mine = columns.of(feature)
    reference = int(mine[columns.centre[mine].argmax()])
    mine = mine[mine != reference]
    indicators = columns.lines[mine] * columns.scale[mine, None] + columns.centre[mine, None] > 0.5
    indicators &= ~columns.missing[mine]
    contrasts = [
        EffectContrast(weights, level=level_of(study, column), reference_level=level_of(study, reference))
        for weights, column, rows in zip(np.eye(len(mine)), mine.tolist(), indicators.sum(1), strict=True)
        if rows >= _FEWEST_ROWS_AT_A_LEVEL
    ]
    return _observed(study, reference, indicators.astype(float), contrasts)


def gaps(study: SearchSpace, feature: int) -> EffectDesign:
    """Rows that lack the feature against rows that have it."""
    columns = study.dictionary.columns
    mine = columns.of(feature)
    contrast = EffectContrast(np.ones(1), level="(missing)", reference_level="(present)")
    return EffectDesign(columns.missing[mine[:1]].astype(float), columns.lines[mine], [contrast])


def spline(
    study: SearchSpace, column: int, rows: int, most_knots: int
) -> tuple[EffectDesign, np.ndarray, float]:
    """A linear spline as flexible as `rows` allow, the points at which it is drawn, and its reference point.

    It is not the curve that the search chose, whose band would be too narrow for having been chosen.
    """
    columns = study.dictionary.columns
    line = columns.lines[column].astype(float)
    seen = line[~columns.missing[column]]
    count = max(3, min(int(rows ** (1 / 3)), most_knots, _MOST_KNOTS))
    inner = np.quantile(seen, np.linspace(0, 1, count)[1:-1] * 1.1 - 0.05, method="inverted_cdf")
    knots = np.unique([seen.min(), *inner, seen.max()])
    points = np.unique(blurred_quantiles(seen, _POINTS))
    if len(points) < 3:
        points = np.unique(np.quantile(np.unique(seen), _POINTS, method="inverted_cdf"))
    if len(knots) < 3:
        knots = np.unique([*knots, points[len(points) // 2]])
    reference = blurred_quantiles(seen, [0.5])
    # The tents sum to 1, as the baseline does, so one of them goes.
    kept = np.arange(len(knots)) != np.abs(knots - reference).argmin()
    weights = (spline_basis(points, knots) - spline_basis(reference, knots))[kept].T
    design = _observed(
        study, column, spline_basis(line, knots)[kept], [EffectContrast(row) for row in weights]
    )
    return design, in_file_units(study, column, points), float(in_file_units(study, column, reference)[0])
