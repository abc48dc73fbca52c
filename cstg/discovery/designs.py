"""The columns that estimate a feature's effects, and the contrasts of their coefficients that are reported."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cstg.bayes.space import SearchSpace
from cstg.data.references import reference_level
from cstg.data.schema import OTHER
from cstg.discovery.records import DOUBLING, QUARTILES
from cstg.discovery.wording import encoder_of, in_file_units, level_of
from cstg.glm.splines import cubic_basis, cubic_knots
from cstg.stats.blurring import blurred, blurred_quantiles

Evidence = Callable[[np.ndarray], float]  # the chi-square statistic of some columns (m, n), given the rest

_FEWEST_ROWS_AT_A_LEVEL = 3
_MOST_PARTNERS = 2
_KNOTS = (3, 4, 5, 7)
_POINTS = np.linspace(0.02, 0.98, 25)
_SKEWED = 1.0  # the usual mark of a highly skewed distribution
_FEWEST_AMOUNTS = 20  # distinct values; a column with fewer is a score or a small count
_MOST_ZEROS = 0.25  # with more, the lower quartile has no logarithm
_CLEARLY_BETTER = 4.0  # in chi-square: a likelihood ratio of 7
_BENT = 0.1  # a line that leaves this share of a curve's evidence would mislead


@dataclass(frozen=True)
class EffectContrast:
    """One reported effect: the sum of the coefficients with `weights` (m,). `fields` are those of its Effect.

    One standard deviation of a numeric feature is `sd` times this effect's step. Rows bear the effect out only if
    some of them are in each of the masks `sides` (n,).
    """

    weights: np.ndarray
    fields: dict[str, Any]
    sd: float | None = None
    sides: tuple[np.ndarray, ...] = ()

    def is_borne_by(self, rows: np.ndarray | slice) -> bool:
        return all(side[rows].sum() >= _FEWEST_ROWS_AT_A_LEVEL for side in self.sides)


@dataclass(frozen=True)
class EffectDesign:
    """`columns` (m, n) give the `contrasts`, and the `points` of a curve. `nuisance` (r, n) are only adjusted for.

    `straight` (m,) are the coefficients with which a curve is a line.
    """

    columns: np.ndarray
    nuisance: np.ndarray
    contrasts: list[EffectContrast]
    points: list[EffectContrast] = field(default_factory=list)
    straight: np.ndarray | None = None


def design_of(
    space: SearchSpace, feature: int, evidence: Evidence, *, bent: bool | None, most_knots: int = _KNOTS[-1]
) -> EffectDesign:
    """Levels against the reference, a slope per unit or per doubling, or if the search found it `bent` a curve.

    Where that is not known, a curve has to be clearly better than the slope.
    """
    column = int(space.dictionary.columns.of(feature)[0])
    if encoder_of(space, column).kind != "numeric":
        return _levels(space, feature)
    amount = _Amount(space, column)
    if len(np.unique(amount.seen)) <= 2:
        return amount.slope()
    if amount.may_double:
        logged = replace(amount, logged=True)
        if bent or evidence(logged.slope().columns) > evidence(amount.slope().columns) - _CLEARLY_BETTER:
            return logged.slope() if bent is False else logged.curve_or_slope(evidence, most_knots)
    if bent is None:
        return amount.curve_or_slope(evidence, most_knots)
    return amount.curve(evidence, most_knots)[0] if bent else amount.slope()


def _observed(space: SearchSpace, column: int, values: np.ndarray, *contrasts: Any) -> EffectDesign:
    """A design in which only the rows that have the feature speak for its effect."""
    columns = space.dictionary.columns
    gaps, mine = columns.missing[column], columns.of(columns.feature_of[column])
    nuisance = np.vstack([gaps, gaps * columns.lines[mine[columns.filled[mine] > 0]]])
    return EffectDesign(values * ~gaps, nuisance if gaps.any() else nuisance[:0], *contrasts)


@dataclass(frozen=True)
class _Amount:
    """A numeric column, on its own scale or `logged`."""

    space: SearchSpace
    column: int
    logged: bool = False

    @cached_property
    def values(self) -> np.ndarray:
        """(n,) as the file has them, but for wild ones. NaN in a gap."""
        columns, encoder = self.space.dictionary.columns, encoder_of(self.space, self.column)
        encoded = self.space.dataset.x[self.space.used, self.column].astype(float)
        return (
            encoded.clip(columns.low[self.column], columns.high[self.column]) * encoder.scale + encoder.centre
        )

    @cached_property
    def seen(self) -> np.ndarray:
        return self.values[~self.space.dictionary.columns.missing[self.column]]

    @property
    def step(self) -> float:
        """One unit. A ratio's step is the largest power of ten within two standard deviations, if that is less."""
        seen = self.seen
        span = max(2 * seen.std(), np.diff(np.unique(seen)).min())
        return 1.0 if self.space.measure == "difference" else min(1.0, 10 ** np.floor(np.log10(span) + 1e-6))

    @property
    def may_double(self) -> bool:
        """Whether it is a skewed concentration or a small proportion."""
        seen = self.seen
        if seen.min() < 0 or (seen == 0).mean() > _MOST_ZEROS or len(np.unique(seen)) < _FEWEST_AMOUNTS:
            return False
        return _skewness(seen) > _SKEWED or (seen.max() <= 1 and self.step < 1)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """In units, or in doublings. A zero counts as half the least value above it."""
        if not self.logged:
            return values
        seen = self.seen
        return np.log2(np.maximum(values, seen[seen > 0].min() / 2))

    def slope(self) -> EffectDesign:
        seen, step = self.scaled(self.seen), 1.0 if self.logged else self.step
        per = DOUBLING if self.logged else "unit" if step == 1 else f"{step:g} units"
        line = np.nan_to_num((self.scaled(self.values) - seen.mean()) / seen.std())
        contrast = EffectContrast(np.array([step / seen.std()]), {"per": per}, seen.std() / step)
        return _observed(self.space, self.column, line[None], [contrast])

    def curve_or_slope(self, evidence: Evidence, most_knots: int) -> EffectDesign:
        (curve, bent), slope = self.curve(evidence, most_knots), self.slope()
        straight, cost = evidence(slope.columns), (len(curve.columns) - 1) * np.log(self.space.rows)
        return curve if bent - straight > max(_BENT * straight, cost) else slope

    def curve(self, evidence: Evidence, most_knots: int) -> tuple[EffectDesign, float]:
        """The restricted cubic spline that Schwarz's criterion favours, and its evidence.

        It is not the curve that the search chose, whose band would be too narrow for having been chosen.
        """
        values, seen = self.scaled(self.values), self.scaled(self.seen)
        gaps, values = np.isnan(values), np.nan_to_num(values, nan=seen[0])
        options = []
        for count in (count for count in _KNOTS if count <= most_knots):
            knots = cubic_knots(seen, count)
            # The splines sum to 1, as the baseline does, so the middle one goes.
            kept = np.arange(len(knots)) != len(knots) // 2
            columns = cubic_basis(values, knots)[kept] * ~gaps
            statistic = evidence(columns)
            options.append((statistic - len(knots) * np.log(len(seen)), statistic, knots, kept, columns))
        _, statistic, knots, kept, columns = max(options, key=lambda option: option[0])
        design = self._spline(columns, lambda at: cubic_basis(self.scaled(at), knots)[kept])
        return replace(design, straight=(knots[kept] - knots[~kept]) / seen.std()), statistic

    def _spline(self, columns: np.ndarray, basis: Callable[[np.ndarray], np.ndarray]) -> EffectDesign:
        """The upper quartile against the lower, and points of the curve against the median."""
        values, seen, sd = self.values, self.seen, self.seen.std()

        def against(at: float, reference: float, **fields: str) -> EffectContrast:
            sides = values <= min(at, reference), values >= max(at, reference)
            fields_ = {"at": rounded(at, sd), "reference_value": rounded(reference, sd), **fields}
            return EffectContrast(basis(np.array([at, reference])) @ [1, -1], fields_, sides=sides)

        low, median, high = blurred_quantiles(seen, [0.25, 0.5, 0.75])
        if low == high:
            # Most rows have one value, and it is compared with the middle of the others.
            others = (
                seen[seen > median] if (seen > median).sum() >= (seen < median).sum() else seen[seen < median]
            )
            quartiles = against(blurred_quantiles(others, [0.5])[0], median)
        else:
            quartiles = against(high, low, per=QUARTILES)
        points = np.unique(blurred_quantiles(seen, _POINTS))
        if len(points) < 3:
            points = np.unique(blurred(np.quantile(np.unique(seen), _POINTS, method="inverted_cdf"), seen))
        return _observed(
            self.space, self.column, columns, [quartiles], [against(at, median) for at in points]
        )


def _skewness(values: np.ndarray) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())


def rounded(value: float, sd: float) -> float:
    """Without the digits that single precision added to the file's values, which have the standard deviation `sd`."""
    return round(float(value), 5 - int(np.floor(np.log10(sd)))) + 0


def _levels(space: SearchSpace, feature: int) -> EffectDesign:
    """Each level of a category against its reference."""
    columns = space.dictionary.columns
    mine = columns.of(feature)
    encoder, gaps = encoder_of(space, mine[0]), columns.missing[mine[0]]
    inside = {level_of(space, column): space.dataset.x[space.used, column] == 1 for column in mine.tolist()}
    if encoder.implied:
        implied = encoder.implied[0] if len(encoder.implied) == 1 else OTHER
        inside[implied] = ~gaps & ~np.any(list(inside.values()), axis=0)
    reference = reference_level(encoder)
    of_reference = inside.pop(reference)
    contrasts = [
        EffectContrast(weights, {"level": level, "reference_level": reference}, sides=(rows, of_reference))
        for weights, (level, rows) in zip(np.eye(len(inside)), inside.items(), strict=True)
    ]
    return _observed(space, mine[0], np.array(list(inside.values()), float), contrasts)


def with_partners(
    space: SearchSpace, design: EffectDesign, partners: Sequence[int], *, average: bool
) -> EffectDesign:
    """The same effects at a low and a high value of each of the columns `partners`, and perhaps on `average`.

    Of a curve, only the straight part varies with a partner.
    """
    partners = list(partners)[:_MOST_PARTNERS]
    lines, blocks = space.dictionary.columns.lines[partners], np.eye(len(partners))
    varying = np.eye(len(design.columns)) if design.straight is None else design.straight[None]

    def at(contrast: EffectContrast, values: np.ndarray) -> EffectContrast:
        return replace(
            contrast, weights=np.append(contrast.weights, np.kron(values, varying @ contrast.weights))
        )

    means = np.zeros(len(partners))
    contrasts = [at(one, means) for one in design.contrasts if average or design.points or not partners]
    for partner, line, block in zip(partners, lines, blocks, strict=True):
        for (value, label), side in zip(_low_and_high(space, partner), (-1, 1), strict=True):
            fields = {"partner": encoder_of(space, partner).name, "partner_at": label}
            there = side * line >= side * value
            for one in design.contrasts:
                sides = tuple(rows & there for rows in one.sides) or (there,)
                contrasts.append(replace(at(one, value * block), fields=one.fields | fields, sides=sides))
    return EffectDesign(
        np.vstack([design.columns, *(varying @ design.columns * line for line in lines)]),
        np.vstack([design.nuisance, lines]),
        contrasts,
        [at(one, means) for one in design.points],
    )


def _low_and_high(space: SearchSpace, column: int) -> list[tuple[float, str]]:
    """The column's quartiles, or else its ends, standardised and as a reader is told them."""
    columns, encoder = space.dictionary.columns, encoder_of(space, column)
    line = columns.lines[column, ~columns.missing[column]]
    values = blurred_quantiles(line, [0.25, 0.75])
    if values[0] == values[1]:
        values = np.array([line.min(), line.max()])
    if encoder.kind != "numeric":
        level = level_of(space, column)
        other = encoder.implied[0] if encoder.width == len(encoder.implied) == 1 else f"not {level}"
        return [(values[0], other), (values[1], level)]
    numbers = in_file_units(space, column, values)
    precision = 4 - int(np.floor(np.log10(numbers[1] - numbers[0])))
    return [
        (value, f"{round(number, precision) + 0:.12g}") for value, number in zip(values, numbers, strict=True)
    ]


def blank(space: SearchSpace, column: int) -> EffectDesign:
    """Rows in which the column is blank against the others."""
    gaps = space.dictionary.columns.missing[[column]].astype(float)
    contrast = EffectContrast(np.ones(1), {"level": "blank", "reference_level": "not blank"})
    return EffectDesign(gaps, gaps[:0], [contrast])
