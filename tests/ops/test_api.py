"""`cstg.audit` and its folder: what is reused, what is refused, and what is never touched."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg import InputError
from cstg.selection import fitting

FOLDS_AND_FINAL = [0, 1, 2, 3, 4, 0]


@pytest.fixture
def trained(monkeypatch):
    """The jobs that get trained. With `stop` set, the audit is interrupted after four."""

    class Jobs(list):
        stop = False

    jobs, fit_batch = Jobs(), fitting.fit_batch

    def watched(dataset, config, tuning, batch):
        if jobs.stop and len(jobs) >= 4:
            raise KeyboardInterrupt
        jobs.extend(batch)
        return fit_batch(dataset, config, tuning, batch)

    monkeypatch.setattr(fitting, "fit_batch", watched)
    return jobs


@pytest.fixture
def interrupted(here, kit, trained):
    """The folder `run`, with the first four fits stored."""
    trained.stop = True
    with pytest.raises(KeyboardInterrupt):
        cstg.audit("table.csv", out="run", resamples_per_task=2, **kit.settings)
    trained.stop = False
    trained.clear()


def test_without_out_nothing_is_written(here, kit, reference):
    result = cstg.audit(kit.table(), **kit.settings)
    assert result.folder is None and [path.name for path in here.iterdir()] == ["table.csv"]
    np.testing.assert_array_equal(result.selection.gates, reference.selection.gates)


def test_a_stored_run_loads_as_it_was(kit, reference):
    loaded = cstg.load(reference.folder)
    assert loaded.summary == reference.summary == json.loads((reference.folder / "summary.json").read_text())
    for name in ("resamples", "gates", "weights", "effects"):
        np.testing.assert_array_equal(getattr(loaded.selection, name), getattr(reference.selection, name))
    np.testing.assert_equal(loaded.selection.evidence, reference.selection.evidence)
    rows = kit.table(seed=3)
    np.testing.assert_array_equal(
        cstg.load_model(reference.folder).predict(rows), reference.model.predict(rows)
    )
    gates = pd.read_parquet(reference.folder / "gates.parquet")
    assert list(gates)[:6] == ["resample", "context", "feature", "gate", "weight", "selected"]
    pd.testing.assert_frame_equal(gates.astype(object), loaded.gates_frame()[list(gates)].astype(object))


def test_config_toml_repeats_the_run_from_any_folder(here, reference):
    again = cstg.audit(config=reference.folder / "config.toml")
    assert again.folder is None and again.summary["run"]["key"] == reference.summary["run"]["key"]
    np.testing.assert_array_equal(again.selection.gates, reference.selection.gates)


def test_resuming_trains_only_what_is_missing(interrupted, trained, kit, reference, monkeypatch):
    with pytest.raises(InputError, match="has not finished"):
        cstg.load("run")
    monkeypatch.setattr(fitting, "tune_table", None)
    result = cstg.audit("table.csv", out="run", resamples_per_task=3, threads=1, **kit.settings)
    assert [job.index for job in trained] == [4, 5, 6, 7, *FOLDS_AND_FINAL]
    np.testing.assert_array_equal(result.selection.gates, reference.selection.gates)


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[:-1] + bytes([b[-1] ^ 1]), lambda b: b""]
)
def test_a_damaged_checkpoint_is_recomputed(interrupted, trained, kit, reference, damage):
    for file in [min(Path("run").glob("checkpoints/*/batch-*")), *Path("run").glob("checkpoints/*/tuning*")]:
        file.write_bytes(damage(file.read_bytes()))
    result = cstg.audit("table.csv", out="run", **kit.settings)
    assert [job.index for job in trained] == [0, 1, 4, 5, 6, 7, *FOLDS_AND_FINAL]
    np.testing.assert_array_equal(result.selection.gates, reference.selection.gates)


@pytest.mark.parametrize("change", ["cell", "names", "seed", "model", "algorithm", "engine"])
def test_old_fits_are_not_reused_after_a_change(interrupted, trained, kit, monkeypatch, change):
    frame, settings = kit.table(), dict(kit.settings)
    if change == "cell":
        frame.loc[299, "f"] += 0.5
    elif change == "names":
        frame = frame.rename(columns={"a": "b", "b": "a"})
    elif change == "seed":
        settings["seed"] = 1
    elif change == "model":
        settings["model"] = {"penalty": 0.06, "steps": 200}
    elif change == "algorithm":
        monkeypatch.setattr(fitting, "ALGORITHM_VERSION", fitting.ALGORITHM_VERSION + 1)
    else:
        monkeypatch.setattr(fitting, "engine_name", lambda config: "another")
    assert cstg.audit(frame, out="run", **settings).summary["run"]["resumed"] == 0
    assert len(trained) == 8 + len(FOLDS_AND_FINAL) and not Path("run/checkpoints").exists()


def test_a_finished_run_is_returned_refused_or_replaced_on_request(here, kit, reference, trained):
    shutil.copytree(reference.folder, "run")
    Path("run/notes.txt").write_text("mine")
    before = kit.files("run")
    assert cstg.audit("table.csv", out="run", **kit.settings).summary == reference.summary
    with pytest.raises(InputError, match=r"other settings \(seed\).*--overwrite"):
        cstg.audit("table.csv", out="run", seed=1, **kit.settings)
    with pytest.raises(InputError, match="other data"):
        cstg.audit(kit.table(seed=1), out="run", **kit.settings)
    assert trained == [] and kit.files("run") == before

    cstg.audit("table.csv", out="run", overwrite=True, selector="lasso", **kit.settings)
    assert cstg.load("run").model is None and not Path("run/model.json").exists()
    assert Path("run/notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="no final model"):
        cstg.load_model("run")


@pytest.mark.parametrize("name", ["summary.json", "config.toml", "report.html"])
@pytest.mark.parametrize("content", ["{}", "mine"])
def test_somebody_elses_file_is_never_replaced(here, kit, name, content):
    Path(name).write_text(content)
    before = kit.files(here)
    with pytest.raises(InputError, match=name):
        cstg.audit("table.csv", out=".", overwrite=True, **kit.settings)
    assert kit.files(here) == before


def test_somebody_elses_checkpoints_stay(here, kit):
    Path("checkpoints").mkdir()
    Path("checkpoints/epoch-1").write_text("mine")
    cstg.audit("table.csv", out=".", **kit.settings)
    assert [path.name for path in Path("checkpoints").iterdir()] == ["epoch-1"]


def test_a_crash_while_the_results_are_moved_in(here, kit, reference, trained, monkeypatch):
    replace = Path.replace

    def crash(self, target):
        if Path(target) == here / "run/summary.json":
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", crash)
        cstg.audit("table.csv", out="run", **kit.settings)
    assert Path("run/gates.parquet").exists()
    cstg.audit("table.csv", out="run", **kit.settings)
    assert len(trained) == 8 + len(FOLDS_AND_FINAL)
    np.testing.assert_array_equal(cstg.load("run").Z, reference.Z)


def test_a_failing_report_loses_nothing(here, kit, reference, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="cstg report"):
        patch.setattr("cstg.report.pages.render", lambda result: 1 / 0)
        cstg.audit("table.csv", out="run", **kit.settings)
    np.testing.assert_array_equal(cstg.load("run").Z, reference.Z)
    cstg.audit("table.csv", out="run", **kit.settings)
    assert Path("run/report.html").exists()


def test_a_baseline_must_ask_the_same_question_and_is_kept(here, kit, reference):
    with pytest.raises(InputError, match='--target "y" --context "site"'):
        cstg.audit("table.csv", target="y", baseline=reference.folder)
    renamed = kit.table().rename(columns=dict(zip("abcdef", "ghijkl", strict=True)))
    with pytest.raises(InputError, match="no feature in common"):
        cstg.audit(renamed, baseline=reference.folder, out="run", **kit.settings)
    assert not Path("run").exists()
    with pytest.raises(InputError, match="baseline's own folder"):
        cstg.audit(
            "table.csv", baseline=reference.folder, out=reference.folder, overwrite=True, **kit.settings
        )


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (np.zeros((9, 3)), {}, "DataFrame or a path"),
        ("table.csv", {"resample": 3}, 'Did you mean "resamples"'),
        ("table.csv", {"out": "table.csv/run"}, "is a file"),
        ("table.csv", {"out": "runs:/abc"}, "Give a folder"),
        ("table.csv", {"baseline": "nowhere"}, "not a run folder"),
        ("table.csv", {"config": "nowhere.toml"}, "cannot be read"),
        ("table.csv", {"config": "table.csv"}, "not valid TOML"),
    ],
)
def test_bad_input(here, data, settings, message):
    with pytest.raises(InputError, match=message):
        cstg.audit(data, target="y", **settings)
