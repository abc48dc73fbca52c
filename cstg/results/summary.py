"""The content of summary.json."""

from typing import Any

from cstg.results.comparison import Drift
from cstg.results.fits import Instability, PermutationTest, Prediction, TuningSummary
from cstg.results.record import Record, optional
from cstg.results.stability import StabilityAnalysis
from cstg.results.table import TableSummary
from cstg.results.verdict import Checks, Judged

FORMAT_VERSION = 1


class FlowRun(Record):
    id: str
    url: str


class Provenance(Record):
    """How the audit came about. `key` stands for its data, settings and engine, and `table` for its data."""

    id: str
    key: str
    table: str
    name: str
    folder: str | None
    started: str
    seconds: float
    settings: dict[str, Any]
    engine: str
    versions: dict[str, str]
    model: bool
    resumed: int
    flow_run: FlowRun | None


class Summary(Judged, StabilityAnalysis):
    """An audit's verdict and stability analysis, and what else it found."""

    format_version: int
    reasons: list[str]
    checks: Checks
    selector: str
    prediction: Prediction
    permutation: PermutationTest | None
    instability: Instability | None
    tuning: TuningSummary
    screened: int | None
    data: TableSummary
    encoded_columns: list[str]
    drift: Drift | None = optional()
    run: Provenance

    @property
    def at_another_threshold(self) -> bool:
        """Whether stored fits were read again, which leaves out whatever takes the table."""
        return self.interchangeable is None

    def as_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, with the answer at the top."""
        return dict.fromkeys(["format_version", "verdict", "reasons"]) | super().as_dict()
