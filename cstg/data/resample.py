"""Resamples, folds and shuffles that keep groups whole and classes in proportion."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Units:
    """The independent units of a table: its groups, or else its rows.

    Draws are counts (units,): how often each unit is taken. `rows` turns them into rows.
    """

    of_row: np.ndarray  # (n,) each row's unit
    stratum: np.ndarray  # (units,) the class of a unit whose rows agree on it; the mixed ones share a stratum

    @classmethod
    def of(cls, classes: np.ndarray | None, groups: np.ndarray | None, rows: int) -> "Units":
        of_row = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        stratum = np.zeros(of_row.max() + 1, int)
        if classes is not None:
            stratum[of_row] = classes
            stratum[of_row[stratum[of_row] != classes]] = -1
            # A group alone in its stratum would be in every resample, and never held out.
            values, place, sizes = np.unique(stratum, return_inverse=True, return_counts=True)
            if groups is not None and sizes.min() < 2:
                stratum[sizes[place] < 2] = -1 if (stratum == -1).sum() > 1 else values[np.argmax(sizes)]
        return cls(of_row, stratum)

    def __len__(self) -> int:
        return len(self.stratum)

    @cached_property
    def _strata(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.stratum == one) for one in np.unique(self.stratum)]

    def rows(self, counts: np.ndarray) -> np.ndarray:
        return np.repeat(np.arange(len(self.of_row), dtype=np.int32), counts[self.of_row])

    def bootstrap(
        self, rng: np.random.Generator, among: np.ndarray | None = None, times: float = 1
    ) -> np.ndarray:
        """Draw `times` as many units as there are, or as the mask `among` has, with replacement in each stratum."""
        pools = self._strata if among is None else [units[among[units]] for units in self._strata]
        drawn = [rng.choice(units, round(times * len(units))) for units in pools if len(units)]
        return np.bincount(np.concatenate(drawn), minlength=len(self))

    def folds(self, rng: np.random.Generator, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """(units,) deal the units, or those of the mask `among`, into `count` folds; the rest get -1."""
        pools = self._strata if among is None else [units[among[units]] for units in self._strata]
        order = np.concatenate([rng.permutation(units) for units in pools])
        fold = np.full(len(self), -1)
        fold[order] = (np.arange(len(order)) + rng.integers(count)) % count
        return fold


def shuffled_within(y: np.ndarray, context: np.ndarray, units: Units, rng: np.random.Generator) -> np.ndarray:
    """The target with its link to the features broken, and its links to context and group kept.

    Groups trade their targets whole, row for row, with groups that have the same contexts and size.
    Where the target is constant in each group, any two groups that start in one context can trade.
    A group with no such partner is shuffled within itself.
    """
    order = np.lexsort((context, units.of_row))
    starts = np.flatnonzero(np.diff(units.of_row[order], prepend=-1))
    if np.array_equal(y[order][starts][units.of_row], y):
        return y[order][starts][_shuffle(context[order][starts], rng)][units.of_row]
    members = np.split(order, starts[1:])
    kinds: dict[bytes, int] = {}
    kind = np.array([kinds.setdefault(context[rows].tobytes(), len(kinds)) for rows in members])
    shuffled = np.empty_like(y)
    alone = np.bincount(kind)[kind] == 1
    for rows, source, is_alone in zip(members, _shuffle(kind, rng), alone, strict=True):
        shuffled[rows] = y[rows[_shuffle(context[rows], rng)]] if is_alone else y[members[source]]
    return shuffled


def _shuffle(block: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A permutation that moves entries only within their block."""
    permutation = np.empty(len(block), int)
    permutation[np.argsort(block, kind="stable")] = np.lexsort((rng.random(len(block)), block))
    return permutation
