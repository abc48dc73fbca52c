"""The signature: what is in it, what it is said to score, when there is none, and its forecast."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn.datasets import load_diabetes
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import r2_score, roc_auc_score

import cstg
from cstg.signature.folds import Plan
from cstg.signature.forecast import forecast
from cstg.signature.ranking import Votes
from cstg.signature.size import choose

QUICK = {"target": "y", "resamples": 20, "threads": 1}
LASSO = QUICK | {"selector": "lasso"}


def draw(seed, rows, count, signal):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")
    return x.assign(y=signal(x) + rng.normal(size=rows))


def three(x):
    return 1.2 * x.x0 - 0.9 * x.x1 + 0.6 * x.x2


def names(result):
    return [one["name"] for one in result.summary["signature"]["features"]]


def test_a_sparse_truth_gets_just_its_features_best_first_and_an_honest_score():
    result, fresh = cstg.audit(draw(0, 400, 30, three), **QUICK), draw(1, 5000, 30, three)
    signature = result.summary["signature"]
    assert names(result)[:3] == ["x0", "x1", "x2"] and len(names(result)) <= 4
    assert {one["representative"] for one in result.summary["discoveries"]} <= set(names(result))
    score = r2_score(fresh.y, result.panel.predict(fresh[names(result)]))
    assert score > 0.7 and signature["score"] == pytest.approx(score, abs=0.08)  # three standard errors
    by_size = {one["size"]: one["score"] for one in signature["sizes"]}
    assert by_size[1] + 0.15 < by_size[2] < by_size[3] - 0.05
    assert result.verdict == "pass" and result.summary["replication"]["overlap"] > 0.7


def test_the_size_can_be_chosen_and_the_selector_ranks():
    def backwards(x, y):
        return np.arange(x.shape[1], dtype=float)

    table = draw(2, 300, 8, lambda x: x.x0 + x.x1 + 0.5 * x.x6 + 0.5 * x.x7)
    assert set(names(cstg.audit(table, panel_size=2, **LASSO))) == {"x0", "x1"}
    last = cstg.audit(table, panel_size=2, selector=SelectKBest(backwards, k=2), **QUICK)
    assert sorted(last.panel.columns) == ["x6", "x7"]


def test_a_feature_is_listed_for_its_own_contexts():
    table = draw(3, 600, 8, lambda x: x.x0 + 1.5 * x.x1 * (x.index % 2)).assign(site=["a", "b"] * 300)
    features = cstg.audit(table, context=["site"], **QUICK).summary["signature"]["features"]
    contexts = {one["name"]: one["contexts"] for one in features}
    assert (contexts["x0"], contexts["x1"]) == (["site=a", "site=b"], ["site=b"])


def test_a_frequency_is_that_of_the_contexts_for_which_the_feature_is_listed():
    table = load_diabetes(as_frame=True, scaled=False).frame
    summary = cstg.audit(table, target="target", context="sex", threads=1).summary
    for feature in summary["signature"]["features"]:
        own = [one for one in summary["contexts"] if one["label"] in feature["contexts"]]
        if not feature["stands_for"]:
            assert feature["frequency"] == max(one["frequency"].get(feature["name"], 0) for one in own)


def test_twins_share_a_place_and_their_swaps_are_no_instability():
    table = draw(4, 300, 12, lambda x: 1.5 * x.x0)
    table["twin"] = table.x0 + np.random.default_rng(0).normal(0, 0.003, 300)
    table["copy"] = -2 * table.x0
    result = cstg.audit(table, selector=SelectKBest(f_regression, k=1), **QUICK | {"resamples": 40})
    (place,) = result.summary["signature"]["features"]
    assert {place["name"], *place["stands_for"]} == {"x0", "twin", "copy"} and place["frequency"] == 1
    assert result.verdict == "pass" and result.summary["signature"]["stability"]["estimate"] == 1
    assert result.summary["replication"]["with_copies"] > 0.9


def test_correlated_features_whose_difference_matters_both_get_a_place():
    table = draw(5, 300, 6, lambda x: 1.5 * x.x1)
    table["x1"] = table.x0 + 0.2 * table.x1
    signature = cstg.audit(table, **QUICK).summary["signature"]
    assert {"x0", "x1"} <= {one["name"] for one in signature["features"]} and signature["score"] > 0.6


def test_the_panel_is_nonlinear_only_where_that_clearly_predicts_better():
    def ball(seed, rows):
        table = draw(seed, rows, 5, lambda x: 3 * x.x0 * x.x1 * x.x2 + x.x0 * x.x1 + x.x2)
        return table.assign(y=table.y > 0)

    result, fresh = cstg.audit(ball(6, 900), **QUICK | {"resamples": 6}), ball(7, 2000)
    assert result.summary["signature"]["nonlinear"]
    assert roc_auc_score(fresh.y, result.panel.predict_proba(fresh)[:, 1]) > 0.86
    line = cstg.audit(draw(8, 600, 5, three), model={"hidden": [8]}, **QUICK | {"resamples": 6})
    assert not line.summary["signature"]["nonlinear"]


def test_a_small_nonlinear_panel_beats_a_linear_one_that_needs_more_features():
    noise = np.random.default_rng(0).normal(0, 0.1, 500)

    def losses(plan):
        linear, bent = 1 - 0.03 * min(plan.size, 10), 0.5 + 0.06 * abs(plan.size - 5)
        return noise + (bent if plan.nonlinear else linear)

    rows = np.arange(500)
    folds = SimpleNamespace(losses=losses, fold=rows % 5, splits=range(5), sample=SimpleNamespace(units=rows))
    assert choose(folds, None, may_bend=False)[0] == Plan(10, discoveries=True)
    assert choose(folds, None, may_bend=True)[0] == Plan(5, discoveries=True, nonlinear=True)


def test_noise_seldom_gets_a_panel_and_its_score_owes_nothing_to_the_selection():
    results = [cstg.audit(draw(seed, 60, 300, lambda x: 0), **LASSO) for seed in range(12)]
    assert sum(result.panel is not None for result in results) <= 2
    assert all(result.verdict != "pass" for result in results)
    assert np.mean([result.summary["signature"]["held_out"]["held_out"] for result in results]) < 0.02


def test_a_signal_that_is_spread_thin_is_called_so_with_the_score_of_a_ridge():
    table = draw(9, 300, 250, lambda x: 0.15 * x.sum(axis=1))
    summary = cstg.audit(table, selector=SelectKBest(f_regression, k=1), panel_size=1, **QUICK).summary
    ridge = summary["signature"]["spread_thin"]["held_out"]
    assert ridge > 0.1 and summary["verdict"] != "pass"
    assert "spread thin" in summary["reasons"][0] and f"{ridge:.2f}" in summary["reasons"][1]
    assert "not clearly predict" not in " ".join(summary["reasons"])


def test_a_leak_is_no_pass_until_it_is_accepted():
    table = draw(10, 300, 6, three)
    table["after"] = table.y + np.random.default_rng(0).normal(0, 0.03, 300)
    result = cstg.audit(table, **LASSO)
    assert result.verdict == "inconclusive" and "give “y” away" in result.summary["reasons"][0]
    assert cstg.audit(table, accept=["target_leak"], **LASSO).verdict == "pass"


def test_a_warning_about_one_column_marks_only_its_own_claim():
    table = draw(11, 600, 6, three)
    table.loc[:30, "x1"] = np.inf
    result = cstg.audit(table, **LASSO)
    summary = result._audit.summary
    assert summary.is_in_doubt(["x1"]) and not summary.is_in_doubt(["x0"]) and not summary.doubts


def frequencies(merit, rng, fits=100):
    """The votes of a study whose features have these merits, as the forecast's model has it."""
    level = merit + 0.85 * rng.normal(size=len(merit))
    selected = rng.random((fits, 1, len(merit))) < special.ndtr(level)
    kept = np.flatnonzero(selected.any((0, 1)))
    return Votes(kept, selected[:, :, kept], selected[:, 0, kept] * np.exp(level[kept] / 4))


def leaders(votes, size=10):
    return votes.features[np.lexsort((-votes.importance.sum(0), -votes.peak))[:size]].tolist()


@pytest.mark.parametrize("spread", [0.0, 1.0, 2.5])
def test_the_forecast_is_calibrated_where_frequencies_are_too_hopeful(spread):
    rng, forecasts, observed, inside = np.random.default_rng(0), [], [], []
    for _ in range(20):
        merit = -3.0 + spread * rng.exponential(size=300) * (rng.random(300) < 0.2)
        first, second = frequencies(merit, rng), frequencies(merit, rng)
        made = forecast(first, [[one] for one in leaders(first)], 300, 100, 0.05)[0]
        forecasts.append(made.overlap)
        observed.append(len(set(leaders(first)) & set(leaders(second))) / 10)
        inside.append(made.interval[0] <= observed[-1] <= made.interval[1])
    assert np.mean(forecasts) == pytest.approx(np.mean(observed), abs=0.1) and np.mean(inside) >= 0.8


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(1, 30), st.integers(2, 40))
def test_a_forecast_is_in_order_for_any_votes(seed, features, fits):
    rng = np.random.default_rng(seed)
    votes = frequencies(rng.normal(0, 3, features), rng, fits)
    made, chances = forecast(votes, [[0, *range(2, min(features, 4))]], features, 50, 0.05)
    assert 0 <= made.interval[0] <= made.overlap <= made.interval[1] <= 1
    assert made.overlap == pytest.approx(chances.mean()) and made.overlap <= made.with_copies
    assert all(0 <= point.overlap <= 1 for point in made.by_rows)
