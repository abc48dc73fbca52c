"""The part of a summary that only a survival audit has."""

from cstg.results.record import Record


class RiskGroup(Record):
    """The Kaplan-Meier curve of one group of rows, with its pointwise band and the rows still followed.

    The lists go with the first of `Survival.times`, and end where the group's follow-up does.
    """

    label: str
    rows: int
    events: int
    survival: list[float]
    low: list[float]
    high: list[float]
    at_risk: list[int]


class Survival(Record):
    """Rows in thirds of the risk that the fits predicted for them when they were held out."""

    times: list[float]
    groups: list[RiskGroup]
