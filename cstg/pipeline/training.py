"""Tune, plan the resamples and train them. Each result is checkpointed, so that an audit can resume."""

from collections.abc import Callable
from dataclasses import replace

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.errors import CstgError
from cstg.messages import progress
from cstg.pipeline import builds
from cstg.pipeline.run import Run
from cstg.selection import fitting
from cstg.selection.jobs import Fit, Job, ResamplePlan, all_jobs, pack_fits, unpack_fits
from cstg.selection.tuning import Tuning


def tune(run: Run) -> Tuning:
    """Choose the hyperparameters by cross-validation, unless a checkpoint has them."""
    if run.checkpoints and (stored := run.checkpoints.tuning()):
        return Tuning.from_dict(stored)
    progress.stage(f"Tuning {run.other}".strip())
    tuning = run.workers.call(_tune, run.workers.engine)
    if run.checkpoints:
        run.checkpoints.save_tuning(tuning.as_dict())
    return tuning


def bootstrap(run: Run) -> ResamplePlan:
    """Deal the resamples that have no stored fit into batches.

    A resample's rows follow from the seed and its number, so a worker draws them itself.
    """
    config = run.inputs.config
    stored: dict[Job, Fit] = {}
    for arrays in run.checkpoints.batches() if run.checkpoints else ():
        stored |= {fit.job: fit for fit in unpack_fits(arrays)}
    jobs = all_jobs(config, run.inputs.dataset)
    if stored:
        progress.note(f"Resuming: {len(stored)} of {len(jobs)} fits are already stored.")
    left = [job for job in jobs if job not in stored]
    size = config.resamples_per_task or run.workers.batch_size(len(left))
    batches = [left[start : start + size] for start in range(0, len(left), size)]
    return ResamplePlan(batches, list(stored.values()))


def train_batch(run: Run, tuning: Tuning, batch: list[Job]) -> list[Fit]:
    """Train one batch on a worker, and checkpoint it."""
    fits = run.workers.call(_fit, run.workers.engine, tuning, batch)
    if run.checkpoints:
        run.checkpoints.save_batch(f"{batch[0].kind}-{batch[0].index:06d}", pack_fits(fits))
    return fits


def train(
    run: Run,
    tuning: Tuning,
    plan: ResamplePlan,
    step: Callable[[Run, Tuning, list[Job]], list[Fit]] = train_batch,
) -> list[Fit]:
    """Train every batch of `plan` with `step`, and return all the audit's fits in the order of their jobs."""
    fits = list(plan.stored)
    total = len(fits) + sum(map(len, plan.batches))
    progress.fitted(len(fits), total)
    mixed = False
    for batches in run.workers.rounds(plan.batches, _fits_in):
        for batch_fits in run.workers.map(lambda batch: step(run, tuning, batch), batches):
            fits += batch_fits
            progress.fitted(len(fits), total)
            mixed = mixed or builds.warn_if_mixed(fits)
    return sorted(fits, key=lambda fit: fit.job)


def _fits_in(job: Job) -> int:
    return fitting.NULL_RESAMPLES if job.kind == "null" else 1


def _tune(dataset: Dataset, config: AuditConfig, engine: str) -> Tuning:
    _require_engine(config, engine)
    return fitting.tune_table(dataset, config)


def _fit(dataset: Dataset, config: AuditConfig, engine: str, tuning: Tuning, batch: list[Job]) -> list[Fit]:
    _require_engine(config, engine)
    build = builds.trainer_here(config).build
    return [replace(fit, build=build) for fit in fitting.fit_batch(dataset, config, tuning, batch)]


def _require_engine(config: AuditConfig, engine: str) -> None:
    """A worker that joined late may be of another kind."""
    if (found := fitting.engine_name(config)) != engine:
        raise CstgError(f"A worker trains with {found}, but this audit began with {engine}.")
