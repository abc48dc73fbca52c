"""The parts of a summary that describe the fits: their tuning, their skill, and the tests of both."""

from typing import Literal

from cstg.record import Interval, Record, optional

_METRIC_NAMES = {"r2": "R²", "roc_auc": "AUC", "c_index": "C-index", "d2": "D²"}
_CHANCE = {"r2": 0.0, "roc_auc": 0.5, "c_index": 0.5, "d2": 0.0}


class Hyperparameters(Record):
    """What tuning chooses. A field that does not apply to the selector is None."""

    penalty: float | None
    hidden: list[int] | None
    steps: int | None
    pooled: bool | None
    shortlist: bool | None = optional()


class TuningTrial(Hyperparameters):
    """One candidate, cross-validated. `features` is the mean number that it selected."""

    penalty: float
    skill: float
    skill_error: float
    features: float
    stability: float | None
    chosen: bool


class TuningSummary(Hyperparameters):
    path: list[TuningTrial]


class Prediction(Record):
    """Scores on held-out rows. `skill` is the share of the baseline's squared error that the features remove."""

    metric: str
    held_out: float | None = None
    baseline: float | None = None
    skill: float | None = None
    skill_interval: Interval | None = None
    accuracy: float | None = optional()
    baseline_accuracy: float | None = optional()

    @property
    def metric_name(self) -> str:
        return _METRIC_NAMES.get(self.metric, self.metric)

    @property
    def chance(self) -> float:
        """The score of a model that knows nothing. An accuracy has no such figure, and takes the baseline's."""
        return _CHANCE.get(self.metric, self.baseline or 0.0)

    @property
    def is_clear(self) -> bool:
        """Whether the features are shown to predict better than the baseline."""
        return self.skill_interval is not None and self.skill_interval[0] > 0


class Score(Prediction):
    """A panel's scores on `rows` that it was not fitted to. `interval` is that of `held_out`."""

    rows: int
    interval: Interval | None = None


class PermutationTest(Record):
    """Small audits of shuffled targets, against one of the true target."""

    permutations: int
    resamples: int
    p_value: float
    stability_p_value: float | None
    skill: float | None
    stability: float | None
    null_skill: list[float | None]
    null_stability: list[float | None] | None


class Instability(Record):
    """1 - stability, split into what the data cause and what the training seed alone causes."""

    total: float | None
    data: float | None
    seed: float | None
    seed_share: float | None
    resamples: int
    reason: str | None


class RiskGroup(Record):
    """The survival curve of one group of rows, with its pointwise band and the rows still followed.

    The lists go with the first of `RiskGroups.times`, and end where the group's follow-up does.
    """

    label: str
    rows: int
    events: int
    survival: list[float]
    low: list[float]
    high: list[float]
    at_risk: list[int]


class RiskGroups(Record):
    """Curves of some groups of rows: the arms, or thirds of the risk that was predicted when they were held out.

    With the `estimator` "aalen_johansen", other events compete, and `survival` is 1 less the cumulative incidence.
    """

    times: list[float]
    groups: list[RiskGroup]
    estimator: Literal["aalen_johansen"] | None = optional()
