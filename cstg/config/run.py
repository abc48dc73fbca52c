"""Where and how an audit runs. None of this changes what is estimated."""

from pydantic import Field

from cstg.config.base import Settings


class RunSettings(Settings):
    device: str = Field("cpu", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    threads: int | None = Field(None, ge=1, description="CPU threads; every usable core by default.")
    memory_mb: int = Field(1024, ge=16, description="Budget for the models that train together.")
    resamples_per_task: int | None = Field(None, ge=1, description="Fits in each task and stored batch.")
