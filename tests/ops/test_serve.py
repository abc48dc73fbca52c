"""`cstg serve`, with nothing else running."""

import json
import os
import re
import shutil
import signal
from contextlib import ExitStack
from pathlib import Path
from urllib.request import url2pathname

import httpx
import pytest

import cstg
from cstg.config.file import configure
from cstg.pipeline import training
from cstg.pipeline.direct import run_audit
from cstg.pipeline.series import Series


def arrive(frame, path):
    frame.to_csv(f"{path}.part", index=False)
    os.rename(f"{path}.part", path)


def test_a_schedule_audits_new_files_and_skips_unchanged_ones(shell, kit, api, home, logged):
    Path("incoming").mkdir()
    Path("audit.toml").write_text(f'data = "incoming/*.csv"\nsettle_seconds = 0\n{kit.toml}')
    arrive(kit.table(seed=1), "incoming/week1.csv")
    # The first audit is made here, which saves a process. The first look logs and announces it.
    run_audit(Series(shell.folder / "series").next_inputs(configure("audit.toml", {})))
    process = shell.start("cstg", "serve", "audit.toml", "--interval", 3, "--port", 0, "--out", "series")

    def said(pattern):
        assert process.poll() is None, process.err.read_text()
        return re.search(pattern, process.out.read_text())

    kit.until(lambda: said("Skipped: The data is unchanged since audit 0001"))
    arrive(kit.table(seed=2, south="c"), "incoming/week2.csv")
    kit.until(lambda: said("Drifted: "))

    assert sorted(path.name for path in Path("series").glob("0*")) == ["0001", "0002"]
    first, second = cstg.load("series/0001"), cstg.load("series/0002")
    assert (
        second.config.data == [str(shell.folder / "incoming/week2.csv")] and second.contexts == first.contexts
    )
    changes = {(c["feature"], c["change"]) for c in second.summary["drift"]["changes"] if c["significant"]}
    assert changes == {("b", "went"), ("c", "came")}
    assert "<html" in Path("series/history.html").read_text() and Path("series/0002/comparison.html").exists()

    _, runs = logged(home)
    assert [(run.data.tags["verdict"], run.data.tags.get("drifted")) for run in runs] == [
        ("pass", None),
        ("pass", "true"),
    ]

    address = said(r"Prefect +(http\S+)")[1]
    link = re.search('href="(.*)"', Path(url2pathname(said(r"Sign in +file://(\S+)")[1])).read_text())[1]
    with httpx.Client(headers={"accept": "text/html"}, trust_env=False, follow_redirects=True) as web:
        assert web.get(f"{address}/runs").status_code == 401
        assert web.get(link).is_success and "<html" in web.get(f"{address}/runs").text
    token = link.partition("token=")[2]
    own = type(api)(f"{address}/api", token)
    kit.until(lambda: own.events(second.folder) == ["cstg.audit.drift", "cstg.audit.pass"])
    artifacts = own.of_flow_run("artifacts", second.summary["run"]["flow_run"]["id"])
    assert any(each["type"] == "markdown" and "pass, drifted" in each["data"] for each in artifacts)

    kit.until(lambda: own.find("flow_runs", flow_runs={"state": {"type": {"any_": ["PENDING", "RUNNING"]}}}))
    assert token not in shell.arguments()
    process.send_signal(signal.SIGKILL)
    kit.until(lambda: not shell.alive(), 30)
    written = kit.files(shell.folder) | {log: log.read_bytes() for log in (process.out, process.err)}
    [page] = [path for path, content in written.items() if token.encode() in content]
    assert page.parent == home and home.stat().st_mode & 0o077 == 0


def test_one_look_has_the_audits_exit_code_and_catches_up_with_mlflow(
    flow_command, kit, api, home, logged, dead_address
):
    Path("audit.toml").write_text(
        f'data = "table.csv"\nsettle_seconds = 0\nmin_stability = 0.999\n{kit.toml}'
    )
    look = ("serve", "audit.toml", "--once")
    first = flow_command(*look, MLFLOW_TRACKING_URI=f"http://{dead_address}")
    assert first.code == 1 and "Unstable" in first.out, first.err
    [folder] = home.glob("series/audit-*/0001")
    summary = json.loads((folder / "summary.json").read_text())
    verdict = summary["verdict"]
    # The audit becomes the second, after one that can never be logged.
    shutil.copytree(folder, folder.with_name("0002"))
    summary["run"] |= {"id": "0" * 32, "started": "never"}
    (folder / "summary.json").write_text(json.dumps(summary))
    state = folder.with_name("series.json")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"announced": 2}))

    second = flow_command(*look)
    assert second.code == 1 and "Skipped" in second.out and "did not take the run" in second.out + second.err
    _, [run] = logged(home)
    assert run.data.tags["verdict"] == verdict != "pass"
    assert json.loads(state.read_text())["refused"] == [1]
    assert kit.until(lambda: api.events(folder)) == [f"cstg.audit.{verdict}"]


def test_an_audit_that_prefect_missed_is_announced_at_the_next_look(
    flow_command, kit, api, here, home, logged, monkeypatch
):
    Path("audit.toml").write_text(f'data = "new.csv"\nsettle_seconds = 0\nout = "series"\n{kit.toml}')
    look = ("serve", "audit.toml", "--once")
    waiting = flow_command(*look)
    assert waiting.code == 2 and "Waiting for data" in waiting.err

    shutil.copy("table.csv", "new.csv")
    with ExitStack() as outage, monkeypatch.context() as patch:
        tune = training.tune
        patch.setattr(training, "tune", lambda run: outage.enter_context(api.frozen()) or tune(run))
        patch.setattr("cstg.cli.prefect_flow._TEAM_SECONDS", 3)
        missed = flow_command(*look)
    assert missed.code == 0 and "Verdict: pass" in missed.out and "stopped answering" in missed.err
    assert len(logged(home)[1]) == 1 and api.events(here / "series/0001") == []

    again = flow_command(*look)
    assert again.code == 0 and again.out.startswith("Skipped") and "Warning" not in again.err
    assert kit.until(lambda: api.events(here / "series/0001")) == ["cstg.audit.pass"]


def test_a_delivery_that_is_stopped_alerts_once_as_a_failed_audit_does(flow_command, kit, api, here):
    Path("audit.toml").write_text(f'data = "new.csv"\nsettle_seconds = 0\nout = "series"\n{kit.toml}')
    kit.table().drop(columns="y").to_csv("new.csv", index=False)
    for _ in range(2):
        done = flow_command("serve", "audit.toml", "--once")
        assert done.code == 2 and "The audit was stopped" in done.err
    assert kit.until(lambda: api.events(here / "series")) == ["cstg.audit.fail"]
    assert "was not audited" in Path("series/history.html").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cron", "every day"], "five fields"),
        (["--cron", "0 0 31 2 *"], "five fields"),
        (["--cron", "0 6 * * *", "--timezone", "Mars/Olympus"], "not a time zone"),
        (["--interval", "0"], "1 or more"),
        (["--once", "--set", "resamples=1"], "resamples"),
        ([], "--cron"),
    ],
)
def test_a_bad_schedule_is_refused_before_any_server_starts(command, here, kit, flags, message):
    Path("audit.toml").write_text(f'data = "table.csv"\n{kit.toml}')
    done = command("serve", "audit.toml", *flags)
    assert done.code == 2 and message in done.err
    assert not (here / ".cstg").exists()
