"""Choose the size of the signature, and whether its panel is linear."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cstg.selection.scoring import mean_and_error
from cstg.signature.folds import Folds, Plan

SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20)
_MAY_LOSE = 0.03  # of the skill
_CLEARLY = 2.0  # standard errors


def choose(folds: Folds, size: int | None, *, may_bend: bool) -> tuple[Plan, list[Plan]]:
    """The plan for the whole table, and for each fold the one that the other folds would have chosen.

    Parameters
    ----------
    folds : Folds
    size : int or None
        The size that was asked for.
    may_bend : bool
        Whether a nonlinear panel is worth a try.
    """
    plans = [Plan(size)] if size else [Plan(each, discoveries=True) for each in SIZES]
    everywhere = np.ones(len(folds.fold), bool)
    plan = _fewest(folds, plans, everywhere)
    if may_bend:
        # Each kind is judged at its own size. Idle features cost a nonlinear panel far more than they cost a line.
        bent = [replace(each, nonlinear=True) for each in plans]
        if _gains(folds, plan, other := _fewest(folds, bent, everywhere)):
            plans, plan = bent, other
    count = len(folds.splits)
    return plan, [_fewest(folds, plans, folds.fold != fold) for fold in range(count)] if count > 1 else [plan]


def _fewest(folds: Folds, plans: Sequence[Plan], rows: np.ndarray) -> Plan:
    """The first plan that the held-out `rows` show to lose little against every later one.

    The burden of proof is on the smaller, since with few rows any size could look best by chance.
    """
    losses, units = np.array([folds.losses(plan)[rows] for plan in plans]), folds.sample.units[rows]
    allowed = _MAY_LOSE * max(folds.losses(Plan(0))[rows].mean() - losses.mean(1).min(), 0)
    return next(
        plan
        for place, plan in enumerate(plans)
        if all(sum(mean_and_error(losses[place] - later, units)) <= allowed for later in losses[place + 1 :])
    )


def _gains(folds: Folds, simple: Plan, other: Plan) -> bool:
    gain, error = mean_and_error(folds.losses(simple) - folds.losses(other), folds.sample.units)
    return gain > max(_CLEARLY * error, _MAY_LOSE * (folds.losses(Plan(0)) - folds.losses(other)).mean())
