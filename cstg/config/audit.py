"""Every setting of an audit."""

from typing import Any, Literal, Self, cast

from pydantic import Field, model_validator

from cstg.config.model import ModelSettings
from cstg.config.run import RunSettings
from cstg.config.selector import GATED, PENALISED, Selector, Selectors, name_of, written
from cstg.config.table import TableSettings

DEFAULT_MIN_STABILITY = 0.4


class AuditConfig(RunSettings, TableSettings):
    resamples: int = Field(100, ge=2, le=100_000, description="M, the number of resamples.")
    seed: int = Field(0, ge=0, lt=2**63, description="The seed of everything random.")
    scheme: Literal["bootstrap", "halves"] = Field("bootstrap", description="How the table is resampled.")
    model: ModelSettings = Field(ModelSettings(), description="The network and its training.")
    selector: Selector = Field(
        None,
        description="cstg (the default), cstg-plain, stg, shortlist, lasso, elastic-net or scikit-learn's.",
    )
    other_selectors: Selectors = Field(
        [], max_length=20, description="Selectors to compare on the same resamples. The verdict ignores them."
    )
    threshold: float = Field(0.5, gt=0, lt=1, description="A gate above this selects its feature.")
    stable_frequency: float = Field(0.8, gt=0.5, le=1, description="A feature selected this often is stable.")
    panel_size: int | None = Field(
        None,
        ge=1,
        le=500,
        description="Features in the signature. By default, the fewest that keep the skill.",
    )
    fdr: float = Field(0.1, gt=0, le=0.5, description="The share of false claims that discoveries may hold.")
    alpha: float = Field(0.05, gt=0, lt=1, description="Intervals have level 1 - alpha.")
    min_change: float = Field(
        0.1, ge=0, lt=1, description="The least change that is drift, as a share or in the target's SDs."
    )
    min_stability: float | None = Field(
        None, ge=0, le=1, description="The stability that a pass needs (0.4). If given, a miss exits with 1."
    )
    kappa: int | None = Field(None, ge=2, description="Resamples in a subset of the conformal interval.")
    subsets: int | None = Field(None, ge=3, description="Subsets of the conformal interval, at most.")
    permutations: int = Field(0, ge=0, le=10_000, description="Shuffled targets for the permutation test.")
    seed_repeats: int = Field(0, ge=0, description="Resamples to train again with another seed.")
    register: str | None = cast(Any, RunSettings.model_fields["register"])  # see RunSettings

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.paired and (self.resamples % 2 or self.resamples < 4):
            raise ValueError(
                f"Halves come in pairs, so resamples must be even and at least 4, not {self.resamples}."
            )
        if self.kappa is not None and self.kappa >= self.resamples:
            raise ValueError(f"kappa is {self.kappa}. It must be under the {self.resamples} resamples.")
        if self.seed_repeats == 1 or self.seed_repeats > self.resamples:
            raise ValueError(f"seed_repeats is {self.seed_repeats}. Give 0, or from 2 to {self.resamples}.")
        return self

    @property
    def paired(self) -> bool:
        return self.scheme == "halves"

    @property
    def selector_name(self) -> str:
        return name_of(self.selector)

    @property
    def gated(self) -> bool:
        """Whether the selector is a network with gates."""
        return self.selector in GATED

    @property
    def has_final_model(self) -> bool:
        """Whether the selector is c-STG, whose fit on all rows is kept."""
        return self.gated and self.selector != "stg"

    def other_audits(self) -> dict[str, Self]:
        """The settings of each of `other_selectors`, under a name of its own. None is run twice."""
        seen, audits = [written(self.selector)], {}
        for selector in self.other_selectors:
            if written(selector) in seen:
                continue
            namesakes = list(map(name_of, seen)).count(name := name_of(selector))
            seen.append(written(selector))
            # A network's penalty is not on the scale of a lasso's.
            shared = any(selector in kind and self.selector in kind for kind in (GATED, PENALISED))
            model = self.model if shared else self.model.model_copy(update={"penalty": "auto"})
            alone = {"other_selectors": [], "permutations": 0, "seed_repeats": 0}
            audits[f"{name} {namesakes + 1}" if namesakes else name] = self.model_copy(
                update={"selector": selector, "model": model, **alone}
            )
        return audits

    def as_dict(self) -> dict[str, Any]:
        """The settings as plain JSON and TOML values, which `parse` takes back."""
        return self.model_dump(mode="json", exclude_none=True)
