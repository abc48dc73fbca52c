"""What tuning and fitting ask of a selection method, be it c-STG or a scikit-learn selector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from cstg.selection.problem import Problem, Resample

T = TypeVar("T")


@dataclass(frozen=True)
class Candidate:
    """What tuning chooses. A field that does not apply to the selector is None."""

    penalty: float | None = None
    hidden: tuple[int, ...] | None = None
    steps: int | None = None
    pooled: bool | None = None
    shortlist: bool = False  # the network sees only the features that the resample's search finds likely

    @property
    def complexity(self) -> tuple[bool, int, bool, float]:
        """Sorts the simpler first. Pooled and free contexts are on a par."""
        return not self.shortlist, self.steps or 0, bool(self.hidden), -(self.penalty or 0)


class FitEffects(NamedTuple):
    """slopes (K, outputs, p): the prediction's mean slope in each standardised column, in each context.

    sizes (K, D): that slope for a feature with one column and one output; otherwise the spread, without
    a sign, that the feature gives the prediction.
    """

    slopes: np.ndarray
    sizes: np.ndarray


class Learned(Protocol):
    """One fit. It knows D of the table's features, through p of its columns; the rest were screened out."""

    failure: str | None
    features: np.ndarray  # (D,)
    columns: np.ndarray  # (p,)
    gates: np.ndarray  # (K, D)
    weights: np.ndarray  # (K, D)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """(rows, 1) values or (rows, classes) probabilities."""

    def effects(self) -> FitEffects: ...

    def checks(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Figures that tell whether the fit can be believed, from held-out `rows`."""


class Learner(Protocol):
    def simplest(self, problem: Problem, unexplained: float) -> Candidate:
        """Where tuning starts. `unexplained` is the share of the target's variance that the context leaves."""

    def challengers(self, problem: Problem, unexplained: float, choice: Candidate) -> list[Candidate]:
        """The candidates to try against the `choice` so far."""

    def fit(
        self,
        problem: Problem,
        trials: Sequence[tuple[Candidate, Resample]],
        read: Callable[[Learned, Resample], T],
    ) -> list[T]:
        """Fit each trial, and keep only what `read` takes from it."""


def effect_sizes(slopes: np.ndarray, x: np.ndarray, gate_of: np.ndarray, gates: int) -> np.ndarray:
    """slopes (outputs, p) and standardised x (n, p) -> sizes (gates,), as in FitEffects."""
    widths = np.bincount(gate_of, minlength=gates)
    sizes = np.bincount(gate_of, slopes[0] if len(slopes) == 1 else np.abs(slopes).max(0), gates)
    for gate in np.flatnonzero((widths > 1) & (np.bincount(gate_of, np.abs(slopes).sum(0), gates) > 0)):
        own = gate_of == gate
        sizes[gate] = (x[:, own] @ slopes[:, own].T).std(0).max()
    return sizes
