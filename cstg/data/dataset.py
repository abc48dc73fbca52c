"""The table as the model sees it, with a profile of how it was read."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from cstg.data.cells import Levels, Numbers
from cstg.data.contexts import ReferenceContexts
from cstg.data.encoders import feature_encoder
from cstg.data.schema import Encoder, Schema, Task
from cstg.messages.findings import Finding
from cstg.stats.serial import Ordering


@dataclass(frozen=True, eq=False)
class Dataset:
    """n rows, d features in p columns, and q columns of encoded context.

    Attributes
    ----------
    x
        (n, p) float32, unscaled, NaN where missing: nothing is filled in. A category is adjacent 0/1 columns.
    feature_of
        (p,) int32, each column's index into `features`.
    z
        (n, q) float32, finite and of about unit scale.
    y
        (n,) float64 for regression, else int64 codes into `classes`; 1 is a binary task's positive class.
        For a count it is (n, 2) with the exposure, and for survival (n, 3): time, event and stratum. With
        `entry` that is a fourth column, and a row is at risk for entry < t <= time.
    w
        (n, r) float32, the covariates as z has the contexts.
    groups
        (n,) int64 codes of the rows that are resampled together: subjects, or blocks of time. Or None.
    ordering
        The rows' order in time, if they have one.
    competing
        (n,) bool, the rows that ended in a competing event, if there are any. To the hazard they are censored.
    profile
        How the files and each column were read.
    pooled
        The cells of each feature whose rarer levels share a code, so that a row's hash does not depend on that.
    """

    x: np.ndarray
    feature_of: np.ndarray
    features: tuple[str, ...]
    columns: tuple[str, ...]
    z: np.ndarray
    y: np.ndarray
    task: Task
    classes: tuple[str, ...]
    groups: np.ndarray | None
    contexts: ReferenceContexts
    schema: Schema
    digest: str
    w: np.ndarray
    ordering: Ordering | None = None
    competing: np.ndarray | None = None
    findings: tuple[Finding, ...] = ()
    profile: dict[str, Any] = field(default_factory=dict, repr=False)
    pooled: dict[str, Levels] = field(default_factory=dict, repr=False)

    @property
    def starts(self) -> np.ndarray:
        """(d + 1,) feature j has the columns from starts[j] up to starts[j + 1]."""
        return np.searchsorted(self.feature_of, np.arange(len(self.features) + 1))

    @cached_property
    def covariates(self) -> np.ndarray:
        """(n, c) float32 columns whose sums can follow the covariates' effect, also where it is not a line."""
        return self.schema.design.basis(self.w, self.z)

    def describe(self) -> dict[str, Any]:
        """The `data` object of summary.json, in strict JSON."""
        contexts, design = self.contexts, self.schema.design
        units = None if self.groups is None else int(self.groups.max()) + 1
        blocked = self.ordering is not None and self.ordering.blocked
        return {
            "rows": len(self.y),
            "features": list(self.features),
            "context": list(self.schema.context),
            "target": self.schema.target,
            "task": self.task,
            "adjust": [name for name in self.schema.adjust if name != design.treatment],
            "treatment": design.treatment,
            "exposure": design.exposure,
            "event": design.event,
            "entry": design.entry,
            "events": None if design.event is None else int(self.y[:, 1].sum()),
            "event_values": list(design.event_values) or None,
            "competing_events": None if self.competing is None else int(self.competing.sum()),
            "competing_values": list(design.competing_values) or None,
            "normalize": self.schema.normalization and self.schema.normalization.method,
            "digest": self.digest,
            "classes": list(self.classes),
            "class_rows": np.bincount(self.y, minlength=len(self.classes)).tolist() if self.classes else [],
            "positive": self.classes[1] if self.task == "binary" else None,
            "context_kinds": self.schema.context_kinds,
            "groups": None if blocked else units,
            "blocks": units if blocked else None,
            "reference_contexts": [
                {"label": label, "values": dict(values), "rows": int(rows), "weight": float(weight)}
                for label, values, rows, weight in zip(
                    contexts.labels, contexts.values, contexts.rows, contexts.weights, strict=True
                )
            ],
            **self.profile,
        }


def digest(
    schema: Schema,
    x: np.ndarray,
    z: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray | None,
    w: np.ndarray,
    ordering: Ordering | None,
    competing: np.ndarray | None = None,
) -> str:
    """A hash of the values in use and their roles, to the precision at which the model sees them.

    Column names are no part of it, so a table saved without its header keeps its digest.
    """
    outline: list[Any] = [schema.task, x.shape, z.shape, groups is not None]
    outline += [list(map(_outline, schema.feature_encoders)), list(map(_outline, schema.context_encoders))]
    if schema.adjust:
        outline.append(list(map(_outline, schema.covariate_encoders)))
    if y.ndim > 1:
        y = y.astype(np.float32)
    elif not schema.classes:
        encoder = feature_encoder("", Numbers(y), 1)
        outline.append(_outline(encoder))
        y = encoder.encode(Numbers(y))
    hashed = hashlib.sha256(json.dumps(outline).encode())
    in_time = (ordering.step, ordering.series) if ordering else ()
    for array in (x, z, y, groups, w, *in_time, competing):
        if array is not None and array.size:
            hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()


def _outline(encoder: Encoder) -> Any:
    """What an encoder adds to the meaning of its columns."""
    if encoder.kind == "numeric":
        return [f"{encoder.centre:.6g}", f"{encoder.scale:.6g}"]
    if len(encoder.levels) + len(encoder.implied) == 2 and not encoder.other:
        # Two levels are a flag, whether it is spelt 0/1, no/yes or FALSE/TRUE.
        return ["0", "1"]
    return [encoder.key(level) for level in encoder.levels]
