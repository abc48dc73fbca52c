"""Planted truth, with default settings: both what must be found and what must not."""

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.data import simulate


def audit(table, **settings):
    return cstg.audit(table, **{"target": "y", "context": ["z"], "resamples": 30} | settings).summary


def stable(summary):
    return [sorted(context["selected"]) for context in summary["contexts"]]


def test_noisy_xor2_gives_the_true_sets_with_their_directions():
    summary = audit(simulate.xor2(11, noise=0.5))
    assert stable(summary) == [["x1", "x2"]] * 2 + [["x3", "x4"]] * 2
    assert summary["verdict"] == "pass" and summary["stability"]["estimate"] >= 0.85
    assert {one["feature"] for one in summary["features"]["context_dependent"]} == {"x1", "x2", "x3", "x4"}
    effects = summary["contexts"][0]["effects"]
    # The ReLU is on for half of the rows.
    assert [effects[name]["size"] for name in ("x1", "x2")] == pytest.approx([0.25, 0.5], abs=0.12)
    assert effects["x1"]["direction"] == "up"


def test_a_context_that_shifts_the_target_opens_no_gates():
    summary = audit(simulate.linear(12, [[-1]] * 3, shift=3))
    assert stable(summary) == [["x1"]] * 3 and not summary["features"]["context_dependent"]
    assert summary["features"]["everywhere"] == ["x1"]
    assert summary["contexts"][0]["effects"]["x1"]["size"] == pytest.approx(-1, abs=0.15)
    assert 0.75 < summary["prediction"]["baseline"] < 0.88 < summary["prediction"]["held_out"]


def test_a_wide_table_is_screened_in_each_resample_and_keeps_its_width():
    table = simulate.linear(13, [[1, 1, 0, 0], [0, 0, 1, 1]], rows=200, features=1000)
    result = cstg.audit(table, target="y", context=["z"], resamples=20)
    assert stable(result.summary) == [["x1", "x2"], ["x3", "x4"]]
    assert result.Z.shape == (20, 2, 1000)
    screened = cstg.audit(table, target="y", context=["z"], resamples=20, model={"screen": 40})
    assert len({(gates > 0).any(0).tobytes() for gates in screened.selection.gates}) == 20


def test_the_demo_finds_what_was_planted():
    table, settings, truth = simulate.demo()
    summary = cstg.audit(table, **settings, resamples=20).summary
    assert {one["label"]: set(one["selected"]) for one in summary["contexts"]} == {
        label: set(names) for label, names in truth.items()
    }


@pytest.mark.parametrize("seed", range(3))
def test_noise_does_not_pass_even_if_the_context_predicts(seed):
    table = simulate.switch(seed, 250)
    table["y"] = 2 * np.sin(6 * table["z"]) + np.random.default_rng(seed + 50).normal(size=250)
    summary = audit(table, model={"hidden": [], "steps": 500, "penalty": 0.02})
    assert summary["verdict"] == "fail" and summary["prediction"]["baseline"] > 0.5


def test_three_classes_and_a_categorical_feature_without_context():
    table = simulate.linear(14, [[1]], rows=400, features=5).drop(columns="z")
    table["kind"] = np.random.default_rng(0).choice(["a", "b", "c", "d"], 400)
    table["y"] = np.where(table["kind"] == "c", "third", np.where(table["y"] > 0, "high", "low"))
    summary = audit(table, context=[])
    assert stable(summary) == [["kind", "x1"]] and summary["data"]["task"] == "multiclass"
    assert (
        summary["contexts"][0]["effects"]["kind"]["detail"] == "kind=c goes with a higher chance of y=third"
    )


def test_outliers_and_gaps_do_not_hide_the_truth():
    table = simulate.linear(15, [[1, 0], [0, 1]], rows=400, features=6)
    table["y"] += 1e9
    table.loc[:1, "x1"], table.loc[2, "x2"], table.loc[3, "y"] = [1e12, np.inf], -1e7, 1e13
    table.loc[10:30, "x1"] = np.nan
    summary = audit(table)
    # x3 goes with this table's noise, and is selected about as often as the bar asks.
    assert [set(names) - {"x3"} for names in stable(summary)] == [{"x1"}, {"x2"}]
    assert "target_clipped" in [one["code"] for one in summary["findings"]]


def test_modest_risk_factors_in_a_cohort_are_listed():
    found = []
    for rng in map(np.random.default_rng, range(4)):
        table = (
            pd.DataFrame(rng.normal(size=(4000, 12))).add_prefix("x").assign(z=rng.choice(["f", "m"], 4000))
        )
        log_odds = -1.7 + 0.5 * (table["z"] == "m") + table[["x0", "x1", "x2"]] @ [0.22, 0.18, 0.16]
        summary = audit(table.assign(y=rng.logistic(size=4000) < log_odds), resamples=20)
        found += [one["name"] for one in summary["signature"]["features"][:3]]
    assert sum(name in ("x0", "x1", "x2") for name in found) >= 10


def test_many_weak_effects_do_without_a_shortlist():
    rng = np.random.default_rng(17)
    table = pd.DataFrame(rng.normal(size=(500, 60))).add_prefix("x")
    table["y"] = table.sum(axis=1) + 2 * rng.normal(size=500)
    summary = audit(table, context=[], resamples=5, model={"hidden": []})
    assert summary["screened"] is None and summary["prediction"]["held_out"] > 0.85


def test_a_parity_of_three_that_the_search_cannot_see_is_left_to_the_network():
    table = pd.DataFrame(np.random.default_rng(18).choice([-1, 1], (1000, 10))).add_prefix("x")
    summary = audit(table.assign(y=table["x0"] * table["x1"] * table["x2"] > 0), context=[], resamples=10)
    assert stable(summary) == [["x0", "x1", "x2"]] and summary["prediction"]["held_out"] > 0.95
