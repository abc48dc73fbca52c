"""One task for each step of an audit. The work is in `cstg.pipeline`; here it gets its name, log and retries."""

from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import Any

from prefect import runtime
from prefect.settings import get_current_settings

from cstg.config import AuditConfig
from cstg.discovery.records import Discoveries
from cstg.messages import progress
from cstg.messages.phrases import count
from cstg.messages.secrets import link, redact
from cstg.pipeline import loading, other_selectors, selection, stability, storing, summary, training
from cstg.pipeline.loading import Inputs
from cstg.pipeline.other_selectors import Contender
from cstg.pipeline.run import Run
from cstg.pipeline.series import NothingNew, Series
from cstg.report.text import measured, score
from cstg.reproducibility.records import StabilityAnalysis
from cstg.results.audit import Audit
from cstg.results.summary import FlowRun
from cstg.selection.jobs import Fit, Job, ResamplePlan
from cstg.selection.matrix import Selection
from cstg.selection.tuning import Tuning
from cstg.signature.steps import Answer
from cstg.tasks.base import optional, say, task
from cstg.tasks.tracking.log import Logged, log_audit
from cstg.treatment import steps as treatment
from cstg.treatment.records import Treatment


@task("load", retries=2)
def load(config: AuditConfig, home: Path) -> Inputs:
    """Read and check the table and the baseline. A source that does not answer is tried again."""
    progress.stage("Reading the table")
    return _described(loading.load_inputs(config, home=home))


@task("load-if-changed", retries=2)
def load_if_changed(series: Series, config: AuditConfig, home: Path) -> Inputs | str:
    """Read the source for the next audit of a series, or say why there is nothing to audit."""
    try:
        return _described(series.next_inputs(config, home))
    except NothingNew as reason:
        say(str(reason))
        return redact(str(reason))


@task("treatment")
def estimate_treatment(inputs: Inputs) -> Treatment | None:
    """Estimate the effect of the treatment that was named beforehand. The resampled fits have no say in it."""
    estimated = treatment.estimate_treatment(inputs.dataset, inputs.config)
    say(f"Estimated {count(len(estimated.effects), 'effect')}." if estimated else "No treatment is named.")
    return estimated


def _named(step: str) -> Callable[..., str]:
    """Such as "tune", or "lasso-tune" for one of the other selectors."""
    return lambda parameters: f"{parameters['run'].other}-{step}".lstrip("-")


@task("tune", retries=2, run_name=_named("tune"))
def tune(run: Run) -> Tuning:
    """Choose the hyperparameters. It is tried again if its workers are lost."""
    tuning = training.tune(run)
    say(f"Chose {tuning.candidate} among {count(len(tuning.path) or 1, 'candidate')}.")
    return tuning


@task("bootstrap", run_name=_named("bootstrap"))
def bootstrap(run: Run) -> ResamplePlan:
    """Deal the resamples that are still to train into batches."""
    plan, config = training.bootstrap(run), run.inputs.config
    batches = "sized as they go" if run.workers.is_paced else len(plan.batches)
    say(f"{config.resamples} resamples ({config.scheme}, seed {config.seed}). Batches to train: {batches}.")
    return plan


def _batch_name(parameters: dict[str, Any]) -> str:
    """Such as "train-resamples-0-23", or "train-resamples-96-99-final"."""
    parts = ["train"]
    for kind, jobs in groupby(parameters["batch"], lambda job: job.kind):
        numbers = [job.index for job in jobs]
        parts.append(kind if kind == "final" else f"{kind}s-{numbers[0]}-{numbers[-1]}")
    return _named("-".join(parts))(parameters)


@task("train", retries=2, run_name=_batch_name)
def train_batch(run: Run, tuning: Tuning, batch: list[Job]) -> list[Fit]:
    """Train one batch, here or on a Dask worker. It is tried again if its workers are lost."""
    fits = training.train_batch(run, tuning, batch)
    failed = sum(fit.failure is not None for fit in fits)
    say(f"Trained {count(len(fits), 'fit')} with {run.workers.engine}; {failed} failed.")
    return fits


def train(run: Run, tuning: Tuning, plan: ResamplePlan) -> list[Fit]:
    """Train all of `plan`, with a task for each batch."""
    return training.train(run, tuning, plan, train_batch)


@task("assemble-z")
def assemble(inputs: Inputs, fits: list[Fit]) -> Selection:
    """Stack the fits' gates, from which Z is read."""
    assembled = selection.assemble(inputs, fits)
    say("Z is {:,} resamples × {:,} contexts × {:,} features.".format(*assembled.gates.shape))
    return assembled


@task("stability")
def measure_stability(inputs: Inputs, selected: Selection, discoveries: Discoveries) -> StabilityAnalysis:
    """Compute Nogueira's stability with its intervals, and the stable lists."""
    analysis = stability.measure_stability(inputs, selected, discoveries)
    stable = count(len(analysis.features.stable), "stable feature")
    say(f"The stability is {measured(analysis.stability)}, with {stable}.")
    return analysis


@task("discover")
def discover(inputs: Inputs, selected: Selection) -> Discoveries:
    """Find what matters given the other columns, where, and by how much."""
    discoveries = selection.discover(inputs, selected)
    say(f"Discoveries at a false discovery rate of {discoveries.fdr:g}: {len(discoveries.found)}.")
    return discoveries


@task("signature")
def find_signature(inputs: Inputs, tuning: Tuning, fits: list[Fit], discoveries: Discoveries) -> Answer:
    """Find what to measure, freeze its panel, and forecast whether a new study would agree."""
    answer = selection.find_signature(inputs, tuning, fits, discoveries)
    say(f"The signature has {count(len(answer.signature.features), 'feature')}.")
    return answer


@task("assess", run_name=_named("assess"))
def assess(run: Run, tuning: Tuning, fits: list[Fit], discoveries: Discoveries, own: Answer) -> Contender:
    """Assemble another selector's Z, and find its stability, its signature and its forecast."""
    contender = other_selectors.assess(run, tuning, fits, discoveries, own)
    say(contender.record.failure or f"Its stability is {score(contender.record.stability)}.")
    return contender


def try_other_selectors(run: Run, discoveries: Discoveries, own: Answer) -> list[Contender]:
    """Take each of `other_selectors` through the same resamples and folds, in tasks of its own."""
    contenders = []
    for other in other_selectors.runs_of(run):
        tuning = tune(other)
        contenders.append(assess(other, tuning, train(other, tuning, bootstrap(other)), discoveries, own))
    return contenders


@task("judge")
def judge(
    run: Run,
    tuning: Tuning,
    fits: list[Fit],
    selected: Selection,
    analysis: StabilityAnalysis,
    discoveries: Discoveries,
    answer: Answer,
    others: list[Contender],
    estimated: Treatment | None,
) -> Audit:
    """Give the verdict, and compare with the baseline."""
    page = f"{link(get_current_settings().ui_url or '').rstrip('/')}/runs/flow-run/{runtime.flow_run.id}"
    flow_run = FlowRun(id=runtime.flow_run.id, url=page)
    audit = summary.judge(
        run, tuning, fits, selected, analysis, discoveries, answer, others, estimated, flow_run
    )
    say(" ".join([f"Verdict: {audit.summary.verdict}.", *audit.summary.reasons]))
    return audit


@task("store", retries=2)
def store(run: Run, audit: Audit) -> Audit:
    """Write the run folder and its pages. A store that does not answer is tried again."""
    stored = storing.store(run, audit)
    say(f"The results are in {stored.address}.")
    return stored


@task("log-to-mlflow", retries=1)
def log_to_mlflow(audit: Audit, home: Path, config: AuditConfig) -> Logged:
    """Log a stored audit as one MLflow run, unless it is there already."""
    progress.stage("Logging to MLflow")
    logged = log_audit(audit, home, config)
    say(f"Logged as MLflow run {logged.run_id}.")
    return logged


log = optional(log_to_mlflow)  # if MLflow stays down, the audit is still on disk


def _described(inputs: Inputs) -> Inputs:
    table = inputs.table
    rows, features = count(table.rows, "row"), count(len(table.features), "feature")
    contexts = count(len(table.reference_contexts), "context")
    say(
        f"Read {rows}, {features} and {contexts} for {table.outcome.description}. Digest {table.digest[:12]}."
    )
    return inputs
