import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import binom

from cstg import InputError, stability
from cstg.reproducibility.evidence import (
    false_selection_bound,
    half_agreement,
    instability_split,
    permutation_p,
    shah_samworth_bound,
)
from cstg.reproducibility.planning import accumulation, resamples_needed

P = np.repeat([0.9, 0.08], [4, 21])


def draw(M, seed=0):
    return np.random.default_rng(seed).random((M, len(P))) < P


def test_disjoint_halves_of_noise_agree_only_by_chance():
    # A top-5 correlation filter. Overlapping halves share the table's accidents, and disjoint ones do not.
    rng, halves, overlapping = np.random.default_rng(0), [], []
    for _ in range(60):
        products = rng.normal(size=(200, 50)) * rng.normal(size=(200, 1))
        scores = np.concatenate(
            [abs(rng.permutation(products).reshape(2, 100, 50).sum(1)) for _ in range(30)]
        )
        Z = scores >= np.sort(scores)[:, -5:-4]
        halves.append(half_agreement(Z)["estimate"])
        overlapping.append(stability(Z, paired=True).estimate)
    assert abs(np.mean(halves)) < 0.03 < 0.08 < np.mean(overlapping)


@pytest.mark.parametrize("pairs", [5, 25, 100])
def test_the_interval_for_half_agreement_covers(pairs):
    rng, modes = np.random.default_rng(0), np.array([np.repeat([1, 0], [3, 22]), np.full(25, 0.2)])
    p = np.dot([0.95, 0.05], modes)
    truth, covered = 1 - np.mean(p * (1 - p)) / (p.mean() * (1 - p.mean())), 0
    for _ in range(200):
        Z = rng.random((2 * pairs, 25)) < modes[rng.choice(2, 2 * pairs, p=[0.95, 0.05])]
        low, high = half_agreement(Z, 0.1)["interval"]
        covered += low <= truth <= high
    assert covered >= binom.ppf(0.001, 200, 0.9)
    assert high - low < 3 / np.sqrt(pairs)


def test_the_false_selection_bound():
    Z = np.eye(50, dtype=int)[:10] + np.eye(50, dtype=int)[10:20]
    assert false_selection_bound(Z, 0.9) == pytest.approx(2**2 / (0.8 * 50))
    with pytest.raises(InputError, match="above 0.5"):
        false_selection_bound(Z, 0.5)


def test_the_split_finds_the_source_of_instability():
    Z = draw(300)
    assert instability_split(Z, Z)["seed"] == 0
    assert instability_split(Z, Z)["data"] == pytest.approx(1 - stability(Z).estimate)
    assert instability_split(Z, draw(300, seed=1))["seed_share"] > 0.93
    redrawn = np.where(np.random.default_rng(2).random(Z.shape) < 0.4, draw(300, seed=1), Z)
    split = instability_split(Z, redrawn)
    assert split["seed_share"] == pytest.approx(0.4, abs=0.05)
    assert split["data"] + split["seed"] == pytest.approx(split["total"])
    with pytest.raises(InputError, match="same resamples"):
        instability_split(Z, Z[:10])


def test_the_permutation_p_value_counts_the_observation_and_ties():
    assert permutation_p(0.9, np.zeros(19)) == 0.05
    assert permutation_p(0.3, [0.1 + 0.2 - 1e-16, 0.5, None]) == 0.75
    assert permutation_p(None, [0.1, np.nan]) == permutation_p(0.9, []) == 1


@pytest.mark.parametrize("gap", [-0.05, 0.03])
def test_the_forecast_of_resamples_comes_true(gap):
    Z = draw(20)
    minimum = stability(np.tile(Z, (50, 1))).estimate + gap
    needed = resamples_needed(Z, minimum)

    def settled(rows):
        low, high = stability(np.tile(Z, (rows // 20, 1))).interval
        return not low < minimum <= high

    assert needed > 20 and settled(needed * 5) and not settled(needed // 5 + 20)


def test_the_forecast_is_exact_for_identical_rows():
    needed = resamples_needed([[1, 0, 0, 0]] * 4, 0.8)
    assert stability([[1, 0, 0, 0]] * needed).interval[0] >= 0.8
    assert stability([[1, 0, 0, 0]] * int(needed * 0.7)).interval[0] < 0.8


def test_the_forecast_knows_when_it_has_nothing_to_add():
    Z = draw(100)
    assert resamples_needed(Z, 0.1) == resamples_needed(Z, 0.95) == 100
    assert resamples_needed(Z, stability(Z).estimate) is None
    assert resamples_needed(0 * Z, 0.4) is None


@pytest.mark.parametrize("paired", [False, True])
def test_accumulation_follows_the_first_rows(paired):
    Z = draw(46)
    Z[:8] = False
    points = accumulation(Z, 0.1, paired=paired)
    assert len(points) == 9 and points[-1]["resamples"] == 46
    for point in points:
        result = stability(Z[: point["resamples"]], 0.1, paired=paired)
        assert (point["estimate"], tuple(point["interval"])) == (result.estimate, result.interval)


@pytest.mark.filterwarnings("error")
@given(arrays(bool, st.tuples(st.sampled_from([0, 2, 4, 10]), st.integers(1, 2), st.integers(1, 4))))
def test_any_matrix_gives_strict_json(Z):
    halves, split = half_agreement(Z), instability_split(Z, Z[::-1])
    json.dumps([halves, split, accumulation(Z), resamples_needed(Z, 0.4)], allow_nan=False)
    assert halves["reason"] or halves["interval"][0] <= halves["estimate"] <= halves["interval"][1] <= 1
    assert split["reason"] or min(split["data"], split["seed"]) >= 0


def test_the_shah_samworth_bound_has_its_published_constants_and_holds():
    rng = np.random.default_rng(0)
    Z = rng.random((100, 1000)).argsort(1) < 50
    assert shah_samworth_bound(Z, 0.6) == pytest.approx(2.5 / (2 * (0.2 - 0.01)))
    assert shah_samworth_bound(Z, 0.8) == pytest.approx(2.5 * 4 * 0.21 / 1.02)
    assert shah_samworth_bound(Z, 0.8) < false_selection_bound(Z, 0.8)
    assert shah_samworth_bound(Z, 0.505) is None and shah_samworth_bound(~Z, 0.9) is None

    false, bounds = [], []
    for _ in range(30):
        score = rng.normal(size=(60, 40))  # each row's evidence for each of 40 noise features
        orders = [rng.permutation(60) for _ in range(25)]
        means = np.array([score[half].mean(0) for order in orders for half in (order[:30], order[30:])])
        Z = means.argsort(1).argsort(1) < 8
        false.append((Z.mean(0) >= 0.8).sum())
        bounds.append(shah_samworth_bound(Z, 0.8))
    assert 0 < np.mean(false) <= np.mean(bounds)
