"""The summary of a comparison between two audits."""

from typing import Literal

from cstg.record import Record, optional
from cstg.reproducibility.records import OverallStability
from cstg.results.verdict import Judged
from cstg.selection.records import Prediction

# What became of a feature's column, what became of its effect, and the loss of skill or of rows.
AlarmKind = Literal[
    "missing", "stuck", "units", "recoded", "removed", "added",
    "lost", "weaker", "stronger", "reversed", "new", "shape",
    "skill", "rows",
]  # fmt: skip


class Outline(Judged):
    """One of the two audits. `selected` has each context's stable features, and `found` all that is watched."""

    name: str | None = optional()
    started: str | None = optional()
    folder: str | None
    target: str
    rows: int
    digest: str
    selector: str
    stability: OverallStability
    prediction: Prediction
    selected: dict[str, list[str]]
    found: list[str] | None = optional()


class Alarm(Record):
    """One reason for `drifted`. A change in the whole table names all `contexts`.

    A loss of skill or of rows names no `feature`. With `since_start`, it shows only against the start of the line.
    """

    feature: str | None
    kind: AlarmKind
    contexts: list[str]
    message: str
    since_start: bool | None = optional()


class EffectChange(Record):
    """A watched feature's effect in the earlier table and in the new rows, with standard errors.

    Both are in SDs of the target, for one SD of the feature or for its whole curve or categories.
    `detectable` is the change, as a share of `before`, that would have been seen four times in five, and
    `power` the chance that the loss of the whole effect would have been. It is `replicated` if the new rows
    show it, at a one-sided 5%.
    """

    feature: str
    before: float
    after: float
    before_error: float
    after_error: float
    detectable: float
    power: float | None = optional()
    replicated: bool | None = optional()


class Change(Record):
    """A feature whose share of the resamples moved from `before` to `after` in one context.

    It is `significant` if an alarm bears it out. `p_value` is for an equal effect there, where that
    could be tested, and is not corrected.
    """

    context: str
    feature: str
    change: Literal["came", "went"]
    before: float
    after: float
    p_value: float | None
    significant: bool


class SignatureChange(Record):
    """The features that `entered` the signature, `left` it or were `kept`.

    `swapped` has each earlier feature with the near copy that stands for it now. Those neither left nor entered.
    """

    entered: list[str]
    left: list[str]
    kept: list[str]
    swapped: list[tuple[str, str]]


class ContextMatches(Record):
    matched: list[tuple[str, str]]
    added: list[str]
    removed: list[str]


class ColumnChanges(Record):
    added: list[str]
    removed: list[str]
    reordered: bool


class ComparisonSummary(Record):
    """What `cstg compare --json` prints.

    `conclusive` is false if there is no alarm, but a main feature could have been shuffled without one.
    `line_start` is the first of a line of audits that ends with `before`.
    """

    format_version: int
    drifted: bool
    conclusion: str
    conclusive: bool | None = optional()
    signature: SignatureChange | None = optional()
    alarms: list[Alarm] | None = optional()
    alpha: float
    min_change: float | None = optional()
    before: Outline
    after: Outline
    line_start: Outline | None = optional()
    new_rows: int | None = optional()
    effects: list[EffectChange] | None = optional()
    changes: list[Change]
    contexts: ContextMatches
    columns: ColumnChanges
    notes: list[str]


class Drift(ComparisonSummary):
    """The comparison of an audit with the run at `baseline`, as its own summary holds it."""

    baseline: str
    sentences: list[str]
