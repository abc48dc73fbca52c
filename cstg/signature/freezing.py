"""Freeze the panel of an audit."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.audited_rows import AuditedRows, witnesses_of
from cstg.data.points import sample_rows
from cstg.discovery.intervals import selective_interval
from cstg.discovery.records import Direction, Discovery
from cstg.glm.hazards import BaselineHazard
from cstg.selection.records import Score
from cstg.signature.coefficients import coefficient_table
from cstg.signature.direction import is_line
from cstg.signature.fitting import LabelledRows, strengths
from cstg.signature.panel import (
    Distribution,
    FrozenPanel,
    LinearModel,
    Marker,
    PanelContext,
    PanelRecord,
)
from cstg.signature.replication import without_winners_curse
from cstg.stats.blurring import blurred_quantiles

_HAZARD_STEPS = 300
MOST_ROWS = 100_000  # that a panel is fitted to


def freeze_panel(
    dataset: Dataset,
    config: AuditConfig,
    directions: Mapping[str, Direction],
    found: Sequence[Discovery],
    models: Sequence[LinearModel],
    held_out: Score,
) -> FrozenPanel:
    """Keep the model of the features of `directions`, and that without them, with all that a validation needs."""
    table, features, (model, baseline) = LabelledRows.of(dataset), list(directions), models
    witnesses = witnesses_of(dataset, features)
    known = table.narrowed(features + witnesses)
    sample = known.narrowed(features).take(sample_rows(len(table.y), MOST_ROWS))
    schema = sample.rows.schema
    contexts = zip(dataset.contexts.labels, dataset.contexts.z.tolist(), strict=True)
    record = PanelRecord(
        link=table.outcome.link,
        model=model,
        baseline=baseline,
        held_out=held_out,
        coefficients=coefficient_table(dataset, features, found, config.alpha),
        markers=_markers(sample, model, directions, config, len(dataset.features)),
        encoding=schema.to_dict(),
        positive=tuple(config.positive),
        contexts=tuple(PanelContext(label=label, z=z) for label, z in contexts),
        spreads=spreads_of(sample),
        witnesses=tuple(known.rows.block(name)[0].to_dict() for name in witnesses),
        hazard=_hazard(sample, model) if schema.design.event else None,
    )
    return FrozenPanel(record, AuditedRows.of([known.rows.narrowed(features), known.rows], dataset))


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


def _hazard(sample: LabelledRows, model: LinearModel) -> dict[str, tuple[float, ...]]:
    """The baseline hazards that go with a model of survival times."""
    hazard = BaselineHazard.fit(sample.y, model.predictor(sample.rows)[:, 0], _HAZARD_STEPS)
    return {name: tuple(values.tolist()) for name, values in vars(hazard).items()}


def _markers(
    sample: LabelledRows,
    model: LinearModel,
    directions: Mapping[str, Direction],
    config: AuditConfig,
    candidates: int,
) -> tuple[Marker, ...]:
    """Each feature's effect, and what is left of it once its having been picked among `candidates` is allowed for."""
    features = list(directions)
    measured, df = strengths(sample, model, [[name] for name in features])
    # The deviate at which the Benjamini-Hochberg rule would have given a list of this length.
    threshold = float(-special.ndtri(config.fdr * len(features) / candidates / 2))
    markers = []
    for name, strength, direction in zip(features, measured, directions.values(), strict=True):
        error = strength[1] / max(strength[0], 1) if strength else 1.0
        markers.append(
            Marker(
                features=(name,),
                is_line=is_line(model, name),
                size=direction.step,
                direction=direction,
                error=error,
                interval=selective_interval(1.0, error, df, threshold, config.alpha),
                expected=error * without_winners_curse(1 / error, threshold),
            )
        )
    return tuple(markers)
