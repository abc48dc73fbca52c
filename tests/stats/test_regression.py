"""The regression layer agrees with statsmodels, scikit-survival and scikit-learn, with weights and clusters."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.linear_model import Ridge as RidgeRegression
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from cstg.glm.counts import dispersion
from cstg.glm.dependence import clusters_of
from cstg.glm.families import Gaussian, Logistic, Multinomial
from cstg.glm.inference import infer
from cstg.glm.linear import regress
from cstg.glm.penalties import Ridge
from cstg.glm.rates import Cox, OverdispersedPoisson
from cstg.glm.solver import Response

ROWS, FREE = 900, Ridge(1e-9)
CLUSTER = np.arange(ROWS) // 3


@pytest.fixture(params=[0, 1])
def rng(request):
    return np.random.default_rng(request.param)


def columns(rng):
    """Three columns, whole weights, and a predictor that has a part which each cluster shares."""
    x = rng.normal(size=(ROWS, 3)) + rng.normal(size=(ROWS, 3))[CLUSTER]
    return (
        x,
        rng.integers(1, 4, ROWS).astype(float),
        x @ [0.4, -0.3, 0] + 0.6 * rng.normal(size=ROWS)[CLUSTER],
    )


def target(kind, rng, predictor):
    """Our family, and statsmodels' arguments for the same model."""
    if kind == "gaussian":
        y = 50 + 10 * (predictor + rng.uniform(-1, 1, ROWS))
        return Gaussian.of(y), {"endog": y}
    if kind == "logistic":
        y = (rng.logistic(size=ROWS) < predictor).astype(int)
        return Logistic(y), {"endog": y, "family": sm.families.Binomial()}
    exposure = rng.uniform(0.5, 2, ROWS)
    y = rng.poisson(exposure * np.exp(predictor))
    return OverdispersedPoisson(np.column_stack([y, exposure])), {"endog": y, "exposure": exposure}


def reference(arguments, x, ours, **more):
    if "exposure" in arguments:  # The two estimate the dispersion differently, so statsmodels is given ours.
        alpha = dispersion(arguments["endog"], arguments["exposure"] * np.exp(ours.predictor(x)[:, 0]))
        arguments = arguments | {"family": sm.families.NegativeBinomial(alpha=alpha)}
    return sm.GLM(exog=sm.add_constant(x), **arguments, **more)


@pytest.mark.parametrize("kind", ["gaussian", "logistic", "count"])
def test_weighted_coefficients(kind, rng):
    x, weights, predictor = columns(rng)
    family, arguments = target(kind, rng, predictor)
    ours = regress(family.weighted(weights), x, FREE)
    expected = reference(arguments, x, ours, freq_weights=weights).fit().params
    assert np.append(ours.intercept, ours.coefficients) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("kind", ["gaussian", "logistic", "count"])
def test_errors_over_clusters(kind, rng):
    x, _, predictor = columns(rng)
    family, arguments = target(kind, rng, predictor)
    ours = infer(Response.of(family, clusters_of(CLUSTER)), x.T, np.zeros(3, int)).scaled(
        np.full(3, family.unit)
    )
    model = reference(arguments, x, regress(family, x, FREE))
    expected = model.fit(cov_type="cluster", cov_kwds={"groups": CLUSTER})
    assert ours.coefficients == pytest.approx(expected.params[1:], abs=2e-3)
    tolerance = 0.1 if kind == "count" else 0.04  # Ours allows for leverage, which large counts have.
    assert np.sqrt(ours.sandwich.diagonal()) == pytest.approx(expected.bse[1:], rel=tolerance)


def test_weighted_classes(rng):
    x, weights, _ = columns(rng)
    y = (0.5 * x @ rng.normal(size=(3, 4)) + rng.gumbel(size=(ROWS, 4))).argmax(1)
    ours = softmax(regress(Multinomial(y, 4).weighted(weights), x, FREE).predictor(x), axis=1)
    expected = LogisticRegression(C=1e9, tol=1e-9).fit(x, y, sample_weight=weights).predict_proba(x)
    assert ours == pytest.approx(expected, abs=0.02)


def test_errors_of_classes_over_clusters(rng):
    x, _, predictor = columns(rng)
    y = (np.outer(predictor, [0, 1, -1]) + rng.gumbel(size=(ROWS, 3))).argmax(1)
    ours = infer(
        Response.of(Multinomial(y, 3), clusters_of(CLUSTER)), np.tile(x.T, (2, 1)), np.repeat([1, 2], 3)
    )
    expected = sm.MNLogit(y, sm.add_constant(x)).fit(disp=0, cov_type="cluster", cov_kwds={"groups": CLUSTER})
    assert ours.coefficients == pytest.approx(expected.params[1:].T.ravel(), abs=2e-3)
    assert np.sqrt(ours.sandwich.diagonal()) == pytest.approx(expected.bse[1:].T.ravel(), rel=0.05)


def times(rng, predictor):
    event, leaves = rng.exponential(np.exp(-predictor)), rng.exponential(2, ROWS)
    return np.column_stack([np.minimum(event, leaves), event <= leaves, np.zeros(ROWS)])


def test_weighted_hazards(rng):
    x, weights, predictor = columns(rng)
    y, copies = times(rng, predictor), np.repeat(np.arange(ROWS), weights.astype(int))
    expected = CoxPHSurvivalAnalysis().fit(x[copies], Surv.from_arrays(y[copies, 1] > 0, y[copies, 0]))
    assert regress(Cox(y).weighted(weights), x, FREE).coefficients[:, 0] == pytest.approx(
        expected.coef_, abs=2e-3
    )


def test_hazards_with_ties_strata_and_late_entry(rng):
    x, _, predictor = columns(rng)
    y = times(rng, predictor)
    y[:, 0], y[:, 2] = np.ceil(20 * y[:, 0]), rng.integers(2, size=ROWS)
    entry = np.floor(y[:, 0] * rng.random(ROWS) / 2) + 0.5
    ours = infer(Response.of(Cox(np.column_stack([y, entry]))), x.T, np.zeros(3, int))
    expected = sm.PHReg(y[:, 0], x, y[:, 1], entry=entry, strata=y[:, 2], ties="efron").fit()
    assert ours.coefficients == pytest.approx(expected.params, abs=2e-3)
    assert np.sqrt(ours.covariance.diagonal()) == pytest.approx(expected.bse, rel=0.03)


def test_errors_of_hazards_over_clusters(rng):
    """The reference is the jackknife over clusters of scikit-survival's fit, in 30 blocks of them."""
    x, _, predictor = columns(rng)
    y, block = times(rng, predictor), CLUSTER % 30
    ours = infer(Response.of(Cox(y), clusters_of(block)), x.T, np.zeros(3, int))
    survival = Surv.from_arrays(y[:, 1] > 0, y[:, 0])
    fits = [CoxPHSurvivalAnalysis(tol=1e-6).fit(x[block != k], survival[block != k]).coef_ for k in range(30)]
    assert np.sqrt(ours.sandwich.diagonal()) == pytest.approx(np.sqrt(29 * np.var(fits, axis=0)), rel=0.12)


def test_a_ridge(rng):
    x, weights, predictor = columns(rng)
    ours = regress(Gaussian.of(predictor).weighted(weights), x, Ridge(500.0))
    expected = RidgeRegression(alpha=500).fit(x, predictor, sample_weight=weights)
    assert ours.coefficients[:, 0] == pytest.approx(expected.coef_, abs=1e-6)
