"""Where and how an audit runs. None of this changes what is estimated."""

import os
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cstg.config.base import Settings


def _as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Folder = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]


class RunSettings(Settings):
    device: str = Field("cpu", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="cpu, cuda, cuda:N or auto.")
    threads: int | None = Field(None, ge=1, description="CPU threads; every usable core by default.")
    memory_mb: int = Field(1024, ge=16, description="Budget for the models that train together.")
    resamples_per_task: int | None = Field(None, ge=1, description="Fits in each task and stored batch.")
    dask: str | None = Field(None, min_length=1, description="Train on the workers of this Dask scheduler.")
    out: Folder | None = Field(None, description="The run folder; by default one in CSTG_HOME/runs.")
    overwrite: bool = Field(False, description="Replace a finished run in the run folder.")
    baseline: Folder | None = Field(None, description="A finished run to compare with; drift exits with 1.")
    experiment: str = Field("cstg", min_length=1, max_length=250, description="The MLflow experiment.")
    settle_seconds: float = Field(10, ge=0, description="How long a scheduled source must stay unchanged.")
    newest: bool = Field(True, description="On a schedule, a glob means its newest match, not all of them.")
