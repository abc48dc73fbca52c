"""The dictionary of terms from which models are built.

A term is five integers: a `column`; its `shape`, which is a curve's index, LINE, PRESENT or MISSING; a `partner`
column that multiplies it, or NONE; a `profile` over the contexts; and the `output` on which it acts.

A blank may hide a value, or mean that the column does not apply. So a column whose gaps were filled has two lines:
LINE acts through the filled values too, and PRESENT only where there is a value.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cstg.arrays import Array, Put, alike, namespace
from cstg.bayes.columns import StandardColumns
from cstg.bayes.curves import RESCALINGS, Curves
from cstg.bayes.profiles import Profiles

_FIELDS = ("column", "shape", "partner", "profile", "output")
TERM = np.dtype([(name, np.int32) for name in _FIELDS])
LINE, PRESENT, MISSING, NONE = -1, -3, -2, -1
KINDS = ("line", "rescaled", "curve", "product", "missing")


def make_terms(
    column: ArrayLike,
    shape: ArrayLike = LINE,
    partner: ArrayLike = NONE,
    profile: ArrayLike = 0,
    output: ArrayLike = 0,
) -> np.ndarray:
    """The terms that these fields give when broadcast together, as a flat array of TERM."""
    terms = np.empty(np.broadcast(column, shape, partner, profile, output).shape, TERM)
    terms["column"], terms["partner"] = np.maximum(column, partner), np.minimum(column, partner)
    terms["shape"], terms["profile"], terms["output"] = shape, profile, output
    return terms.reshape(-1)


def distinct(*parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms in any of `parts`, sorted, and the place among them of each term that was given."""
    terms = np.concatenate(parts, dtype=TERM)
    fields = terms.view(np.int32).reshape(len(terms), len(_FIELDS))
    order = np.lexsort(fields.T[::-1])
    first = np.ones(len(terms), bool)
    first[1:] = np.diff(fields[order], axis=0).any(1)
    place = np.empty(len(terms), int)
    place[order] = np.cumsum(first) - 1
    return terms[order[first]], place


def kinds_of(terms: np.ndarray) -> np.ndarray:
    """Each term's index in KINDS."""
    shape = terms["shape"]
    of_shape = (shape >= 0) * 1 + (shape >= RESCALINGS) + 4 * (shape == MISSING)
    return np.where(terms["partner"] != NONE, KINDS.index("product"), of_shape)


@dataclass(frozen=True, eq=False)
class Dictionary:
    """Every term that a model may hold. None is computed before it is asked for.

    `candidates` counts the features that the prior charges for, which a screen of the columns does not lower.
    """

    columns: StandardColumns
    curves: Curves
    profiles: Profiles
    outputs: int
    candidates: int

    def placed(self, put: Put) -> "Dictionary":
        """With the large arrays where `put` puts them. The terms are then computed and screened there."""
        columns, curves = self.columns, self.curves
        return replace(
            self,
            columns=replace(columns, lines=put(columns.lines), missing=put(columns.missing)),
            curves=replace(
                curves, heights=put(curves.heights), segment=put(curves.segment), along=put(curves.along)
            ),
        )

    def take(self, rows: np.ndarray, columns: np.ndarray) -> "Dictionary":
        """The terms of some ascending columns, in some rows. No term depends on the target, so this leaks nothing."""
        profiles = self.profiles
        profiles = replace(profiles, values=profiles.values[:, rows], assignment=profiles.assignment[rows])
        return replace(
            self,
            columns=self.columns.take(rows, columns),
            curves=self.curves.take(rows, columns),
            profiles=profiles,
        )

    def values(self, terms: np.ndarray) -> Array:
        """(len(terms), n) float32."""
        column, shape, partner, profile = (terms[name].astype(int) for name in _FIELDS[:4])
        lines, missing = self.columns.lines, self.columns.missing
        values = lines[column]
        if len(curved := np.flatnonzero(shape >= 0)):
            values[curved] = self.curves.values(column[curved], shape[curved])
        if len(gaps := np.flatnonzero(shape == MISSING)):
            values[gaps] = namespace(values).astype(missing[column[gaps]], values.dtype)
        if len(present := np.flatnonzero(shape == PRESENT)):
            values[present] *= ~missing[column[present]]
        if len(paired := np.flatnonzero(partner != NONE)):
            values[paired] *= lines[partner[paired]]
        if len(varying := np.flatnonzero(profile)):
            values[varying] *= alike(self.profiles.values[profile[varying]], values)
        return values

    def features(self, terms: np.ndarray) -> np.ndarray:
        """(len(terms), 2) the features in each term; the second is NONE but in a product."""
        feature_of = np.append(self.columns.feature_of, NONE)
        return np.column_stack([feature_of[terms["column"]], feature_of[terms["partner"]]])

    @staticmethod
    def is_bent(terms: np.ndarray) -> np.ndarray:
        """Whether each term is a curve that does more than put its column on another scale."""
        return terms["shape"] >= RESCALINGS

    def valid(self, terms: np.ndarray) -> np.ndarray:
        """Those of `terms` that the dictionary holds."""
        column, shape, partner = terms["column"], terms["shape"], terms["partner"]
        features, usable = self.features(terms), self.columns.usable
        valid = usable[column] & (features[:, 0] != features[:, 1]) & ((partner == NONE) | usable[partner])
        valid &= (shape < 0) | self.curves.offered[column, shape]
        valid &= (shape != PRESENT) | (self.columns.filled[column] > 0)
        return terms[valid]

    def shares(self, terms: np.ndarray) -> np.ndarray:
        """Each term's prior share among the terms of its kind on the same features."""
        widths = np.append(np.bincount(self.columns.feature_of), 1)
        choices = widths[self.features(terms)].prod(1) * self.outputs
        curved = terms["shape"] >= RESCALINGS
        choices[curved] *= self.curves.offered[terms["column"][curved], RESCALINGS:].sum(1)
        choices[kinds_of(terms) == KINDS.index("rescaled")] *= RESCALINGS
        # The more of a column is blank, the likelier it is that it does not apply there.
        filled, shape = self.columns.filled[terms["column"]], terms["shape"]
        is_line = (shape == LINE) & (terms["partner"] == NONE)
        share = np.where(is_line, 1 - filled, np.where(shape == PRESENT, filled, 1))
        return share * self.profiles.weights[terms["profile"]] / choices
