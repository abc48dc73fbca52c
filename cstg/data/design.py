"""What a study has besides its target, features and contexts: events, entry, exposure, covariates and strata."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

# Under one ridge for all columns, a larger column is freer. These let lines through, and tame the curves.
_LINE, _BEND, _ONE_OF_MANY = 5.0, 0.7, 1.5
_FEW_LEVELS = 8
_REACH = (
    10.0  # of a line, in about standard deviations; one wild value would otherwise swamp all other columns
)


@dataclass(frozen=True)
class Covariate:
    """The `columns` of one encoded covariate: one for a number, which then has `knots`, or one for each level.

    A `smooth` number gets a cubic spline, and any other a free value at each knot.
    """

    columns: tuple[int, ...]
    knots: tuple[float, ...] = ()
    smooth: bool = False

    def bounded(self, w: np.ndarray) -> np.ndarray:
        """(n, len(columns)) its part of w (n, r). A number stays within the range that was seen."""
        values = w[:, list(self.columns)].astype(float)
        return values.clip(self.knots[0], self.knots[-1]) if self.knots else values

    def lines(self, w: np.ndarray) -> np.ndarray:
        """The same, with wild values pulled in."""
        return self.bounded(w).clip(-_REACH, _REACH)

    def basis(self, w: np.ndarray) -> list[np.ndarray]:
        """Blocks of columns, each (n, any), whose sums can follow its effect."""
        values, lines = self.bounded(w), self.lines(w)
        if not self.knots:
            return [values * (_LINE if len(self.columns) <= _FEW_LEVELS else _ONE_OF_MANY)]
        if len(self.knots) <= 2 and not self.smooth:
            return [_LINE * lines]
        if not self.smooth:
            hats = [np.interp(values[:, 0], self.knots, peak) for peak in np.eye(len(self.knots))]
            return [_LINE * lines, _ONE_OF_MANY * np.column_stack(hats)]
        from scipy.interpolate import BSpline

        knots = np.pad(self.knots, 3, mode="edge")
        return [_LINE * lines, _BEND * lines**2, BSpline(knots, np.eye(len(knots) - 4), 3)(values[:, 0])]


@dataclass(frozen=True)
class Design:
    """All of it is empty for a plain audit.

    Attributes
    ----------
    event, event_values
        The column that says whether a survival time ended in the event, and its values that mean it did.
    competing_values
        Its values that mean another event, which forestalls that one. The rest are censored.
    entry
        The column of the times after which rows are at risk. Without one, all are from the start.
    exposure
        The column per unit of which a count is made.
    treatment
        The column whose effect is always estimated. It is the last of the covariates.
    covariates
        How each encoded covariate is expanded.
    products
        Pairs of columns of w and z side by side, whose products let the covariates act together.
    strata
        For each baseline hazard after the first, the columns of z that are 1 in its rows.
    """

    event: str | None = None
    event_values: tuple[str, ...] = ()
    entry: str | None = None
    exposure: str | None = None
    covariates: tuple[Covariate, ...] = ()
    products: tuple[tuple[int, ...], ...] = ()
    strata: tuple[tuple[int, ...], ...] = ()
    competing_values: tuple[str, ...] = ()
    treatment: str | None = None

    def basis(self, w: np.ndarray, z: np.ndarray) -> np.ndarray:
        """(n, c) float32 columns for the effect of the encoded covariates w (n, r) in the contexts z (n, q).

        They are not independent, and are scaled to share one ridge.
        """
        blocks = [np.zeros((len(z), 0))]
        for covariate in self.covariates:
            blocks += covariate.basis(w)
        if self.products:
            plain = np.hstack([*(covariate.lines(w) for covariate in self.covariates), z])
            first, second = np.transpose(self.products)
            blocks.append(_BEND * plain[:, first] * plain[:, second])
        return np.hstack(blocks, dtype=np.float32)

    def stratum_of(self, z: np.ndarray) -> np.ndarray:
        """(n,) each row's baseline hazard. The first serves all contexts that have none of their own."""
        codes = np.zeros(len(z), int)
        for code, columns in enumerate(self.strata, start=1):
            codes[(z[:, list(columns)] == 1).all(1)] = code
        return codes

    def to_dict(self) -> dict[str, Any]:
        """The design as JSON values."""
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The design that `to_dict` described."""
        covariates = [
            Covariate(tuple(one["columns"]), tuple(one["knots"]), one["smooth"])
            for one in stored["covariates"]
        ]
        return cls(
            event=stored["event"],
            event_values=tuple(stored["event_values"]),
            entry=stored.get("entry"),
            exposure=stored["exposure"],
            covariates=tuple(covariates),
            products=tuple(map(tuple, stored["products"])),
            strata=tuple(map(tuple, stored["strata"])),
            competing_values=tuple(stored.get("competing_values", ())),
            treatment=stored.get("treatment"),
        )
