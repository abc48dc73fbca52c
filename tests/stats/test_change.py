import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cstg.drift.change import EffectEstimate, EffectPair, Overlap, confined_to
from cstg.drift.marginals import marginals_of
from cstg.glm.dependence import clusters_of
from cstg.glm.families import Gaussian
from cstg.glm.inference import infer
from cstg.glm.solver import Response
from cstg.glm.sums import marginal_slopes, robust_estimate


@pytest.mark.parametrize(("dropped", "shared", "new"), [(200, 0, 100), (0, 500, 50), (80, 400, 80)])
def test_shared_rows_cost_neither_the_error_rate_nor_the_power(dropped, shared, new):
    def rejected(shift):
        values = rng.normal(size=dropped + shared + new) + shift * (np.arange(-dropped - shared, new) >= 0)
        tables = values[: dropped + shared], values[dropped:]
        means = [EffectEstimate.of(one.mean(), one.std() / np.sqrt(len(one))) for one in tables]
        return EffectPair.of(*means, Overlap(*map(len, tables), shared)).p_value < 0.05

    rng = np.random.default_rng(0)
    assert 0.025 < np.mean([rejected(0) for _ in range(1500)]) < 0.07
    assert np.mean([rejected(0.6) for _ in range(100)]) > 0.9


@pytest.mark.parametrize("copies", [1, 5])
def test_regressions_from_sums_agree_with_those_from_rows(copies):
    rng, units = np.random.default_rng(0), np.repeat(np.arange(400), copies)
    x = rng.normal(size=(400, 3)) @ np.array([[1, 0.6, 0], [0, 1, 0], [0, 0, 1]])
    y = x @ [1, 0.5, 0] + rng.normal(size=400) * np.abs(x[:, 0])
    x, y, dependence = (x - x.mean(0))[units], (y - y.mean())[units], clusters_of(units)

    def from_rows(columns):
        fit = infer(Response.of(Gaussian(y[None]), dependence), columns.T, np.zeros(columns.shape[1], int))
        return fit.contrasts(np.eye(columns.shape[1]))[:2]

    both, (values, errors) = np.column_stack([x, y]), from_rows(x)
    residuals = y - x @ values
    scores = dependence.totals(x.T * residuals)
    slopes, covariance = robust_estimate(both.T @ both, scores @ scores.T, np.mean(residuals**2), len(x), 3)
    np.testing.assert_allclose(slopes, values, atol=1e-5)
    np.testing.assert_allclose(np.sqrt(covariance.diagonal()), errors, rtol=0.08)
    alone = np.hstack([from_rows(x[:, [j]]) for j in range(3)])
    np.testing.assert_allclose(marginal_slopes(x, y[:, None], dependence)[:, 0], alone, rtol=0.03)


def test_a_change_in_all_contexts_is_seldom_confined_and_one_in_two_mostly_is():
    noise, errors = np.random.default_rng(0).normal(0, 0.1, (300, 8)), np.full(8, 0.1)
    assert sum(confined_to(0.15 + one, errors, 0.1) is not None for one in noise) <= 6
    found = [confined_to(0.6 * (np.arange(8) < 2) + one, errors, 0.1) for one in noise]
    assert sum(np.array_equal(one, [0, 1]) for one in found) > 270


@given(st.lists(st.sampled_from([np.nan, 0.0, 1.0, -2.5, 7.0, 1e9]), min_size=1, max_size=60))
def test_a_profile_counts_blanks_and_the_commonest_value(values):
    values = np.array(values)
    profile, present = marginals_of(values[:, None]), values[~np.isnan(values)]
    assert np.isfinite(profile).all() and profile.missing == np.isnan(values).mean()
    if len(present):
        counts = np.unique(present, return_counts=True)[1]
        assert profile.top_share == counts.max() / len(present)
        assert (profile.sd > 0) == (len(counts) > 1)
