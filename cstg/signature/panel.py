"""The panel: the frozen model of the signature and the contexts, and its files."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from cstg.data.audited_rows import AuditedRows
from cstg.data.schema import Encoder, Schema
from cstg.discovery.records import Direction, Effect, Term
from cstg.discovery.terms import blocks, term_columns
from cstg.errors import InputError
from cstg.glm.hazards import BaselineHazard
from cstg.io import Table
from cstg.outcomes import Outcome, outcome_of
from cstg.record import Interval, Record, optional
from cstg.selection.records import Score

FORMAT_VERSION = 3
PANEL, PANEL_ROWS = "panel.json", "panel-rows.safetensors"
_ABOUT = (
    "The linear predictor is the intercept plus, for each summand, its coefficient times the mean of its terms. "
    "With waves, it is the sum of amplitude * cos(frequencies . terms + phase) in place of the mean. "
    "The predictor is kept within its limits. "
    "A term is the product of its factors. A factor takes one column's value, or 1 for a row at one of its "
    "levels and else 0, and follows straight lines through (knots, values), flat beyond the outer knots."
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Features `x` (n, p), contexts `z` (n, q) and covariates `w` (n, r), as `schema` encodes them."""

    schema: Schema
    x: np.ndarray
    z: np.ndarray
    w: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    def take(self, rows: np.ndarray) -> "Rows":
        return replace(self, x=self.x[rows], z=self.z[rows], w=self.w[rows])

    def narrowed(self, names: Collection[str]) -> "Rows":
        """With only the features `names`."""
        spans = self.schema.feature_spans
        kept = sorted(spans[name] for name in set(names) if name in spans)
        columns = [column for start, stop in kept for column in range(start, stop)]
        return replace(self, schema=self.schema.narrowed(set(names)), x=self.x[:, columns])

    def block(self, name: str) -> tuple[Encoder, np.ndarray]:
        """The encoder of a feature, a context or a covariate, and its (n, width) columns."""
        if name in self.schema.adjust:
            return blocks(self.schema.covariate_encoders, self.w)[name]
        if name in self.schema.context:
            return blocks(self.schema.context_encoders, self.z)[name]
        return blocks(self.schema.feature_encoders, self.x)[name]

    def numbers(self, name: str) -> np.ndarray:
        """(n,) a column's values in the file's units, or a code for each level. NaN where it is missing."""
        encoder, block = self.block(name)
        if encoder.kind == "numeric":
            return block[:, 0].astype(float) * encoder.scale + encoder.centre
        return block @ np.arange(1.0, encoder.width + 1)

    def values(self, terms: Sequence[Term]) -> np.ndarray:
        """(n, len(terms))."""
        # To a term, a covariate is one more column of context.
        encoders = self.schema.context_encoders + self.schema.covariate_encoders
        schema, z = replace(self.schema, context_encoders=encoders), np.hstack([self.z, self.w])
        return term_columns(terms, schema, self.x, z)


class Waves(Record):
    """A smooth function of m inputs t: the sum over w waves of amplitude * cos(frequencies . t + phase)."""

    frequencies: tuple[tuple[float, ...], ...]  # (w, m)
    phases: tuple[float, ...]
    amplitudes: tuple[float, ...]

    def each(self, inputs: np.ndarray) -> np.ndarray:
        """(n, m) -> (n, w), without the amplitudes."""
        return np.cos(inputs @ np.transpose(self.frequencies) + self.phases)


class Summand(Record):
    """The mean of `terms`, or else `waves` of them, times one of `coefficients` for each linear predictor.

    A term without features belongs to the own effect of the context or a covariate.
    """

    name: str
    coefficients: tuple[float, ...]
    terms: tuple[Term, ...]
    waves: Waves | None = optional()

    def values(self, rows: Rows) -> np.ndarray:
        """(n,) what the coefficients multiply."""
        values = rows.values(self.terms)
        return self.waves.each(values) @ self.waves.amplitudes if self.waves else values.mean(1)

    @property
    def features(self) -> set[str]:
        return {factor.name for term in self.terms for factor in term.features}


class LinearModel(Record):
    """The linear predictor is `intercept` plus all `summands`, kept within its `limits`."""

    intercept: tuple[float, ...]
    summands: tuple[Summand, ...]
    limits: Interval | None = optional()

    def columns(self, rows: Rows) -> np.ndarray:
        """(n, summands) the values that the coefficients multiply."""
        return np.reshape([summand.values(rows) for summand in self.summands], (-1, len(rows))).T

    @property
    def coefficients(self) -> np.ndarray:
        """(summands, outputs). Ordered levels have an intercept for each cut, and one column for all."""
        return np.array([summand.coefficients for summand in self.summands] or np.zeros((0, 1)))

    def predictor(self, rows: Rows) -> np.ndarray:
        """(n, outputs)."""
        predictor = np.array(self.intercept) + self.columns(rows) @ self.coefficients
        return predictor.clip(*self.limits) if self.limits else predictor


class Marker(Record):
    """One feature's effect in the audited table, as a step of the linear predictor.

    `size` is that of its `direction`. A panel of format 2 has none: there it is for one standard deviation of the
    feature if `is_line`, and else of its part of the predictor.
    The rest are multiples of `size`: its standard `error`, and allowing for its having been picked as large,
    its `interval` and the effect that is `expected` in new rows.
    """

    features: tuple[str, ...]
    is_line: bool
    size: float
    error: float
    interval: Interval
    expected: float
    direction: Direction | None = optional()


class Distribution(Record):
    """How one column was distributed in the audited table. Of a category, only the share `missing` is kept."""

    name: str
    missing: float
    quartiles: tuple[float, ...] = ()  # five: from the least value to the greatest


class PanelContext(Record):
    """A reference context, and where it lies among the encoded context columns."""

    label: str
    z: tuple[float, ...]


class PanelRecord(Record):
    """The content of panel.json.

    `encoding` says how the columns are read, and `witnesses` how some others are, which only serve to tell rows apart.
    `baseline` is the same kind of model without the features. `positive` is the audit's setting.
    """

    format_version: int = FORMAT_VERSION
    about: str = _ABOUT
    link: str
    model: LinearModel
    baseline: LinearModel
    held_out: Score | None
    markers: tuple[Marker, ...]
    encoding: dict[str, Any]
    positive: tuple[str, ...]
    contexts: tuple[PanelContext, ...]
    spreads: tuple[Distribution, ...]
    witnesses: tuple[dict[str, Any], ...]
    coefficients: tuple[Effect, ...] | None = optional()  # an ordinary regression's, on the same columns
    hazard: dict[str, tuple[float, ...]] | None = optional()  # the arrays of a BaselineHazard


@dataclass(frozen=True, eq=False, repr=False)
class FrozenPanel:
    """A panel. `audited_rows` are for a validation, and are not needed to predict."""

    record: PanelRecord
    audited_rows: AuditedRows = AuditedRows({})

    @cached_property
    def schema(self) -> Schema:
        return Schema.from_dict(self.record.encoding)

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.schema.task, self.schema.target, self.schema.classes)

    @property
    def columns(self) -> list[str]:
        return self.schema.sources

    def rows_of(self, frame: Any) -> Rows:
        """Encode raw rows."""
        if self.schema.features or self.schema.context:
            x, z = self.schema.encode(frame)
        else:
            x, z = np.zeros((2, frame.rows if isinstance(frame, Table) else len(frame), 0))
        return Rows(self.schema, x, z, self.schema.encode_covariates(frame, len(x)))

    def prediction(self, rows: Rows) -> np.ndarray:
        return self.outcome.inverse_link(self.record.model.predictor(rows))

    @cached_property
    def hazard(self) -> BaselineHazard | None:
        stored = self.record.hazard
        return BaselineHazard(**{name: np.array(part) for name, part in stored.items()}) if stored else None

    def calibration(self, y: np.ndarray, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As the outcome's, but survival times are held to the frozen baseline hazards."""
        if self.hazard:
            return self.hazard.expected_and_observed(y, predictor[:, 0])
        return self.outcome.calibration(y, self.outcome.inverse_link(predictor))

    def survival(self, rows: Rows, times: np.ndarray) -> np.ndarray:
        """(n, len(times)) the chance of being without the event."""
        if self.hazard is None:
            raise InputError(f'"{self.schema.target}" was not audited as a survival time. Use predict().')
        return self.hazard.survival(self.prediction(rows)[:, 0], self.schema.design.stratum_of(rows.z), times)

    def to_files(self) -> dict[str, bytes]:
        return {
            PANEL: self.record.model_dump_json(indent=1).encode(),
            PANEL_ROWS: save(dict(self.audited_rows.arrays)),
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> "FrozenPanel":
        described = json.loads(files[PANEL])
        if described["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"The panel has format version {described['format_version']}. Upgrade cstg to load it."
            )
        record = PanelRecord.model_validate(described)
        arrays = load(files[PANEL_ROWS]) if PANEL_ROWS in files else {}
        panel = cls(record, AuditedRows(arrays))
        # One row without values shows whether the model and its encoding still fit together.
        panel.prediction(panel.rows_of(pd.DataFrame(np.nan, [0], panel.columns)))
        return panel
