"""What a cohort shows of a panel beside its score: each feature's effect, the calibration and the contexts."""

import numpy as np
from scipy.special import stdtrit

from cstg.data.points import nearest
from cstg.selection.scoring import mean_and_error
from cstg.signature.fitting import LabelledRows, score_of, slopes_of, strengths
from cstg.signature.panel import FrozenPanel, Marker
from cstg.signature.replication import Replication, replication
from cstg.stats.scores import share_interval
from cstg.validation.records import Bin, Calibration, ContextScore, Estimate, FeatureResult

_REPLICATED: dict[Replication, bool] = {"replicated": True, "not replicated": False}
_ROWS_PER_BIN, _MOST_BINS = 15, 10
_FEWEST_ROWS_IN_A_CONTEXT = 10
_LARGEST_LOG_RATIO = 700


def joint_strength(panel: FrozenPanel, sample: LabelledRows, alpha: float) -> Estimate | None:
    """The share of all the features' effect that `sample` shows, beyond the context."""
    (strength,), df = strengths(sample, panel.record.model, [panel.schema.features])
    return _with_interval(*strength, df, alpha) if strength else None


def feature_results(panel: FrozenPanel, sample: LabelledRows | None, alpha: float) -> list[FeatureResult]:
    """Each feature's effect given the others, in both cohorts. Without a `sample`, none can be told."""
    markers, measure = panel.record.markers, panel.outcome.measure
    groups = [marker.features for marker in markers]
    measured, df = strengths(sample, panel.record.model, groups) if sample else ([None] * len(groups), 1)
    results = []
    for marker, strength in zip(markers, measured, strict=True):
        status: Replication = "not tested"
        cohort = None
        if strength:
            status = replication(*strength, _reach(df, alpha), marker.expected, marker.error)
            cohort = _as_effect(_with_interval(*strength, df, alpha), marker, measure)
        development = Estimate(estimate=1, low=marker.interval[0], high=marker.interval[1])
        for name in marker.features:
            results.append(
                FeatureResult(
                    name=name,
                    replicated=_REPLICATED.get(status),
                    status=status,
                    group=marker.features,
                    measure=measure,
                    is_line=marker.is_line,
                    direction=marker.direction,
                    development=_as_effect(development, marker, measure),
                    cohort=cohort,
                )
            )
    return results


def calibration_of(panel: FrozenPanel, sample: LabelledRows, alpha: float) -> Calibration:
    """The calibration slope and offset (Van Calster et al. 2016), and bins of the predictions."""
    predictor = panel.record.model.predictor(sample.rows)
    slope = None
    if np.ptp(predictor, axis=0).any():
        slopes = slopes_of(
            sample, predictor[None, :, : sample.outcome.outputs], np.zeros((len(predictor), 0))
        )
        slope = _with_interval(*slopes.contrast(np.ones(1)), slopes.df, alpha)
    predicted, observed = panel.calibration(sample.y, predictor)
    count = int(np.clip(len(predicted) // _ROWS_PER_BIN, 3, _MOST_BINS))
    # An expected number of events also depends on how long the row was followed, and so on its fate.
    risk = predictor[:, 0] if sample.outcome.outputs == 1 else predicted
    bin_of = np.searchsorted(np.quantile(risk, np.arange(1, count) / count), risk)
    bins = []
    for inside in bin_of == np.unique(bin_of)[:, None]:
        mean = _mean(
            observed[inside], sample.units[inside], alpha, is_share=sample.outcome.family == "classification"
        )
        bins.append(Bin(rows=int(inside.sum()), predicted=float(predicted[inside].mean()), observed=mean))
    return Calibration(slope=slope, offset=_mean(observed - predicted, sample.units, alpha), bins=tuple(bins))


def context_scores(panel: FrozenPanel, sample: LabelledRows, alpha: float) -> list[ContextScore]:
    """The score in each of the audit's contexts, which takes the rows that have its levels and lie nearest."""
    schema, z = panel.schema, sample.rows.z
    if not schema.context:
        return []
    reference = np.array([context.z for context in panel.record.contexts])
    is_level = [encoder.kind != "numeric" for encoder in schema.context_encoders]
    is_level = np.repeat(is_level, [encoder.width for encoder in schema.context_encoders]).tolist()
    weights = np.where(is_level, 1e3, 1.0)
    assignment = nearest(z * weights, reference * weights)
    has_levels = (z == reference[assignment])[:, is_level].all(1)
    prediction, scores = panel.prediction(sample.rows), []
    for place, context in enumerate(panel.record.contexts):
        rows = np.flatnonzero(has_levels & (assignment == place))
        result = ContextScore(label=context.label, rows=len(rows))
        if len(rows) >= _FEWEST_ROWS_IN_A_CONTEXT:
            score = score_of(
                sample.outcome, sample.y[rows], sample.units[rows], [prediction[rows]] * 2, alpha
            )
            result = result.replace(score=score.held_out, interval=score.interval)
        scores.append(result)
    return scores


def _reach(df: float, alpha: float) -> float:
    return float(stdtrit(max(df, 1), 1 - alpha / 2))


def _with_interval(value: float, error: float, df: float, alpha: float) -> Estimate:
    half = _reach(df, alpha) * error
    return Estimate(estimate=value, low=value - half, high=value + half)


def _mean(values: np.ndarray, units: np.ndarray, alpha: float, *, is_share: bool = False) -> Estimate:
    (mean, error), count = mean_and_error(values, units), len(np.unique(units))
    if not is_share:
        return _with_interval(mean, error, count - 1, alpha)
    low, high = share_interval(mean, error, _reach(count - 1, alpha), 2 * count)
    return Estimate(estimate=mean, low=low, high=high)


def _as_effect(multiple: Estimate, marker: Marker, measure: str) -> Estimate:
    """A multiple of the marker's effect, as a difference or as a ratio."""
    values = marker.size * np.array([multiple.estimate, multiple.low, multiple.high]) + 0
    if measure != "difference":
        values = np.exp(values.clip(-_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))
    return Estimate(estimate=values[0], low=values[1:].min(), high=values[1:].max())
