"""A treatment's estimates agree with statsmodels and scikit-survival on the same terms."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.miscmodels.ordinal_model import OrderedModel

from cstg.glm.hazards import kaplan_meier
from cstg.glm.incidence import Incidence, event_free
from cstg.glm.linear import regress
from cstg.glm.penalties import Ridge
from cstg.outcomes import outcome_of


def library_fit(task, table, columns):
    """The first column's coefficient and its standard error."""
    x = table[columns].replace({"north": 0, "south": 1}).astype(float)
    x.insert(0, "drug", 1.0 * (table.arm == "drug"))
    if task == "survival":
        fit = sm.PHReg(table.y, x, table.died, ties="efron").fit()
        theirs = CoxPHSurvivalAnalysis(ties="efron").fit(x, Surv.from_arrays(table.died > 0, table.y))
        return theirs.coef_[0], fit.bse[0]
    if task == "ordinal":
        fit = OrderedModel(table.y, x, distr="logit").fit(method="newton", disp=0)
    else:
        fit = {"regression": sm.OLS, "binary": sm.Logit}[task](table.y, x.assign(one=1.0)).fit(disp=0)
    return fit.params["drug"], fit.bse["drug"]


def on_link_scale(contrast, task):
    values = np.array([contrast.estimate, contrast.low, contrast.high])
    estimate, low, high = values if task == "regression" else np.log(values)
    return estimate, (high - low) / 3.92


@pytest.mark.parametrize("task", ["regression", "binary", "ordinal", "survival"])
def test_plain_and_adjusted_effects(trials, task):
    table = trials.table(task, cohort=True)
    (effect,), design, _ = trials.estimate(table, task=task, adjust=["site"])
    assert (effect.level, effect.reference, design.imbalanced) == ("drug", "placebo", ("a",))
    for ours, columns in ((effect.plain, []), (effect, ["site", *design.features])):
        estimate, error = library_fit(task, table, columns)
        assert on_link_scale(ours, task)[0] == pytest.approx(estimate, abs=0.003)
        # Ours is the larger of the model's error and the sandwich's.
        assert 0.99 < on_link_scale(ours, task)[1] / error < 1.1 and design.widening < 1.02


def test_a_rate_ratio_and_odds_ratios_by_class(trials):
    table = trials.table("count").drop(columns="site")
    (effect,), design, _ = trials.estimate(table, task="count")
    x = sm.add_constant(table[list(design.features)].assign(drug=1.0 * (table.arm == "drug")))
    assert effect.estimate == pytest.approx(np.exp(sm.Poisson(table.y, x).fit(disp=0).params.drug), rel=0.01)

    table = trials.table("multiclass")[["y", "arm"]]
    effects = trials.estimate(table, reference=["y=0"]).effects
    theirs = sm.MNLogit(table.y, sm.add_constant(1.0 * (table.arm == "drug"))).fit(disp=0).params.loc["arm"]
    assert [(one.target_class, one.reference_class) for one in effects] == [("1", "0"), ("2", "0")]
    assert [one.estimate for one in effects] == pytest.approx(np.exp(theirs).tolist(), rel=0.005)


def test_contexts_and_their_test(trials):
    table = trials.table(effect=lambda table: 1.0 * (table.site == "north"))[["y", "arm", "site"]]
    (effect,) = trials.estimate(table, context=["site"]).effects
    means = table.groupby(["site", "arm"]).y.mean().unstack()
    assert [one.estimate for one in effect.contexts] == pytest.approx((means.drug - means.placebo).tolist())
    both = sm.OLS.from_formula("y ~ arm * site", table)
    theirs = max(both.fit(cov_type=kind, use_t=True).pvalues.iloc[-1] for kind in ("nonrobust", "HC3"))
    assert effect.heterogeneity_p == pytest.approx(theirs, rel=0.02)


def test_the_difference_in_risk_and_in_survival(trials):
    table = trials.table("binary")
    absolute = trials.estimate(table).effects[0].absolute
    risks = table.groupby("arm").y.mean()
    assert absolute.observed == pytest.approx((risks.drug, risks.placebo))
    assert absolute.plain.estimate == pytest.approx(risks.drug - risks.placebo)

    table = trials.table("survival")
    absolute, shares, variance = trials.estimate(table).effects[0].absolute, [], 0
    for _, arm in table.groupby("arm"):
        times, survival = kaplan_meier_estimator(arm.died > 0, arm.y)
        last = np.searchsorted(times, absolute.time, "right") - 1
        curve = sm.SurvfuncRight(arm.y, arm.died)
        variance += curve.surv_prob_se[np.searchsorted(curve.surv_times, absolute.time, "right") - 1] ** 2
        shares.append(survival[last])
    assert absolute.quantity == "survival" and absolute.observed == pytest.approx(shares)
    assert (absolute.plain.high - absolute.plain.low) / 3.92 == pytest.approx(variance**0.5, rel=0.03)


def three_states(seed, rows=150):
    rng = np.random.default_rng(seed)
    state = rng.choice(3, rows)
    return state, np.column_stack([np.ceil(rng.exponential(10, rows)), state == 1, np.zeros(rows)])


@given(st.integers(0, 1000))
def test_cumulative_incidence_with_ties(seed):
    state, y = three_states(seed)
    times, incidence = cumulative_incidence_competing_risks(state, y[:, 0])
    curve = event_free(y, state == 2, times, 0.05)
    assert 1 - curve.survival == pytest.approx(incidence[1])
    assert ((curve.low <= curve.survival) & (curve.survival <= curve.high)).all()


def test_the_error_of_an_incidence():
    state, y = three_states(0)
    share, slopes = Incidence(y, state == 2).at(12)
    without = [Incidence(np.delete(y, row, 0), np.delete(state, row) == 2).at(12)[0] for row in range(len(y))]
    assert slopes == pytest.approx(share - np.array(without), abs=0.03 * np.abs(slopes).max())

    # Without a competing event it is Greenwood's, and with late entry nearly.
    times, none = np.arange(3.0, 15), np.zeros(len(y), bool)
    assert np.array(event_free(y, none, times, 0.05)) == pytest.approx(np.array(kaplan_meier(y, times)))
    y = np.column_stack([y, y[:, 0] * np.random.default_rng(0).random(len(y)) / 2])
    assert np.array(event_free(y, none, times, 0.05)) == pytest.approx(
        np.array(kaplan_meier(y, times)), abs=0.01
    )


def test_proportional_odds_with_a_level_that_no_row_has(trials):
    table = trials.table("ordinal", effect=-3)
    x = np.column_stack([3 * table.a, table.arm == "drug"])
    theirs = OrderedModel(table.y, x, distr="logit").fit(method="newton", disp=0).predict(x)
    outcome = outcome_of("ordinal", "y", list("uvwxyz"))
    fitted = regress(outcome.distribution(np.array([1, 2, 4, 5])[table.y]), x, Ridge(1e-8))
    chances = outcome.probabilities(fitted.predictor(x))
    assert chances[:, [1, 2, 4, 5]] == pytest.approx(theirs, abs=1e-3)
    assert chances[:, [0, 3]] == pytest.approx(0, abs=1e-6)
