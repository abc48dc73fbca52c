"""Coverage by simulation. Each bound is set so that a correct interval fails it at most once in 1,000."""

import numpy as np
import pytest
from scipy.stats import binom

from cstg import stability

TRIALS = 150
GOOD, BAD = np.repeat([0.99, 0.005], [3, 22]), np.full(25, 0.2)
BEHAVIOURS = {
    "independent columns": ([1], [np.linspace(0, 1, 100)]),
    "nearly deterministic": ([1], [np.repeat([0.995, 0.002], [2, 23])]),
    "bad optimum": ([0.9, 0.1], [GOOD, BAD]),
    "mostly nothing": ([0.25, 0.75], [GOOD, 0 * GOOD]),
    "dense, sometimes nothing": ([0.95, 0.05], [1 - GOOD, 0 * GOOD]),
    "one of two": ([0.93, 0.07], np.eye(2)),
    "ten equal rivals": ([0.1] * 10, np.eye(10, 200)),
    "chance": ([1], [BAD]),
}


def simulate(shares, modes, M, alpha=0.1, trials=TRIALS, layout=lambda rng, draw: draw(), **options):
    """The true stability, and the defined results of some trials. `layout` turns drawn modes into rows."""
    rng, modes = np.random.default_rng(M), np.array(modes)
    p = np.dot(shares, modes)
    results = []
    for _ in range(trials):
        chances = modes[layout(rng, lambda: rng.choice(len(shares), M, p=shares))]
        results.append(stability(rng.random(chances.shape) < chances, alpha, subsets=3, **options))
    truth = 1 - np.mean(p * (1 - p)) / (p.mean() * (1 - p.mean()))
    return truth, [result for result in results if result.reason is None]


def hits(truth, intervals):
    return sum(low - 1e-9 <= truth <= high + 1e-9 for low, high in intervals)


def assert_covers(truth, results, level=0.9):
    assert hits(truth, [r.interval for r in results]) >= binom.ppf(0.001, len(results), level)
    too_high = sum(r.interval[0] > truth + 1e-9 for r in results)
    assert too_high <= binom.isf(0.001, len(results), (1 - level) / 2)


@pytest.mark.parametrize("M", [5, 25, 100])
@pytest.mark.parametrize("name", BEHAVIOURS)
def test_the_guarded_interval_covers(name, M):
    assert_covers(*simulate(*BEHAVIOURS[name], M))


@pytest.mark.parametrize("together", [True, False])
def test_it_covers_overall_however_contexts_fail(together):
    def layout(rng, draw):
        return np.transpose([draw()] * 3 if together else [draw() for _ in range(3)])

    assert_covers(*simulate(*BEHAVIOURS["bad optimum"], 30, layout=layout, weights=[5, 3, 2]))


def test_it_covers_when_both_halves_fail_together():
    assert_covers(
        *simulate(*BEHAVIOURS["bad optimum"], 30, layout=lambda _, draw: draw().repeat(2), paired=True)
    )


def test_with_plenty_of_failures_in_sight_it_does_not_overcover():
    truth, results = simulate([0.6, 0.4], [GOOD, BAD], 300, alpha=0.3, trials=300)
    for name in ("interval", "asymptotic"):
        covered = hits(truth, [getattr(r, name) for r in results])
        assert binom.ppf(0.001, 300, 0.7) <= covered <= binom.isf(0.001, 300, 0.75)


def test_the_asymptotic_interval_misses_rare_failures():
    truth, results = simulate(*BEHAVIOURS["bad optimum"], 10)
    assert hits(truth, [r.asymptotic for r in results]) < 0.8 * TRIALS


@pytest.mark.parametrize("name", ["independent columns", "bad optimum", "one of two"])
def test_it_is_at_most_twice_as_wide_as_the_asymptotic_one_at_100_resamples(name):
    _, results = simulate(*BEHAVIOURS[name], 100, trials=30)
    assert (
        np.ptp([r.interval for r in results], axis=1).sum()
        <= 2 * np.ptp([r.asymptotic for r in results], axis=1).sum()
    )


def test_the_worst_case_allows_for_fits_that_select_everything():
    usual = np.repeat([1, 0], [3, 197])
    truth, results = simulate([0.97, 0.03], [usual, np.ones(200)], 30)
    assert hits(truth, [r.interval for r in results]) < 0.8 * TRIALS  # the documented limit
    assert hits(truth, [(r.worst_case, r.interval[1]) for r in results]) >= binom.ppf(0.001, TRIALS, 0.9)


@pytest.mark.parametrize("M", [10, 40, 400])
def test_identical_rows_give_the_clopper_pearson_bound(M):
    failure_rate = 1 - 0.025 ** (1 / M)
    assert stability([[1, 0]] * M).interval[0] == pytest.approx((1 - 2 * failure_rate) ** 2, abs=0.005)
