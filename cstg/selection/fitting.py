"""Tune, and carry out jobs. A job's result depends on the seed and the job, never on its neighbours."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.reproducibility.sample import UnitMoments
from cstg.selection.featureless import FeaturelessLearner
from cstg.selection.jobs import FOLDS, Fit, Job, fold_shares, widened
from cstg.selection.learner import Candidate, Learned, Learner
from cstg.selection.problem import Problem, Resample, problem_of
from cstg.selection.scoring import held_out
from cstg.selection.tuning import Scheme, Tuning, choose

# Raise this whenever the same data, settings and seed would give other fits: stored ones are keyed on it.
ALGORITHM_VERSION = 5
NULL_RESAMPLES = 10
# Each use of the seed has its own stream. The index comes before the stream, since NumPy ignores trailing zeros.
_ROWS, _TRAINING, _AGAIN, _SHUFFLE, _FINAL, _FOLDS = 1, 2, 3, 5, 6, 7  # tuning has 4
_NUDGE = 0.01
_AT_ONCE = 2**26  # bytes of resample counts


def engine_name(config: AuditConfig) -> str:
    """What would train here. Engines round differently, so fits from one are never mixed with another's."""
    engine = "scikit-learn"
    if config.gated:
        from cstg.model import engines

        engine = engines.choose_engine(engines.resolve_device(config.device)).name
    return f"{engine}, algorithm {ALGORITHM_VERSION}"


def learner_for(config: AuditConfig, problem: Problem) -> Learner:
    if not problem.features:
        return FeaturelessLearner()
    if not config.gated:
        from cstg.selection.selectors import SelectorLearner

        return SelectorLearner(config)
    from cstg.selection.networks import NetworkLearner

    return NetworkLearner(config.model, config, shortlists=config.selector is None)


def _problem_for(dataset: Dataset, config: AuditConfig) -> Problem:
    """STG is the network that sees no context."""
    problem = problem_of(dataset)
    return problem.without_context() if config.selector == "stg" else problem


def tune_table(dataset: Dataset, config: AuditConfig, scheme: Scheme | None = None) -> Tuning:
    """Tune for the audit's resamples, or with the scheme "whole" for one fit on all rows."""
    problem = _problem_for(dataset, config)
    return choose(problem, learner_for(config, problem), config.model.folds, scheme or config.scheme)


def fit_batch(dataset: Dataset, config: AuditConfig, tuning: Tuning, jobs: Sequence[Job]) -> list[Fit]:
    """Carry out `jobs` with the tuned candidate, and return their fits in the same order."""
    problem = _problem_for(dataset, config)
    learner = learner_for(config, problem)
    jobs = [Job(*job) for job in jobs]
    plain = [job for job in jobs if job.kind in ("resample", "repeat", "fold")]
    step = max(_AT_ONCE // (2 * len(problem.units)), 1)
    fits = [
        fit
        for start in range(0, len(plain), step)
        for fit in _fit_resamples(problem, learner, config, tuning.candidate, plain[start : start + step])
    ]
    nulls, step = [job for job in jobs if job.kind == "null"], max(step // NULL_RESAMPLES, 1)
    for start in range(0, len(nulls), step):
        fits += _fit_nulls(problem, learner, config, tuning.candidate, nulls[start : start + step])
    fits += [
        _fit_final(problem, learner, config, tuning.candidate, job) for job in jobs if job.kind == "final"
    ]
    by_job = {fit.job: fit for fit in fits}
    return [by_job[job] for job in jobs]


def fold_units(problem: Problem, fold: int, share: float = 1.0) -> np.ndarray:
    """(units,) bool: those that a fold trains on, or a `share` of them. They ignore the seed, and so does the score."""
    rng = np.random.default_rng((0, 0, _FOLDS))
    among = problem.units.folds(rng, FOLDS) != fold
    return among & (problem.units.folds(rng, round(1 / share), among) == 0)


def draw(problem: Problem, config: AuditConfig, job: Job) -> Resample:
    """The rows of one job: a bootstrap, or one of two complementary halves."""
    if job.kind == "fold":
        units, seed = problem.units, (0, 1 + job.index, _FOLDS)
        shares = fold_shares(config, len(units))
        fold, place = divmod(job.index, len(shares))
        among, rng = fold_units(problem, fold, shares[place]), np.random.default_rng(seed)
        counts = (
            units.folds(rng, 2, among) == 0
            if config.paired
            else units.bootstrap(rng, among, FOLDS / (FOLDS - 1))
        )
        return problem.resample(counts.astype(np.uint16), (*seed, _TRAINING), ~fold_units(problem, fold))
    if config.paired:
        rng = np.random.default_rng((config.seed, job.index // 2, _ROWS))
        counts = problem.units.folds(rng, 2) == job.index % 2
    else:
        counts = problem.units.bootstrap(np.random.default_rng((config.seed, job.index, _ROWS)))
    stream = _AGAIN if job.kind == "repeat" else _TRAINING
    return problem.resample(counts.astype(np.uint16), (config.seed, job.index, stream))


def _fit_resamples(
    problem: Problem, learner: Learner, config: AuditConfig, candidate: Candidate, jobs: Sequence[Job]
) -> list[Fit]:
    trials = []
    for job in jobs:
        resample = draw(problem, config, job)
        if config.model.tune == "each":
            scheme = "whole" if config.paired else config.scheme
            candidate = choose(problem, learner, config.model.folds, scheme, resample.counts > 0).candidate
        trials.append((candidate, resample))
    results = learner.fit(problem, trials, lambda fit, resample: _read(problem, fit, resample))
    return [Fit(job, *result) for job, result in zip(jobs, results, strict=True)]


def _read(problem: Problem, fit: Learned, resample: Resample) -> tuple[dict[str, np.ndarray], str | None]:
    if fit.failure:
        return {}, fit.failure
    rows = resample.held_out
    predictions = fit.predict(rows), problem.baseline(problem.distinct_rows(resample), rows)
    effects = fit.effects()
    moving = np.flatnonzero(effects.slopes.any((0, 1)))
    with np.errstate(over="ignore", invalid="ignore"):
        losses = np.array([problem.losses(rows, one) for one in predictions])
        # How fast the loss falls as the baseline moves towards the fit. Unlike the loss, it forgives overconfidence.
        nudged = problem.losses(rows, predictions[1] + _NUDGE * (predictions[0] - predictions[1]))
        arrays = fit.checks(rows) | {
            "features": fit.features.astype(np.int32),
            "gates": fit.gates.astype(np.float32),
            "weights": fit.weights.astype(np.float32),
            "effects": effects.sizes.astype(np.float32),
            "columns": fit.columns[moving].astype(np.int32),
            "slopes": effects.slopes[:, :, moving],
            "held_out": rows,
            "predictions": predictions[0][:, -1].astype(np.float32),
            "agreement": (losses[1] - nudged) / _NUDGE,
            "losses": losses,
            "score_sums": np.array(
                [problem.outcome.score_sums(problem.table.y[rows], one) for one in predictions]
            ),
        }
        if problem.raw_target is not None:
            raw = [problem.outcome.losses(problem.raw_target[rows], one) for one in predictions]
            arrays["raw_losses"] = np.array(raw)
    model_loss, baseline_loss = arrays["losses"].sum(1)
    constant_loss = problem.outcome.constant_loss(problem.table.y[problem.scored])
    wild = model_loss > 1e3 * max(baseline_loss, len(rows) * constant_loss)
    if wild or not all(np.isfinite(array).all() for array in arrays.values()):
        return {}, "The predictions diverged. Lower model.learning_rate."
    return arrays, None


def _fit_nulls(
    problem: Problem, learner: Learner, config: AuditConfig, candidate: Candidate, jobs: Sequence[Job]
) -> list[Fit]:
    """The true target gets the same small audit as the shuffled ones, so that their results are exchangeable.

    The resamples of all these audits train together.
    """
    resamples = [Job("resample", index) for index in range(NULL_RESAMPLES)]
    problems, trials = [], []
    for job in jobs:
        shuffled, own = None, candidate
        if job.index:
            shuffled = problem.shuffled(np.random.default_rng((config.seed, job.index, _SHUFFLE)))
            if config.model.tune == "each":
                own = choose(shuffled, learner, config.model.folds, config.scheme).candidate
        problems.append(shuffled or problem)
        trials += [(own, draw(problems[-1], config, one)._replace(shuffled=shuffled)) for one in resamples]
    results = iter(learner.fit(problem, trials, lambda fit, one: _read(one.shuffled or problem, fit, one)))
    return [
        _null_figures(its_problem, config, job, [Fit(one, *next(results)) for one in resamples])
        for job, its_problem in zip(jobs, problems, strict=True)
    ]


def _null_figures(problem: Problem, config: AuditConfig, job: Job, fits: list[Fit]) -> Fit:
    """The stability and the skill of one small audit."""
    fits = [fit for fit in fits if not fit.failure]
    if len(fits) < 2:
        return Fit(job, {}, "Its fits failed.")
    Z = widened(fits, "gates", len(problem.reference), problem.features) > config.threshold
    sample, skill = UnitMoments(Z, problem.weights, False), held_out(problem, fits, config.alpha).skill
    return Fit(
        job, {"stability_and_skill": np.array([None if sample.reason else sample.estimate, skill], float)}
    )


def _fit_final(
    problem: Problem, learner: Learner, config: AuditConfig, candidate: Candidate, job: Job
) -> Fit:
    from cstg.selection.networks import LearnedNetwork

    def read(fit: Learned, _: Resample) -> Fit:
        if fit.failure:
            return Fit(job, {}, fit.failure)
        return Fit(job, cast(LearnedNetwork, fit).to_arrays())

    whole = problem.resample(np.ones(len(problem.units), np.uint16), (config.seed, 0, _FINAL))
    return learner.fit(problem, [(candidate, whole)], read)[0]
