"""kill -9, Ctrl-C and a full disk, on real processes."""

import resource
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import cstg

SLOW = ["--resamples", 40, "--steps", 6000, "--resamples-per-task", 2]


@pytest.fixture(scope="module")
def undisturbed(kit, reference):
    settings = kit.settings | {"resamples": 40, "model": {"penalty": 0.05, "steps": 6000}}
    return cstg.audit(reference.config.data, **settings)


def batches():
    """Each stored batch with its identity on the disk, which a rewrite would change."""
    return {path: path.stat().st_ino for path in Path().glob(".cstg/runs/*/checkpoints/*/batch-*")}


def earlier_pass():
    """The flags for two files that an earlier audit left."""
    for name in ("checks.xml", "summary.md"):
        Path(name).write_text("Verdict: pass")
    return ["--junit", "checks.xml", "--markdown", "summary.md"]


def ci_files():
    text = Path("checks.xml").read_text() + Path("summary.md").read_text()
    assert "pass" not in text and 'errors="1"' in text
    return text


def test_after_kill_9_at_several_moments_the_same_command_finishes(shell, kit, undisturbed, logged):
    """The moments: while the stores are made, in the first fits, in later fits, and while logging."""
    command = ["cstg", "audit", "table.csv", *kit.flags_with(*SLOW), "--json"]
    home = shell.folder / ".cstg"

    def kill_when(moment):
        process = shell.start(*command)
        kit.until(lambda: moment() or process.poll() is not None)
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL, process.err.read_text()
        kit.until(lambda: not shell.alive(), 30)

    kill_when((home / "prefect/.prefect.db.lock").exists)
    kill_when(lambda: len(batches()) >= 2)
    early = batches()
    kill_when(lambda: len(batches()) >= len(early) + 4)
    stored = batches()
    assert early.items() < stored.items()

    truncated = min(stored)
    truncated.write_bytes(truncated.read_bytes()[:-40])
    kill_when(lambda: any(home.glob("mlartifacts/*/artifacts/*")))
    done = shell.run(*command)
    assert done.code == 0, done.err
    assert done.json["run"]["resumed"] == 2 * (len(stored) - 1)
    result = cstg.load(done.json["run"]["folder"])
    np.testing.assert_array_equal(result.selection.gates, undisturbed.selection.gates)
    assert not (result.folder / "checkpoints").exists()

    assert [run.info.status for run in logged(home)[1]] == ["FINISHED"]
    with closing(sqlite3.connect(home / "prefect/prefect.db")) as database:
        states = database.execute("select state_type from flow_run order by created").fetchall()
        assert states == [("CRASHED",)] * 3 + [("COMPLETED",)]
        assert not database.execute("select 1 from task_run where state_type = 'RUNNING'").fetchall()


@pytest.mark.parametrize(("number", "flags"), [(signal.SIGINT, []), (signal.SIGTERM, ["--direct"])])
def test_an_interrupt_leaves_no_process_and_keeps_the_batches(shell, kit, number, flags):
    endless = ["--resamples", 10_000, "--steps", 6000, "--resamples-per-task", 2]
    process = shell.start("cstg", "audit", "table.csv", *kit.flags_with(*endless), *flags, *earlier_pass())
    kit.until(lambda: batches() or process.poll() is not None)
    process.send_signal(number)
    done = shell.finish(process)
    assert done.code == 130 and "Interrupted" in done.err and "Traceback" not in done.err, done.err
    assert 0 < len(batches()) < 1000 and "Interrupted" in ci_files()
    kit.until(lambda: not shell.alive(), 10)


def test_sigterm_does_not_wait_for_a_frozen_prefect_server(shell, kit, api):
    flags = [*kit.flags_with(*SLOW), *earlier_pass()]
    process = shell.start("cstg", "audit", "table.csv", *flags, PREFECT_API_URL=api.url)
    kit.until(lambda: batches() or process.poll() is not None)
    with api.frozen():
        process.terminate()
        done = shell.finish(process)
    assert done.code == 130 and done.err.endswith("Interrupted. The same command carries on from here.\n")
    assert "finish" in ci_files()


def test_the_verdict_outlives_the_prefect_server(shell, kit, api, home, logged):
    flags = kit.flags_with(*SLOW, "--min-stability", 0.999)
    process = shell.start("cstg", "audit", "table.csv", *flags, PREFECT_API_URL=api.url)
    kit.until(lambda: batches() or process.poll() is not None)
    with api.frozen():
        done = shell.finish(process)
    assert done.code == 1 and "Verdict: inconclusive" in done.out
    *_, stage, warning = done.err.splitlines()
    assert stage == "Logging to MLflow" and warning.startswith(
        "Warning: The Prefect server at http://127.0.0.1"
    )
    assert [run.info.status for run in logged(home)[1]] == ["FINISHED"]


def test_a_full_disk_is_named_and_damages_nothing(shell, command, kit, reference):
    """The limit on a file's size lets checkpoints through, and stops the results."""
    cstg.audit("table.csv", out="run", **kit.settings | {"seed": 1})
    before = kit.files("run")
    arguments = [
        "audit",
        "table.csv",
        *kit.flags,
        "--direct",
        "--out",
        "run",
        "--overwrite",
        "--resamples-per-task",
        1,
    ]
    limit = (reference.folder / "summary.json").stat().st_size - 1000
    done = shell.run(
        "cstg", *arguments, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    assert done.code == 3 and "The disk is full" in done.err and "Traceback" not in done.err, done.err
    assert before.items() <= kit.files("run").items() and not list(Path("run").rglob("*.partial"))
    assert cstg.load("run").config.seed == 1

    assert command(*arguments, "--json").json["run"]["resumed"] >= 8
    np.testing.assert_array_equal(cstg.load("run").selection.gates, reference.selection.gates)
