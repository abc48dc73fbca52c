"""The two steps that train, and the place where they run when there is no cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cstg import pipeline
from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.errors import CstgError


class Work:
    """All that a worker needs. Not a dataclass, because Prefect and Dask walk through those."""

    def __init__(self, dataset: Dataset, config: AuditConfig, engine: str) -> None:
        self.dataset = dataset
        self.config = config
        self.engine = engine


def engine_of(config: AuditConfig) -> str:
    """What would train here. Fits are only ever mixed with fits from the same engine."""
    return f"{pipeline.engine_name(config)}, algorithm {pipeline.ALGORITHM_VERSION}"


def tune(work: Work) -> dict[str, Any]:
    _check_engine(work)
    return pipeline.tune(work.dataset, work.config).as_dict()


def fit(work: Work, tuning: dict[str, Any], jobs: list[pipeline.Job]) -> dict[str, np.ndarray]:
    _check_engine(work)
    fits = pipeline.fit_batch(work.dataset, work.config, pipeline.Tuning.from_dict(tuning), jobs)
    return pipeline.pack_fits(fits)


def _check_engine(work: Work) -> None:
    if (engine := engine_of(work.config)) != work.engine:
        raise CstgError(f"A worker trains with {engine}, but this audit began with {work.engine}.")


class Here:
    """This process. Batches run one after another, because each uses every core or the whole GPU."""

    slots = 1

    def __init__(self, dataset: Dataset, config: AuditConfig) -> None:
        self.work = Work(dataset, config, engine_of(config))

    def map(self, step: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Yield the position and the result of each `step(work, *call)` as it finishes."""
        for position, call in enumerate(calls):
            yield position, step(self.work, *call)
