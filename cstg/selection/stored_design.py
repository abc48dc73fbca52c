"""What a saved network needs besides its weights, if its study has covariates or survival times."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from cstg.errors import InputError
from cstg.glm.hazards import BaselineHazard


class Adjustment(NamedTuple):
    """The covariates' c columns, less `centre` (c,), give two things.

    Times `slopes` (c, m), they are what to take from the m `columns` of x that the network reads. Times
    `coefficients` (c, outputs), they are what to add to its linear predictor.
    """

    centre: np.ndarray
    columns: np.ndarray
    slopes: np.ndarray
    coefficients: np.ndarray

    def applied(self, x: np.ndarray, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x (n, p) as the network takes it, and the offset (n, outputs)."""
        centred, x = covariates.astype(float) - self.centre, x.copy()
        x[:, self.columns] -= centred @ self.slopes
        return x, centred @ self.coefficients

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"adjust.{name}": np.ascontiguousarray(part) for name, part in self._asdict().items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[f"adjust.{name}"] for name in cls._fields))


def hazard_arrays(hazard: BaselineHazard, levels: np.ndarray) -> dict[str, np.ndarray]:
    """A baseline hazard, and the `levels` (strata,) that are first added to the network's output."""
    return {f"hazard.{name}": part for name, part in (vars(hazard) | {"levels": levels}).items()}


def hazard_from(arrays: Mapping[str, np.ndarray]) -> BaselineHazard:
    """The baseline hazard that `hazard_arrays` described."""
    return BaselineHazard(*(arrays[f"hazard.{name}"] for name in ("strata", "times", "cumulative")))


def checked_times(times: Any) -> np.ndarray:
    """(T,) the times at which a user asks for the chance of survival."""
    try:
        values = np.atleast_1d(np.asarray(times, float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim > 1 or not (values >= 0).all():
        raise InputError("times must be a list of numbers from 0 up, in the unit of the target.")
    return values
