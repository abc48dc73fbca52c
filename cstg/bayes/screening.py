"""How likely each proposed term is to enter some models, beside their terms or in place of one."""

import numpy as np

from cstg.bayes.moments import to_unit_length
from cstg.bayes.prior import Prior
from cstg.bayes.terms import Dictionary
from cstg.glm.solver import Whitened

_CELLS_AT_ONCE = 500_000
_LEAST_UNEXPLAINED = 1e-6  # single precision resolves no less
_RIDGE = 1 / 50  # a slab of a usual width


def _unit_columns(dictionary: Dictionary, problem: Whitened, terms: np.ndarray) -> np.ndarray:
    """The whitened terms (T, N) at unit length, or zero if the baseline holds them."""
    weighted = problem.weighted(dictionary.values(terms), terms["output"])
    columns = problem.beyond_baseline(weighted)
    return columns * to_unit_length(np.vecdot(columns, columns), np.vecdot(weighted, weighted))[:, None]


def entry_odds(
    dictionary: Dictionary, problem: Whitened, terms: np.ndarray, models: np.ndarray, prior: Prior
) -> np.ndarray:
    """(T,) the log of the odds, averaged over `models`, of the best move that brings each term in.

    `models` is (B, S), and holds indices of `terms`, or T for an empty slot.
    """
    empty = len(terms)
    held = np.setdiff1d(models, empty)
    held_columns = _unit_columns(dictionary, problem, terms[held])
    cross = _cross_products(dictionary, problem, terms, np.vstack([held_columns, problem.response]))
    cross[:-1, held] = held_columns @ held_columns.T
    total = np.zeros(empty)
    for model, count in zip(*np.unique(np.sort(models, axis=1), axis=0, return_counts=True), strict=True):
        model = model[model != empty]
        rows = cross[np.searchsorted(held, model)]
        total += count * np.exp(_moves(problem, model, rows, cross[-1], prior).max(0).clip(-50, 500))
    odds = total / len(models)
    return np.where(cross[-1] == 0, -np.inf, np.log(odds))


def _cross_products(
    dictionary: Dictionary, problem: Whitened, terms: np.ndarray, against: np.ndarray
) -> np.ndarray:
    """(m, T) the inner products of `against` (m, N) with the `_unit_columns` of `terms`, in single precision."""
    both = np.vstack([against, problem.basis], dtype=np.float32)
    step = max(64, _CELLS_AT_ONCE // both.shape[1])
    blocks = [np.zeros((len(against), 0))]
    for start in range(0, len(terms), step):
        block = terms[start : start + step]
        weighted = problem.weighted(dictionary.values(block), block["output"], np.float32)
        products = both @ weighted.T
        whole = np.vecdot(weighted, weighted)
        squares = whole - np.square(products[len(against) :]).sum(0)
        blocks.append(products[: len(against)] / np.sqrt(np.where(squares > 1e-4 * whole, squares, np.inf)))
    return np.hstack(blocks)


def _moves(
    problem: Whitened, model: np.ndarray, rows: np.ndarray, products: np.ndarray, prior: Prior
) -> np.ndarray:
    """(k + 1, T) the log odds of swapping each term for each of the model's k, and last of adding it."""
    size, empty = len(model), len(products)
    inverse = np.linalg.inv(rows[:, model] + _RIDGE / 100 * np.eye(size))
    coefficients, overlaps = inverse @ products[model], inverse @ rows
    variance = 1.0
    if not problem.target.family.known_dispersion:
        total = problem.response @ problem.response
        unexplained = max(total - coefficients @ products[model], _LEAST_UNEXPLAINED * total)
        variance = unexplained / max(problem.df - size, 1) + 1e-300
    pivots = inverse.diagonal()[:, None]
    nothing = np.zeros((1, empty))
    lengths = 1 - (overlaps * rows).sum(0) + np.vstack([overlaps**2 / pivots, nothing])
    scores = products - coefficients @ rows + np.vstack([overlaps * coefficients[:, None] / pivots, nothing])
    precision = np.maximum(lengths, 0) + _RIDGE
    without = np.where(np.eye(size + 1, size, dtype=bool), empty, model)
    log_odds = (scores**2 / (precision * variance) - np.log(precision / _RIDGE)) / 2
    log_odds += prior.log_odds(without)[:, :-1]
    log_odds[:-1] -= np.maximum(log_odds[np.arange(size), model], 0)[:, None]
    return log_odds
