"""The c-STG networks that tuning tries, and the shape and schedule that each candidate stands for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cstg.config import ModelSettings
from cstg.model.layout import Architecture
from cstg.model.schedule import Schedule
from cstg.selection.learner import Candidate
from cstg.selection.members import Screened, least_penalty
from cstg.selection.problem import Problem

_PENALTIES = 0.002 * 2.0 ** np.arange(9)  # for a target of which the context explains nothing
_SHORTLIST_PENALTY = 100  # times the least price: about what a t of 3 is worth in a third of the rows
_MLP = (32,)
_LONGER = 3


def candidates(settings: ModelSettings, problem: Problem, unexplained: float) -> list[Candidate]:
    """The candidates that tuning begins with.

    Parameters
    ----------
    settings : ModelSettings
        A value that is given holds in every candidate. A given `penalty` or `screen` rules out a shortlist.
    problem : Problem
    unexplained : float
        The share of the target's variance that the context leaves.

    Returns
    -------
    list of Candidate
    """
    has_context = problem.z.shape[1] > 0
    predictors = [(), _MLP] if settings.hidden == "auto" else [tuple(settings.hidden)]
    poolings = [False, True] if settings.pooled == "auto" else [settings.pooled]
    kinds = [(hidden, pooled) for pooled in (poolings if has_context else [False]) for hidden in predictors]
    steps = _usual_steps(problem) if settings.steps == "auto" else settings.steps
    if settings.penalty == "auto":
        penalties = [_rounded(penalty * unexplained) for penalty in _PENALTIES]
    else:
        penalties = [settings.penalty]

    # The fourth kind is a pooled MLP, which without a shortlist is tried only if an MLP wins.
    candidates = [
        Candidate(penalty, hidden, steps, pooled) for hidden, pooled in kinds[:3] for penalty in penalties
    ]
    if settings.penalty == "auto" and settings.screen == "auto":
        penalty = least_penalty(problem) * (_SHORTLIST_PENALTY * unexplained if has_context else 1)
        if settings.steps == "auto":
            steps //= 2
        candidates += [
            Candidate(_rounded(penalty), hidden, steps, pooled, shortlist=True) for hidden, pooled in kinds
        ]
    return candidates


def follow_ups(
    settings: ModelSettings, best: Candidate, skilled: bool, tried: Sequence[Candidate]
) -> list[Candidate]:
    """Recipes that are worth their cost only near the `best` of those `tried`, which may be `skilled`."""
    if best.shortlist:
        more = _after_shortlist(settings, best, tried[0]) if skilled else []
    else:
        more = _after_path(settings, best, skilled, tried)
    return [candidate for candidate in more if candidate not in tried]


def _after_shortlist(settings: ModelSettings, best: Candidate, first: Candidate) -> list[Candidate]:
    """A smaller penalty, and longer training up to that of the longest network without a shortlist."""
    assert best.steps and first.steps and first.penalty
    more = [replace(best, penalty=first.penalty / 4)]
    if settings.steps == "auto":
        more.append(replace(best, steps=_LONGER * min(best.steps, 2 * first.steps)))
    return more


def _after_path(
    settings: ModelSettings, best: Candidate, skilled: bool, tried: Sequence[Candidate]
) -> list[Candidate]:
    """Longer training, which also makes a longer warm-up; smaller penalties; and a pooled MLP."""
    assert best.penalty is not None and best.steps is not None
    # Without skill the choice so far says nothing, and what may yet be found is an interaction.
    model = best if skilled else max(tried, key=lambda one: len(one.hidden or ()))
    path = [one for one in tried if (one.hidden, one.pooled) == (model.hidden, model.pooled)]
    at = path.index(best) if skilled else len(path) // 2
    more = []
    if settings.steps == "auto":
        more += [replace(one, steps=_LONGER * best.steps) for one in path[max(at - 1, 0) : at + 2]]
    if settings.penalty == "auto" and skilled and at == 0:
        more += [replace(best, penalty=best.penalty / factor) for factor in (2, 4, 8)]
    if any(one.pooled for one in tried):
        more += [replace(one, pooled=True) for one in path[max(at - 2, 0) : at + 2]]
    return more


def architecture(
    settings: ModelSettings, problem: Problem, candidate: Candidate, screened: Screened
) -> Architecture:
    """The network of a `candidate`, for one resample's `screened` features."""
    has_context = problem.z.shape[1] > 0
    trunk = (
        _trunk(problem, candidate) if settings.context_hidden == "auto" else tuple(settings.context_hidden)
    )
    return Architecture(
        gates=len(screened.features),
        columns=len(screened.inputs.columns),
        context_inputs=max(problem.z.shape[1], 1),
        classes=problem.classes,
        hidden=candidate.hidden or (),
        context_hidden=trunk,
        weighted=settings.weighted and has_context,
        intercept=settings.context_intercept and has_context,
        graded=not settings.weighted and has_context,
        loss=problem.outcome.network_loss,
    )


def _trunk(problem: Problem, candidate: Candidate) -> tuple[int, ...]:
    """One layer can tell levels apart. Following a curve or a map closely takes two, and the time to train them."""
    if candidate.shrunk:
        return (max(32, 2 * len(problem.reference)),)
    levels = len(problem.table.contexts)
    if levels <= 8 or candidate.pooled:
        return (16,)
    if levels <= problem.z.shape[1]:
        return (32,)
    is_brief = candidate.shortlist and (candidate.steps or 0) < _usual_steps(problem)
    return (16,) if is_brief else (32, 32)


def schedule(settings: ModelSettings, problem: Problem, candidate: Candidate) -> Schedule:
    """How the network of a `candidate` is trained."""
    assert candidate.steps is not None
    rows = len(problem.z)
    batch_size = 64 if rows < 10_000 else 128
    weight_decay = 0.3 * min(1, (1000 / rows) ** 0.5)
    return Schedule(
        steps=candidate.steps,
        batch_size=batch_size if settings.batch_size == "auto" else settings.batch_size,
        learning_rate=settings.learning_rate,
        warmup=settings.warmup,
        refit=settings.refit,
        weight_decay=weight_decay if settings.weight_decay == "auto" else settings.weight_decay,
        early_stopping=settings.early_stopping,
        pooled=bool(candidate.pooled),
    )


def _usual_steps(problem: Problem) -> int:
    return 100 * round(10 * np.clip(np.sqrt(len(problem.z) / 2000), 1, 4))


def _rounded(penalty: float) -> float:
    return float(f"{penalty:.3g}")
