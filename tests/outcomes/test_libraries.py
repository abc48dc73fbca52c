"""The statistics agree with scikit-survival, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import d2_tweedie_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

from cstg.glm import hazards
from cstg.outcomes import concordance, outcome_of


def tied_times(seed, rows=80, strata=1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    time = np.ceil(8 * rng.exponential(np.exp(-x[:, 0])))
    return x, np.column_stack([time, rng.random(rows) < 0.7, rng.integers(strata, size=rows)])


@given(st.integers(0, 1000), st.integers(0, 6))
def test_concordance_with_ties_in_time_and_risk(seed, digits):
    x, y = tied_times(seed)
    risk = x.sum(1).round(digits)
    expected = concordance_index_censored(y[:, 1] > 0, y[:, 0], risk)[0]
    assert outcome_of("survival", "y").score(y, risk[:, None]) == pytest.approx(expected)


def test_partial_likelihood_and_its_gradient_with_ties_and_strata():
    x, y = tied_times(0, strata=3)
    model, beta = sm.PHReg(y[:, 0], x, y[:, 1], strata=y[:, 2], ties="efron"), np.array([0.7, -0.2])
    loss, expected = hazards.partial_likelihood(y, x @ beta)
    assert -loss == pytest.approx(model.loglike(beta))
    assert (y[:, 1] - expected) @ x == pytest.approx(model.score(beta))


def test_kaplan_meier_and_its_band():
    y = tied_times(1)[1]
    times, survival, band = kaplan_meier_estimator(y[:, 1] > 0, y[:, 0], conf_type="log-log")
    curve = hazards.kaplan_meier(y, times[:-1])
    assert np.array([curve.survival, curve.low, curve.high]) == pytest.approx(
        np.vstack([survival, band])[:, :-1]
    )
    assert curve.at_risk.tolist() == [(y[:, 0] >= time).sum() for time in times[:-1]]


def test_survival_probabilities_of_a_fixed_model():
    x, y = tied_times(2)
    y[:, 0] += np.linspace(0, 0.5, len(y))
    model = CoxPHSurvivalAnalysis().fit(x, Surv.from_arrays(y[:, 1] > 0, y[:, 0]))
    times = np.array([2.0, 5.0, 11.0])
    hazard = hazards.BaselineHazard.fit(y, model.predict(x), fewest_events=1)
    expected = [curve(times) for curve in model.predict_survival_function(x)]
    assert hazard.survival(model.predict(x), y[:, 2], times) == pytest.approx(np.array(expected))
    pooled = hazards.BaselineHazard.fit(y, model.predict(x))
    assert pooled.survival(model.predict(x), y[:, 2], times) == pytest.approx(np.array(expected), abs=0.03)


def test_the_pair_loss_is_least_at_the_true_hazards(studies):
    table = studies.survival(rows=4000)
    y, truth = (
        studies.dataset(table, event="died", context="arm").y,
        (0.8 * table.a - 0.5 * table.b).to_numpy(),
    )
    rivals = [
        0 * truth,
        0.7 * truth,
        1.4 * truth,
        truth + 0.3 * table.c.to_numpy(),
        truth - 0.3 * table.c.to_numpy(),
    ]
    losses = [concordance.pair_losses(y, predictor).mean() for predictor in (truth, *rivals)]
    assert np.argmin(losses) == 0
    assert losses[1] == pytest.approx(table.died.mean(), abs=0.002)


def test_d2(studies):
    table = studies.counts()
    rate, y = np.exp(0.5 + 0.4 * table.a.to_numpy()), table[["y", "years"]].to_numpy()
    expected = d2_tweedie_score(table.y / table.years, rate, sample_weight=table.years, power=1)
    assert outcome_of("count", "y").score(y, rate[:, None]) == pytest.approx(expected)


def overall(found, names):
    effects = {one.feature: one for one in found.effects if one.context == "overall"}
    return np.array([[np.log(effects[name].estimate), effects[name].standard_error] for name in names]).T


@pytest.mark.parametrize("step", [1, 25])
def test_hazard_ratios_and_their_errors(studies, step):
    table = studies.survival()[["a", "b", "arm", "y", "died"]]
    table = table.assign(y=np.ceil(table.y / step), a=10 * table.a)
    found = studies.discover(table, event="died", context="arm")
    fitted = sm.PHReg(
        table.y, table[["a", "b"]], table.died, strata=pd.factorize(table.arm)[0], ties="efron"
    ).fit()
    estimates, errors = overall(found, "ab")
    assert {one.measure for one in found.effects} == {"hazard_ratio"}
    assert estimates == pytest.approx(fitted.params, rel=0.005)
    assert errors == pytest.approx(fitted.bse, rel=0.12)


@pytest.mark.parametrize("dispersion", [0, 0.5])
def test_rate_ratios_and_their_errors(studies, dispersion):
    table = studies.counts(dispersion=dispersion)[["a", "b", "years", "y"]]
    found = studies.discover(table, task="count", exposure="years")
    family = sm.families.NegativeBinomial(alpha=dispersion) if dispersion else sm.families.Poisson()
    fitted = sm.GLM(table.y, sm.add_constant(table[["a", "b"]]), family, exposure=table.years).fit()
    estimates, errors = overall(found, "ab")
    assert {one.measure for one in found.effects} == {"rate_ratio"}
    assert estimates == pytest.approx(fitted.params[1:].to_numpy(), rel=0.01)
    assert errors == pytest.approx(fitted.bse[1:].to_numpy(), rel=0.15)
