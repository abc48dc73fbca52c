import tomllib

import numpy as np
import pytest
import tomli_w
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LassoCV, LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate

TABLE = simulate.linear(0, [[1, 1, 0], [-1, 0, 1]], rows=300, features=8)


def audit(selector, table=TABLE, **settings):
    return cstg.audit(
        table, **{"target": "y", "context": ["z"], "resamples": 10} | settings, selector=selector
    )


@pytest.mark.parametrize(
    "selector",
    [
        "lasso",
        Lasso(0.3),
        SelectKBest(f_regression, k=2),
        RFE(LinearRegression(), n_features_to_select=2),
        SelectFromModel(RandomForestRegressor(5, max_depth=None)),
        make_pipeline(StandardScaler(), SelectKBest(f_regression, k=4), Lasso(0.3)),
    ],
    ids=lambda one: one if isinstance(one, str) else type(one).__name__,
)
def test_any_selector_is_fitted_in_each_context_and_repeats_from_its_settings(selector):
    result = audit(selector)
    contexts = result.summary["contexts"]
    found, truth = [set(one["selected"]) for one in contexts], [{"x1", "x2"}, {"x1", "x3"}]
    # A lasso tuned for prediction is known to keep the odd extra feature.
    assert all(
        true <= own and len(own - true) <= (selector == "lasso")
        for own, true in zip(found, truth, strict=True)
    )
    assert [one["effects"]["x1"]["direction"] for one in contexts] == ["up", "down"]
    assert result.summary["prediction"]["held_out"] > 0.7
    written = tomllib.loads(tomli_w.dumps(result.config.as_dict()))["selector"]
    assert np.array_equal(audit(written).selection.effects, result.selection.effects)


@pytest.mark.parametrize("classes", [2, 3])
def test_lasso_takes_classes(classes):
    table = TABLE.assign(y=np.array(["a", "b", "c"])[np.digitize(TABLE["y"], [-0.5, 0.5][: classes - 1])])
    summary = audit("lasso", table).summary
    assert {"x1", "x3"} <= set(summary["contexts"][1]["selected"]) and summary["prediction"]["skill"] > 0.2


def test_a_selectors_own_folds_keep_copies_of_a_row_together():
    noise = simulate.linear(3, [[0]], rows=60, features=40, noise=1).drop(columns="z")
    assert audit(LassoCV(alphas=10), noise, context=[]).Z.sum(2).mean() < 15


@pytest.mark.parametrize("seed", range(5))
def test_a_filter_on_noise_is_stable_above_chance_and_still_fails(seed):
    noise = simulate.linear(seed, [[0]], rows=200, features=50, noise=1).drop(columns="z")
    summary = audit(SelectKBest(f_regression, k=5), noise, context=[], resamples=40, min_stability=0).summary
    assert summary["stability"]["asymptotic"][0] > 0 and summary["verdict"] == "fail"


def test_code_that_cannot_be_written_down_runs_but_is_never_taken_for_other_code():
    selectors = [SelectKBest(lambda x, y: f_regression(x, y), k=2), SelectKBest(lambda x, y: x[0], k=2)]
    written = [AuditConfig.parse({"target": "y", "selector": one}).as_dict()["selector"] for one in selectors]
    assert written[0] != written[1] and audit(selectors[0]).summary["features"]["everywhere"] == ["x1"]
    with pytest.raises(cstg.InputError, match="Pass the object itself"):
        audit(written[0])


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (KNeighborsRegressor(), "selection cannot be read"),
        (LogisticRegression(), "is a classifier"),
        (SelectKBest(), "f_regression"),
        (Lasso(alpha=-1), "alpha"),
        ({"class": "sklearn.linear_model.Laso"}, "cannot be imported"),
        ({"class": "pathlib.Path"}, "not a scikit-learn estimator"),
        ({"class": "sklearn.linear_model.Lasso", "params": {"alfa": 1}}, "takes alpha"),
    ],
    ids=lambda one: one if isinstance(one, str) else type(one).__name__,
)
def test_a_selector_that_cannot_work_says_why(selector, message):
    with pytest.raises(cstg.InputError, match=message):
        audit(selector)
