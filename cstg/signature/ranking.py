"""Rank features by what some fits made of them. Near copies share one place."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cstg.bayes.columns import StandardColumns
from cstg.selection.jobs import Fit
from cstg.selection.lists import FEWEST_ROWS
from cstg.selection.near_copies import LEAST_CORRELATION, unit_lines
from cstg.selection.problem import Problem

_NEAR = 0.9  # the correlation of near copies
_ADDS = 3.0  # the t at which a near copy earns a place of its own
_MOST_COPIES = 20  # that one feature is said to stand for


@dataclass(frozen=True, eq=False)
class Votes:
    """What M fits made of the c `features` that any of them selected, in K contexts.

    selected: (M, K, c) bool. importance: (M, c) the size of the effect over all contexts, or 0.
    """

    features: np.ndarray
    selected: np.ndarray
    importance: np.ndarray

    @classmethod
    def of(cls, problem: Problem, fits: Sequence[Fit], threshold: float) -> "Votes":
        """A context with too few rows has no vote, unless all are so small."""
        voting = np.bincount(problem.assignment, minlength=len(problem.reference)) >= FEWEST_ROWS
        voting |= ~voting.any()
        opened = [(fit.arrays["gates"] > threshold) & voting[:, None] for fit in fits]
        chosen = [fit.arrays["features"][gates.any(0)] for fit, gates in zip(fits, opened, strict=True)]
        features = np.unique(np.concatenate([np.zeros(0, int), *chosen]))
        selected = np.zeros((len(fits), len(voting), len(features)), bool)
        importance = np.zeros((len(fits), len(features)))
        for row, (fit, gates) in enumerate(zip(fits, opened, strict=True)):
            places, used = np.searchsorted(features, chosen[row]), gates.any(0)
            selected[row][:, places] = gates[:, used]
            importance[row, places] = np.sqrt(problem.weights @ np.square(fit.arrays["effects"] * gates))[
                used
            ]
        return cls(features, selected, importance)

    @cached_property
    def peak(self) -> np.ndarray:
        """(c,) each feature's frequency, in the context where it is highest."""
        return self.selected.sum(0).max(0) / max(len(self.selected), 1)

    def frequency(self, features: Collection[int]) -> np.ndarray:
        """(K,) the share of the fits that selected any of some of the table's `features`."""
        chosen = self.selected[:, :, np.isin(self.features, list(features))].any(2)
        return chosen.sum(0) / max(len(self.selected), 1)


def rank(
    votes: Votes,
    columns: StandardColumns,
    rows: np.ndarray,
    residuals: np.ndarray,
    named: Collection[int],
    count: int,
) -> list[int]:
    """The `count` best features, best first, and then those of `named` that are not among them.

    Features go by their frequency, and then by their effect. A feature's frequency counts its near copies, which
    get no place of their own unless they clearly add to the features before them.

    Parameters
    ----------
    votes : Votes
    columns : StandardColumns
    rows : ndarray of shape (n,)
        Those rows of the columns that the fits drew on.
    residuals : ndarray of shape (n, outputs)
        What the context leaves unexplained there.
    named : collection of int
        Features that go before their near copies.
    count : int
    """
    importance = votes.importance.sum(0)
    order = np.lexsort((-importance, -votes.peak))[: 10 * count]
    candidates = np.array(list(dict.fromkeys([*named, *votes.features[order].tolist()])), int)
    lines = unit_lines(columns, candidates, rows)
    close = np.abs(lines @ lines.T) >= _NEAR
    leader = np.arange(len(candidates))
    for place in range(len(named), len(candidates)):
        earlier = np.flatnonzero(close[place, :place] & (leader[:place] == np.arange(place)))
        leader[place] = earlier[0] if len(earlier) else place

    def merit(place: int) -> tuple[float, float]:
        together = candidates[(leader == place) | (np.arange(len(leader)) == place)]
        return votes.frequency(together).max(), importance[np.isin(votes.features, together)].sum()

    waiting = sorted(range(len(candidates)), key=merit, reverse=True)
    ranked: list[int] = []
    left = residuals - residuals.mean(0)
    while len(ranked) < count:
        explained = np.square(lines @ left).max(1) / (np.square(lines).sum(1) + 1e-6)
        adds = explained * (len(left) - len(ranked) - 2) > _ADDS**2 * (
            np.square(left).sum(0).mean() - explained
        )
        eligible = [one for one in waiting if leader[one] == one or (leader[one] in ranked and adds[one])]
        if not eligible:
            break
        place = eligible[0]
        ranked.append(place)
        waiting.remove(place)
        direction = lines[place] / (np.linalg.norm(lines[place]) + 1e-9)
        lines = lines - np.outer(lines @ direction, direction)
        left = left - np.outer(direction, direction @ left)
    return candidates[[*ranked, *(place for place in waiting if place < len(named))]].tolist()


def copies_of(columns: StandardColumns, features: Sequence[int]) -> list[list[int]]:
    """For each of `features`, the other features that could take its place beside the rest, the closest first.

    In a spectrum every channel is like every other, and only a neighbour is still so given the rest.
    """
    lines, everything = unit_lines(columns, np.array(features, int)), np.arange(columns.feature_of[-1] + 1)
    closeness = np.abs(lines @ unit_lines(columns, everything).T)
    closeness[:, features] = 0
    found = []
    for place, line in enumerate(lines):
        near = np.flatnonzero((closeness[place] >= _NEAR) & (closeness.argmax(0) == place))
        near = near[np.argsort(-closeness[place, near], kind="stable")][:_MOST_COPIES]
        both, rest = np.vstack([line, unit_lines(columns, near)]), np.delete(lines, place, axis=0)
        both -= np.linalg.lstsq(rest.T, both.T)[0].T @ rest
        both /= np.linalg.norm(both, axis=1, keepdims=True) + 1e-12
        found.append(near[np.abs(both[1:] @ both[0]) >= LEAST_CORRELATION].tolist())
    return found
