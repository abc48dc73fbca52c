"""The `data` part of a summary: the table, and how it was read."""

from typing import Any, Literal

from cstg.messages.phrases import joined, short
from cstg.outcomes import Outcome, outcome_of
from cstg.record import Record, optional

Kind = Literal["numeric", "categorical"]

FEWEST_ROWS, FEWEST_GROUPS = 20, 5  # of a context, for anything to be claimed in it

_MOST_NAMED = 3


class Column(Record):
    """One column of the file. `reason` says why it was left out."""

    name: str
    role: str
    type: Kind | None
    missing: int | None
    levels: list[str] | None = optional()
    reason: str | None = optional()


class ReferenceContext(Record):
    """A context at which selections are read. It stands for the `rows` nearest to it."""

    label: str
    values: dict[str, Any]
    rows: int
    weight: float


class File(Record):
    """One file that was read. Its other keys depend on its format."""

    name: str


class TableSummary(Record):
    rows: int
    features: list[str]
    context: list[str]
    target: str
    task: str
    adjust: list[str] | None = optional()  # None in a run of the first release
    treatment: str | None = optional()
    time: str | None = optional()
    blocks: int | None = optional()  # of consecutive times, where those are what is resampled
    exposure: str | None = optional()
    event: str | None = optional()
    entry: str | None = optional()
    events: int | None = optional()
    event_values: list[str] | None = optional()
    competing_events: int | None = optional()
    competing_values: list[str] | None = optional()
    normalize: Literal["cpm", "clr"] | None = optional()
    digest: str
    classes: list[str]
    class_rows: list[int]
    positive: str | None
    context_kinds: dict[str, Kind]
    groups: int | None
    reference_contexts: list[ReferenceContext]
    group: str | None
    rows_read: int
    dropped_rows: dict[str, int]
    left_out: dict[str, str]
    columns: list[Column]
    files: list[File]

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.task, self.target, self.classes)

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    @property
    def baseline_name(self) -> str | None:
        """What predicts the target without the features, if anything does."""
        held = {"treatment": self.treatment, "context": self.context, "covariates": self.adjust}
        parts = [name for name, columns in held.items() if columns]
        names = [*filter(None, [self.treatment]), *self.context, *(self.adjust or ())]
        if 0 < len(names) <= _MOST_NAMED:
            return f"{joined([short(name, 30) for name in names])} alone"
        return f"the {joined(parts)} alone" if parts else None

    @property
    def continuous_context(self) -> list[str]:
        """The context columns that hold amounts."""
        return [name for name, kind in self.context_kinds.items() if kind == "numeric"]
