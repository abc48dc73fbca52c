"""Where and how an audit runs. None of this changes what is estimated."""

import os
import re
import warnings
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from cstg.config.base import Settings

LOGGED = "runs:/"  # and the ID of an MLflow run
LATEST = f"{LOGGED}latest"  # what the baseline "latest" becomes once it is known to be no folder


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Folder = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]

# Every pydantic class has a method `register`, from ABCMeta. So the setting draws a warning, and a subclass
# must declare it again, or its default is that method.
warnings.filterwarnings("ignore", r'Field name "register" in "(RunSettings|AuditConfig)" shadows')


class RunSettings(Settings):
    device: str = Field("cpu", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="cpu, cuda, cuda:N or auto.")
    threads: int | None = Field(None, ge=1, description="CPU threads; by default all, or 1 on a Dask worker.")
    memory_mb: int | None = Field(
        None,
        ge=16,
        description="Budget for the models that train together; by default 1024, or a share of what a GPU has free.",
    )
    resamples_per_task: int | None = Field(None, ge=1, description="Fits in each task and stored batch.")
    dask: str | None = Field(None, min_length=1, description="Train on the workers of this Dask scheduler.")
    out: Folder | None = Field(None, description="The run folder or its URL; by default in CSTG_HOME/runs.")
    overwrite: bool = Field(False, description="Replace a finished run in the run folder.")
    baseline: Folder | None = Field(
        None, description="A run to compare with: its folder, URL, runs:/ID or latest. Drift exits with 1."
    )
    new_normal: str | None = Field(
        None,
        description="The ID of an audit whose drift is accepted. The line of latest, or of a schedule, starts there.",
    )
    experiment: str = Field("cstg", min_length=1, max_length=250, description="The MLflow experiment.")
    register: str | None = Field(
        None, min_length=1, max_length=250, description="Register the panel in MLflow under this name."
    )
    alias: str | None = Field(
        None,
        max_length=200,
        description="An alias that moves to the registered model on a pass without drift.",
    )
    settle_seconds: float = Field(10, ge=0, description="How long a scheduled source must stay unchanged.")
    newest: bool = Field(True, description="On a schedule, a glob means its newest match, not all of them.")

    @field_validator("new_normal")
    @classmethod
    def _is_an_id(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch("[0-9a-f]{8,32}", value):
            raise ValueError(
                f'"new_normal" is "{value}". Give the ID of an audit, or its first 8 characters or more: the drift '
                'alarm names it, and it is "run.id" in summary.json.'
            )
        return value

    @model_validator(mode="after")
    def _mlflow_takes_the_names(self) -> Self:
        if self.register is not None and (not self.register.strip(". ") or re.search("[/:]", self.register)):
            raise ValueError(f'"register" is "{self.register}", but MLflow needs a name without "/" and ":".')
        if self.alias is None:
            return self
        if self.register is None:
            raise ValueError('"alias" is for a registered model. Name one with "register".')
        if not re.fullmatch(r"(?!latest$|v\d+$)[\w-]+", self.alias, re.IGNORECASE):
            raise ValueError(
                f'"alias" is "{self.alias}". Use letters, digits, "_" and "-", and neither "latest" nor a version '
                'such as "v2", which MLflow keeps for itself.'
            )
        return self
