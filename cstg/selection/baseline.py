"""The best guess from the context alone, which the features have to beat."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from cstg.glm.penalties import ridge_by_gcv

_REMEMBERED = 20_000  # distinct contexts, up to which their columns are worked out once


class Baseline:
    """Ridge regression on the context and on bumps around some of its values.

    It has to be flexible: whatever it missed of the context's own effect would count as the features' skill.
    """

    def __init__(self, contexts: np.ndarray, context_of: np.ndarray) -> None:
        self._contexts, self._context_of = contexts.astype(float), context_of
        most = int(np.clip(len(context_of) // 20, 32, 160))
        if len(contexts) > most:
            rows = np.random.default_rng(0).choice(len(context_of), most, replace=False)
            contexts = contexts[np.unique(context_of[rows])]
        self._centres = contexts.astype(float)
        neighbours = np.sort(cdist(self._centres, self._centres), axis=1)
        self._widths = 0.7 * neighbours[:, min(3, len(contexts) - 1)] + 1e-9

    def _basis(self, contexts: np.ndarray) -> np.ndarray:
        if len(self._contexts) <= _REMEMBERED:
            return self._whole_basis[contexts]
        return self._basis_at(self._contexts[contexts])

    @cached_property
    def _whole_basis(self) -> np.ndarray:
        return self._basis_at(self._contexts)

    def _distinct(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows' distinct contexts, each row's place among them, and their counts. Counting spares a sort."""
        own = self._context_of[rows]
        if len(self._contexts) > _REMEMBERED:
            return np.unique(own, return_inverse=True, return_counts=True)
        counts = np.bincount(own)
        return counts.nonzero()[0], (counts > 0).cumsum()[own] - 1, counts[counts > 0]

    def _basis_at(self, z: np.ndarray) -> np.ndarray:
        # The large factor all but frees the linear terms from the ridge, which then tames the bumps.
        return np.hstack([5 * z, np.exp(-0.5 * np.square(cdist(z, self._centres) / self._widths))])

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """(rows, q) the columns of that regression, scaled to share one ridge."""
        asked, place, _ = self._distinct(rows)
        return self._basis(asked)[place]

    def predict(self, train: np.ndarray, targets: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Learn `targets` (train, C), with the ridge chosen by generalised cross-validation; return (rows, C)."""
        seen, place, counts = self._distinct(train)
        mean = targets.mean(0)
        sums = np.stack([np.bincount(place, column) for column in (targets - mean).T], axis=1)
        basis = self._basis(seen)
        centre = counts @ basis / len(train)
        basis -= centre
        total = float(np.square(targets - mean).sum())
        coefficients = ridge_by_gcv((basis.T * counts) @ basis, basis.T @ sums, total, len(train) - 1)
        asked, place, _ = self._distinct(rows)
        return (mean + (self._basis(asked) - centre) @ coefficients)[place]
