"""A finished audit, and the selections in it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from cstg.config import AuditConfig
from cstg.results.model import FittedModel
from cstg.results.summary import Summary
from cstg.selection.matrix import Matrix, Selection, may_be_nonlinear
from cstg.signature.panel import FrozenPanel


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """All that a run folder holds. `model` was fitted on all rows, and only for c-STG.

    With a `url`, the run is stored there, and `folder` is a temporary copy. `others` has the Z of each
    of `other_selectors`, by its name.
    """

    summary: Summary
    config: AuditConfig
    selection: Selection
    model: FittedModel | None = None
    folder: Path | None = None
    panel: FrozenPanel | None = None
    url: str | None = None
    others: dict[str, Matrix] = field(default_factory=dict)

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
