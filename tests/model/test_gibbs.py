from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg import native
from cstg.model import gibbs


def regression(seed, terms, outputs=1, rows=80, effect=0.5):
    """Correlated terms, of which the first two matter."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(terms, rows)) + 0.7 * rng.normal(size=rows)
    y = effect * rng.choice([-1, 1], (outputs, len(x[:2]))) @ x[:2] + rng.normal(size=(outputs, rows))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    sums = (part.astype(np.float32) for part in (x @ x.T, y @ x.T))
    return gibbs.Regression(*sums, np.square(y).sum(), rows, np.full(terms, 1 / terms, np.float32))


def empty():
    return np.full(gibbs.SLOTS, gibbs.EMPTY, np.int32)


@pytest.mark.skipif(native.library("model/gibbs") is None, reason="no C compiler")
@settings(max_examples=20, derandomize=True)
@given(st.integers(0, 99), st.sampled_from([1, 7, 33, 100]), st.sampled_from([1, 3]))
def test_the_compiled_sweeps_are_those_of_numpy(seed, terms, outputs):
    problem, compiled, plain = regression(seed, terms, outputs), empty(), empty()
    found = gibbs.sample(problem, compiled, 15, np.random.default_rng(seed), burn_in=3)
    rng = np.random.default_rng(seed)
    draws = rng.chisquare(problem.rows * outputs, 18), rng.random((18, gibbs.SLOTS))
    gibbs.sweep_in_numpy(problem, plain, *(part[:3] for part in draws))
    counted = gibbs.sweep_in_numpy(problem, plain, *(part[3:] for part in draws))
    np.testing.assert_allclose(found, counted / 15, atol=2e-3)
    assert np.array_equal(compiled, plain)


def test_the_chain_gives_the_posterior_that_enumeration_gives(monkeypatch):
    slots, widths, odds = 3, np.array([5.0, 30, 200]), np.array([0.2, 0.5, 1])
    for name, value in {"SLOTS": slots, "WIDTHS": widths, "_FILL_ODDS": odds}.items():
        monkeypatch.setattr(gibbs, name, value)
    problem = regression(3, 5, effect=0.3)
    counts, total = np.zeros(5), 0
    for state in map(np.array, product(range(-1, 5), repeat=slots)):
        held, own = state[state >= 0], widths[state >= 0]
        matrix, moments = problem.gram[np.ix_(held, held)] + np.diag(1 / own), problem.moments[0, held]
        left = 1 - moments @ np.linalg.solve(matrix, moments) / problem.total
        weight = np.prod(odds[: len(held)] / 5) * (np.linalg.det(matrix) * own.prod()) ** -0.5 * left**-40
        counts, total = counts + weight * np.bincount(held, minlength=5), total + weight
    sampled = gibbs.sample(problem, empty(), 5000, np.random.default_rng(0))
    assert (counts / total).max() > 0.2 and (counts / total).min() < 0.2
    np.testing.assert_allclose(sampled, counts / total, atol=0.03)
