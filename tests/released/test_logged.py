"""What the first two releases logged to MLflow still serves.

logged/ has each one's model, and the tags, parameters and main artifacts of its run. Only the paths in them were
changed. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.config import AuditConfig
from cstg.store.tracking import server
from cstg.store.tracking.runs import download_run, latest_passing


@pytest.fixture(params=["first", "second"])
def stored(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name("logged") / request.param, tmp_path / request.param)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return server.connect(server.tracking_uri(tmp_path_factory.mktemp("home")))


def assert_predicts_as_it_did(model, stored):
    rows = pd.read_csv(stored / "predictions.csv")
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], rows["yes"], atol=1e-5)


def test_the_model_loads_and_predicts(stored):
    import mlflow

    rows = pd.read_csv(stored / "predictions.csv")
    model = mlflow.pyfunc.load_model(stored / "model", suppress_warnings=True)
    assert list(model.predict(rows)) == list(rows["label"])
    assert_predicts_as_it_did(cstg.load_model(stored / "model"), stored)


def test_downloaded_artifacts_open_and_take_the_model_if_it_is_put_among_them(stored):
    result = cstg.load(stored / "artifacts")
    assert result.verdict == "pass" and result.model is None
    archive = shutil.make_archive(stored.parent / "download", "zip", stored)
    assert cstg.load(f"zip://artifacts::{Path(archive).as_uri()}").summary == result.summary
    assert (result.panel is not None) == (stored.name == "second")
    with pytest.raises(cstg.InputError, match="Give runs:/ID"):
        cstg.load_model(stored / "artifacts")
    shutil.move(stored / "model", stored / "artifacts")
    assert_predicts_as_it_did(cstg.load(stored / "artifacts").model, stored)


def test_the_run_is_found_and_comes_back_with_its_model(stored, client, tmp_path):
    from mlflow.entities import LoggedModelOutput, Param

    held = json.loads((stored / "run.json").read_text("utf-8"))
    experiment = server.experiment(client, stored.name, tmp_path).experiment_id
    run_id = client.create_run(experiment, tags=held["tags"]).info.run_id
    client.log_batch(run_id, params=[Param(*pair) for pair in held["params"].items()])
    client.log_artifacts(run_id, stored / "artifacts")
    model_id = client.create_logged_model(experiment, "model", run_id).model_id
    client.log_model_artifacts(model_id, stored / "model")
    client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
    client.set_terminated(run_id)

    question = AuditConfig(target="y", context="site", experiment=stored.name)
    assert latest_passing(question, client.tracking_uri) == run_id
    assert_predicts_as_it_did(cstg.load(download_run(run_id, client.tracking_uri, tmp_path)).model, stored)
    client.delete_logged_model(model_id)
    assert cstg.load(download_run(run_id, client.tracking_uri, tmp_path / "later")).model is None
