"""A silent MLflow, a Prefect server that cannot write, and settings that are too long for Prefect."""

import json
import os
import resource
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from cstg import CstgError
from cstg.cli.children import Child
from cstg.tasks import audit as tasks

MANY = [f"{number:x>200}" for number in range(3000)]  # 595 KiB


@pytest.mark.parametrize("arguments", [["audit", "--config"], ["serve", "--once"]], ids=" ".join)
def test_the_verdict_is_out_before_a_silent_mlflow_is_asked(flow_command, kit, capfd, monkeypatch, arguments):
    Path("audit.toml").write_text(f'data = "table.csv"\nsettle_seconds = 0\n{kit.toml}')
    log_audit, shown = tasks.log_audit, []
    monkeypatch.setattr(tasks, "log_audit", lambda *a: shown.append(capfd.readouterr().out) or log_audit(*a))
    monkeypatch.setattr(tasks.log_to_mlflow, "retries", 0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done = flow_command(
            *arguments,
            "audit.toml",
            MLFLOW_TRACKING_URI=f"http://127.0.0.1:{silent.getsockname()[1]}",
            MLFLOW_HTTP_REQUEST_TIMEOUT="1",
            MLFLOW_HTTP_REQUEST_MAX_RETRIES="0",
        )
    assert "Verdict: pass" in shown[0]
    assert done.code == 0 and "it does not answer" in done.err


def test_a_child_s_error_is_told_although_no_file_can_be_written(here):
    Path("failing.py").write_text("raise OSError(28, 'No space left on device')")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        child = Child("The server", "failing", [], {"PYTHONPATH": str(here)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with child, pytest.raises(CstgError, match="The server stopped: OSError: .* No space left on device"):
        child.hear()


def test_a_local_prefect_server_that_cannot_write_says_why(shell, kit, api):
    Path(".cstg/prefect").mkdir(parents=True)
    with closing(sqlite3.connect(api.folder / "prefect.db")) as database:
        database.execute("vacuum into ?", [str(shell.folder / ".cstg/prefect/prefect.db")])
    limit = 40_000  # bytes in a file: enough for SQLite's index of its log, and not for the log
    done = shell.run(
        "cstg",
        "audit",
        "table.csv",
        *kit.flags,
        prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.code == 3 and "disk I/O error" in done.err, done.err
    assert f"write to {shell.folder / '.cstg/prefect'}" in done.err and "--direct" in done.err


def test_an_audit_takes_settings_past_prefect_s_limit(flow_command, kit, api):
    missing = f"missing={json.dumps(MANY)}"
    done = flow_command("audit", "table.csv", *kit.flags, "--set", missing, "--json")
    assert done.code == 0 and "Warning" not in done.err, done.err
    assert done.json["run"]["settings"]["missing"] == MANY
    [flow_run] = api.of_flow_run("flow_runs", done.json["run"]["flow_run"]["id"])
    assert flow_run["parameters"]["settings"]["target"] == "y"


def test_a_deployment_s_settings_past_that_limit_are_sent_to_the_file(command, dead_address):
    os.environ["PREFECT_API_URL"] = f"http://{dead_address}/api"
    done = command("trigger", "cstg-audit/ci", "--set", f"drop={json.dumps(MANY)}")
    assert done.code == 2 and "512 KiB" in done.err and 'Put "drop" in the settings file' in done.err
