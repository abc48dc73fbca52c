"""What each context's own rows say: whether they can bear a claim, and how far they move an effect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from cstg.bayes.space import SearchSpace
from cstg.data.records import FEWEST_GROUPS, FEWEST_ROWS
from cstg.glm.contrasts import Contrast

_FEWEST_EVENTS = 2
_MOST_PULL = 1.5  # standard errors; a figure then lies well inside the 95% interval of its own rows
_SPREADS = np.tan(np.pi / 2 * (np.arange(40) + 0.5) / 40)  # even quantiles of the half-Cauchy distribution


def bearing(space: SearchSpace) -> np.ndarray:
    """(K,) whether a context has rows, subjects and events enough for anything to be said of it."""
    dataset, borne = space.dataset, []
    for context in range(len(space.context.reference)):
        rows = space.used[space.context.assignment == context]
        y = dataset.y[rows]
        subjects = len(rows) if dataset.groups is None else len(np.unique(dataset.groups[rows]))
        if y.ndim > 1:
            events = np.count_nonzero(y[:, int(dataset.task == "survival")])
        else:
            events = len(y) - np.unique(y, return_counts=True)[1].max(initial=0)
        borne.append(len(rows) >= FEWEST_ROWS and subjects >= FEWEST_GROUPS and events >= _FEWEST_EVENTS)
    return np.array(borne)


def scales(space: SearchSpace) -> np.ndarray:
    """(K,) each context's multiple of an effect that all share: 1, but for a target whose effects multiply."""
    count, assignment = len(space.context.reference), space.context.assignment
    if not space.logged:
        return np.ones(count)
    y = space.dataset.y[space.used]
    return np.bincount(assignment, y, count) / np.bincount(assignment, minlength=count).clip(1) / y.mean()


def shrunk(own: Sequence[Contrast], pooled: Contrast, scales: np.ndarray) -> list[Contrast]:
    """The contexts' `own` estimates of one effect, each drawn towards the `pooled` one times its `scales`.

    The true effects are taken to be normal around the pooled one. Their standard deviation has a half-Cauchy prior
    (Gelman 2006) on the scale of the pooled error. No estimate is moved far (Efron and Morris 1971).
    """
    estimates, errors = np.transpose([(one.estimate, one.error) for one in own]) / scales
    total = np.square(pooled.error * _SPREADS)[:, None] + errors**2
    centre = np.average(np.broadcast_to(estimates, total.shape), 1, 1 / total)[:, None]
    deviance = (np.square(estimates - centre) / total + np.log(total)).sum(1) + np.log((1 / total).sum(1))
    posterior, pull = special.softmax(-deviance / 2), errors**2 / total
    means = estimates + pull * (pooled.estimate - estimates)
    mean = posterior @ means
    of_pooled = np.maximum(1 / (1 / total).sum(1, keepdims=True), pooled.error**2)
    variance = posterior @ ((1 - pull) * errors**2 + pull**2 * of_pooled + (means - mean) ** 2)
    limited = mean.clip(estimates - _MOST_PULL * errors, estimates + _MOST_PULL * errors)
    spreads = np.sqrt(variance + np.square(limited - mean))
    return [
        replace(pooled, estimate=float(estimate), error=float(spread), profile=None)
        for estimate, spread in zip(limited * scales, spreads * scales, strict=True)
    ]
