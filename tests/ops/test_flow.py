"""`cstg audit` with Prefect and MLflow."""

import base64
import functools
import http.server
import inspect
import json
import re
import shutil
import sqlite3
import sys
import threading
import time
from contextlib import closing

import httpx
import numpy as np
import psutil
import pytest

import cstg


def test_flow_gives_the_direct_numbers_and_logs_one_run(
    shell, kit, api, home, reference, logged, monkeypatch
):
    import mlflow

    done = shell.run(
        "cstg", "audit", "table.csv", *kit.flags, "--resamples-per-task", 1, "--json", PREFECT_API_URL=api.url
    )
    assert done.code == 0, done.err
    assert not re.search(r"Traceback|Warning|INFO|\.py", done.err)
    result = cstg.load(done.json["run"]["folder"])
    assert result.summary == done.json
    np.testing.assert_array_equal(result.selection.gates, reference.selection.gates)
    assert result.Z.any() and result.summary["stability"] == reference.summary["stability"]

    flow_run = done.json["run"]["flow_run"]["id"]
    assert api.of_flow_run("flow_runs", flow_run)[0]["state_type"] == "COMPLETED"
    batches = [f"train-resamples-{index}-{index}" for index in range(8)]
    batches += [f"train-folds-{index}-{index}" for index in range(5)]
    steps = [
        "load",
        "treatment",
        "tune",
        "bootstrap",
        *batches,
        "train-final",
        "assemble-z",
        "discover",
        "stability",
        "signature",
        "judge",
        "store",
    ]
    steps += ["log-to-mlflow", "announce"]

    def finished():
        tasks = [task for task in api.of_flow_run("task_runs", flow_run) if task["state_type"] == "COMPLETED"]
        return len(tasks) == len(steps) and sorted(tasks, key=lambda task: task["start_time"])

    tasks = kit.until(finished)
    assert [task["name"] for task in tasks] == steps
    with_logs = lambda: {line["task_run_id"] for line in api.of_flow_run("logs", flow_run)}  # noqa: E731
    kit.until(lambda: {task["id"] for task in tasks} <= with_logs())

    client, [run] = logged(home)
    assert run.info.status == "FINISHED" and run.info.run_name.startswith("table: y by site")
    assert run.data.metrics["stability"] == result.summary["stability"]["estimate"]
    assert run.data.params["model.penalty"] == "0.05" and run.data.params["selector"] == "c-STG"
    assert run.data.tags["data_digest"] == result.summary["data"]["digest"]
    assert run.data.tags["version.cstg"] == cstg.__version__
    assert f"Verdict: {result.verdict}" in run.data.tags["mlflow.note.content"]
    assert flow_run in run.data.tags["prefect.flow_run_url"]
    assert run.inputs.dataset_inputs[0].dataset.name == "table"
    artifacts = {artifact.path for artifact in client.list_artifacts(run.info.run_id)}
    assert {"summary.json", "config.toml", "gates.parquet", "Z.csv", "report.html", "gates.png"} <= artifacts

    assert not [path for path in kit.files(shell.folder) if path.suffix in (".pkl", ".pickle", ".pt")]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    model = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")
    rows = kit.table(seed=1).drop(columns="y")
    rows.loc[0, "a"] = np.nan
    np.testing.assert_array_equal(model.predict(rows), result.model.predict(rows))


def test_three_selectors_train_in_their_own_tasks_and_are_runs_side_by_side(
    flow_command, kit, api, home, logged
):
    done = flow_command("audit", "table.csv", *kit.flags, "--other-selectors", "lasso,stg", "--json")
    assert done.code == 0, done.err
    flow_run = done.json["run"]["flow_run"]["id"]

    def trained():
        names = [task["name"] for task in api.of_flow_run("task_runs", flow_run)]
        return all(any(name.startswith(f"{other}-train") for name in names) for other in ("lasso", "stg"))

    kit.until(trained)
    assert flow_command("log", done.json["run"]["folder"]).code == 0  # which adds no run
    runs = logged(home)[1]
    by_selector = {run.data.params["selector"]: run for run in runs}
    assert len(runs) == 3 and set(by_selector) == {"c-STG", "lasso", "stg"}
    for entry in done.json["selectors"]:
        metrics = by_selector[entry["name"]].data.metrics
        assert (metrics["stability"], metrics["signature_size"]) == (entry["stability"], entry["size"])
    assert by_selector["lasso"].data.tags["mlflow.parentRunId"] == by_selector["c-STG"].info.run_id


def test_the_flow_and_the_direct_audit_take_the_same_steps():
    from cstg.flows.audit import audit_and_store
    from cstg.pipeline.direct import run_audit

    def steps(function):
        return re.findall(r"(?:= |return )(?:tasks\.)?(\w+)\(", inspect.getsource(function))

    assert steps(audit_and_store) == steps(run_audit) and "train" in steps(run_audit)


def test_a_source_that_drops_the_first_connections_is_tried_again(flow_command, kit, api, here):
    class Handler(http.server.SimpleHTTPRequestHandler):
        back_at = None

        def send_head(self):
            Handler.back_at = Handler.back_at or time.monotonic() + 1.5
            return super().send_head() if time.monotonic() > Handler.back_at else None

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=here)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/table.csv"
        done = flow_command("audit", url, *kit.flags, "--json")
        server.shutdown()
    assert done.code == 0, done.err
    tasks = api.of_flow_run("task_runs", done.json["run"]["flow_run"]["id"])
    assert [task["run_count"] for task in tasks if task["name"] == "load"] == [2]


def test_a_team_s_default_retries_repeat_no_step_and_no_flow(shell, kit, api):
    """A repeated flow would announce a failed check again. A repeated step once ended in a StopIteration."""
    script = (
        "import cstg.pipeline.training as training; from cstg.cli import main\n"
        "training._fit = lambda *_: print('A fit began.') or 1 / 0\n"
        "main()"
    )
    team = dict.fromkeys(["PREFECT_TASKS_DEFAULT_RETRIES", "PREFECT_FLOWS_DEFAULT_RETRIES"], "2")
    done = shell.run(
        sys.executable, "-c", script, "audit", "table.csv", *kit.flags, PREFECT_API_URL=api.url, **team
    )
    assert done.code == 3 and done.err.count("A fit began.") == 1
    assert done.err.endswith("Error: Unexpected ZeroDivisionError: division by zero\n")


def test_four_audits_at_once_in_a_fresh_home(shell, kit, logged):
    """Two of them are the very same audit, which is done once."""
    seeds = (0, 1, 2, 2)
    started = [
        shell.start("cstg", "audit", "table.csv", *kit.flags, "--seed", seed, "--json") for seed in seeds
    ]
    first = psutil.Process(started[0].pid)
    [listener, *_] = kit.until(
        lambda: [each for child in first.children() for each in child.net_connections()]
    )
    health = f"http://127.0.0.1:{listener.laddr.port}/api/health"
    assert httpx.get(health, trust_env=False, timeout=300).status_code == 401  # it answers once it is ready
    done = [shell.finish(process) for process in started]
    assert [each.code for each in done] == [0] * 4, [each.err for each in done]
    assert not any("Warning" in each.err or "Traceback" in each.err for each in done)
    assert shell.alive() == []
    assert done[2].json == done[3].json
    _, runs = logged(shell.folder / ".cstg")
    assert sorted(run.data.params["seed"] for run in runs if run.info.status == "FINISHED") == ["0", "1", "2"]
    with closing(sqlite3.connect(shell.folder / ".cstg/prefect/prefect.db")) as database:
        assert database.execute("select state_type from flow_run").fetchall() == [("COMPLETED",)] * 4
        tasks = database.execute("select state_type from task_run where name like 'announce%'").fetchall()
        assert tasks == [("COMPLETED",)] * 4
    assert {path.name for path in shell.folder.iterdir()} == {"table.csv", ".cstg"}


def test_bad_input_starts_nothing_and_leaves_nothing(shell):
    done = shell.run("cstg", "audit", "table.csv", "--target", "sight", "--out", "run")
    assert done.code == 2 and done.out == ""
    assert 'Did you mean "site"?' in done.err and "Traceback" not in done.err
    assert [path.name for path in shell.folder.iterdir()] == ["table.csv"]
    assert shell.alive() == []


def test_an_unreachable_prefect_server_is_named(flow_command, kit, dead_address):
    done = flow_command(
        "audit", "table.csv", *kit.flags, PREFECT_API_URL=f"http://me:hunter2@{dead_address}/api"
    )
    assert done.code == 3 and dead_address in done.err and "--direct" in done.err
    assert "hunter2" not in done.err and "Traceback" not in done.err


@pytest.fixture
def protected_table(here):
    """The URL, with its password, of table.csv on a server that asks for one."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.headers.get("Authorization") == "Basic " + base64.b64encode(b"me:hunter2").decode():
                return super().send_head()
            return self.send_error(401)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=here)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}/table.csv?study=sesame"
        server.shutdown()


def test_with_mlflow_down_the_audit_is_kept_and_logged_later_and_no_password_leaks(
    flow_command, command, kit, api, here, logged, dead_address, protected_table
):
    flags = [*kit.flags, "--out", "run", "--junit", "j.xml", "--markdown", "s.md"]
    done = flow_command(
        "audit", protected_table, *flags, MLFLOW_TRACKING_URI=f"http://me:hunter2@{dead_address}"
    )
    assert done.code == 0, done.err
    assert "MLflow" in done.err and f"cstg log {here / 'run'}" in done.err
    flow_run = cstg.load("run").summary["run"]["flow_run"]["id"]

    assert command("log", "run").code == command("log", "run").code == 0
    _, [run] = logged(here / ".cstg")
    assert run.info.status == "FINISHED" and "table.csv" in run.data.params["data"]

    kit.until(lambda: "did not take the run" in json.dumps(api.of_flow_run("logs", flow_run)))
    in_prefect = [api.of_flow_run(kind, flow_run) for kind in ("flow_runs", "task_runs", "logs", "artifacts")]
    everything = [(done.out + done.err + json.dumps(in_prefect)).encode(), *kit.files(here).values()]
    assert not any(secret in content for secret in (b"hunter2", b"sesame") for content in everything)

    again = command("audit", "--config", "run/config.toml", "--direct")
    assert again.code == 2 and "Give the full URL" in again.err


def test_logging_closes_a_run_that_a_crash_left_and_steps_round_a_deleted_experiment(
    command, here, home, reference, logged
):
    shutil.copytree(reference.folder, "run")
    assert command("log", "run").code == 0
    client, [first] = logged(home)
    client.update_run(first.info.run_id, status="RUNNING")
    assert command("log", "run").code == 0
    _, [second] = logged(home)
    assert second.info.run_id != first.info.run_id and second.info.status == "FINISHED"
    assert client.get_run(first.info.run_id).info.status == "KILLED"

    client.delete_experiment(first.info.experiment_id)
    assert command("log", "run").code == 0
    assert len(client.search_runs([client.get_experiment_by_name("cstg 2").experiment_id])) == 1
