"""Whole audits of counts, of survival and beyond covariates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sksurv.util import Surv

import cstg
from cstg.errors import InputError

TIMES = [10, 40, 90]


def stable(result):
    return {name for context in result.summary["contexts"] for name in context["selected"]}


@pytest.fixture(scope="module")
def survival(studies, tmp_path_factory):
    out = tmp_path_factory.mktemp("survival")
    return cstg.audit(
        studies.survival(), target="y", event="died", context="arm", out=out, **studies.quick
    ), out


def test_a_survival_audit(survival):
    result, out = survival
    summary = result.summary
    assert summary["data"]["task"] == "survival" and stable(result) == {"a", "b"}
    prediction = summary["prediction"]
    assert prediction["metric"] == "c_index" and 0.54 < prediction["baseline"] < 0.65
    assert prediction["held_out"] > 0.7 and prediction["skill_interval"][0] > 0.1
    low, middle, high = (group["survival"][25] for group in summary["survival"]["groups"])
    assert low > middle + 0.1 > high + 0.2
    page = (out / "report.html").read_text("utf-8")
    assert "Kaplan–Meier curves by held-out risk" in page and "right-censored" in page
    assert len(result.plot("survival").axes[0].lines) == 3


@pytest.mark.parametrize("load", [cstg.load_model, cstg.load_panel])
def test_stored_models_give_the_true_chances_of_survival(studies, survival, load):
    model, fresh = load(survival[1]), studies.survival(seed=1)
    scaled = np.array(TIMES) / 50
    baseline = np.where(fresh[["arm"]] == "drug", (scaled / 2) ** (1 / 0.6), scaled ** (1 / 1.2))
    truth = np.exp(-baseline * np.exp(0.8 * fresh[["a"]].to_numpy() - 0.5 * fresh[["b"]].to_numpy()))
    assert np.abs(model.predict_survival(fresh.drop(columns=["y", "died"]), TIMES) - truth).mean() < 0.04
    ends = model.predict_survival(fresh[:1], [0, 1e9])[0]
    assert ends[0] == 1 and np.isnan(ends[1])
    with pytest.raises(InputError, match="predict_survival"):
        model.predict_proba(fresh)
    with pytest.raises(InputError, match="times must be"):
        model.predict_survival(fresh, [-1])


def test_a_cohort_that_lives_longer_is_not_called_calibrated(studies, survival):
    fresh = studies.survival(seed=1)
    alike, longer = (
        cstg.validate(survival[0], cohort).summary["calibration"]["offset"]
        for cohort in (fresh, fresh.assign(y=2 * fresh.y))
    )
    assert abs(alike["estimate"]) < 0.12 and longer["high"] < -0.3


@pytest.mark.parametrize("size", [1, 10_000])
def test_a_count_audit_predicts_expected_counts(studies, size):
    table, fresh = studies.counts(), studies.counts(seed=1)
    table["y"] *= size
    result = cstg.audit(table, target="y", task="count", exposure="years", **studies.quick)
    assert result.summary["prediction"]["metric"] == "d2" and result.summary["prediction"]["held_out"] > 0.15
    assert stable(result) == {"a", "b"}
    truth = size * fresh.years * np.exp(0.5 + 0.5 * fresh.a - 0.3 * fresh.b)
    for model in (result.model, result.panel):
        assert np.abs(np.log(model.predict(fresh) / truth)).mean() < 0.12
        with pytest.raises(InputError, match="years"):
            model.predict(fresh.drop(columns="years"))


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass", "count", "survival"])
@pytest.mark.parametrize("selector", [None, "lasso"])
def test_selection_and_skill_are_beyond_the_covariates(studies, task, selector):
    table, settings = studies.confounded(task)
    quick = studies.quick | ({"selector": selector, "model": {"penalty": 0.06}} if selector else {})
    if task in ("binary", "multiclass") and not selector:
        quick["model"] = quick["model"] | {"penalty": 0.01}
    result = cstg.audit(table, target="y", **settings, **quick)
    assert stable(result) == {"a"} and result.summary["data"]["adjust"] == ["age", "batch"]
    assert result.summary["prediction"]["skill_interval"][0] > 0
    assert result.panel.columns[0] == "a" and result.panel.columns[-2:] == ["age", "batch"]
    if selector is None and task != "multiclass":
        fresh = studies.confounded(task, seed=1)[0]
        predictions = [
            one.predict_proba(fresh)[:, 1] if task == "binary" else one.predict(fresh)
            for one in (result.model, result.panel)
        ]
        assert pd.DataFrame(predictions).T.corr("spearman").iloc[0, 1] > 0.95


@pytest.mark.parametrize("task", ["regression", "survival"])
def test_features_that_only_follow_covariates_have_no_skill(studies, task):
    table, settings = studies.confounded(task)
    table = table.assign(months=12 * table.age)
    result = cstg.audit(table, target="y", drop="a", permutations=2, **settings, **studies.quick)
    assert result.summary["checks"]["skill"] == "fail" and not stable(result)
    assert "age and batch alone" in " ".join(result.summary["reasons"])
    assert np.abs(result.summary["permutation"]["null_skill"]).max() < 0.03


def test_a_scikit_learn_selector_sees_martingale_residuals(studies):
    selector = SelectKBest(f_regression, k=2)
    result = cstg.audit(
        studies.survival(), target="y", event="died", selector=selector, resamples=8, drop="arm"
    )
    assert stable(result) == {"a", "b"} and result.summary["prediction"]["held_out"] > 0.65


def test_a_baseline_must_have_the_same_design(studies, survival):
    with pytest.raises(InputError, match='--event "died" --context "arm" and no --adjust'):
        cstg.audit(
            studies.survival(), target="y", event="died", context="arm", adjust="h", baseline=survival[1]
        )


def test_the_estimators(studies):
    options, names = studies.quick["model"] | {"threads": 1}, list("abcdefgh")
    table, fresh = studies.survival(), studies.survival(seed=1)
    y = Surv.from_arrays(table.died, table.y)
    model = cstg.CSTGSurvival("arm", adjust="b", **options).fit(table[[*names, "arm"]], y)
    assert model.score(fresh[[*names, "arm"]], fresh[["y", "died"]]) > 0.7
    assert model.predict_survival(fresh[[*names, "arm"]], TIMES).shape == (600, 3)
    assert model.gates({"arm": "drug"}).gt(0.5).iloc[0].to_dict() == {name: name == "a" for name in "acdefgh"}
    with pytest.raises(InputError, match="two columns"):
        cstg.CSTGSurvival().fit(table[names], table.y)
    selector = cstg.StabilitySelector(adjust="h", **studies.quick).fit(table[names], y)
    assert selector.get_feature_names_out().tolist() == ["a", "b", "h"]

    table, fresh = studies.counts(), studies.counts(seed=1)
    model = cstg.CSTGCountRegressor(**options).fit(table[names], table.y, exposure=table.years)
    assert model.score(fresh[names], fresh.y, fresh.years) > 0.25
    assert model.predict(fresh[names], fresh.years).sum() == pytest.approx(fresh.y.sum(), rel=0.15)
