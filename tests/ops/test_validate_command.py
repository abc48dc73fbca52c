"""`cstg validate`, directly and as a flow."""

import json
from pathlib import Path

import cstg


def test_the_exit_code_says_whether_the_panel_held(command, kit, reference):
    before = kit.files(reference.folder)
    kit.table(1).rename(columns={"y": "result"}).to_csv("second.csv", index=False)
    done = command(
        "validate", reference.folder, "second.csv", "--target", "result", "--direct", "--out", "pages"
    )
    assert done.code == 0 and "Verdict: pass" in done.out and "site=south" in done.out
    assert json.loads(Path("pages/validation.json").read_text())["verdict"] == "pass"

    kit.table(1).assign(y=kit.table(2).y).to_csv("shuffled.csv", index=False)
    done = command("validate", reference.folder, "shuffled.csv", "--direct", "--json")
    assert (done.code, done.json["verdict"]) == (1, "fail")
    done = command("validate", reference.folder, "table.csv", "--direct", "--json")
    assert (done.code, done.json["verdict"]) == (1, "inconclusive")
    done = command("validate", reference.folder, "second.csv", "--direct")
    assert done.code == 2 and "--target" in done.err
    assert kit.files(reference.folder) == before


def test_the_flow_gives_the_same_answer_and_logs_it_under_the_audit(
    flow_command, kit, api, home, reference, logged
):
    assert flow_command("log", reference.folder).code == 0
    kit.table(1, south="c").to_csv("second.csv", index=False)
    done = flow_command("validate", reference.folder, "second.csv", "--json")
    assert done.json == cstg.validate(reference, "second.csv").summary
    assert done.code == (done.json["verdict"] != "pass")

    client, [audit, run] = logged(home)
    assert run.data.tags["mlflow.parentRunId"] == audit.info.run_id
    assert run.data.tags["verdict"] == done.json["verdict"] and run.info.run_name.endswith(
        done.json["verdict"]
    )
    assert run.data.metrics["validation_score"] == done.json["score"]
    assert run.data.metrics["features_not_replicated"] == 1
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {
        "validation.html",
        "validation.json",
    }

    [flow_run] = api.find("flow_runs", flows={"name": {"any_": ["cstg-validate"]}})
    steps = {"load-panel", "load-cohort", "evaluate", "store", "log-to-mlflow", "announce"}
    kit.until(lambda: {task["name"] for task in api.of_flow_run("task_runs", flow_run["id"])} == steps, 30)

    from_mlflow = flow_command("validate", f"runs:/{audit.info.run_id}", "second.csv", "--json").json
    assert from_mlflow["score"] == done.json["score"]
    assert from_mlflow["audit"]["folder"] == f"runs:/{audit.info.run_id}"
