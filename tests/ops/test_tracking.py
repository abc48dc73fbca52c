"""Audits in MLflow: logging that fails, the registry, and finding and fetching a run."""

import itertools
import shutil
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import numpy as np
import pytest

import cstg
from cstg.api.panel import Panel
from cstg.config import AuditConfig
from cstg.errors import InputError, TransientError
from cstg.results.comparison import Drift
from cstg.store.tracking import server
from cstg.store.tracking.runs import download_run, latest_passing, logged_model
from cstg.tasks.tracking import fields
from cstg.tasks.tracking.log import log_audit
from cstg.tasks.tracking.writing import RefusedError


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def client(home):
    return server.connect(server.tracking_uri(home))


@pytest.fixture
def config(reference):
    """The reference's settings, with an experiment and a registered model that no other test has."""
    name = f'it\'s "{uuid4().hex}" %'
    return reference._audit.config.model_copy(update={"experiment": name, "register": name, "alias": "live"})


@pytest.fixture
def audit(reference):
    """The reference as another audit, made on this day."""

    def another(day=0, verdict="pass", drifted=None, **settings):
        stored = reference._audit
        started = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=day)
        run = stored.summary.run.replace(id=uuid4().hex, started=started.isoformat())
        drift = (
            None if drifted is None else Drift.model_construct(drifted=drifted, baseline="b", sentences=[])
        )
        summary = stored.summary.model_copy(update={"run": run, "verdict": verdict, "drift": drift})
        config = stored.config.model_copy(update=settings)
        return replace(stored, summary=summary, config=config)

    return another


@pytest.fixture
def team(client, monkeypatch):
    """MLflow's server on loopback, in this process. It answers with `team[word]` where a path has that word."""
    from mlflow.server import app, handlers
    from werkzeug import Request, Response
    from werkzeug.serving import make_server

    refused = {}

    def gate(request, respond):
        for word, status in refused.items():
            if word in request["PATH_INFO"]:
                Request(request).get_data()
                return Response("<h1>No</h1>", status)(request, respond)
        return app(request, respond)

    monkeypatch.setattr(handlers, "_tracking_store", client._tracking_client.store)
    monkeypatch.setattr(handlers, "_model_registry_store", client._get_registry_client().store)
    web = make_server("127.0.0.1", 0, gate, threaded=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{web.port}")
    threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
    yield refused
    web.shutdown()


def runs_of(client, config):
    return client.search_runs([client.get_experiment_by_name(config.experiment).experiment_id])


def test_the_alias_moves_only_forwards_and_only_on_a_pass(client, home, config, audit):
    def log(result, **settings):
        log_audit(result, home, config.model_copy(update=settings))
        model = client.get_registered_model(config.register)
        return int(model.latest_versions[0].version), int(model.aliases["live"])

    first, second = audit(1), audit(5, drifted=False)
    assert log(first) == log(first) == (1, 1)
    assert log(audit(2, "fail")) == (2, 1)
    assert log(audit(3, "inconclusive")) == (3, 1)
    assert log(audit(4, drifted=True)) == (4, 1)
    assert log(second) == log(first) == log(first, experiment=f"{config.experiment} too") == (5, 5)
    assert log(audit(0)) == (6, 5)
    assert client.get_model_version(config.register, 4).tags["drifted"] == "true"

    client.set_registered_model_alias(config.register, "live", 1)
    assert log(second) == (6, 1)


def test_the_log_command_registers_a_run_that_is_logged_already(
    command, client, home, config, reference, kit, monkeypatch
):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    log = ("log", reference.folder, "--experiment", config.experiment)
    assert command(*log).code == 0
    done = command(*log, "--register", "risk")
    assert done.code == 0 and 'version 1 of "risk"' in done.err, done.err
    [run], rows = runs_of(client, config), kit.table(seed=1)
    for uri, own in (
        ("models:/risk/1", reference.panel),
        (f"runs:/{run.info.run_id}/model", reference.model),
    ):
        np.testing.assert_array_equal(mlflow.pyfunc.load_model(uri).predict(rows), own.predict(rows))
    panel = mlflow.artifacts.download_artifacts(f"runs:/{run.info.run_id}/panel", dst_path="panel")
    assert not [path for path in kit.files(panel) if "rows" in path.name]

    client.delete_logged_model(logged_model(client, client.get_run(run.info.run_id), "panel").model_id)
    done = command(*log, "--register", "a risk")
    assert (
        done.code == 3 and "was deleted" in done.err and "'--register=a risk'" in " ".join(done.err.split())
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alias": "live"}, 'Name one with "register"'),
        ({"register": "a/b"}, 'without "/" and ":"'),
        ({"register": "a", "alias": "Latest"}, "keeps for itself"),
        ({"register": "a", "alias": "v2"}, "keeps for itself"),
        ({"register": "a", "alias": "in use"}, "Use letters"),
    ],
)
def test_what_cannot_be_registered_is_refused_before_the_audit(settings, message):
    with pytest.raises(InputError, match=message):
        AuditConfig.parse({"target": "y"} | settings)


def test_registering_makes_no_other_audit_and_without_mlflow_only_warns(reference, kit, tmp_path):
    table, out = reference.folder.with_name("table.csv"), shutil.copytree(reference.folder, tmp_path / "run")
    with pytest.warns(UserWarning, match="nothing is registered"):
        again = cstg.audit(table, out=out, register="risk", alias="live", **kit.settings)
    assert again.summary["run"]["id"] == reference.summary["run"]["id"]


def test_a_server_without_logged_models_keeps_them_among_the_run_s_files(
    team, client, home, config, audit, kit
):
    import mlflow

    server.experiment(client, config.experiment, home)
    team["logged-models"] = team["outputs"] = 404
    result, rows = audit(), kit.table(seed=1)
    run_id = log_audit(result, home, config).run_id
    assert client.get_run(run_id).info.status == "FINISHED"
    assert {"model", "panel"} <= {file.path for file in client.list_artifacts(run_id)}
    source = client.get_model_version_by_alias(config.register, "live").source
    for uri, own in ((f"runs:/{run_id}/model", result.model), (source, Panel(result.panel))):
        np.testing.assert_array_equal(mlflow.pyfunc.load_model(uri).predict(rows), own.predict(rows))


@pytest.mark.parametrize("route", ["log-batch", "log-inputs", "outputs", "model-versions/create"])
def test_no_failure_leaves_a_run_running_or_logs_it_twice(team, client, home, config, audit, route):
    server.experiment(client, config.experiment, home)
    team[route], result = 403, audit()
    with pytest.raises(RefusedError, match="403.*cstg log"):
        log_audit(result, home, config)
    [run] = runs_of(client, config)
    assert run.info.status == ("FINISHED" if route.startswith("model") else "FAILED")
    assert "PENDING" not in [model.status for model in client.search_logged_models([run.info.experiment_id])]

    team.clear()
    run_id = log_audit(result, home, config).run_id
    assert [(run.info.run_id, run.info.status) for run in runs_of(client, config)] == [(run_id, "FINISHED")]
    assert client.get_model_version_by_alias(config.register, "live").run_id == run_id


def test_long_and_odd_text_is_cut_to_what_mlflow_s_databases_take(client, home, config, audit):
    parts = [f"/data/{'𝒹' * 600}\udcff/{'𝒹' * 600}-{number}.csv" for number in range(700)]
    lists = dict.fromkeys(
        ["drop", "keep", "numeric", "categorical", "missing", "not_missing"], ["x\0" * 4000]
    )
    result = audit(data=parts, query=f"select {'column, ' * 9000}1", **lists)
    run = client.get_run(log_audit(result, home, config).run_id)
    assert run.info.status == "FINISHED" and run.data.params["data"].endswith("-699.csv")
    assert len(fields.run_name(result)) > 250 == len(run.info.run_name)
    assert run.info.run_name.endswith(f"pass #{result.summary.run.id[:4]}")
    assert "…" in run.data.params["query"] and "\0" not in "".join(run.data.params.values())


def test_the_latest_passing_audit_asks_the_same_question(client, home, config, audit, tmp_path):
    uri, days = client.tracking_uri, itertools.count(2)
    config = config.model_copy(update={"context": ["site", "o'clock"], "register": None})
    latest = lambda **settings: latest_passing(config.model_copy(update=settings), uri)  # noqa: E731
    assert latest() is latest_passing(config, server.tracking_uri(tmp_path)) is None
    assert not list(tmp_path.iterdir())

    def log(day=None, **changes):
        result = audit(next(days) if day is None else day, **{"context": config.context} | changes)
        return log_audit(replace(result, model=None, panel=None), home, config).run_id

    wanted, older = log(1, seed=3, context=["O'Clock", "site"]), log(0)
    log(verdict="fail"), log(drifted=True)
    client.delete_run(log())
    client.set_terminated(log(), "FAILED")
    adjusted = log(adjust=["a"])
    assert (latest(), latest(task="regression"), latest(adjust=["a"])) == (wanted, wanted, adjusted)
    others = [{"target": "y' OR '1' = '1"}, {"context": ["site"]}, {"task": "count"}, {"positive": [">0"]}]
    assert [latest(**other) for other in [*others, {"event": "f"}, {"experiment": "other"}]] == [None] * 6
    client.delete_run(wanted)
    assert latest() == older


def test_a_run_comes_back_whole_or_with_the_reason_why_not(
    client, home, config, reference, tmp_path, dead_address
):
    uri = client.tracking_uri
    run_id = log_audit(reference._audit, home, config).run_id
    (tmp_path / "by hand").mkdir()
    for folder in (
        download_run(run_id, uri, tmp_path),
        client.download_artifacts(run_id, "", str(tmp_path / "by hand")),
    ):
        again = cstg.load(folder)
        assert again.summary == reference.summary and again.panel.columns == reference.panel.columns
        assert again.model.to_files() == reference.model.to_files()

    def refused(message, run_id=run_id, uri=uri):
        with pytest.raises(InputError, match=message) as caught:
            download_run(run_id, uri, tmp_path / "none")
        return caught.value

    refused("has no run", uuid4().hex), refused("has no run", "../up")
    refused("is not an audit", client.create_run("0").info.run_id)
    error = refused("does not answer", uri=f"http://me:hunter2@{dead_address}")
    assert isinstance(error, TransientError) and "hunter2" not in str(error)
    shutil.rmtree(home / "mlartifacts" / run_id)
    refused("files of the MLflow run .* are not at")
    client.set_terminated(run_id, "KILLED")
    refused("half logged")
    client.delete_run(run_id)
    refused("was deleted")
