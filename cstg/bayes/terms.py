"""The dictionary of terms from which models are built.

A term is five integers: a `column`; its `shape`, which is a curve's index, LINE, PRESENT or MISSING; a `partner`
column that multiplies it, or NONE; a `profile` over the contexts; and the `output` on which it acts.

A blank may hide a value, or mean that the column does not apply. So a column whose gaps were filled has two lines:
LINE acts through the filled values too, and PRESENT only where there is a value.
"""

from dataclasses import dataclass, replace
from functools import cached_property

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
_BYTES = np.dtype((np.bytes_, TERM.itemsize))
# By shape, from PRESENT up to the first curve that bends.
_KIND_OF_SHAPE = np.array(
    [KINDS.index(kind) for kind in ("line", "missing", "line", *["rescaled"] * RESCALINGS, "curve")]
)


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


def joined(*parts: np.ndarray) -> np.ndarray:
    """The terms of all `parts` in turn. NumPy is many times quicker to join plain bytes than records."""
    return np.concatenate([part.view(_BYTES) for part in parts]).view(TERM)


def distinct(*parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms in any of `parts`, sorted, and the place among them of each term that was given."""
    terms = joined(*parts)
    order = np.lexsort([terms[name] for name in _FIELDS[::-1]])
    ordered = terms.view(_BYTES).take(order)
    first = np.ones(len(terms), bool)
    first[1:] = ordered[1:] != ordered[:-1]
    place = np.empty(len(terms), int)
    place[order] = first.cumsum() - 1
    return ordered[first].view(TERM), place


def kinds_of(terms: np.ndarray) -> np.ndarray:
    """Each term's index in KINDS."""
    kinds = _KIND_OF_SHAPE.take(terms["shape"] - PRESENT, mode="clip")
    kinds[terms["partner"] != NONE] = KINDS.index("product")
    return kinds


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
        profiles = replace(
            profiles, values=profiles.values.take(rows, 1), assignment=profiles.assignment[rows]
        )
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
        if len(curved := (shape >= 0).nonzero()[0]):
            values[curved] = self.curves.values(column[curved], shape[curved])
        if len(gaps := (shape == MISSING).nonzero()[0]):
            values[gaps] = namespace(values).astype(missing[column[gaps]], values.dtype)
        if len(present := (shape == PRESENT).nonzero()[0]):
            values[present] *= ~missing[column[present]]
        if len(paired := (partner != NONE).nonzero()[0]):
            values[paired] *= lines[partner[paired]]
        if len(varying := profile.nonzero()[0]):
            values[varying] *= self._profile_values[profile[varying]]
        return values

    def features(self, terms: np.ndarray) -> np.ndarray:
        """(len(terms), 2) the features in each term; the second is NONE but in a product."""
        return self._feature_of.take([terms["column"], terms["partner"]]).T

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
        return terms.compress(valid)

    def shares(self, terms: np.ndarray) -> np.ndarray:
        """Each term's prior share among the terms of its kind on the same features."""
        column, shape, kinds = terms["column"].astype(int), terms["shape"], kinds_of(terms)
        choices = self._choices[kinds, column] * self._widths[terms["partner"]]
        # The more of a column is blank, the likelier it is that it does not apply there.
        filled = self.columns.filled[column]
        share = np.where(shape == PRESENT, filled, 1 - filled * (kinds == KINDS.index("line")))
        return share * self.profiles.weights[terms["profile"]] / choices

    @cached_property
    def _profile_values(self) -> Array:
        return alike(self.profiles.values, self.columns.lines)

    @cached_property
    def _feature_of(self) -> np.ndarray:
        """(p + 1,) with NONE for the column NONE."""
        return np.append(self.columns.feature_of, NONE)

    @cached_property
    def _widths(self) -> np.ndarray:
        """(p + 1,) the number of columns of each column's feature, and 1 for NONE."""
        return np.append(self.columns.widths, 1)

    @cached_property
    def _choices(self) -> np.ndarray:
        """(KINDS, p) the number of terms of each kind, for one partner and profile, on each column's feature."""
        choices = np.tile(self.columns.widths * self.outputs, (len(KINDS), 1))
        choices[KINDS.index("rescaled")] *= RESCALINGS
        choices[KINDS.index("curve")] *= self.curves.offered[:, RESCALINGS:].sum(1)
        return choices
