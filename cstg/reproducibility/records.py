"""The parts of a summary that follow from the selection matrix Z."""

from typing import Any, Literal

from cstg.data.records import ReferenceContext
from cstg.record import Interval, Record, optional


class GuardedEstimate(Record):
    """A figure with its guarded interval. Both are None where it is undefined."""

    estimate: float | None
    interval: Interval | None


class StabilityRecord(GuardedEstimate):
    """The fields of `cstg.stability`'s result."""

    resamples: int
    alpha: float
    variance: float | None
    conformal: Interval | None
    asymptotic: Interval | None
    next_pair: Interval | None
    worst_case: float | None
    reason: str | None
    notes: list[str]


class OverallStability(StabilityRecord):
    """`adjusted` forgives swaps between highly correlated features."""

    adjusted: float | None


class AccumulationPoint(GuardedEstimate):
    """The stability of the first `resamples` rows of Z."""

    resamples: int


class HalfAgreement(GuardedEstimate):
    alpha: float
    pairs: int
    reason: str | None


class ModelEffect(Record):
    """A feature's effect in the fits that selected it: the median, and the middle 90%."""

    size: float
    range: Interval
    direction: Literal["up", "down", "mixed"] | None
    detail: str


class ContextSummary(ReferenceContext):
    """What was selected in one context. One that is not `reliable` has too few rows for any claim."""

    groups: int | None
    reliable: bool
    stability: StabilityRecord
    selected: list[str]
    frequency: dict[str, float]
    effects: dict[str, ModelEffect]
    false_selection_bound: float | None
    shah_samworth_bound: float | None = optional()


class ContextDependence(Record):
    feature: str
    selected_in: list[str]
    not_in: list[str]


class FeatureLists(Record):
    """The features that are stable everywhere, stable in the contexts named, or selected only at times."""

    everywhere: list[str]
    somewhere: dict[str, list[str]]
    unstable: list[str]
    context_dependent: list[ContextDependence]

    @property
    def stable(self) -> list[str]:
        return [*self.everywhere, *self.somewhere]


class InterchangeableGroup(Record):
    """Correlated features that take turns. `frequency` is (contexts, features), `any_frequency` (contexts,)."""

    features: list[str]
    correlation: float
    frequency: list[list[float]]
    any_frequency: list[float]


class Criteria(Record):
    min_stability: float
    threshold: float
    stable_frequency: float


class Resamples(Record):
    """`needed` resamples in all would put the interval on one side of the minimum."""

    requested: int
    used: int
    failed: int
    scheme: str
    needed: int | None


class StabilityAnalysis(Record):
    """Everything that changes with the gate threshold. `interchangeable` is None without the table."""

    resamples: Resamples
    stability: OverallStability
    features: FeatureLists
    contexts: list[ContextSummary]
    interchangeable: list[InterchangeableGroup] | None
    criteria: Criteria
    accumulation: list[AccumulationPoint]
    halves: HalfAgreement | None

    @property
    def nothing_selected(self) -> bool:
        return not any(any(context.frequency.values()) for context in self.contexts)

    def fields(self) -> dict[str, Any]:
        """The parts, by the names that they have in a summary."""
        return {name: getattr(self, name) for name in StabilityAnalysis.model_fields}
