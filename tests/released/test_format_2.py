"""What the second release stored still opens whole. Never regenerate format_2/: add a folder for a new format."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.cli import entry
from cstg.config.file import configure
from cstg.pipeline.direct import run_audit
from cstg.pipeline.series import NothingNew, Series

STORED = Path(__file__).with_name("format_2")
PREDICTIONS = json.loads((STORED / "predictions.json").read_text())
ROWS = pd.read_csv(STORED / "table.csv").head(8)


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")


def assert_same(found, expected):
    if isinstance(expected[0], str):
        assert list(found) == expected
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("run", [*PREDICTIONS, "series/0002"])
def test_a_run_opens_whole_and_is_drawn(run):
    result = cstg.load(run)
    assert result.summary == json.loads(Path(run, "summary.json").read_text())
    matrix = pd.read_csv(f"{run}/Z.csv").drop(columns=["resample", "context"])
    np.testing.assert_array_equal(result.Z.reshape(matrix.shape), matrix)
    effects = pd.read_csv(f"{run}/effects.csv")
    np.testing.assert_allclose(result.effects_frame()["estimate"], effects["estimate"])
    assert entry.run(["report", run]) == 0
    assert f"{len(result.summary['discoveries'])} discoveries" in Path(run, "report.html").read_text()


@pytest.mark.parametrize("run", PREDICTIONS)
def test_a_model_and_a_panel_predict_the_same(run):
    for part, opened in (("model", cstg.load_model(run)), ("panel", cstg.load_panel(run))):
        for method, expected in PREDICTIONS[run][part].items():
            times = [[2, 5]] if method == "predict_survival" else []
            assert_same(getattr(opened, method)(ROWS, *times), expected)


def test_a_validation_gives_the_same_answer():
    before = json.loads(Path("validation/validation.json").read_text())
    now = cstg.validate("adjusted", "cohort.csv").summary
    assert (now["verdict"], now["rows"], now["metric"]) == ("pass", before["rows"], before["metric"])
    assert now["score"] == pytest.approx(before["score"])
    assert [each["replicated"] for each in now["features"]] == [True, True]
    assert cstg.validate("adjusted", "table.csv").verdict == "inconclusive"  # it knows its own rows


def test_pickled_estimators_work():
    saved, rows = pickle.loads(Path("estimators.pickle").read_bytes()), ROWS[["a", "b", "c", "age", "site"]]
    for name, estimator in saved["estimators"].items():
        assert_same(estimator.predict(rows), saved["predictions"][name])
    result = saved["selector"].result_
    assert list(saved["selector"].transform(rows)) == ["a", "b", "age", "site"]
    assert_same(result.panel.predict(rows), saved["panel"])
    assert result.config.as_dict()["resamples"] == 8 and not cstg.compare(result, result).drifted


def test_stored_settings_repeat_a_run_against_itself_as_the_baseline():
    later = cstg.audit("cohort.csv", config="survival/config.toml", baseline="survival")
    assert later.summary["data"]["task"] == "survival" and later.summary["drift"]["drifted"] is False


def test_a_series_is_drawn_and_goes_on():
    assert entry.run(["report", "series"]) == 0
    assert "Drift" in Path("series/history.html").read_text()
    assert cstg.compare("series/0001", "series/0002").drifted

    series, config = Series(Path("series").absolute()), configure("audit.toml", {})
    shutil.copy("later.csv", "incoming.csv")
    with pytest.raises(NothingNew, match="unchanged since audit 0002"):
        series.next_inputs(config)
    shutil.copy("cohort.csv", "incoming.csv")
    third = run_audit(series.next_inputs(config))
    assert third.folder.name == "0003" and third.summary.drift.drifted


def test_a_half_finished_run_is_finished_by_the_same_command():
    """Its fits are reused while they are what this release would give, and are made again otherwise."""
    with pytest.raises(cstg.InputError, match="has not finished"):
        cstg.load("unfinished")
    result = cstg.audit("table.csv", config="audit.toml", out="unfinished")
    same_engine = result.summary["run"]["engine"] == "fused-cpu, algorithm 2"
    assert result.summary["run"]["resumed"] == (9 if same_engine else 0)
    np.testing.assert_array_equal(result.Z, cstg.audit("table.csv", config="audit.toml", out="fresh").Z)
    assert not Path("unfinished/checkpoints").exists()
