"""What a second cohort says of a frozen panel."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cstg.discovery.records import Direction
from cstg.outcomes.base import Picture
from cstg.record import Interval, Record, optional
from cstg.results.checks import Check
from cstg.results.verdict import Judged
from cstg.selection.records import Prediction, Score
from cstg.signature.replication import Replication


class Estimate(Record):
    estimate: float
    low: float
    high: float


class FeatureResult(Record):
    """Whether the effect of the feature `name` is there again. `replicated` is None if the rows cannot tell.

    The features of a `group`, which the audit could not tell apart, are judged together. The effects are for the
    comparison of `direction`. Without one, they are for one standard deviation of the feature if `is_line`, and
    else of its part of the panel's linear predictor.
    The interval of `development` allows for the selection. `cohort` is None if the feature does not vary there.
    """

    name: str
    replicated: bool | None
    status: Replication
    group: tuple[str, ...]
    measure: str
    is_line: bool
    direction: Direction | None = optional()
    development: Estimate
    cohort: Estimate | None


class Bin(Record):
    """Rows with like predictions, and their mean of what was `predicted` and of what was `observed`."""

    rows: int
    predicted: float
    observed: Estimate


class Calibration(Record):
    """Calibrated predictions have a `slope` of 1, and an `offset`, the mean of observed less predicted, of 0."""

    slope: Estimate | None
    offset: Estimate
    bins: tuple[Bin, ...]


class ContextScore(Record):
    label: str
    rows: int
    score: float | None = None
    interval: Interval | None = None


class Audited(Record):
    """The audit whose panel this is."""

    id: str
    name: str
    folder: str | None
    rows: int


class ValidationSummary(Judged):
    """What `cstg validate --json` prints. Intervals have level 1 - `alpha`, and are over `groups` if any.

    `baseline` is the score of the context alone, and `skill` the share of its loss that the features remove.
    `strength` is the share of the features' joint effect that the cohort shows, beyond the context.
    `development` is the audit's held-out score.
    """

    reasons: list[str]
    rows: int
    groups: int | None
    metric: str
    score: float | None
    interval: Interval | None
    baseline: float | None
    skill: float | None
    skill_interval: Interval | None
    strength: Estimate | None
    development: Score | None
    features: list[FeatureResult]
    calibration: Calibration | None
    contexts: list[ContextScore]
    alpha: float
    target: str
    event: str | None = optional()
    data: list[str]
    digest: str
    audit: Audited

    def as_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, with the answer at the top."""
        return (
            dict.fromkeys(["verdict", "reasons", "rows", "metric", "score", "interval"]) | super().as_dict()
        )

    @property
    def check(self) -> Check:
        return Check(
            "validation", self.verdict == "pass", True, " ".join([f"Verdict: {self.verdict}.", *self.reasons])
        )

    @property
    def metric_name(self) -> str:
        return Prediction(metric=self.metric).metric_name

    @property
    def by_discovery(self) -> list[FeatureResult]:
        """One result for each group of features."""
        return [feature for feature in self.features if feature.name == feature.group[0]]


@dataclass(frozen=True, eq=False)
class Validation:
    """A validation, with its `picture` of the predictions, and its `page` once it is stored."""

    summary: ValidationSummary
    picture: Picture | None
    page: Path | None = None
