"""The README's example and the tutorials run as typed, block after block, and show what they say."""

import os
import re
import subprocess
import sys
from pathlib import Path

import cstg

ROOT = Path(__file__).resolve().parents[1]


def follow(page, folder):
    """What the page's commands print. Of a console block, they are the lines with a prompt."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = ("CSTG_HOME", "PREFECT_", "MLFLOW_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
    shown = ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M):
        if language == "console":
            block = "\n".join(re.findall(r"^\$ (?!source )(.*)", block, re.M))
        if language == "toml":
            (folder / "audit.toml").write_text(block)
        elif not block.startswith("make "):
            command = [sys.executable, "-c", block] if language == "python" else ["bash", "-ec", block]
            done = subprocess.run(
                command, cwd=folder, env=environment | {"PATH": path}, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr
            shown += done.stdout
    return " ".join(shown.split())


def test_the_readme(tmp_path):
    shown, result = follow("README.md", tmp_path), cstg.load(tmp_path / "diabetes")
    assert "What to measure" in shown and result.summary["checks"]["skill"] == "pass"
    assert {"bmi", "s5", "bp"} <= set(result.panel.columns) and 0.4 < result.summary["signature"][
        "score"
    ] < 0.55


def test_a_wide_omics_study(tmp_path):
    shown, summary = follow("docs/tutorial-omics.md", tmp_path), cstg.load(tmp_path / "first").summary
    first = summary["signature"]["features"][0]
    assert (first["name"], first["stands_for"]) == ("tau", ["p_tau"]) and 0.85 < summary["signature"][
        "score"
    ] < 0.95
    assert any("tau" in one["features"] for one in summary["discoveries"])
    assert "The panel holds in this cohort" in shown
    assert "tau" in (tmp_path / "table-2.csv").read_text() and (tmp_path / "figure-1.pdf").exists()


def test_a_worked_trial(tmp_path):
    follow("docs/tutorial-trial.md", tmp_path)
    page = (ROOT / "docs" / "tutorial-trial.md").read_text("utf-8")
    table = cstg.load(tmp_path / "run").treatment_table().reset_index()
    for row in (table.columns, *table.to_numpy()):
        assert " ".join(f"| {' | '.join(row)} |".split()) in page


def test_a_scheduled_audit_with_ci(tmp_path):
    shown = follow("docs/tutorial-schedule.md", tmp_path)
    february, march = (cstg.load(tmp_path / "series" / name).summary["drift"] for name in ("0002", "0003"))
    assert not february["drifted"] and ("bmi", "stuck") in [
        (one["feature"], one["kind"]) for one in march["alarms"]
    ]
    assert "would fail with exit code 1" in shown and "bmi" in (tmp_path / "summary.md").read_text()
