"""The content of summary.json."""

from typing import Any

from cstg.data.records import TableSummary
from cstg.discovery.records import Discovery, Inference
from cstg.record import Record, optional
from cstg.reproducibility.records import GuardedEstimate, StabilityAnalysis
from cstg.results.comparison import Drift
from cstg.results.selectors import SelectorSummary
from cstg.results.verdict import Checks, Judged
from cstg.selection.records import Instability, PermutationTest, Prediction, RiskGroups, Score, TuningSummary
from cstg.signature.records import Replication, Signature
from cstg.treatment.records import TreatmentDesign, TreatmentEffect

FORMAT_VERSION = 3
_MEMBERS = 5  # of a group, that are followed from one audit to the next


class ListedDiscovery(Discovery):
    """`frequency` has, for each of `contexts`, the share of the resamples that selected any of `features`."""

    frequency: dict[str, float]


class PanelSummary(Record):
    """The panel's `columns`, and its `score` with the selection repeated in each fold: None without a panel."""

    columns: list[str]
    score: Score | None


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
    """An audit's verdict and stability analysis, and what else it found.

    A run that an earlier release stored may lack the signature, the discoveries and the panel.
    """

    format_version: int
    reasons: list[str]
    checks: Checks
    treatment: list[TreatmentEffect] | None = optional()
    treatment_design: TreatmentDesign | None = optional()
    signature: Signature | None = optional()
    replication: Replication | None = optional()
    discoveries: list[ListedDiscovery] | None = optional()
    inference: Inference | None = optional()
    panel: PanelSummary | None = optional()
    selector: str
    selectors: list[SelectorSummary] | None = optional()
    prediction: Prediction
    survival: RiskGroups | None = optional()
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

    @property
    def found_features(self) -> list[str]:
        """Those of the discoveries, strongest first, then of the signature, and then those that are stable."""
        discovered = [name for discovery in self.discoveries or [] for name in discovery.features[:_MEMBERS]]
        measured = self.signature.names if self.signature else []
        return list(
            dict.fromkeys([*discovered, *measured, *self.features.everywhere, *self.features.somewhere])
        )

    @property
    def judged_stability(self) -> GuardedEstimate:
        """The stability that the verdict goes by, to which a swap between near copies is no change."""
        return (self.signature and self.signature.stability) or self.stability

    @property
    def why_no_panel(self) -> str:
        if self.signature:
            return "This audit has no panel, because its features did not clearly predict the target."
        return (
            "This run was stored by an earlier release, which froze no panel. "
            "Repeat the audit in a new folder: cstg audit --config RUN/config.toml"
        )

    def features_shaped(self, shape: str) -> list[str]:
        return [one.features[0] for one in self.discoveries or [] if one.shape == shape]

    def partners_of(self, feature: str) -> list[str]:
        """The features with which it was found to interact."""
        own = [one for one in self.discoveries or [] if one.features[0] == feature]
        return [name for one in own for name in one.partners if name in self.data.features]

    def as_dict(self) -> dict[str, Any]:
        """The summary as strict JSON values, with the answer at the top."""
        values = super().as_dict()
        top = [
            key
            for key in (
                "format_version",
                "verdict",
                "reasons",
                "treatment",
                "signature",
                "replication",
                "discoveries",
            )
            if key in values
        ]
        return dict.fromkeys(top) | values
