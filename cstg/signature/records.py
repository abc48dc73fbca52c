"""The parts of a summary that say what to measure, how well it predicts, and whether a new study would agree."""

from cstg.discovery.records import Direction
from cstg.record import Interval, Record, optional
from cstg.reproducibility.records import GuardedEstimate
from cstg.selection.records import Score


class SignatureFeature(Record):
    """A feature, and the `contexts` in which the panel uses it.

    `frequency` is the share of the resamples that selected it or one of its near copies, which it `stands_for`,
    in the best of those contexts. `recurrence` is its chance of being in a new study's signature.
    """

    name: str
    contexts: list[str]
    frequency: float
    stands_for: list[str]
    recurrence: float
    direction: Direction


class SizeScore(Record):
    size: int
    score: float


class RowsScore(Record):
    rows: int
    score: float


class Signature(Record):
    """The features to measure, best first. There are none if the rows show no skill.

    `score` is what their panel should get on new rows, and `held_out` has that cross-validation in full.
    `sizes` has the score for other values of `panel_size`, and `by_rows` for fewer rows.
    `stability` counts near copies as one feature, and is there if any was selected.
    `spread_thin` is the score of a ridge regression on all features, where only that clearly predicts.
    """

    features: list[SignatureFeature]
    score: float | None
    interval: Interval | None
    sizes: list[SizeScore]
    by_rows: list[RowsScore] = []
    held_out: Score
    nonlinear: bool = False
    stability: GuardedEstimate | None = optional()
    spread_thin: Score | None = optional()

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]


class RowsPoint(Record):
    """The overlap, counting near copies, between two studies of so many `rows`."""

    rows: int
    overlap: float


class Replication(Record):
    """The share of the signature that an audit of a new table of this size is expected to have in its own.

    `interval` is for one such audit. `with_copies` also counts a feature whose near copy takes its place.
    `rows_needed` is about how many rows would bring that to 0.8, and None where these rows cannot tell.
    """

    overlap: float
    interval: Interval
    with_copies: float
    with_copies_interval: Interval
    by_rows: list[RowsPoint]
    rows_needed: int | None
