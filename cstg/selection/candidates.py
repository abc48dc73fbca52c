"""The c-STG networks that tuning tries, and the shape and schedule that each candidate stands for."""

from dataclasses import replace

import numpy as np

from cstg.config import ModelSettings
from cstg.model.layout import Architecture
from cstg.model.schedule import Schedule
from cstg.selection.learner import Candidate
from cstg.selection.members import Screened, least_penalty
from cstg.selection.problem import Problem

_PENALTIES = 0.128 / 4.0 ** np.arange(
    4
)  # without a shortlist, for a target of which the context explains nothing
_SHORTLIST_PENALTY = 100  # times the least penalty: about what a t of 3 is worth in a third of the rows
_MLP = (32,)
_LONGER = 3


def simplest(settings: ModelSettings, problem: Problem, unexplained: float, shortlists: bool) -> Candidate:
    """A linear predictor on a shortlist, trained briefly. A value that the `settings` give holds in every candidate.

    A given `penalty` or `screen` rules out a shortlist. `unexplained` is as in Learner.
    """
    has_shortlist = shortlists and settings.penalty == settings.screen == "auto"
    hidden, pooled = _shapes(settings, problem)[0]
    if not has_shortlist:
        return Candidate(_path(settings, unexplained)[0], hidden, _lengths(settings, problem)[0], pooled)
    penalty = least_penalty(problem) * (_SHORTLIST_PENALTY * unexplained if problem.z.shape[1] else 1)
    steps = _usual_steps(len(problem.z)) // 2 if settings.steps == "auto" else settings.steps
    return Candidate(_rounded(penalty), hidden, steps, pooled, shortlist=True)


def challengers(
    settings: ModelSettings, problem: Problem, unexplained: float, choice: Candidate
) -> list[Candidate]:
    """`choice` in another shape, with another penalty or trained for longer; and networks without a shortlist."""
    assert choice.penalty is not None and choice.steps is not None
    shapes, lengths = _shapes(settings, problem), _lengths(settings, problem)
    longer = max(choice.steps, lengths[0])  # than a line needs, for hidden layers
    near = [
        replace(choice, hidden=hidden, pooled=pooled, steps=longer if hidden else choice.steps)
        for hidden, pooled in shapes
    ]
    if settings.penalty == "auto" and (problem.z.shape[1] or not choice.shortlist):
        near += [replace(choice, penalty=_rounded(choice.penalty * factor)) for factor in (2, 1 / 2, 1 / 4)]
    near += [replace(choice, steps=steps) for steps in lengths if steps > choice.steps]
    # Only a network that sees every feature can find an interaction of three, and it needs the longer training.
    path, pooled = _path(settings, unexplained), shapes[0][1]
    plain = [Candidate(penalty, hidden, lengths[0], pooled) for penalty in path for hidden in dict(shapes)]
    return [*near, *plain, Candidate(path[len(path) // 2], shapes[-1][0], lengths[-1], pooled)]


def _shapes(settings: ModelSettings, problem: Problem) -> list[tuple[tuple[int, ...], bool]]:
    """The predictor's hidden layers, each with free and with pooled contexts."""
    predictors = [(), _MLP] if settings.hidden == "auto" else [tuple(settings.hidden)]
    poolings = [False, True] if settings.pooled == "auto" else [settings.pooled]
    return [
        (hidden, pooled) for hidden in predictors for pooled in (poolings if problem.z.shape[1] else [False])
    ]


def _path(settings: ModelSettings, unexplained: float) -> list[float]:
    return (
        [_rounded(one * unexplained) for one in _PENALTIES]
        if settings.penalty == "auto"
        else [settings.penalty]
    )


def _lengths(settings: ModelSettings, problem: Problem) -> list[int]:
    return (
        [_usual_steps(len(problem.z)), most_steps(len(problem.z))]
        if settings.steps == "auto"
        else [settings.steps]
    )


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
    levels = len(problem.table.contexts)
    if levels <= 8 or candidate.pooled:
        return (16,)
    if levels <= problem.z.shape[1]:
        return (32,)
    is_brief = candidate.shortlist and (candidate.steps or 0) < _usual_steps(len(problem.z))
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


def most_steps(rows: int) -> int:
    """The longest training that tuning tries on a table of so many `rows`."""
    return _LONGER * _usual_steps(rows)


def _usual_steps(rows: int) -> int:
    return 100 * round(10 * np.clip(np.sqrt(rows / 2000), 1, 4))


def _rounded(penalty: float) -> float:
    return float(f"{penalty:.3g}")
