"""Which engine, and which build of it, trains here. An audit says so when its stored work is of another."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cstg.config import AuditConfig
from cstg.messages import progress
from cstg.pipeline.loading import Inputs
from cstg.selection import fitting
from cstg.selection.jobs import Fit
from cstg.store import identity
from cstg.workers.local import Trainer

if TYPE_CHECKING:
    from cstg.store.folder import RunFolder

_ENGINES = "fused-cpu", "fused-cuda", "torch-cpu", "torch-cuda", "scikit-learn"


def trainer_here(config: AuditConfig) -> Trainer:
    """What would train in this process."""
    if not config.gated:
        return Trainer(fitting.engine_name(config))
    from cstg.model import engines

    choice = engines.choose_engine(engines.resolve_device(config.device))
    return Trainer(fitting.engine_name(config), choice.build, choice.reason if choice.fallback else "")


def builds_of(fits: Sequence[Fit]) -> list[str]:
    """The builds that trained these fits."""
    return sorted({fit.build for fit in fits if fit.build})


def warn_if_mixed(fits: Sequence[Fit]) -> bool:
    """Whether these fits of one audit come from several builds, in which case a warning says so."""
    builds = builds_of(fits)
    if len(builds) > 1:
        progress.warn(
            f"This audit mixes fits from builds that round differently: {'; '.join(builds)}. Its results hold, but a "
            "repeat may give a slightly different Z. To rule that out, train all of it on one kind of machine."
        )
    return len(builds) > 1


def warn_of_other_engines(inputs: Inputs, engine: str, folder: "RunFolder", runs: Path | None) -> None:
    """Say if this very audit was begun on another engine, in `folder` or among the `runs`, and so begins again."""
    config = inputs.config
    places = [folder.path] if config.out or not runs else runs.glob(f"{identity.folder_name(config, '')}*")
    begun = {file.parent.name for place in places for file in place.glob("checkpoints/cstg-*/*.safetensors")}
    if not begun:
        return
    versions = range(1, fitting.ALGORITHM_VERSION + 1)
    for other in {f"{name}, algorithm {version}" for name in _ENGINES for version in versions} - {engine}:
        if f"cstg-{identity.run_key(config, inputs.dataset, inputs.baseline, other)[:16]}" in begun:
            progress.warn(
                f"This audit was begun with {other}, but now trains with {engine}. "
                "They give other numbers, so that work is not reused."
            )
