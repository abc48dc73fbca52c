"""Runs that come from MLflow: `runs:/ID` and `latest`."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import cstg
from cstg.pipeline import direct


@pytest.fixture
def audit(command, kit, home):
    """Audit a new table against the latest pass."""

    def run(*more, seed=0, south="b"):
        kit.table(seed, south).to_csv("today.csv", index=False)
        flags = kit.flags_with("--resamples", 20, "--baseline", "latest", *more)
        return command("audit", "today.csv", *flags, "--direct", "--json")

    return run


@pytest.fixture
def log(command):
    """Log an audit, and give its name in MLflow."""
    return lambda done: "runs:/" + command("log", done.json["run"]["folder"]).out.split()[4].rstrip(":")


def test_latest_is_the_newest_pass_when_an_audit_began(audit, log, command, kit, monkeypatch):
    first = audit()
    assert first.code == 0 and "This is a first run" in first.err and "drift" not in first.json
    earlier = log(first)
    assert audit().json == first.json  # and is not compared with itself

    with monkeypatch.context() as patch:
        patch.setattr(direct, "assemble", lambda *_: 1 / 0)
        assert audit(seed=1, south="c").code == 3
    meanwhile = audit("--out", "meanwhile", seed=2)
    assert meanwhile.code == 0 and meanwhile.json["drift"]["baseline"] == earlier
    newer = log(meanwhile)

    resumed = audit(seed=1, south="c")
    assert resumed.code == 1 and resumed.json["run"]["resumed"] == 31
    assert resumed.json["drift"]["baseline"] == resumed.json["run"]["settings"]["baseline"] == earlier
    assert audit("--overwrite", seed=1, south="c").json["drift"]["baseline"] == newer

    result, rows = cstg.load(earlier), kit.table(3)
    assert result.summary == first.json
    np.testing.assert_array_equal(
        cstg.load_model(f"{earlier}/model").predict(rows), result.model.predict(rows)
    )
    assert cstg.validate(earlier, rows).verdict == "pass" and cstg.load_panel(earlier).columns
    assert command("compare", earlier, newer, "--json").json["after"]["folder"] == newer
    assert command("report", earlier).code == 0


def test_latest_also_compares_with_the_start_of_its_line_until_a_change_is_accepted(log, command, kit, home):
    def audit(seed, fall, *more):
        frame = kit.table(seed)
        frame.assign(y=frame.y - fall * frame.a * (frame.site == "north")).to_csv("today.csv", index=False)
        flags = kit.flags_with("--resamples", 20, "--baseline", "latest", "--min-change", 0.3, *more)
        return command("audit", "today.csv", *flags, "--direct", "--json")

    start, halfway = log(audit(0, 0)), log(audit(1, 0.4))
    drifted = audit(2, 0.8)
    drift, accepted = drifted.json["drift"], log(drifted)
    assert (drifted.code, drift["baseline"], drift["line_start"]["folder"]) == (1, halfway, start)
    assert [(one["feature"], one["since_start"]) for one in drift["alarms"]] == [("a", True)]
    after = audit(3, 0.8, "--new-normal", drifted.json["run"]["id"][:12])
    assert after.code == 0 and after.json["drift"]["baseline"] == accepted


def test_a_folder_named_latest_is_still_a_folder_and_loads_no_mlflow(kit, reference, here):
    shutil.copytree(reference.folder, "latest")
    script = (
        f"import sys, cstg; result = cstg.audit('table.csv', baseline='latest', **{kit.settings})\n"
        "print(result.summary['drift']['baseline'], {'mlflow', 'prefect'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{here / 'latest'} set()\n"


@pytest.mark.parametrize("baseline", ["latest", "runs:/0123abcd"])
def test_an_mlflow_that_is_down_is_not_a_first_run(here, kit, dead_address, monkeypatch, baseline):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{dead_address}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with pytest.raises(cstg.CstgError, match="does not answer"):
        cstg.audit("table.csv", baseline=baseline, **kit.settings)
