"""The part of a summary that compares selectors on the same resamples."""

from cstg.record import Interval, Record, optional
from cstg.selection.records import Hyperparameters


class Difference(Record):
    """Another selector's figure less the audit's own, with a paired interval."""

    estimate: float
    interval: Interval


class SelectorSummary(Record):
    """What an audit with this selector reports. A figure is None where it is undefined.

    Its fits have a `stability`, a `held_out` score and a `skill`, and hold on average so many `selected` features.
    Its signature has `features`, a `size`, a `score` and a forecast `overlap`. `shortlist_kept` is the share of
    the shortlisted features whose gate stayed open in some context. `differences` has those of `stability`,
    `selected`, `skill` and `score`. `failure` says why there is no fit.
    """

    name: str
    stability: float | None = None
    overlap: float | None = None
    held_out: float | None = None
    size: int = 0
    score: float | None = None
    skill: float | None = None
    selected: float | None = None
    features: list[str] = []
    stability_interval: Interval | None = None
    overlap_interval: Interval | None = None
    score_interval: Interval | None = None
    differences: dict[str, Difference] = {}
    tuning: Hyperparameters
    shortlist_kept: float | None = optional()
    failure: str | None = optional()
