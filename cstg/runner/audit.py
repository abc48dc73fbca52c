"""One audit in its folder: resume what is stored, train the rest, store the result."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from cstg import pipeline
from cstg.drift.comparison import compare
from cstg.pipeline.jobs import Fit, Job
from cstg.results.audit import AuditResult
from cstg.runner import identity, work
from cstg.runner.cluster import Cluster, connected
from cstg.runner.inputs import Inputs
from cstg.runner.pages import draw_pages
from cstg.runner.progress import Progress
from cstg.store.atomic import locked
from cstg.store.folder import RunFolder
from cstg.store.read import read_run
from cstg.store.write import stored_settings
from cstg.workers.threads import usable_cores

# At most this many fits are lost in a crash, for each worker.
_LARGEST_CPU_BATCH = 24


def _call(step: Callable[[], Any]) -> Any:
    return step()


@dataclass(frozen=True)
class Steps:
    """How each step is invoked. The flow puts Prefect tasks here."""

    tune: Callable[..., dict[str, Any]] = work.tune
    fit: Callable[..., dict[str, np.ndarray]] = work.fit
    collect: Callable[[Callable[[], None]], None] = _call
    summarise: Callable[[Callable[[], AuditResult]], AuditResult] = _call


PLAIN = Steps()


@contextmanager
def opened(
    inputs: Inputs, progress: Progress, runs: Path | None = None, prefect_tasks: bool = False
) -> Iterator["Audit"]:
    """Find the place to train and lock the run folder.

    The folder is `out`, or else one in `runs` named after the data and settings. With neither, nothing is
    written. `prefect_tasks` says that a cluster will be given Prefect tasks.
    """
    config = inputs.config
    if config.out:
        RunFolder(Path(config.out)).check()
    with ExitStack() as stack:
        place: work.Here | Cluster
        if config.dask:
            progress.stage("Connecting to the Dask cluster")
            place = stack.enter_context(connected(inputs.dataset, config, prefect_tasks))
        else:
            place = work.Here(inputs.dataset, config)
        key = identity.run_key(inputs, place.work.engine)
        path = Path(config.out) if config.out else runs and runs / identity.folder_name(config, key)
        folder = RunFolder(path) if path else None
        if folder:
            folder.check()
            stack.enter_context(
                locked(folder.lock, lambda: progress.note(f"Waiting for the audit in {path}."))
            )
        yield Audit(inputs, progress, place, key, folder)


class Audit:
    def __init__(
        self,
        inputs: Inputs,
        progress: Progress,
        place: work.Here | Cluster,
        key: str,
        folder: RunFolder | None,
    ) -> None:
        self.inputs, self.config, self.progress = inputs, inputs.config, progress
        self.place, self._key, self._folder = place, key, folder
        self._checkpoints = folder.checkpoints(key) if folder else None
        self._tuning: dict[str, Any] | None = None
        self._started, self._clock = datetime.now(UTC), time.monotonic()
        self._stored: AuditResult | None = None
        if folder:
            folder.check()
            if folder.finished and not self.config.overwrite:
                self._stored = read_run(folder.path)
                identity.require_same(self._stored, inputs, key)
                folder.tidy(key)
        if self._stored:
            self.id = self._stored.summary["run"]["id"]
        else:
            self.id = folder.begin(key) if folder else uuid4().hex
        # We hold the lock, so whatever else still claims to be running under these IDs is dead.
        self.ids_here = sorted({self.id, *(folder.unfinished_ids() if folder else ())})

    def tune(self, steps: Steps = PLAIN) -> None:
        """May be called before `run`, to use the time that the servers take to start."""
        if self._stored or self._tuning is not None:
            return
        self._tuning = self._checkpoints.tuning() if self._checkpoints else None
        if self._tuning is None:
            self.progress.stage("Tuning")
            [(_, self._tuning)] = self.place.map(steps.tune, [()])
            if self._checkpoints:
                self._checkpoints.save_tuning(self._tuning)

    def run(self, steps: Steps = PLAIN, flow_run: dict[str, str] | None = None) -> AuditResult:
        result = self._stored
        if result:
            self.progress.note(f"This audit is already finished in {result.folder}. --overwrite repeats it.")
        else:
            self.tune(steps)
            fits, resumed = self._fit(steps)
            result = steps.summarise(
                lambda: self._summarise(fits, {"resumed": resumed, "flow_run": flow_run})
            )
        if result.folder:
            self.progress.stage("Drawing the report")
            draw_pages(result, self.inputs.baseline, self.progress)
        return result

    def _fit(self, steps: Steps) -> tuple[list[Fit], int]:
        plan = pipeline.plan(self.config)
        fits: dict[Job, Fit] = {}
        for arrays in self._checkpoints.batches() if self._checkpoints else ():
            fits.update((fit.job, fit) for fit in pipeline.unpack_fits(arrays))
        if resumed := len(fits):
            self.progress.note(f"Resuming: {resumed} of {len(plan)} fits are already stored.")
        self.progress.fitted(resumed, len(plan))

        left = [job for job in plan if job not in fits]
        size = self.config.resamples_per_task or self._batch_size(len(left))
        batches = [left[start : start + size] for start in range(0, len(left), size)]
        arrivals = self.place.map(steps.fit, [(self._tuning, batch) for batch in batches])

        def collect() -> None:
            position, arrays = next(arrivals)
            if self._checkpoints:
                first = batches[position][0]
                self._checkpoints.save_batch(f"{first.kind}-{first.index:06d}", arrays)
            fits.update((fit.job, fit) for fit in pipeline.unpack_fits(arrays))

        for _ in batches:
            steps.collect(collect)
            self.progress.fitted(len(fits), len(plan))
        return [fits[job] for job in plan], resumed

    def _batch_size(self, jobs: int) -> int:
        slots = self.place.slots
        if "cuda" in self.place.work.engine:
            return max(1, math.ceil(jobs / slots))
        # Several batches for each worker even out their speeds. A batch must be able to fill its cores.
        cores = self.place.work.config.threads or usable_cores()
        return cores * max(1, math.ceil(min(jobs / (4 * slots), _LARGEST_CPU_BATCH) / cores))

    def _summarise(self, fits: list[Fit], provenance: dict[str, Any]) -> AuditResult:
        self.progress.stage("Summarising")
        assert self._tuning is not None
        tuning = pipeline.Tuning.from_dict(self._tuning)
        result = pipeline.summarise(self.inputs.dataset, self.config, tuning, fits)
        summary = dict(result.summary)
        if baseline := self.inputs.baseline:
            comparison = compare(baseline, result)
            described = {"baseline": str(baseline.folder), "sentences": comparison.sentences()}
            summary["drift"] = comparison.summary | described
        folder = self._folder.path if self._folder else None
        summary["run"] = {
            "id": self.id,
            "key": self._key,
            "table": identity.table_key(self.inputs.dataset),
            "name": identity.run_name(self.config),
            "folder": folder and str(folder),
            "started": self._started.isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - self._clock, 2),
            "settings": stored_settings(self.config),
            "engine": self.place.work.engine,
            "versions": identity.versions(),
            "model": result.model is not None,
            **provenance,
        }
        result = replace(result, summary=summary, folder=folder)
        if self._folder:
            self._folder.finish(self._key, result)
        return result
