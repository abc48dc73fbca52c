import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score, roc_auc_score

import cstg
from cstg.stats.scores import jackknife_error, share_interval


def test_the_panel_is_the_signature_and_the_context(amounts, cohort):
    assert sorted(one["name"] for one in amounts.summary["signature"]["features"]) == [
        "dose",
        "gene",
        "weight",
    ]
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
    by_hand = by_hand.clip(*stored["limits"])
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


def test_without_skill_there_is_no_panel(audit, cohort, tmp_path):
    result = audit(cohort(80, 2, effects=(0, 0, 0)).drop(columns="site"), out=tmp_path / "run")
    assert result.summary["panel"] == {"columns": [], "score": None}
    assert result.panel is cstg.load(tmp_path / "run").panel is None
    for attempt in (cstg.load_panel, lambda run: cstg.validate(run, cohort(60, 25))):
        with pytest.raises(cstg.InputError, match="no panel.*did not clearly predict"):
            attempt(tmp_path / "run")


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


def test_the_jackknife_of_a_mean_is_its_standard_error():
    values = np.random.default_rng(0).normal(size=50)
    error, df = jackknife_error(lambda kept: values[kept].mean(), np.arange(50))
    assert (error, df) == (pytest.approx(values.std(ddof=1) / 50**0.5), 49)


@given(st.floats(0, 1), st.floats(1e-6, 1), st.integers(2, 10**6))
def test_a_shares_interval_holds_it_and_stays_in_bounds(share, error, units):
    low, high = share_interval(share, error, 2.0, units)
    assert 0 <= low <= share <= high <= 1 and low < high
