"""The panel's table of coefficients and its features' directions, against statsmodels and the run's own effects."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import cstg

QUICK = {"target": "y", "resamples": 10, "threads": 1}
TERMS = {
    ("a", None): "a",
    ("dose", None): "np.log2(dose)",
    ("smoking", "current"): "C(smoking, Treatment('never'))[T.current]",
    ("smoking", "former"): "C(smoking, Treatment('never'))[T.former]",
    ("sex", "m"): "sex[T.m]",
    ("age", None): "age",
}
FORMULA = "y ~ a + np.log2(dose) + C(smoking, Treatment('never')) + sex + age"


def cohort(seed=0, rows=1200):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd")).assign(
        dose=rng.lognormal(size=rows),
        smoking=rng.choice(["never", "former", "current"], rows),
        sex=rng.choice(["f", "m"], rows),
        age=rng.uniform(30, 80, rows),
    )
    signal = -0.8 * table.a + 0.6 * np.log2(table.dose) + 1.2 * (table.smoking == "current")
    return table, signal + 0.4 * (table.sex == "m") + 0.02 * (table.age - 55), rng


@pytest.mark.parametrize("outcome", ["regression", "binary", "count", "survival"])
def test_the_table_is_an_ordinary_regression_and_agrees_with_the_effects(outcome):
    table, signal, rng = cohort()
    settings = {"context": "sex", "adjust": "age", "panel_size": 3}
    if outcome == "regression":
        table["y"] = signal + rng.normal(size=len(table))
        ordinary = smf.ols(FORMULA, table).fit()
    elif outcome == "binary":
        table["y"] = 1 * (rng.logistic(size=len(table)) < signal)
        ordinary = smf.logit(FORMULA, table).fit(disp=0)
    elif outcome == "count":
        table["y"], settings["task"] = rng.poisson(2 * np.exp(signal / 2)), "count"
        ordinary = smf.poisson(FORMULA, table).fit(disp=0)
    else:
        time = rng.exponential(np.exp(-signal))
        table["y"], table["died"], settings["event"] = np.minimum(time, 2), 1 * (time < 2), "died"
        ordinary = smf.phreg(FORMULA, table, status=table.died).fit()
    names = ordinary.model.exog_names
    estimates, errors = (pd.Series(np.asarray(one), names) for one in (ordinary.params, ordinary.bse))
    link = (lambda value: value) if outcome == "regression" else np.log

    result = cstg.audit(table, **QUICK, **settings)
    frame = result.panel.coefficients()
    assert list(frame)[:7] == ["feature", "level", "measure", "estimate", "low", "high", "p"]
    rows = {(row.feature, None if pd.isna(row.level) else row.level): row for row in frame.itertuples()}
    assert set(rows) == set(TERMS) and rows["dose", None].per == "doubling"
    for key, term in TERMS.items():
        assert link(rows[key].estimate) == pytest.approx(estimates[term], abs=0.3 * errors[term])
        assert link(rows[key].high) - link(rows[key].low) == pytest.approx(3.92 * errors[term], rel=0.2)

    pooled = result.effects_frame().query("context == 'overall' and feature in ['a', 'dose', 'smoking']")
    assert len(pooled) == 4
    for effect in pooled.itertuples():
        key = effect.feature, None if pd.isna(effect.level) else effect.level
        assert link(effect.estimate) == pytest.approx(link(rows[key].estimate), abs=errors[TERMS[key]])

    directions = {one["name"]: one["direction"] for one in result.summary["signature"]["features"]}
    assert (
        directions["a"]["step"] == pytest.approx(estimates["a"], rel=0.25) and directions["dose"]["step"] > 0
    )
    assert (directions["smoking"]["level"], directions["smoking"]["reference_level"]) == ("current", "never")


def test_a_reference_is_followed_and_gaps_widen_an_interval(tmp_path):
    table, signal, rng = cohort()
    table["y"] = signal + rng.normal(size=len(table))
    whole = cstg.audit(table, **QUICK).panel.coefficients().set_index("feature")
    gapped = table.assign(a=table.a.where(rng.random(len(table)) < 0.25))
    cstg.audit(gapped, reference="smoking=current", out=tmp_path, **QUICK)
    frame = cstg.load_panel(tmp_path).coefficients().set_index("feature")
    assert set(frame.reference_level["smoking"]) == {"current"} and (frame.estimate["smoking"] < -0.8).all()
    assert frame.low["a"] < -0.8 < frame.high["a"]
    assert (frame.high - frame.low)["a"] > 1.8 * (whole.high - whole.low)["a"]


def test_a_protective_curve_is_validated_as_protective():
    def study(seed):
        table, _, rng = cohort(seed, 600)
        time = rng.exponential(np.exp(1.5 * np.tanh(2 * table.a)))
        return table.assign(y=np.minimum(time, 3), died=1 * (time < 3))

    result = cstg.audit(study(0), event="died", **QUICK)
    marker = cstg.validate(result, study(1)).summary["features"][0]
    assert marker["name"] == "a" and marker["direction"]["at"] > marker["direction"]["reference_value"]
    assert marker["replicated"] and marker["development"]["high"] < 1 and marker["cohort"]["high"] < 1


def test_the_effects_of_hourly_rentals_agree_with_the_panel(shared_data):
    table = pd.read_csv(shared_data / "tables" / "hour.csv")
    settings = {"context": ["hr", "workingday"], "drop": ["casual", "registered"], "resamples": 4}
    result = cstg.audit(table, target="cnt", **settings)
    effects = result.effects_frame().query("context == 'overall' and claimed == True and partner.isna()")
    both = effects.merge(result.panel.coefficients(), on=["feature", "per"], suffixes=("", "_panel"))
    # The year can hardly be told from the trend in time, so it need not be a discovery.
    assert {"temp", "hum", "weathersit"} <= set(both.feature)
    assert (np.sign(both.estimate) == np.sign(both.estimate_panel)).all()
    assert ((both.low < both.high_panel) & (both.low_panel < both.high)).all()
