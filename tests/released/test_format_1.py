"""What the first release stored still opens whole. Never regenerate format_1/: add a folder for a new format."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.cli import entry

RUNS = ["classification", "lasso", "series/0001", "series/0002"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format_1"), tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")


@pytest.mark.parametrize("run", RUNS)
def test_a_run_opens_whole_and_is_drawn(run):
    result = cstg.load(run)
    assert result.summary == json.loads(Path(run, "summary.json").read_text())
    matrix = pd.read_csv(f"{run}/Z.csv").drop(columns=["resample", "context"])
    np.testing.assert_array_equal(result.Z.reshape(matrix.shape), matrix)
    assert entry.run(["report", run]) == entry.run(["report", run, "--threshold", "0.6"]) == 0
    assert "site=north" in Path(run, "report.html").read_text()


def test_a_regression_loads_predicts_and_serves_as_a_baseline():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    table["site"] = rng.choice(["north", "south"], 200)
    table["y"] = 2 * table["a"].where(table["site"] == "north", table["b"]) + rng.normal(0, 0.3, 200)
    result = cstg.load("regression")
    assert result.Z.shape == (8, 2, 3)
    assert [context["selected"] for context in result.summary["contexts"]] == [["a"], ["b"]]
    assert np.corrcoef(result.model.predict(table), table["y"])[0, 1] > 0.9
    assert entry.run(["report", "regression"]) == 0
    later = cstg.audit(table, config="regression/config.toml", baseline="regression")
    assert later.summary["drift"]["drifted"] is False


def test_a_classifier_gives_the_same_probabilities():
    model, expected = cstg.load_model("classification"), pd.read_csv("probabilities.csv")
    assert list(model.classes) == list(expected)
    np.testing.assert_allclose(model.predict_proba(pd.read_csv("classes.csv").head(30)), expected, atol=1e-9)


def test_pickled_estimators_work():
    saved = pickle.loads(Path("estimators.pickle").read_bytes())
    rows = pd.read_csv("table.csv").drop(columns="y").head(30)
    np.testing.assert_allclose(saved["regressor"].predict(rows), saved["predictions"], atol=1e-9)
    assert list(saved["selector"].transform(rows)) == ["a", "b", "site"]
    assert saved["selector"].result_.contexts_frame()["selected"].tolist() == [["a"], ["b"]]


def test_stored_settings_repeat_a_run():
    again = cstg.audit("table.csv", config="lasso/config.toml")
    assert [context["selected"] for context in again.summary["contexts"]] == [["a"], ["b"]]


def test_a_series_is_drawn_and_compared():
    assert entry.run(["report", "series"]) == 0
    assert "Drift" in Path("series/history.html").read_text()
    assert cstg.compare("series/0001", "series/0002").drifted
    assert cstg.audit("later.csv", config="audit.toml", out="new", baseline="series/0001").summary["drift"][
        "drifted"
    ]


def test_a_half_finished_run_is_finished_by_the_same_command():
    """Its fits are reused while they are what this release would give, and are made again otherwise."""
    settings = {"target": "y", "context": "site", "resamples": 8}
    settings["model"] = {"penalty": 0.05, "steps": 300, "hidden": []}
    with pytest.raises(cstg.InputError, match="has not finished"):
        cstg.load("unfinished")
    result = cstg.audit("table.csv", out="unfinished", **settings)
    same_engine = result.summary["run"]["engine"] == "fused-cpu, algorithm 1"
    assert result.summary["run"]["resumed"] == (4 if same_engine else 0)
    np.testing.assert_array_equal(result.Z, cstg.audit("table.csv", **settings).Z)
    assert not Path("unfinished/checkpoints").exists()
