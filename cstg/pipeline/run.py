"""An audit under way: its workers, and its locked folder."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from cstg.messages import progress
from cstg.pipeline import builds
from cstg.pipeline.loading import Inputs
from cstg.results.audit import Audit
from cstg.selection import fitting
from cstg.store import identity
from cstg.store.checkpoints import Checkpoints
from cstg.store.folder import RunFolder
from cstg.store.place import place_of
from cstg.store.read import read_run
from cstg.workers.cluster import connect
from cstg.workers.local import Workers


@dataclass(frozen=True)
class Run:
    """`key` says which stored work can be reused. `finished` is this very audit, if `folder` has it already.

    `other` is the selector's name, in the part of an audit that trains one of `other_selectors`.
    """

    inputs: Inputs
    workers: Workers
    key: str
    id: str
    folder: RunFolder | None = None
    finished: Audit | None = None
    other: str = ""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    clock: float = field(default_factory=time.monotonic)

    @property
    def checkpoints(self) -> Checkpoints | None:
        return self.folder.checkpoints(self.key) if self.folder else None


@contextmanager
def open_run(inputs: Inputs, runs: Path | None = None) -> Iterator[Run]:
    """Find the workers, and lock the run folder.

    Parameters
    ----------
    inputs : Inputs
    runs : Path, optional
        Where the run folder is made, named after the data and settings, unless the setting `out` names
        one. With neither, nothing is written.

    Yields
    ------
    Run
    """
    config, dataset = inputs.config, inputs.dataset
    with ExitStack() as stack:
        workers: Workers
        if config.dask:
            workers = stack.enter_context(connect(dataset, config, builds.trainer_here))
        else:
            workers = Workers(dataset, config, fitting.engine_name(config))
        key = identity.run_key(config, dataset, inputs.baseline, workers.engine)
        location = config.out or (runs and runs / identity.folder_name(config, key))
        if location is None:
            yield Run(inputs, workers, key, uuid4().hex)
            return
        folder = RunFolder(place_of(location))
        stack.enter_context(folder.held())
        if config.overwrite or not folder.finished:
            builds.warn_of_other_engines(inputs, workers.engine, folder, runs)
            if inputs.request:
                folder.keep_baseline(inputs.request, key, config.baseline)
            yield Run(inputs, workers, key, folder.begin(key), folder)
            return
        finished = read_run(folder.place)
        identity.require_same(finished, config, dataset, key)
        folder.tidy(key)
        progress.note(f"This audit is already finished in {finished.address}. --overwrite repeats it.")
        yield Run(inputs, workers, key, finished.summary.run.id, folder, finished)
