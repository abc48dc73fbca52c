"""The discoveries as a whole audit reports them."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression

import cstg
from cstg.pipeline.verdict import with_verdict
from cstg.report import exports, pages, story

QUICK = {"penalty": 0.03, "hidden": [], "steps": 400, "pooled": False}


def table(rows=400, seed=0):
    """b raises y by 0.01 a unit. a raises it in women and lowers it in men."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    sex = rng.choice(["f", "m"], rows)
    y = np.where(sex == "f", frame.a, -frame.a) + frame.b + rng.normal(size=rows)
    return frame.assign(b=100 * frame.b, sex=sex, y=y)


def audit(frame, **settings):
    return cstg.audit(frame, **{"target": "y", "context": "sex", "resamples": 24, "model": QUICK} | settings)


@pytest.fixture(scope="module")
def reversal(tmp_path_factory):
    return audit(table().rename(columns={"b": "=b"}), out=tmp_path_factory.mktemp("run"))


def test_an_effect_that_reverses_differs_though_it_is_selected_everywhere(reversal):
    found = {one["features"][0]: one for one in reversal.summary["discoveries"]}
    assert {name: one["differs"] for name, one in found.items()} == {"a": True, "=b": False}
    assert found["a"]["frequency"] == {"sex=f": 1, "sex=m": 1}
    [a] = [one for one in reversal.summary["signature"]["features"] if one["name"] == "a"]
    assert a["direction"]["either_way"] and a["direction"]["step"] == pytest.approx(1, abs=0.25)
    text = exports.markdown(reversal._audit.summary)
    assert text.index("2 discoveries") < text.index("Stability") and "The effect of a differs by sex" in text


def test_effects_are_in_the_files_units_and_are_stored(reversal):
    effects = reversal.effects_frame()
    estimate = effects.set_index(["feature", "context"])["estimate"]
    assert estimate["=b", "overall"] == pytest.approx(0.01, rel=0.15)
    assert estimate["a", "sex=f"] == pytest.approx(1, abs=0.2) == -estimate["a", "sex=m"]
    stored = pd.read_csv(reversal.folder / "effects.csv")
    assert list(stored)[:6] == ["feature", "context", "measure", "estimate", "low", "high"]
    assert set(stored["feature"]) == {"a", "'=b"}
    np.testing.assert_allclose(stored["low"], effects["low"])


def test_a_curve_gets_points_and_no_slope():
    frame = table().assign(y=lambda rows: rows.y + rows.c**2)
    result = audit(frame, resamples=2)
    curve = result.effects_frame().query("feature == 'c' and context == 'overall' and claimed.isna()")
    assert len(curve) > 4 and curve["at"].notna().all()
    assert curve["estimate"].iloc[0] > 1 and curve["estimate"].iloc[-1] > 1
    assert "c" in result.panel.columns


def test_near_copies_share_one_place_and_one_discovery():
    frame = table().assign(c=lambda rows: rows.b + 0.5 * rows.c)
    result = audit(frame, resamples=10, model={}, selector=SelectKBest(f_regression, k=3))
    [place] = [one for one in result.summary["signature"]["features"] if one["name"] in "bc"]
    assert {place["name"], *place["stands_for"]} == {"b", "c"}
    for text in (exports.markdown(result._audit.summary), pages.render(result._audit)):
        assert re.search(r"\b[bc] or [bc]\b", text)


def test_a_pass_needs_something_to_report(reversal):
    summary = reversal._audit.summary
    assert with_verdict(summary).verdict == "pass"
    empty = with_verdict(summary.replace(signature=summary.signature.replace(features=[]), discoveries=[]))
    assert empty.verdict == "fail" and "no list to report" in empty.reasons[0]


def test_noise_says_what_could_have_been_seen():
    frame = table(200).assign(y=np.random.default_rng(5).choice(["no", "yes"], 200))
    result = audit(frame, resamples=6, model=QUICK | {"penalty": 0.001})
    assert result.summary["discoveries"] == [] and result.effects_frame().empty
    assert "an odds ratio of" in " ".join(story.sentences(result._audit.summary))
    assert result.verdict == "fail" and "do not clearly predict" in result.summary["reasons"][0]


def test_r2_is_of_the_target_as_the_file_has_it():
    frame = table()
    frame.loc[:2, "y"] = 1e4
    prediction = audit(frame, resamples=12).summary["prediction"]
    assert abs(prediction["held_out"]) < 0.02 and prediction["skill"] > 0.25


def test_an_overall_curve_is_the_average_of_its_contexts_curves():
    """The quiet context would decide a fit of all rows."""
    frame = table(800)
    loud = frame.sex == "m"
    noise = np.random.default_rng(1).normal(size=800) * np.where(loud, 2, 0.1)
    effects = audit(frame.assign(y=4 * loud * frame.c**2 + noise), resamples=2).effects_frame()
    curves = (
        effects.query("feature == 'c' and claimed.isna()")
        .pivot(index="at", columns="context", values="estimate")
        .dropna()
    )
    assert len(curves) > 4 and curves["overall"].max() > 3
    np.testing.assert_allclose(
        curves["overall"], curves[["sex=f", "sex=m"]] @ [1 - loud.mean(), loud.mean()], atol=0.6, rtol=0.1
    )
