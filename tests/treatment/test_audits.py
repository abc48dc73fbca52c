"""Whole audits of trials and of ordered targets, as their users run them."""

import re

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.cli.entry import run
from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.errors import InputError
from cstg.report.exports import markdown

QUICK = {
    "resamples": 4,
    "threads": 1,
    "model": {"penalty": 0.02, "hidden": [], "steps": 200, "pooled": False},
}
GRADES = ["none", "mild", "severe"]


def features(rows, seed=1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 6)).round(2), columns=list("abcdef"))
    rng.normal(size=rows)
    return rng, table


def trial():
    """An odds ratio of 0.5 at every site, of which one has three rows and no event."""
    rng, table = features(600)
    drug = rng.random(600) < 0.5
    site = np.r_[rng.choice(["north", "south"], 597), ["east"] * 3]
    relapse = (rng.logistic(size=600) < 0.6 * table.a - 1.3 - 0.7 * drug) & (site != "east")
    return table.assign(arm=np.where(drug, "drug", "placebo"), site=site, relapse=1 * relapse)


def grades(seed=1):
    rng, table = features(800, seed)
    return table.assign(grade=np.array(GRADES)[np.digitize(table.a + rng.logistic(size=800), [-1, 1])])


def test_the_treatment_leads_whatever_the_verdict(tmp_path):
    table = trial().replace({"drug": "drug <b>|"})
    result = cstg.audit(
        table, target="relapse", treatment="arm", context="site", out=tmp_path / "run", **QUICK
    )
    (effect,) = result.summary["treatment"]
    assert (effect["reference"], effect["measure"], effect["differs"]) == ("placebo", "odds_ratio", False)
    assert effect["low"] < 0.5 < effect["high"] < 1
    assert [one["label"] for one in effect["contexts"]] == ["site=north", "site=south"]
    assert "arm" in result.panel.columns and "arm" not in result.features
    assert cstg.load(result.folder).summary == result.summary

    page, text = (result.folder / "report.html").read_text("utf-8"), markdown(result._audit.summary)
    assert page.index("drug &lt;b&gt;| against placebo: adjusted odds ratio") < page.index('id="verdict"')
    assert text.index(r"drug &lt;b&gt;\| against placebo: adjusted odds ratio") < text.index("Verdict")
    assert "drug <b>" not in page + text


def test_a_table_with_no_other_feature(tmp_path, capsys, monkeypatch):
    trial()[["arm", "site", "relapse"]].to_csv(tmp_path / "bare.csv", index=False)
    monkeypatch.chdir(tmp_path)
    command = (
        "audit bare.csv --target relapse --treatment arm --context site --direct --resamples 4 --out run"
    )
    assert run(command.split()) == 0
    assert re.search(r"^drug against placebo: adjusted odds ratio 0\.5\d", capsys.readouterr().out, re.M)
    result = cstg.load(tmp_path / "run")
    assert result.features == [] and result.treatment_table().Rows.tolist() == ["297", "303"]
    assert result.verdict == "inconclusive" and len(result.summary["reasons"]) == 1
    page = (tmp_path / "run" / "report.html").read_text()
    assert "drug against placebo" in page and "resamples selected" not in page


def test_each_of_three_arms_has_its_own_effect(trials):
    rng, table = features(900)
    arm = rng.choice(["control", "low", "high"], 900)
    event = rng.exponential(2000 * np.exp(0.43 * (arm == "high") - 0.5 * table.a))
    leaves = rng.uniform(1500, 3000, 900)
    table = table.assign(arm=arm, sex=rng.choice(["f", "m"], 900), y=np.ceil(np.minimum(event, leaves)))
    high, low = trials.estimate(table.assign(died=1 * (event < leaves)), context=["sex"]).effects
    assert (high.level, high.reference, high.differs, low.differs) == ("high", "control", False, False)
    assert high.low < 0.65 < high.high < 1 and low.low < 1 < low.high


def test_an_ordered_target_through_the_whole_product(tmp_path):
    settings = {"target": "grade", "task": "ordinal", "order": GRADES} | QUICK
    result = cstg.audit(grades(), out=tmp_path / "run", **settings)
    effects = result.effects_frame()
    assert effects[["feature", "measure"]].to_numpy().tolist() == [["a", "odds_ratio"]]
    assert effects.low[0] < np.e < effects.high[0]

    result, new = cstg.load(tmp_path / "run"), grades(seed=2)
    truth = np.diff(1 / (1 + np.exp(new.a.to_numpy()[:, None] - [-1, 1])), prepend=0, append=1)
    for model in (result.panel, result.model):
        assert list(model.classes) == GRADES and set(model.predict(new)) == set(GRADES)
        assert np.abs(model.predict_proba(new) - truth).mean() < 0.04

    validation = cstg.validate(result, new).summary
    assert (validation["verdict"], validation["metric"]) == ("pass", "c_index")
    assert 0.8 < validation["calibration"]["slope"]["estimate"] < 1.35
    assert not cstg.compare(result, cstg.audit(new, **settings)).drifted
    assert cstg.compare(result, cstg.audit(new.assign(a=-new.a), **settings)).drifted


def read(levels, **settings):
    table = features(120)[1].assign(y=np.resize(np.array(levels, object), 120))
    return load_dataset(AuditConfig.parse({"target": "y"} | settings), table)


@pytest.mark.parametrize(
    "levels",
    [
        GRADES,
        ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"],
        ["stage I", "stage II", "stage IV"],
        ["2: some", "9: much", "10: all"],
        ["1", "2", "10"],
    ],
)
def test_a_usual_scale_needs_no_order_and_is_not_silently_unordered(levels):
    assert list(read(levels, task="ordinal").classes) == levels
    assert any("--task ordinal" in finding.message for finding in read(levels).findings)


def test_an_order_is_asked_for_checked_and_kept_whole():
    assert read(["B", "a"], task="ordinal", order=["b", "none", "A"]).classes == ("B", "none", "a")
    for order, message in (
        ([], "not plain"),
        (["x", "y"], '"z", which --order lacks'),
        (list("xyzx"), "twice"),
    ):
        with pytest.raises(InputError, match=message):
            read(list("xyz"), task="ordinal", order=order)
