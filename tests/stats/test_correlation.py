import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.stats import rankdata, spearmanr

from cstg import InputError, measure, stability
from cstg.reproducibility import correlation
from cstg.reproducibility.correlation import correlation_structure
from cstg.stats.ranks import mid_ranks

FEATURES = np.arange(12)


@pytest.fixture
def case():
    """Features 1, 5 and 9 are near copies and take turns; 2 and 3 are copies too, but come together."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 12))
    x[:, 5], x[:, 9], x[:, 3] = -x[:, 1] + 0.1 * x[:, 5], np.exp(x[:, 1]), x[:, 2]
    Z = rng.random((60, 1, 12)) < 0.03
    Z[:, 0, [1, 5, 9]] = np.eye(3)[rng.integers(3, size=60)]
    Z[:, 0, [2, 3]] = rng.random((60, 1)) < 0.9
    return Z, x


@pytest.mark.parametrize("cells", [2**22, 30])
def test_it_names_the_features_that_take_turns_and_forgives_them(case, cells, monkeypatch):
    monkeypatch.setattr(correlation, "_CELLS", cells)
    Z, x = case
    found = correlation_structure(Z, x, FEATURES)
    json.dumps(found, allow_nan=False)
    (group,) = found["groups"]
    assert (group["features"], group["any_frequency"]) == ([1, 5, 9], [1])
    assert group["correlation"] > 0.99
    assert found["adjusted"] == pytest.approx(measure(Z[:, 0], "sechidis", abs(spearmanr(x)[0])), abs=1e-5)
    assert found["adjusted"] > stability(Z).estimate + 0.2


def test_unrelated_features_change_nothing_even_with_a_shared_outlier(case):
    Z = np.concatenate([case[0], case[0][:, :, ::-1]], axis=1)
    x = np.random.default_rng(1).normal(size=(500, 12))
    x[0], x[:, 4], x[:, 6] = 1e7, 3, np.nan
    found = correlation_structure(Z, x, FEATURES, weights=[3, 1])
    assert found == {"adjusted": pytest.approx(stability(Z, weights=[3, 1]).estimate), "groups": []}


def test_gaps_do_not_hide_a_copy(case):
    Z, x = case
    x[np.random.default_rng(1).random(x.shape) < 0.4] = np.nan
    (group,) = correlation_structure(Z, x, FEATURES)["groups"]
    assert group["features"] == [1, 5, 9] and group["correlation"] > 0.98


@pytest.mark.parametrize("cells", [2**22, 1])
def test_a_categorical_feature_is_one_member(cells, monkeypatch):
    monkeypatch.setattr(correlation, "_CELLS", cells)
    rng = np.random.default_rng(0)
    levels = np.eye(3)[rng.integers(3, size=300)]
    x = np.column_stack([rng.normal(size=300), levels, levels[:, 2]])
    Z = np.tile([[0, 1, 0], [1, 0, 1]], (10, 1))
    assert [g["features"] for g in correlation_structure(Z, x, [0, 1, 1, 1, 2])["groups"]] == [[1, 2]]


def test_a_wide_table_gives_nearly_the_exact_value(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 20)).repeat(20, axis=1) + 0.1 * rng.normal(size=(100, 400))
    Z = rng.random((30, 400)) < np.repeat([0.3, 0], [40, 360])
    monkeypatch.setattr(correlation, "_BACKGROUND", 100)
    exact = measure(Z, "sechidis", abs(spearmanr(x)[0]))
    assert correlation_structure(Z, x, np.arange(400))["adjusted"] == pytest.approx(exact, abs=0.01)


def test_edge_cases(case):
    Z, x = case
    assert correlation_structure(0 * Z, x, FEATURES) == {"adjusted": None, "groups": []}
    assert correlation_structure(Z[:1], x, FEATURES) == {"adjusted": None, "groups": []}
    assert correlation_structure(Z[[0, 0]], x, FEATURES) == {"adjusted": 1, "groups": []}
    with pytest.raises(InputError, match="12 features"):
        correlation_structure(Z, x[:, :5], FEATURES[:5])


@given(arrays(float, array_shapes(max_dims=2, max_side=9), elements=st.sampled_from([-1, 0, 0.5, 3, np.inf])))
def test_ranks_are_those_of_scipy(values):
    np.testing.assert_array_equal(mid_ranks(values), rankdata(values, axis=-1))
