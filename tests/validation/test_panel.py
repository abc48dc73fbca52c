import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cstg.stats.linear import fit_ridge, fit_slopes
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score

import cstg
from cstg.config.file import configure
from cstg.data import load_dataset
from cstg.discovery.records import Discovery, Factor, Term
from cstg.outcomes import outcome_of
from cstg.signature.steps import freeze_panel
from cstg.stats.scores import jackknife_error, share_interval


def test_the_panel_is_exactly_the_discoveries_and_the_context(amounts, cohort):
    found = [name for discovery in amounts.summary["discoveries"] for name in discovery["features"]]
    assert sorted(found) == ["dose", "gene", "weight"]
    assert amounts.panel.columns == amounts.summary["panel"]["columns"] == ["dose", "weight", "gene", "site"]
    fresh = cohort(4000, 5)
    predicted = amounts.panel.predict(fresh[amounts.panel.columns])
    score = r2_score(fresh.y, predicted)
    assert score > 0.69  # the true model has 0.72
    low, high = amounts.summary["panel"]["score"]["interval"]
    assert low < score < high
    with pytest.raises(cstg.InputError, match="lack columns.*gene"):
        amounts.panel.predict(fresh.drop(columns="gene"))
    with pytest.raises(cstg.InputError, match="no probabilities"):
        amounts.panel.predict_proba(fresh)


def test_panel_json_alone_gives_the_predictions_by_hand(amounts, cohort, tmp_path):
    fresh = cohort(20, 6)
    stored = json.loads(Path(shutil.copy(amounts.folder / "panel.json", tmp_path)).read_text())["model"]
    by_hand = np.full(20, stored["intercept"][0])
    for summand in stored["summands"]:
        (term,), part = summand["terms"], summand["coefficients"][0]
        for factor in term["features"] + term["context"]:
            column = fresh[factor["name"]]
            inputs = column.isin(factor["levels"]) if factor["levels"] else column
            part = part * np.interp(inputs, factor["knots"], factor["values"])
        by_hand += part
    for panel in (
        cstg.load_panel(tmp_path),
        cstg.load(amounts.folder).panel,
        pickle.loads(pickle.dumps(amounts)).panel,
    ):
        np.testing.assert_allclose(panel.predict(fresh), by_hand, atol=1e-5)


def test_classes_come_back_as_spelt_with_their_probabilities(classes, cohort):
    fresh = cohort(2000, 7)
    chances = classes.panel.predict_proba(fresh)
    assert classes.panel.classes == ("no", "yes")
    assert roc_auc_score(fresh.y > 1, chances[:, 1]) > 0.9
    assert chances[:, 1].mean() == pytest.approx((fresh.y > 1).mean(), abs=0.04)
    assert (classes.panel.predict(fresh) == np.where(chances[:, 1] > 0.5, "yes", "no")).all()


def test_without_a_discovery_the_panel_has_no_feature(audit, cohort):
    frame = cohort(80, 2, effects=(0, 0, 0)).drop(columns="site")
    result = audit(frame)
    assert result.summary["panel"] == {"columns": [], "score": None}
    np.testing.assert_allclose(result.panel.predict(frame.head(3)), [frame.y.mean()] * 3, atol=1e-4)


def test_features_that_cannot_be_told_apart_are_averaged(audit, cohort):
    def with_twins(frame):
        return frame.assign(negative=-1000 * frame.dose)

    panel = audit(with_twins(cohort(200, 3, effects=(2, 0, 0))).drop(columns="site")).panel
    assert panel.columns == ["dose", "negative"]
    rows = pd.DataFrame({"dose": [0, 1, 1, 0], "negative": [0, -1000, 0, -1000]})
    steps = panel.predict(rows)[1:] - panel.predict(rows)[0]
    np.testing.assert_allclose(steps, [2, 1, 1], rtol=0.1)


def test_the_held_out_score_owes_nothing_to_the_selection():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 300))).add_prefix("x")
    frame["y"] = rng.normal(size=60)
    lucky = frame.drop(columns="y").corrwith(frame.y).abs().nlargest(8).index
    lines = [
        Term(
            features=(Factor(name=name, knots=(-9, 9), values=(-9, 9)),),
        )
        for name in lucky
    ]
    claim = {"contexts": ("all",), "q": 0.1, "differs": False, "probability": 1, "z": 3, "shape": "line"}
    found = [
        Discovery(features=(name,), terms=(line,), **claim) for name, line in zip(lucky, lines, strict=True)
    ]
    config = configure(None, {"target": "y"})
    panel = freeze_panel(load_dataset(config, frame), config, found)
    assert r2_score(frame.y, panel.prediction(panel.rows_of(frame))) > 0.4
    assert panel.record.held_out.held_out < 0.05


def test_a_run_of_the_first_release_says_how_to_get_a_panel():
    run = next((Path(__file__).parents[1] / "released" / "format_1").glob("*/summary.json")).parent
    assert cstg.load(run).panel is None
    with pytest.raises(cstg.InputError, match="earlier release.*Repeat the audit"):
        cstg.load_panel(run)


@pytest.mark.parametrize("old, new", [('"name": "dose"', '"name": "other"'), ('"intercept"', '"x"')])
def test_a_damaged_panel_is_named(amounts, tmp_path, old, new):
    (tmp_path / "panel.json").write_text((amounts.folder / "panel.json").read_text().replace(old, new, 2))
    with pytest.raises(cstg.InputError, match="damaged: panel.json"):
        cstg.load_panel(tmp_path)


@pytest.mark.parametrize("count", [2, 4])
def test_the_fit_agrees_with_scikit_learn(count):
    rng = np.random.default_rng(count)
    x = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 3))
    x = (x - x.mean(0)) / x.std(0)
    y = (x @ rng.normal(size=(3, count)) + rng.gumbel(size=(300, count))).argmax(1)
    outcome = outcome_of("binary" if count == 2 else "multiclass", "y", "abcd"[:count])
    intercept, coefficients = fit_ridge(partial(outcome.likelihood, y), 5 + 100 * x, outcome.outputs)
    expected = LogisticRegression(tol=1e-9).fit(x, y).predict_proba(x)
    np.testing.assert_allclose(
        outcome.inverse_link(intercept + (5 + 100 * x) @ coefficients), expected, atol=1e-4
    )


def test_a_slope_has_the_usual_error_and_a_larger_one_for_repeated_rows():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 200))
    outcome, usual = outcome_of("regression", "y"), linregress(x, x + noise)
    for times, tolerance in ((1, 0.1), (5, 0.15)):
        likelihood, units = (
            partial(outcome.likelihood, np.tile(x + noise, times)),
            np.tile(np.arange(200), times),
        )
        slopes = fit_slopes(
            likelihood, np.tile(x, times)[None, :, None], np.zeros((len(units), 0)), units, False
        )
        value, error = slopes.combined(np.ones(1))
        assert value == pytest.approx(usual.slope, rel=1e-5)
        assert error == pytest.approx(usual.stderr, rel=tolerance)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).normal(size=50)
    error, freedom = jackknife_error(lambda kept: values[kept].mean(), np.arange(50))
    assert (error, freedom) == (pytest.approx(values.std(ddof=1) / 50**0.5), 49)


@given(st.floats(0, 1), st.floats(1e-6, 1), st.integers(2, 10**6))
def test_a_shares_interval_holds_it_and_stays_in_bounds(share, error, units):
    low, high = share_interval(share, error, 2.0, units)
    assert 0 <= low <= share <= high <= 1 and low < high
