"""From the audited fits to the signature: rank the features, choose how many, and freeze their model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.points import sample_rows
from cstg.discovery.records import Discovery
from cstg.selection.jobs import Fit, fold_shares
from cstg.selection.problem import problem_of
from cstg.selection.records import Score
from cstg.signature import skill
from cstg.signature.direction import direction_of
from cstg.signature.fitting import LabelledRows
from cstg.signature.folds import Folds, Plan, Ranking
from cstg.signature.forecast import forecast
from cstg.signature.freezing import MOST_ROWS, freeze_panel
from cstg.signature.panel import FrozenPanel, LinearModel
from cstg.signature.ranking import Votes, copies_of
from cstg.signature.records import Replication, RowsScore, Signature, SignatureFeature, SizeScore
from cstg.signature.size import SIZES, choose
from cstg.workers.threads import serial_libraries

_ROWS_FOR_A_DIRECTION = 2000


@dataclass(frozen=True)
class Answer:
    """A signature. Only one that has features has a `panel` and a `replication`.

    `prediction` is of the rows that the `folds` held out, and is what its score comes from.
    """

    signature: Signature
    folds: Folds | None = None
    prediction: np.ndarray | None = None
    panel: FrozenPanel | None = None
    replication: Replication | None = None


def find_signature(
    dataset: Dataset,
    config: AuditConfig,
    fits: Sequence[Fit],
    found: Sequence[Discovery],
    *,
    has_layers: bool,
    like: Answer | None = None,
) -> Answer:
    """Find the fewest features that keep the skill of the fits.

    Parameters
    ----------
    dataset, config
        The audit's table and settings.
    fits
        Those of its resamples and of its folds that succeeded.
    found
        Its discoveries, of which there may be none.
    has_layers
        Whether tuning chose a network with hidden layers.
    like
        Another selector's answer for this table, whose folds' discoveries are reused.
    """
    problem, count = problem_of(dataset), max(config.panel_size or 0, SIZES[-1])
    if not dataset.features:
        untried = Score(metric=problem.outcome.metric, rows=0)
        return Answer(Signature(features=[], score=None, interval=None, sizes=[], held_out=untried))
    resamples = [fit for fit in fits if fit.job.kind == "resample"]
    with serial_libraries():
        votes = Votes.of(problem, resamples, config.threshold)
        folds = Folds(dataset, config, fits, count, discover=bool(found), like=like.folds if like else None)
        ranking = Ranking.of(dataset, sample_rows(len(dataset.y), MOST_ROWS), votes, found, count)
        may_bend = has_layers or any(discovery.partners for discovery in found)
        plan, in_folds = choose(folds, config.panel_size, may_bend=may_bend)
        prediction = folds.prediction(in_folds)
        features, held_out = ranking.features(plan), folds.score(prediction)
        signature = Signature(
            features=[],
            score=None,
            interval=None,
            sizes=_sizes(folds, plan, len(ranking.fitter.features), {len(features): held_out.held_out}),
            held_out=held_out,
            spread_thin=None if held_out.is_clear else skill.ridge_score(dataset, folds, config.alpha),
        )
        has_skill = (held_out.skill or 0) > 0 and skill.fits_have_skill(problem, resamples)
        if not features or not (found or has_skill):
            return Answer(signature, folds)

        models = ranking.fitter.fit(features, nonlinear=plan.nonlinear), ranking.fitter.fit(())
        copies = copies_of(problem.space().dictionary.columns, list(features))
        places = [[feature, *others] for feature, others in zip(features, copies, strict=True)]
        replication, recurrence = forecast(votes, places, problem.features, len(dataset.y), config.alpha)
        listed = list(_described(dataset, votes, models[0], places, recurrence))
        panel = freeze_panel(
            dataset, config, {one.name: one.direction for one in listed}, found, models, held_out
        )
        signature = signature.replace(
            by_rows=_by_rows(
                dataset, config, fits, folds, Plan(len(features), nonlinear=plan.nonlinear), held_out
            ),
            features=listed,
            score=held_out.held_out,
            interval=held_out.interval,
            nonlinear=plan.nonlinear,
        )
        return Answer(signature, folds, prediction, panel, replication)


def _sizes(folds: Folds, plan: Plan, most: int, own: dict[int, float | None]) -> list[SizeScore]:
    """The score of each size up to `most`. The signature's `own` size keeps its score."""
    scores = {size: folds.metric(Plan(size, nonlinear=plan.nonlinear)) for size in SIZES if size <= most}
    known = {size: score for size, score in (scores | own).items() if size and score is not None}
    return [SizeScore(size=size, score=known[size]) for size in sorted(known) if np.isfinite(known[size])]


def _by_rows(
    dataset: Dataset, config: AuditConfig, fits: Sequence[Fit], folds: Folds, plan: Plan, held_out: Score
) -> list[RowsScore]:
    """The score with the selection repeated on parts of each fold's rows, and last that of the whole `folds`."""
    shares = sorted(set(fold_shares(config, len(problem_of(dataset).units))))[:-1]
    parts = [Folds(dataset, config, fits, plan.size, share=share) for share in shares]
    scores = [*(part.metric(plan) for part in parts), held_out.held_out]
    return [
        RowsScore(rows=len(part.splits[0][0]), score=score)
        for part, score in zip([*parts, folds], scores, strict=True)
        if score is not None and np.isfinite(score)
    ]


def _described(
    dataset: Dataset, votes: Votes, model: LinearModel, places: list[list[int]], recurrence: np.ndarray
) -> Iterator[SignatureFeature]:
    """Each of `places` has a feature and then its near copies."""
    rows = sample_rows(len(dataset.y), _ROWS_FOR_A_DIRECTION)
    sample = LabelledRows.of(dataset).narrowed([dataset.features[place[0]] for place in places]).take(rows)
    for place, chance in zip(places, recurrence, strict=True):
        name, *copies = (dataset.features[feature] for feature in place)
        direction, idle = direction_of(model, sample, name, dataset.contexts.assignment[rows])
        yield SignatureFeature(
            name=name,
            contexts=[label for k, label in enumerate(dataset.contexts.labels) if k not in idle],
            frequency=np.delete(votes.frequency(place), idle).max(),
            stands_for=copies,
            recurrence=chance,
            direction=direction,
        )
