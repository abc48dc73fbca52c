import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import cstg
from cstg.data import simulate

QUICK = {"penalty": 0.01, "steps": 300, "hidden": ()}
ESTIMATORS = [
    cstg.CSTGRegressor(**QUICK),
    cstg.CSTGClassifier(**QUICK),
    cstg.StabilitySelector(resamples=4, model=QUICK),
]


def split(table):
    return table.drop(columns="y"), table["y"]


def chosen(model, values):
    gates = model.gates({"z": values})
    return [list(gates.columns[row > 0.5]) for row in gates.to_numpy()]


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_xor1_with_defaults():
    model = cstg.CSTGClassifier(context=["z"]).fit(*split(simulate.xor1(21)))
    assert model.score(*split(simulate.xor1(22))) >= 0.995
    assert chosen(model, [0, 1, 2]) == [["x1", "x2"], ["x2", "x3"], ["x3", "x4"]]


@pytest.mark.parametrize(("weighted", "least"), [(True, 0.9956), (False, 0.95)])
def test_xor2_with_defaults(weighted, least):
    model = cstg.CSTGRegressor(context=["z"], weighted=weighted).fit(*split(simulate.xor2(23)))
    assert model.score(*split(simulate.xor2(24))) >= least
    assert chosen(model, [0, 1, 2, 3]) == [["x1", "x2"]] * 2 + [["x3", "x4"]] * 2
    assert (model.weights({"z": [0]}) != 1).any(axis=None) == weighted


def test_gates_are_right_at_unseen_values_and_shut_features_have_no_say():
    X, y = split(simulate.switch(25))
    model = cstg.CSTGRegressor(context="z").fit(X, y)
    assert chosen(model, [0.111, 0.333, 0.666, 0.888]) == [["x1"]] * 2 + [["x1", "x2"]] * 2
    assert np.array_equal(model.predict(X), model.predict(X.assign(x9=100.0)))


def test_a_grid_search_over_a_pipeline_on_a_frame_with_categories():
    X, y = split(simulate.linear(26, [[1, 0], [0, 1]], rows=240, features=5))
    X = X.assign(z=X["z"].map({0: "a", 1: "b"}), kind=np.resize(["u", "v", "w"], 240))
    steps = cstg.StabilitySelector("lasso", context=["z"], resamples=6), cstg.CSTGClassifier(["z"], steps=300)
    search = GridSearchCV(
        make_pipeline(*steps), {"cstgclassifier__penalty": [0.02, 50]}, cv=2, error_score="raise"
    )
    search.fit(X, np.where(y > 0, "up", "down"))
    assert search.best_params_ == {"cstgclassifier__penalty": 0.02} and search.best_score_ > 0.75
    assert list(search.best_estimator_[0].get_feature_names_out()) == ["x1", "x2", "z"]


def test_arrays_take_the_context_by_position():
    X, y = split(simulate.linear(27, [[1, 0], [0, 1]], rows=300, features=4))
    model = cstg.CSTGRegressor(context=[-1], **QUICK).fit(X.to_numpy(), y)
    assert np.array_equal(model.gates(X.to_numpy())["x1"] > 0.5, X["z"] == 1)
    with pytest.raises(cstg.InputError, match="give its position"):
        cstg.CSTGRegressor(context=["z"]).fit(X.to_numpy(), y)
