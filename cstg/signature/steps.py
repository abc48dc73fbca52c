"""Freeze the panel of an audit, and score it on held-out rows."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.audited_rows import AuditedRows, witnesses_of
from cstg.data.points import sample_rows
from cstg.discovery.intervals import selective_interval
from cstg.discovery.records import Discovery
from cstg.discovery.steps import select
from cstg.glm.hazards import BaselineHazard
from cstg.selection.problem import problem_of
from cstg.selection.records import Score
from cstg.signature.design import context_columns, feature_columns
from cstg.signature.fitting import LabelledRows, fit_model, score_of, strengths
from cstg.signature.panel import (
    Distribution,
    FrozenPanel,
    LinearModel,
    Marker,
    PanelContext,
    PanelRecord,
    Rows,
)
from cstg.signature.replication import without_winners_curse
from cstg.stats.blurring import blurred_quantiles
from cstg.workers.threads import serial_libraries

_FOLDS = 3
_ENOUGH_HELD_OUT = 1500  # rows; with as many, no further fold is run
_HAZARD_STEPS = 300
_MOST_ROWS = 100_000  # that a model is fitted to or scored on


def freeze_panel(dataset: Dataset, config: AuditConfig, found: Sequence[Discovery]) -> FrozenPanel:
    """Fit the generalised linear model of the discoveries and the context, with all that a validation needs.

    Parameters
    ----------
    dataset, config
        The audit's table and settings. The selector has no say.
    found
        The discoveries, of which there may be none.
    """
    problem, features = problem_of(dataset), _features(found)
    table = LabelledRows(
        problem.outcome,
        Rows(dataset.schema, dataset.x, dataset.z, dataset.w),
        dataset.y,
        problem.units.of_row,
    )
    witnesses = witnesses_of(dataset, features) if found else []
    known = table.narrowed(features + witnesses)
    sample = known.narrowed(features).take(sample_rows(len(table.y), _MOST_ROWS))
    schema = sample.rows.schema
    contexts = zip(dataset.contexts.labels, dataset.contexts.z.tolist(), strict=True)
    with serial_libraries():
        model, baseline = _models(sample, found)
        record = PanelRecord(
            link=problem.outcome.link,
            model=model,
            baseline=baseline,
            held_out=_held_out(dataset, config, table) if found else None,
            markers=_markers(sample, model, found, config, len(dataset.features)),
            encoding=schema.to_dict(),
            positive=tuple(config.positive),
            contexts=tuple(PanelContext(label=label, z=z) for label, z in contexts),
            spreads=spreads_of(sample),
            witnesses=tuple(known.rows.block(name)[0].to_dict() for name in witnesses),
            hazard=_hazard(sample, model) if schema.design.event else None,
        )
    views = [known.rows.narrowed(features), known.rows] if found else []
    return FrozenPanel(record, AuditedRows.of(views, dataset))


def spreads_of(sample: LabelledRows) -> tuple[Distribution, ...]:
    """The distribution of each column, and of a target that is a number."""
    rows, schema = sample.rows, sample.rows.schema
    spreads = []
    for encoder in (*schema.feature_encoders, *schema.context_encoders, *schema.covariate_encoders):
        spreads.append(_spread(encoder.name, rows.numbers(encoder.name), encoder.kind == "numeric"))
    if not schema.classes:
        spreads.append(_spread(schema.target, np.reshape(sample.y, (len(rows), -1))[:, 0], True))
    return tuple(spreads)


def _spread(name: str, values: np.ndarray, numeric: bool) -> Distribution:
    seen = values[~np.isnan(values)]
    quartiles = blurred_quantiles(seen, np.linspace(0, 1, 5)).tolist() if numeric and len(seen) else []
    return Distribution(name=name, missing=1 - len(seen) / len(values), quartiles=tuple(quartiles))


def _features(found: Sequence[Discovery]) -> list[str]:
    return list(dict.fromkeys(name for discovery in found for name in discovery.features))


def _models(sample: LabelledRows, found: Sequence[Discovery]) -> tuple[LinearModel, LinearModel]:
    """The model of the discoveries and the context, and that of the context alone."""
    context = context_columns(sample.rows)
    return fit_model(sample, feature_columns(found, sample.rows) + context), fit_model(sample, context)


def _hazard(sample: LabelledRows, model: LinearModel) -> dict[str, tuple[float, ...]]:
    """The baseline hazards that go with a model of survival times."""
    hazard = BaselineHazard.fit(sample.y, model.predictor(sample.rows)[:, 0], _HAZARD_STEPS)
    return {name: tuple(values.tolist()) for name, values in vars(hazard).items()}


def _held_out(dataset: Dataset, config: AuditConfig, table: LabelledRows) -> Score:
    """Select and fit afresh in each fold, so that the score owes nothing to the rows it is measured on."""
    units, outcome = problem_of(dataset).units, table.outcome
    fold_of = units.folds(np.random.default_rng(config.seed), _FOLDS)[units.of_row]
    scored: list[int] = []
    predictions = []
    for fold in range(_FOLDS):
        train, test = np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)
        test = test[sample_rows(len(test), _MOST_ROWS)]
        found = select(dataset, config, train)
        sample = table.narrowed(_features(found))
        models = _models(sample.take(train[sample_rows(len(train), _MOST_ROWS)]), found)
        predictions.append(
            [outcome.inverse_link(model.predictor(sample.rows.take(test))) for model in models]
        )
        scored += test.tolist()
        if len(scored) >= _ENOUGH_HELD_OUT:
            break
    pooled = list(np.concatenate(predictions, axis=1))
    return score_of(outcome, table.y[scored], table.units[scored], pooled, config.alpha)


def _markers(
    sample: LabelledRows, model: LinearModel, found: Sequence[Discovery], config: AuditConfig, candidates: int
) -> tuple[Marker, ...]:
    """Each discovery's effect, and what is left of it once its having been picked among `candidates` is allowed for."""
    measured, df = strengths(sample, model, [discovery.features for discovery in found])
    # The deviate at which the Benjamini-Hochberg rule would have given a list of this length.
    threshold = float(-special.ndtri(config.fdr * max(len(found), 1) / candidates / 2))
    columns, markers = model.columns(sample.rows), []
    for discovery, strength in zip(found, measured, strict=True):
        mine = [k for k, summand in enumerate(model.summands) if summand.features & set(discovery.features)]
        coefficients = model.coefficients[mine]
        is_line = discovery.shape == "line" and coefficients.size == 1 and _is_line(model, mine[0])
        size = coefficients.item() if is_line else np.sqrt((columns[:, mine] @ coefficients).var(0).mean())
        error = strength[1] / max(strength[0], 1) if strength else 1.0
        markers.append(
            Marker(
                features=discovery.features,
                is_line=is_line,
                size=float(size),
                error=error,
                interval=selective_interval(1.0, error, df, threshold, config.alpha),
                expected=error * without_winners_curse(1 / error, threshold),
            )
        )
    return tuple(markers)


def _is_line(model: LinearModel, place: int) -> bool:
    factors = model.summands[place].terms[0].features
    return len(factors) == 1 and len(factors[0].knots) == 2
