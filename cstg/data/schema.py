"""How raw columns become model input, so that new rows are encoded as the training rows were."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np

from cstg.data.cells import Cells, Kind, Levels, Numbers, Rules, read_cells, read_labels
from cstg.data.design import Design
from cstg.data.forms import Forms, copy_to_rows
from cstg.data.lab import PRESSURE_PARTS, lab_value, split_pressures
from cstg.data.reads import Normalization
from cstg.data.spelling import code_of, level_key, plain_moment
from cstg.data.ticks import new_ticks
from cstg.errors import InputError
from cstg.io import Table, from_frame
from cstg.io.numerals import readings
from cstg.io.text import fold, number_text, tidy
from cstg.messages.phrases import listing, quote

Task = Literal["regression", "binary", "multiclass", "ordinal", "count", "survival"]
OTHER = "(other)"
FEATURE_BOUND = 1e18
CONTEXT_BOUND = 5.0


@dataclass(frozen=True)
class Encoder:
    """One source column.

    A numeric column becomes (value - centre) / scale. A categorical one gets a 0/1 column for each of
    `levels`, and with `other` one more for all the rest. `implied` levels are zero in every column.
    With `ticks`, a blank is a level. `limits` are the numbers for "<LOD" and ">ULOQ", if training had either.
    If the file had value labels, the levels are `labels`, and each may also be spelt as its one of `codes`.
    """

    name: str
    kind: Kind
    centre: float = 0.0
    scale: float = 1.0
    levels: tuple[str, ...] = ()
    implied: tuple[str, ...] = ()
    other: bool = False
    numbered: bool = False
    case_sensitive: bool = False
    missing: tuple[str, ...] = ()
    ticks: bool = False
    limits: tuple[float, ...] = ()
    reference: str = ""  # read it with `references.reference_level`
    codes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return 1 if self.kind == "numeric" else len(self.levels) + self.other

    @property
    def columns(self) -> list[str]:
        """The names of the encoded columns."""
        if self.kind == "numeric":
            return [self.name]
        return [f"{self.name}={level}" for level in (*self.levels, *[OTHER] * self.other)]

    def key(self, level: Any) -> str:
        """The form in which `level` is compared with this column's levels."""
        if self.labels:
            return code_of(str(level), self.codes, self.labels)
        number = readings(str(level)).value(None) if self.numbered else None
        if number is not None:
            return number_text(number)
        text = plain_moment(str(level))
        return tidy(text) if self.case_sensitive else level_key(text)

    def slots(self, cells: Levels) -> np.ndarray:
        """Each row's column: `width` for an implied level, and `width + 1` for a missing or unseen one."""
        known = {self.key(level): self.width for level in self.implied}
        known |= {self.key(level): slot for slot, level in enumerate(self.levels)}
        unseen = len(self.levels) if self.other else self.width + 1
        slots = [known.get(self.key(name), unseen) for name in cells.names]
        return np.array([*slots, self.width + 1])[cells.codes]

    def encode(self, cells: Cells, bound: float = FEATURE_BOUND) -> np.ndarray:
        """(width, n) float32, NaN where a value is missing or a level is unseen."""
        if isinstance(cells, Levels):
            patterns = np.eye(self.width, self.width + 2, dtype=np.float32)
            patterns[:, -1] = np.nan
            return patterns[:, self.slots(cells)]
        values = cells.values
        if self.centre != 0 or self.scale != 1:
            with np.errstate(over="ignore", invalid="ignore"):
                values = ((values - self.centre) / self.scale).clip(-bound, bound)
        elif max(-cells.spread.low, cells.spread.high) > bound:
            values = values.clip(-bound, bound)
        out = (np.where(cells.absent, np.nan, values) if cells.missing else values).astype(np.float32)
        out += 0  # Minus zero becomes zero, so that equal tables are equal in every bit.
        return out[None]

    def read(self, column: Any, decimal: str | None, lab_values: bool) -> Cells:
        """An Arrow column of new rows, read as the training column was."""
        known = tuple(map(fold, self.levels + self.implied))
        rules = Rules(self.kind, self.missing, known, decimal, case_sensitive=self.case_sensitive)
        # A new batch's own lowest value is no limit, so without one from training "<LOD" is missing.
        rules = replace(rules, lab_values=lab_values, limits=self.limits or (np.nan, np.nan))
        if self.ticks:
            return new_ticks(self.levels[-1], read_labels(column, Rules()))
        if self.kind == "categorical" and not self.numbered:
            return read_labels(column, rules)
        cells = read_cells(self.name, column, rules)
        if self.kind == "categorical" or (
            isinstance(cells, Numbers) and cells.stray_rows <= len(cells.present)
        ):
            return cells
        words = read_labels(column, rules)
        if not all(key in ("true", "false") or (lab_values and lab_value(key)) for key in words.keys):
            problem = f"must hold numbers, as it did in training, not {listing(words.names)}"
            raise InputError(f"Column {quote(self.name)} {problem}.")
        return Numbers(words.map({"true": 1, "false": 0}))

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults, as JSON values."""
        defaults = {field.name: field.default for field in fields(self)}
        changed = {key: value for key, value in vars(self).items() if value != defaults[key]}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in changed.items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The encoder that `to_dict` described."""
        tuples: dict[str, Any] = {
            key: tuple(value) for key, value in stored.items() if isinstance(value, list)
        }
        return cls(**{**stored, **tuples})


@dataclass(frozen=True)
class Schema:
    """The encoders of a table, with its target. `decimal` is the table's decimal mark, if it had one.

    The other fields say what was done to the raw columns, so that the same is done to new rows: whether cells
    such as ">90" are numbers, which columns were split into two `pressures`, and which lay on other `forms`.
    `outcome_labels` pairs the codes of the event column, or else of the target, with their value labels.
    `count_encoders` read all the columns over which a row's `normalization` is taken, be they features or not.
    """

    target: str
    task: Task
    classes: tuple[str, ...]
    feature_encoders: tuple[Encoder, ...]
    context_encoders: tuple[Encoder, ...]
    decimal: str | None = None
    lab_values: bool = False
    pressures: tuple[str, ...] = ()
    forms: Forms | None = None
    covariate_encoders: tuple[Encoder, ...] = ()
    design: Design = Design()
    reference_class: str | None = None
    outcome_labels: tuple[tuple[str, str], ...] = ()
    normalization: Normalization | None = None
    count_encoders: tuple[Encoder, ...] = ()

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(encoder.name for encoder in self.feature_encoders)

    @cached_property
    def feature_spans(self) -> dict[str, tuple[int, int]]:
        """Where each feature's columns start and stop."""
        ends = accumulate((encoder.width for encoder in self.feature_encoders), initial=0)
        return dict(zip(self.features, pairwise(ends), strict=True))

    @property
    def context(self) -> tuple[str, ...]:
        return tuple(encoder.name for encoder in self.context_encoders)

    @property
    def adjust(self) -> tuple[str, ...]:
        return tuple(encoder.name for encoder in self.covariate_encoders)

    @property
    def context_kinds(self) -> dict[str, Kind]:
        return {encoder.name: encoder.kind for encoder in self.context_encoders}

    @property
    def inputs(self) -> list[str]:
        """The columns that make x, z and w. One normalised count needs all the counts of its row."""
        counts = [encoder.name for encoder in self._counts_needed]
        return [*self.features, *counts, *self.context, *self.adjust]

    @property
    def sources(self) -> list[str]:
        """The raw columns that a prediction needs."""
        names = [*self.inputs, *filter(None, [self.design.exposure])]
        return list(dict.fromkeys(map(self.source_of, names)))

    @property
    def _counts_needed(self) -> tuple[Encoder, ...]:
        used = not set(self.features).isdisjoint(encoder.name for encoder in self.count_encoders)
        return self.count_encoders if used else ()

    def narrowed(self, names: Collection[str]) -> Self:
        """The schema of only the features `names`. It gives each of them the values that this one does."""
        return replace(
            self, feature_encoders=tuple(one for one in self.feature_encoders if one.name in names)
        )

    def with_missing(self, codes: Callable[[str], tuple[str, ...]]) -> Self:
        """The schema for a table that has further missing codes: `codes(name)` in each column."""

        def extended(encoders: tuple[Encoder, ...]) -> tuple[Encoder, ...]:
            return tuple(replace(one, missing=one.missing + codes(one.name)) for one in encoders)

        return replace(
            self,
            feature_encoders=extended(self.feature_encoders),
            context_encoders=extended(self.context_encoders),
            covariate_encoders=extended(self.covariate_encoders),
            count_encoders=extended(self.count_encoders),
        )

    def source_of(self, name: str) -> str:
        """The raw column that the feature or context `name` comes from. Only a pressure has another name."""
        sources = {f"{source} ({part})": source for source in self.pressures for part in PRESSURE_PARTS}
        return sources.get(name, name)

    def encode(self, frame: Any) -> tuple[np.ndarray, np.ndarray]:
        """Encode new raw rows.

        Parameters
        ----------
        frame
            A DataFrame or a Table with the feature and context columns, in any order. Other columns are ignored.

        Returns
        -------
        x (n, p) and z (n, q), as in a Dataset. An unseen level counts as a pooled or a missing one.
        """
        table = self._table(frame, self.features + self.context)
        blocks = self._blocks(table, self.feature_encoders, FEATURE_BOUND, self._normalized(table))
        return side_by_side(blocks, table.rows), self._context(table)

    def encode_context(self, frame: Any) -> np.ndarray:
        """z (n, q). A missing number is the median, and a missing or unseen level a blend of all."""
        table = self._table(frame, self.context)
        return self._context(table) if self.context else np.zeros((len(frame), 0), np.float32)

    def encode_covariates(self, frame: Any, rows: int) -> np.ndarray:
        """w (rows, r), as in a Dataset. Gaps are filled as a context's are."""
        if not self.adjust:
            return np.zeros((rows, 0), np.float32)
        return self._filled(self._table(frame, self.adjust), self.covariate_encoders, FEATURE_BOUND)

    def encode_exposure(self, frame: Any) -> np.ndarray | float:
        """(n, 1) the exposure of new rows, NaN where it is missing, or 1 if the design has none."""
        if self.design.exposure is None:
            return 1.0
        table, encoder = self._table(frame, (self.design.exposure,)), Encoder(self.design.exposure, "numeric")
        exposure = self._blocks(table, [encoder], FEATURE_BOUND)[0].T
        if (exposure < 0).any():
            raise InputError(f"The exposure {quote(encoder.name)} is negative in some of the new rows.")
        return exposure.astype(float)

    def _table(self, frame: Any, names: tuple[str, ...]) -> Table:
        """New rows, with their forms merged and their pressures split as those of training were."""
        table = frame if isinstance(frame, Table) else from_frame(frame, names)
        if self.forms and table.rows and table.match(self.forms.subject) is not None:
            table, _ = copy_to_rows(table, self.forms)
        return split_pressures(table, self.pressures) if self.pressures else table

    def _context(self, table: Table) -> np.ndarray:
        """z (n, q), without gaps."""
        return self._filled(table, self.context_encoders, CONTEXT_BOUND)

    def _filled(self, table: Table, encoders: Sequence[Encoder], bound: float) -> np.ndarray:
        """The encoders' columns side by side, with an average value in each gap."""
        blocks = self._blocks(table, encoders, bound)
        for encoder, block in zip(encoders, blocks, strict=True):
            block[np.isnan(block)] = 0 if encoder.kind == "numeric" else 1 / encoder.width
        return side_by_side(blocks, table.rows)

    def _blocks(
        self, table: Table, encoders: Sequence[Encoder], bound: float, ready: Mapping[str, Cells] = {}
    ) -> list[np.ndarray]:
        """A (width, n) block for each encoder. The columns in `ready` are read already."""
        self._require(table, encoders, "")
        return [one.encode(ready.get(one.name) or self._read(table, one), bound) for one in encoders]

    def _normalized(self, table: Table) -> dict[str, Cells]:
        """The normalised counts by name, if any of them is a feature."""
        encoders = self._counts_needed
        if self.normalization is None or not encoders:
            return {}
        self._require(table, encoders, f", because each row is normalised over {len(encoders):,} counts")
        columns = [self._read(table, one) for one in encoders]
        counts = np.array([cells.values for cells in columns if isinstance(cells, Numbers)])
        if negative := [one.name for one, values in zip(encoders, counts, strict=True) if (values < 0).any()]:
            raise InputError(
                f"Some new rows are negative in {listing(negative)}. Give the raw counts of reads."
            )
        normalized = self.normalization.apply(counts)
        return {one.name: Numbers(values) for one, values in zip(encoders, normalized, strict=True)}

    def _require(self, table: Table, encoders: Sequence[Encoder], why: str) -> None:
        """Refuse new rows that lack a column of `encoders`."""
        if lacking := {self.source_of(one.name): None for one in encoders if table.match(one.name) is None}:
            raise InputError(
                f"The new rows lack columns that the model needs{why}: {listing(lacking)}. Add them."
            )

    def _read(self, table: Table, encoder: Encoder) -> Cells:
        return encoder.read(table.column(encoder.name), self.decimal, self.lab_values)

    def to_dict(self) -> dict[str, Any]:
        """The schema as JSON values."""
        return {
            "target": self.target,
            "task": self.task,
            "classes": list(self.classes),
            "features": [encoder.to_dict() for encoder in self.feature_encoders],
            "context": [encoder.to_dict() for encoder in self.context_encoders],
            "decimal": self.decimal,
            "lab_values": self.lab_values,
            "pressures": list(self.pressures),
            "forms": self.forms and {"subject": self.forms.subject, "columns": list(self.forms.columns)},
            "covariates": [encoder.to_dict() for encoder in self.covariate_encoders],
            "design": self.design.to_dict(),
            **({"reference_class": self.reference_class} if self.reference_class else {}),
            "outcome_labels": dict(self.outcome_labels),
            "normalization": self.normalization and asdict(self.normalization),
            "counts": [encoder.to_dict() for encoder in self.count_encoders],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The schema that `to_dict` described."""
        features = tuple(map(Encoder.from_dict, stored["features"]))
        context = tuple(map(Encoder.from_dict, stored["context"]))
        forms, normalization = stored.get("forms"), stored.get("normalization")
        return cls(
            stored["target"],
            stored["task"],
            tuple(stored["classes"]),
            features,
            context,
            stored["decimal"],
            lab_values=stored.get("lab_values", False),
            outcome_labels=tuple(stored.get("outcome_labels", {}).items()),
            pressures=tuple(stored.get("pressures", ())),
            forms=Forms(forms["subject"], tuple(forms["columns"])) if forms else None,
            covariate_encoders=tuple(map(Encoder.from_dict, stored.get("covariates", ()))),
            design=Design.from_dict(stored["design"]) if "design" in stored else Design(),
            reference_class=stored.get("reference_class"),
            normalization=Normalization(**normalization) if normalization else None,
            count_encoders=tuple(map(Encoder.from_dict, stored.get("counts", ()))),
        )


def side_by_side(blocks: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """Blocks of shape (width, n) as one C-contiguous (n, total width) array."""
    width = sum(len(block) for block in blocks)
    out = np.empty((rows, width), np.float32)
    # Transposing a slab of rows at a time stays in the cache, and needs no second copy of the whole.
    step = max(256, 2**18 // max(width, 1))
    for start in range(0, rows if width else 0, step):
        out[start : start + step] = np.concatenate([block[:, start : start + step] for block in blocks]).T
    return out
