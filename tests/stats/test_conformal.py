from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cstg import stability
from cstg.reproducibility.conformal import exact_ends


def draw(M, d=30, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((M, d)) < rng.random(d)


def nogueira(Z):
    return 1 - Z.var(axis=0, ddof=1).mean() / Z.var()


def grid_ends(bag, alpha, grid):
    """The published procedure, step by step."""
    others = ~np.eye(len(bag) + 1, dtype=bool)
    kept = []
    for trial in grid:
        values = np.append(bag, trial)
        rest = np.broadcast_to(values, others.shape)[others].reshape(len(values), -1)
        scores = abs(values - rest.mean(axis=1)) / rest.std(axis=1, ddof=1)
        if np.mean(scores >= scores[-1]) > alpha:
            kept.append(trial)
    return min(kept), max(kept)


@pytest.mark.parametrize(
    ("M", "d", "kappa", "alpha"),
    [
        (5, 100, None, 0.1),
        (6, 5, None, 0.05),
        (7, 30, None, 0.25),
        (8, 30, None, 0.1),
        (9, 30, 7, 0.1),
        (5, 30, 2, 0.05),
    ],
)
def test_the_exact_ends_are_those_of_the_published_grid(M, d, kappa, alpha):
    Z, size = draw(M, d), kappa or M // 2
    bag = [nogueira(Z[list(rows)]) for rows in combinations(range(M), size)]
    grid, step = np.linspace(-1 / (size - 1), 1, 500, retstep=True)
    low, high = stability(Z, alpha, kappa=kappa).conformal
    grid_low, grid_high = grid_ends(bag, alpha, grid)
    assert -1e-9 <= grid_low - low <= step and -1e-9 <= high - grid_high <= step


@given(st.integers(0, 999), st.integers(19, 40), st.sampled_from([0.05, 0.1, 0.2, 0.3]))
def test_trial_values_are_kept_just_inside_the_ends_and_no_further(seed, size, alpha):
    bag = np.random.default_rng(seed).exponential(size=size)
    low, high = exact_ends(bag, alpha)
    assert grid_ends(bag, alpha, [low - 1e-7, low + 1e-7, high - 1e-7, high + 1e-7]) == (
        low + 1e-7,
        high - 1e-7,
    )


def test_too_few_subsets_give_the_whole_range_and_say_what_is_needed():
    result = stability(draw(5), 0.05)
    assert result.conformal == (-1, 1)
    assert "at least 6 resamples" in result.notes[0]
    assert stability(draw(6), 0.05).conformal != (-0.5, 1)
    assert "subsets to at least 19" in stability(draw(30), subsets=10).notes[0]


def test_the_seed_matters_only_when_subsets_are_sampled():
    few, many = draw(10), draw(40)
    assert stability(few, seed=1) == stability(few, seed=2)
    assert stability(many, seed=1) == stability(many, seed=1)
    assert stability(many, seed=1).conformal != stability(many, seed=2).conformal
    assert stability(many, seed=1).conformal == pytest.approx(stability(many, seed=2).conformal, abs=0.01)


def test_undefined_subsets_are_left_out_and_counted():
    Z = draw(8)
    Z[:5] = False
    assert "leaves out 5 of its 70 subsets" in stability(Z).notes[0]


def test_the_next_pair_needs_39_pairs_at_95_percent():
    Z = draw(78)
    agreements = [nogueira(pair) for pair in Z.reshape(39, 2, -1)]
    assert stability(Z).next_pair == pytest.approx((min(agreements), max(agreements)))
    assert stability(Z[:77]).next_pair == (-1, 1)
    assert "78 resamples" in stability(Z[:77]).notes[0]


def test_the_next_pair_lands_inside_at_the_nominal_rate():
    hits = []
    for seed in range(500):
        Z = draw(20, 100, seed)
        low, high = stability(Z[:18], 0.2, subsets=3).next_pair
        hits.append(low <= nogueira(Z[18:]) <= high)
    assert np.mean(hits) == pytest.approx(0.8, abs=0.06)  # 3.3 standard errors


def test_two_pairs_are_too_few_for_any_kappa_but_not_an_error():
    assert stability(draw(4), paired=True, kappa=2).conformal == (-1, 1)
