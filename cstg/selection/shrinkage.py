"""A network for many weak effects, whose gates and weights come from an elastic net and not from training.

A gate keeps an effect whole or drops it, and a shortlist holds only those that are likely alone. Where each effect is
lost in its noise but together they predict, all must be kept and shrunk, and most in the contexts that show least.
Columns are scaled within each context, since a sparse count may vary several times as much in one as in the next.
"""

import numpy as np
from scipy import sparse

from cstg.config import ModelSettings
from cstg.model.layout import Architecture
from cstg.model.records import Member
from cstg.model.train import Trained
from cstg.selection.learner import Candidate
from cstg.selection.members import Screened
from cstg.selection.problem import Problem
from cstg.selection.scaling import learn_scaling, standardised, thinned
from cstg.selection.screening import FEWEST_ROWS

_LEVEL, _FLIPS = 0.1, 500  # of the test for weak effects
_MOST_TESTED_ROWS = 4096
_L1, _L2 = 0.7, 0.5  # the penalties on a slope that is measured in its prior spreads
_MOST_EXCESS = 0.5  # of the t statistics' variance. More is usually one effect, seen in correlated columns
_CERTAIN = 8.0  # the log odds of an open gate


def candidates(settings: ModelSettings, problem: Problem) -> list[Candidate]:
    """The shrunk candidate, if the network is the default one, has a context and one plain output, and may need it."""
    is_default = settings.model_dump() == ModelSettings(folds=settings.folds).model_dump()
    suits = is_default and problem.z.shape[1] and problem.is_plain and problem.classes <= 2
    return [Candidate(0.0, (), 0, False, shrunk=True)] if suits and has_weak_effects(problem) else []


def has_weak_effects(problem: Problem) -> bool:
    """Whether the columns that do not stand out alone have larger t statistics, within contexts, than chance gives.

    Chance is flipping the signs of whole units' residuals, which keeps the correlations of the columns.
    """
    rows = thinned(np.arange(len(problem.z)), _MOST_TESTED_ROWS)
    residual, members = problem.residuals(rows, rows), _members(problem.assignment[rows])
    units = np.unique(problem.units.of_row[rows], return_inverse=True)[1]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_FLIPS, units.max() + 1))
    signs[0] = 1
    evidence = np.zeros(_FLIPS)
    for own in members.values():
        x = problem.table.x[rows[own]]
        shares = _t_shares(standardised(x, *learn_scaling(x, problem.feature_of)) * residual[own], units[own])
        is_weak = np.square(shares.sum(0)) < 2 * np.log(x.shape[1] * len(members))
        squares = np.square(signs[:, np.unique(units[own])] @ shares[:, is_weak]).sum(1)
        evidence += np.square(np.maximum(squares - squares.mean(), 0)) / (squares.var() or 1)
    return bool(np.mean(evidence >= evidence[0]) < _LEVEL)


def shrink(problem: Problem, shape: Architecture, member: Member, screened: Screened) -> Trained:
    """Fit the slopes of every reference context, and write them into a linear, weighted network.

    Parameters
    ----------
    problem : Problem
    shape : Architecture
        With one layer in its trunk.
    member : Member
        Its training rows and its inputs are used.
    screened : Screened
        The slopes of its `likely` features are shrunk less.

    Returns
    -------
    Trained
        Levels of the context get their slopes exactly, and a continuous context a curve through them.
    """
    assert screened.likely is not None
    rows, inputs = thinned(member.train), member.inputs
    x = standardised(problem.cells(rows, inputs.columns), inputs.centre, inputs.scale)
    baseline = problem.null_model.predictor(rows, rows)
    residual, curvature = problem.outcome.residuals_and_weights(problem.table.y[rows], baseline)
    # The columns of a categorical feature share one weight, so their slopes cannot vary apart.
    is_single = np.bincount(inputs.gate_of, inputs.scale > 0) <= 1
    is_alone = is_single[inputs.gate_of]
    slopes = _slopes(problem, rows, x, residual[:, 0], is_alone, screened.likely[inputs.gate_of])
    slopes = slopes[problem.assignment[rows]] * (member.y_scale / curvature.mean())

    params = shape.initial(np.random.default_rng(member.seed))
    trunk, gate, weight, intercept, output = shape.unpack(params)
    hidden = np.maximum(problem.z[rows] @ trunk[0] + trunk[1], 0)
    first_columns = np.unique(inputs.gate_of, return_index=True)[1]
    is_open = np.logical_or.reduceat(slopes != 0, first_columns, axis=1)
    gates = _regress(gate, hidden, np.where(is_open, _CERTAIN, -_CERTAIN)) > 0
    weights = _regress(weight, hidden, np.where(is_single, np.add.reduceat(slopes, first_columns, axis=1), 1))
    output[0][:, 0] = np.where(is_alone, 1, slopes.mean(0))
    explained = (x * (gates * weights)[:, inputs.gate_of]) @ output[0]
    _regress(intercept, hidden, (baseline - member.y_centre) * member.y_scale - explained)
    return Trained(params, params, params, 0)


def _slopes(
    problem: Problem,
    rows: np.ndarray,
    x: np.ndarray,
    residual: np.ndarray,
    may_vary: np.ndarray,
    likely: np.ndarray,
) -> np.ndarray:
    """(contexts, columns) each the sum of a part that all contexts share and, if it `may_vary`, one of its own."""
    from sklearn.linear_model import ElasticNet

    members, units = _members(problem.assignment[rows]), problem.units.of_row[rows]
    multipliers, own_spreads = np.zeros((2, len(problem.reference), x.shape[1]))
    tests = np.where(likely, 1, len(likely))
    blocks = []
    for context, own in members.items():
        spread = np.where(may_vary, x[own].std(0), 1)
        np.divide(1, spread, out=multipliers[context], where=spread > 1e-4)
        blocks.append((x[own] - x[own].mean(0)) * multipliers[context])
        scores = blocks[-1] * may_vary * residual[own, None]
        own_spreads[context] = _prior_spreads(scores, units[own], tests * len(members))
    if not blocks:
        return multipliers

    used, order = list(members), np.concatenate(list(members.values()))
    whole, residual = np.vstack(blocks), residual[order]
    shared_spreads = _prior_spreads(whole * residual[:, None], units[order], tests)
    diagonal = [sparse.csc_array(block * own_spreads[k]) for k, block in zip(used, blocks, strict=True)]
    design = sparse.hstack([sparse.csc_array(whole * shared_spreads), sparse.block_diag(diagonal)], "csc")
    noise = residual.std() or 1
    net = ElasticNet((_L1 + _L2) / len(order), l1_ratio=_L1 / (_L1 + _L2), fit_intercept=False, tol=1e-3)
    parts = noise * net.fit(design, residual / noise).coef_.reshape(-1, x.shape[1])
    own_spreads[used] *= parts[1:]
    return (parts[0] * shared_spreads + own_spreads) * multipliers


def _members(context: np.ndarray) -> dict[int, np.ndarray]:
    """The places of each context's rows, if it has enough of them."""
    return {
        k: np.flatnonzero(context == k) for k in np.flatnonzero(np.bincount(context) >= FEWEST_ROWS).tolist()
    }


def _t_shares(scores: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Each row's `scores` (rows, columns) -> (units, columns) parts that add up to cluster-robust t statistics."""
    unit_of = np.unique(units, return_inverse=True)[1]
    by_unit = sparse.csr_array((np.ones(len(units)), (unit_of, np.arange(len(units))))) @ scores
    lengths = np.linalg.norm(by_unit, axis=0)
    return by_unit / np.where(lengths > 0, lengths, 1)


def _prior_spreads(scores: np.ndarray, units: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """(columns,) the slopes to expect: all get the t statistics' excess, and those that stand out of `tests` more."""
    squares = np.square(_t_shares(scores, units).sum(0))
    varies = scores.any(0)
    excess = np.clip(squares.sum() / max(varies.sum(), 1) - 1, 0, _MOST_EXCESS)
    return varies * np.sqrt((excess + np.maximum(squares - 2 * np.log(tests), 0)) / len(scores))


def _regress(layer: tuple[np.ndarray, np.ndarray], hidden: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Set a layer's matrix and bias to the least-squares fit of `targets` on `hidden`, and return that fit."""
    matrix, bias = layer
    centre = hidden.mean(0)
    matrix[:] = np.linalg.pinv(hidden - centre, rcond=1e-3) @ (targets - targets.mean(0))
    bias[:] = targets.mean(0) - centre @ matrix
    return hidden @ matrix + bias
