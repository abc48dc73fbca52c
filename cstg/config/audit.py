"""Every setting of an audit."""

from typing import Any, Literal

from pydantic import Field

from cstg.config.model import ModelSettings
from cstg.config.run import RunSettings
from cstg.config.table import TableSettings

DEFAULT_MIN_STABILITY = 0.4


class AuditConfig(RunSettings, TableSettings):
    resamples: int = Field(100, ge=2, le=100_000)
    seed: int = Field(0, ge=0, lt=2**63)
    scheme: Literal["bootstrap", "halves"] = "bootstrap"
    model: ModelSettings = ModelSettings()
    selector: Any = None
    threshold: float = Field(0.5, gt=0, lt=1)
    stable_frequency: float = Field(0.8, gt=0.5, le=1)
    alpha: float = Field(0.05, gt=0, lt=1)
    min_stability: float | None = Field(None, ge=0, le=1)
    kappa: int | None = Field(None, ge=2)
    subsets: int | None = Field(None, ge=3)
    permutations: int = Field(0, ge=0, le=10_000)
    seed_repeats: int = Field(0, ge=0)

    def as_dict(self) -> dict[str, Any]:
        """The settings as plain JSON and TOML values, which `parse` takes back."""
        return self.model_dump(mode="json", exclude_none=True)
