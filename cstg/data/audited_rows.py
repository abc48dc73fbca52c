"""Know the audited rows again in a cohort, even one that has only the panel's columns and the target."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cstg.data.dataset import Dataset
from cstg.data.fingerprints import fingerprint, fingerprint_like, shared_rows, subjects_of
from cstg.data.points import sample_rows
from cstg.data.row_hashes import RowHashes, collision_entropy, hash_rows
from cstg.data.schema import Schema

_STEPS_PER_SD = 64  # to which numbers are rounded, so that a file saved with fewer digits is still known
_WITNESSES, _CANDIDATES, _ROWS = 12, 200, 1000


class EncodedRows(Protocol):
    """Features `x`, contexts `z` and covariates `w`, as `schema` encodes them."""

    @property
    def schema(self) -> Schema: ...
    @property
    def x(self) -> np.ndarray: ...
    @property
    def z(self) -> np.ndarray: ...
    @property
    def w(self) -> np.ndarray: ...


def witnesses_of(dataset: Dataset, features: Collection[str]) -> list[str]:
    """A few columns outside the panel's `features` that tell rows apart best."""
    rows, starts = sample_rows(len(dataset.y), _ROWS), dataset.starts
    others = [j for j, name in enumerate(dataset.features) if name not in features][:_CANDIDATES]
    others.sort(key=lambda j: -collision_entropy(dataset.x[rows, starts[j] : starts[j + 1]]))
    return [dataset.features[j] for j in others[:_WITNESSES]]


@dataclass(frozen=True, eq=False)
class AuditedRows:
    """For each view of the rows, a fingerprint and the `steps` to which its columns were rounded.

    The names of a view's `arrays` begin with its number of features.
    """

    arrays: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, views: Sequence[EncodedRows], dataset: Dataset) -> "AuditedRows":
        """Each of `views` has all rows of the dataset: with the panel's columns, or with the witnesses too."""
        arrays: dict[str, np.ndarray] = {}
        for rows in views:
            sds = np.ma.masked_invalid(_values(rows, dataset.y)).std(0).filled(0)
            steps = np.exp2(np.floor(np.log2(np.where(sds > 0, sds, 1) / _STEPS_PER_SD)))
            own = fingerprint(_hashes(rows, dataset.y, steps), subjects_of(dataset)) | {"steps": steps}
            arrays |= {_prefix(rows) + name: array for name, array in own.items()}
        return cls(arrays)

    def count_in(self, rows: EncodedRows, y: np.ndarray) -> int | None:
        """About how many of a cohort's rows were audited, or None if these columns cannot tell."""
        prefix = _prefix(rows)
        own = {name.removeprefix(prefix): one for name, one in self.arrays.items() if name.startswith(prefix)}
        return shared_rows(own, fingerprint_like(_hashes(rows, y, own["steps"]), own)) if own else None


def _prefix(rows: EncodedRows) -> str:
    return f"{len(rows.schema.features)}."


def _values(rows: EncodedRows, y: np.ndarray) -> np.ndarray:
    """The encoded columns, with the features in the order of their names, and then the target."""
    encoders = rows.schema.feature_encoders
    names = np.repeat([one.name for one in encoders], [one.width for one in encoders])
    x = rows.x[:, np.argsort(names, kind="stable")]
    return np.column_stack([x, rows.z, rows.w, y.reshape(len(y), -1)[:, 0]]).astype(float)


def _hashes(rows: EncodedRows, y: np.ndarray, steps: np.ndarray) -> RowHashes:
    schema, values = rows.schema, np.rint(_values(rows, y) / steps) * steps
    features = sorted(schema.feature_encoders, key=lambda one: one.name)
    encoders = (*features, *schema.context_encoders, *schema.covariate_encoders)
    return hash_rows(encoders, values[:, :-1], y if schema.classes else values[:, -1], schema.classes)
