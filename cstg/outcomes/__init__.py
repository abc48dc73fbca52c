"""The kinds of target. Each is one file here, and the rest of cstg asks it instead of testing the task."""

from collections.abc import Sequence

from cstg.outcomes.base import Outcome
from cstg.outcomes.binary import Binary
from cstg.outcomes.count import Count
from cstg.outcomes.multiclass import Multiclass
from cstg.outcomes.ordinal import Ordinal
from cstg.outcomes.regression import Regression
from cstg.outcomes.survival import Survival

__all__ = ["Outcome", "outcome_of"]

_KINDS = {kind.task: kind for kind in (Regression, Binary, Multiclass, Ordinal, Count, Survival)}


def outcome_of(task: str, target: str, classes: Sequence[str] = ()) -> Outcome:
    """The outcome for the setting `task`, of the column `target` with these `classes`."""
    return _KINDS[task](target, tuple(classes))
