"""The summary of a comparison between two audits."""

from typing import Literal

from cstg.results.fits import Prediction
from cstg.results.record import Record
from cstg.results.stability import OverallStability
from cstg.results.verdict import Judged


class Outline(Judged):
    """One of the two audits. `selected` has each context's stable features."""

    folder: str | None
    target: str
    rows: int
    digest: str
    selector: str
    stability: OverallStability
    prediction: Prediction
    selected: dict[str, list[str]]


class Change(Record):
    """A feature whose share of the resamples moved from `before` to `after` in one context."""

    context: str
    feature: str
    change: Literal["came", "went"]
    before: float
    after: float
    p_value: float | None
    significant: bool


class ContextMatches(Record):
    matched: list[tuple[str, str]]
    added: list[str]
    removed: list[str]


class ColumnChanges(Record):
    added: list[str]
    removed: list[str]
    reordered: bool


class ComparisonSummary(Record):
    """What `cstg compare --json` prints."""

    format_version: int
    drifted: bool
    conclusion: str
    alpha: float
    before: Outline
    after: Outline
    changes: list[Change]
    contexts: ContextMatches
    columns: ColumnChanges
    notes: list[str]


class Drift(ComparisonSummary):
    """The comparison of an audit with the run folder `baseline`, as its own summary holds it."""

    baseline: str
    sentences: list[str]
