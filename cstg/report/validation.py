"""The page of a validation."""

from dataclasses import dataclass

import numpy as np

from cstg.data.points import sample_rows
from cstg.outcomes.base import Picture
from cstg.report import validation_text as words
from cstg.report.charts import Axis, Point, Range, Ranges
from cstg.report.markup import fill_in
from cstg.validation.records import Calibration, Estimate, Validation, ValidationSummary

_MOST_POINTS = 600
_MOST_FEATURES = 60


@dataclass(frozen=True)
class Square:
    """A plot of `points`, which may be `joined`. If it `has_diagonal`, its axes are alike."""

    title: str
    x: Axis
    y: Axis
    points: list[Point]
    joined: bool
    has_diagonal: bool = True


def render_validation(validation: Validation) -> str:
    summary, picture = validation.summary, validation.picture
    squares = [_predictions(picture)] if picture else []
    if summary.calibration:
        squares.append(_calibration(summary.calibration))
    shown = summary.by_discovery[:_MOST_FEATURES]
    return fill_in(
        "validation.html",
        summary=summary,
        words=words,
        scores=_scores(summary),
        squares=squares,
        effects=list(zip(shown, words.feature_rows(summary), strict=False)),
        axis=_effect_axis(summary),
    )


def _square(title: str, labels: tuple[str, str], points: list[Point], *, joined: bool) -> Square:
    values = [value for point in points for value in (point.x, point.y, *(point.band or ()))]
    x, y = (Axis.over(label, values, margin=0.04) for label in labels)
    return Square(title, x, y, points, joined)


def _predictions(picture: Picture) -> Square:
    count = len(picture.x)
    shown = sample_rows(count, _MOST_POINTS)
    if picture.joined:
        shown = np.union1d(shown, [0, count - 1])
    title = (
        picture.title
        if picture.joined or len(shown) == count
        else f"{picture.title} ({len(shown)} of the rows)"
    )
    points = [Point(x, y) for x, y in zip(picture.x[shown].tolist(), picture.y[shown].tolist(), strict=True)]
    if not picture.has_diagonal:
        x, y = Axis.over(picture.x_label, picture.x.tolist()), Axis.over(picture.y_label, picture.y.tolist())
        return Square(title, x, y, points, picture.joined, has_diagonal=False)
    return _square(title, (picture.x_label, picture.y_label), points, joined=picture.joined)


def _calibration(calibration: Calibration) -> Square:
    points = []
    for each in sorted(calibration.bins, key=lambda each: each.predicted):
        band = each.observed.low, each.observed.high
        points.append(Point(each.predicted, each.observed.estimate, band, f"{each.rows:,} rows"))
    return _square("Calibration", ("mean predicted", "mean observed"), points, joined=True)


def _scores(summary: ValidationSummary) -> Ranges:
    """The score in the audited table, in the cohort, and in each of its contexts."""
    entries = [("This cohort", summary.score, summary.interval, False)]
    if before := summary.development:
        entries.insert(0, ("Audited table, held out", before.held_out, before.interval, True))
    for context in summary.contexts:
        entries.append((f"{context.label} ({context.rows:,} rows)", context.score, context.interval, False))
    rows, values = [], [summary.baseline or 0.0]
    for label, score, interval, is_earlier in entries:
        figures = "too few rows" if score is None else words.with_interval(score, interval)
        rows.append(Range(label, score, interval, figures, doubtful=is_earlier))
        # An R² has no floor, and one wide interval would squeeze all the others.
        values += [] if score is None else [score, *(max(end, min(score, -1)) for end in interval or ())]
    return Ranges(summary.metric_name, Axis.over(summary.metric_name, values), rows, summary.baseline)


def _effect_axis(summary: ValidationSummary) -> Axis:
    """Wide enough for every estimate, and for the intervals that are not vastly wider than those."""
    is_ratio = any(feature.measure != "difference" for feature in summary.features)
    estimates: list[Estimate] = []
    for feature in summary.features:
        estimates += [feature.development, *filter(None, [feature.cohort])]
    values = np.reshape([(each.estimate, each.low, each.high) for each in estimates], (-1, 3))
    values = np.log(values.clip(1e-6, 1e6)) if is_ratio else values
    limit = 2.5 * np.abs(values[:, 0]).max(initial=0)
    shown = np.append(values.clip(-limit, limit), 0)
    return Axis.of_ratios("", np.exp(shown).tolist()) if is_ratio else Axis.over("", shown.tolist())
