"""Run `other_selectors` on the audit's resamples and folds, and compare each with the audit's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.discovery.records import Discoveries
from cstg.errors import CstgError
from cstg.messages import progress
from cstg.pipeline.loading import Inputs
from cstg.pipeline.run import Run
from cstg.pipeline.selection import find_signature, usable_fits
from cstg.pipeline.training import bootstrap, train, tune
from cstg.reproducibility import nogueira
from cstg.reproducibility.records import GuardedEstimate
from cstg.reproducibility.sample import UnitMoments
from cstg.results.selectors import Difference, SelectorSummary
from cstg.selection import fitting
from cstg.selection.jobs import Fit, widened
from cstg.selection.matrix import Matrix
from cstg.selection.problem import problem_of
from cstg.selection.records import Hyperparameters, Prediction
from cstg.selection.scoring import held_out, mean_and_error, mean_by_row
from cstg.selection.tuning import Tuning
from cstg.signature.steps import Answer
from cstg.stats.scores import jackknife_error
from cstg.store import identity

_Paired = tuple[float, float, int]  # a difference, its standard error and its degrees of freedom


@dataclass(frozen=True, eq=False)
class Contender:
    """A selector's figures, and what it takes to pair them with another's: its successful `fits` and its `answer`."""

    record: SelectorSummary
    matrix: Matrix
    fits: Sequence[Fit] = ()
    answer: Answer | None = None

    @classmethod
    def of(
        cls,
        run: Run,
        tuning: Tuning,
        fits: Sequence[Fit],
        answer: Answer,
        stability: GuardedEstimate | nogueira.Stability,
        prediction: Prediction,
    ) -> "Contender":
        matrix, signature, forecast = _matrix(run.inputs, fits), answer.signature, answer.replication
        listed = sum(int(fit.arrays["kept"][0]) for fit in fits) if tuning.candidate.shortlist else 0
        record = SelectorSummary(
            name=run.other or run.inputs.config.selector_name,
            stability=stability.estimate,
            stability_interval=stability.interval,
            held_out=prediction.held_out,
            skill=prediction.skill,
            selected=matrix.Z.sum(2).mean(0) @ problem_of(run.inputs.dataset).weights,
            features=signature.names,
            size=len(signature.features),
            score=signature.score,
            score_interval=signature.interval,
            overlap=forecast.overlap if forecast else None,
            overlap_interval=forecast.interval if forecast else None,
            tuning=_chosen(tuning),
            shortlist_kept=matrix.Z.any(1).sum() / listed if listed else None,
        )
        return cls(record, matrix, fits, answer)


def try_other_selectors(run: Run, discoveries: Discoveries, own: Answer) -> list[Contender]:
    """Take each of `other_selectors` through the same resamples and folds."""
    contenders = []
    for other in runs_of(run):
        tuning = tune(other)
        contenders.append(assess(other, tuning, train(other, tuning, bootstrap(other)), discoveries, own))
    return contenders


def runs_of(run: Run) -> Iterator[Run]:
    """For each of `other_selectors`, a run on the same workers, with its own checkpoints in the same folder."""
    for name, config in run.inputs.config.other_audits().items():
        workers = run.workers.with_config(config, _engine)
        key = identity.digest([run.key, name, workers.engine])
        yield replace(run, inputs=replace(run.inputs, config=config), workers=workers, key=key, other=name)


def assess(run: Run, tuning: Tuning, fits: Sequence[Fit], discoveries: Discoveries, own: Answer) -> Contender:
    """Measure one of those runs as the audit's `own` selector was. One that has no fit costs only itself."""
    config, problem = run.inputs.config, problem_of(run.inputs.dataset)
    try:
        usable = usable_fits(fits, config)
    except CstgError as error:
        progress.warn(f"{run.other} cannot be compared. {error}")
        record = SelectorSummary(name=run.other, tuning=_chosen(tuning), failure=str(error))
        return Contender(record, _matrix(run.inputs, []))
    Z = _matrix(run.inputs, usable).Z
    stability = nogueira.stability(Z, config.alpha, weights=problem.weights, paired=config.paired)
    answer = find_signature(run.inputs, tuning, fits, discoveries, like=own)
    return Contender.of(run, tuning, usable, answer, stability, held_out(problem, usable, config.alpha))


def compare(inputs: Inputs, own: Contender, others: Sequence[Contender]) -> list[SelectorSummary]:
    """The records of all, the audit's `own` first, and each of the `others` with its differences from that."""
    records = [own.record]
    for other in others:
        paired = {} if other.record.failure else dict(_differences(inputs, own, other))
        differences = {}
        for name, (estimate, error, df) in paired.items():
            if df > 0 and np.isfinite(reach := error * stdtrit(df, 1 - inputs.config.alpha / 2)):
                differences[name] = Difference(
                    estimate=estimate, interval=(estimate - reach, estimate + reach)
                )
        records.append(other.record.replace(differences=differences))
    return records


def _differences(inputs: Inputs, own: Contender, other: Contender) -> Iterator[tuple[str, _Paired]]:
    """What is selected is paired by resample, and what is predicted by row. Only shared resamples count."""
    problem = problem_of(inputs.dataset)
    _, first, second = np.intersect1d(own.matrix.resamples, other.matrix.resamples, return_indices=True)
    if len(first) >= 2:
        ours = UnitMoments(own.matrix.Z[first], problem.weights, inputs.config.paired)
        theirs = UnitMoments(other.matrix.Z[second], problem.weights, inputs.config.paired)
        resamples = np.arange(ours.n)
        if not (ours.reason or theirs.reason):
            _, error = mean_and_error(theirs.influence - ours.influence, resamples)
            yield "stability", (theirs.estimate - ours.estimate, error, ours.n - 1)
        more = (theirs.shares - ours.shares) @ ours.weights * ours.d
        yield "selected", (*mean_and_error(more, resamples), ours.n - 1)

        rows, (loss, baseline) = mean_by_row([own.fits[place] for place in first], "losses")
        _, (other_loss, _) = mean_by_row([other.fits[place] for place in second], "losses")
        if baseline.any():
            units, gains = problem.units.of_row[rows], (loss - other_loss) / baseline.mean()
            yield "skill", (*mean_and_error(gains, units), len(np.unique(units)) - 1)

    if own.answer and other.answer and own.answer.folds:
        sample, before, after = own.answer.folds.sample, own.answer.prediction, other.answer.prediction
        if before is not None and after is not None:

            def gain(kept: np.ndarray) -> float:
                y, score = sample.y[kept], sample.outcome.score
                return score(y, after[kept]) - score(y, before[kept])

            yield "score", (gain(np.arange(len(sample.y))), *jackknife_error(gain, sample.units))


def _matrix(inputs: Inputs, fits: Sequence[Fit]) -> Matrix:
    problem = problem_of(inputs.dataset)
    gates = widened(fits, "gates", len(problem.reference), problem.features)
    return Matrix(np.array([fit.job.index for fit in fits], int), gates > inputs.config.threshold)


def _chosen(tuning: Tuning) -> Hyperparameters:
    return Hyperparameters(**{name: value for name, value in tuning.as_dict().items() if name != "path"})


def _engine(_: Dataset, config: AuditConfig) -> str:
    return fitting.engine_name(config)
