"""A finished audit, and the selections in it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from cstg.config import AuditConfig
from cstg.results.model import FittedModel
from cstg.results.panel import FrozenPanel
from cstg.results.summary import Summary
from cstg.stats.drift import Slopes


@dataclass(frozen=True, eq=False)
class Selection:
    """What the M fits that succeeded made of d features in K contexts.

    Attributes
    ----------
    resamples : ndarray of shape (M,)
        The number of each fit's resample.
    gates, weights, effects : ndarray of shape (M, K, d)
        The gate μ, the weight w(z), and the slope of the prediction per standard deviation.
    evidence : dict of ndarray
        Small arrays by which the audit can be compared with another, without its table.
    """

    resamples: np.ndarray
    gates: np.ndarray
    weights: np.ndarray
    effects: np.ndarray
    evidence: dict[str, np.ndarray] = field(default_factory=dict)

    def columns_of(self, feature: int) -> np.ndarray:
        """The encoded columns of one feature."""
        return np.flatnonzero(self.evidence["feature_of"] == feature)

    def slopes(self, context: int, columns: np.ndarray) -> Slopes:
        """What the data alone say of some encoded columns in one context."""
        values, errors = self.evidence["slopes"][context], self.evidence["slope_errors"][context]
        return Slopes(values[:, columns], errors[:, columns])


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """All that a run folder holds. `model` was fitted on all rows, and only for c-STG. Format 1 has no `panel`.

    With a `url`, the run is stored there, and `folder` is a temporary copy.
    """

    summary: Summary
    config: AuditConfig
    selection: Selection
    model: FittedModel | None = None
    folder: Path | None = None
    panel: FrozenPanel | None = None
    url: str | None = None

    @property
    def address(self) -> str | None:
        """Where it is stored, as users would name it."""
        return self.url or (str(self.folder) if self.folder else None)

    @property
    def features(self) -> list[str]:
        return self.summary.data.features

    @property
    def contexts(self) -> list[str]:
        return [context.label for context in self.summary.contexts]

    @cached_property
    def Z(self) -> np.ndarray:
        """The selection matrix: (resamples, contexts, features) bool."""
        return self.selection.gates > self.config.threshold

    @property
    def may_be_nonlinear(self) -> bool:
        return may_be_nonlinear(self.summary.selector, self.summary.tuning.hidden)


def may_be_nonlinear(selector: str, hidden: object) -> bool:
    """Whether a selector, with its `hidden` layers, can use a feature in which the target has no slope."""
    if selector == "c-STG":
        return bool(hidden)
    return not selector.lower().startswith(("lasso", "elasticnet", "logistic", "linear"))
