"""The files in deployments/, as shipped."""

import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cstg.config.file import configure

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"


@pytest.fixture(scope="module")
def team(module_shell, api, kit):
    """A real worker for the pool cstg-cpu, and the folder that only it needs to see."""
    from prefect.workers.process import ProcessWorker

    shell, data = module_shell, module_shell.folder
    shell.environment |= {"PREFECT_API_URL": api.url, "PREFECT_WORKER_QUERY_SECONDS": "1"}
    # `prefect work-pool create` does the same, but has the server fetch a list from the internet.
    for pool in ("cstg-cpu", "cstg-gpu"):
        template = ProcessWorker.get_default_base_job_template()
        api.post("work_pools/", name=pool, type="process", base_job_template=template)
    done = shell.run(
        "prefect", "--no-prompt", "deploy", "--prefect-file", DEPLOYMENTS / "prefect.yaml", "--all"
    )
    assert done.code == 0, done.out + done.err
    shell.start("prefect", "worker", "start", "--pool", "cstg-cpu")
    kit.table().to_csv(data / "table.csv", index=False)
    (data / "audit.toml").write_text(f'data = "table.csv"\n{kit.toml}')
    return data


def test_a_worker_gives_the_four_exit_codes(team, shell, api, logged, dead_address):
    cases = {
        0: ["--min-stability", 0.1],
        1: ["--min-stability", 0.999],
        2: ["--target", "sight"],
        3: ["--dask", f"tcp://{dead_address}"],
    }
    started = {
        code: shell.start(
            *("cstg", "trigger", "cstg-audit/ci", "--config", team / "audit.toml", *flags, "--json"),
            *("--junit", f"{code}.xml", "--markdown", f"{code}.md"),
            PREFECT_API_URL=api.url,
        )
        for code, flags in cases.items()
    }
    done = {code: shell.finish(process) for code, process in started.items()}
    assert [each.code for each in done.values()] == list(cases), [each.err for each in done.values()]
    assert [each.json["state"] for each in done.values()] == ["Completed", "Unstable", "BadInput", "Failed"]
    assert 'Did you mean "site"?' in done[2].err and "No Dask scheduler" in done[3].err

    suites = [ElementTree.parse(f"{code}.xml").getroot() for code in cases]
    assert [suite.get("failures") + suite.get("errors") for suite in suites] == ["00", "10", "01", "01"]
    assert "Verdict: pass" in Path("0.md").read_text() and "site=north" in Path("1.md").read_text()
    assert "did not finish" in Path("3.md").read_text()

    _, runs = logged(team / ".cstg")
    assert sorted(run.data.metrics["passed"] for run in runs) == [0, 1]
    assert not (shell.folder / ".cstg").exists()


def test_the_shipped_deployments(team, api):
    found = {each["name"]: each for each in api.find("deployments") if each["work_pool_name"]}
    assert set(found) == {"scheduled", "ci", "gpu"}
    assert found["scheduled"]["schedules"][0]["schedule"]["cron"] == "0 6 * * *"
    assert found["gpu"]["parameters"] == {"settings": {"device": "cuda"}}


def test_trigger_without_a_worker_a_deployment_or_a_server(team, shell, command, api):
    waiting = shell.start(
        "cstg", "trigger", "cstg-audit/gpu", "--seed", 77, "--timeout", 1, PREFECT_API_URL=api.url
    )
    unknown = shell.run("cstg", "trigger", "cstg-audit/nightly", PREFECT_API_URL=api.url)
    assert unknown.code == 2 and "no deployment" in unknown.err
    done = shell.finish(waiting)
    assert done.code == 3 and "Is a worker running" in done.err
    [run] = api.find("flow_runs", deployments={"name": {"any_": ["gpu"]}})
    assert run["state_type"] == "CANCELLED" and run["parameters"] == {
        "settings": {"device": "cuda", "seed": "77"}
    }

    assert "PREFECT_API_URL" in command("trigger", "cstg-audit/ci").err
    os.environ["PREFECT_API_URL"] = api.url
    refused = command("trigger", "cstg-audit/ci", "sftp://me:hunter2@localhost/table.csv")
    assert refused.code == 2 and "hunter2" not in refused.err


def test_the_example_settings_are_valid():
    assert configure(DEPLOYMENTS / "audit.toml", {}).data == [str(DEPLOYMENTS / "incoming/*.csv")]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_github_workflow_passes_actionlint():
    done = subprocess.run(["actionlint", DEPLOYMENTS / "github-actions.yml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_gpu_recipe_gives_each_worker_one_gpu(shell):
    """`dask` is a script here that says how it was called."""
    fake = shell.folder / "dask"
    fake.write_text('#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES $*"\n')
    fake.chmod(0o755)
    path = f"{shell.folder}{os.pathsep}{os.environ['PATH']}"
    done = shell.run("bash", DEPLOYMENTS / "gpu-workers.sh", "tcp://scheduler:8786", 0, 2, PATH=path)
    calls = sorted(done.out.splitlines())
    assert done.code == 0 and [call.split()[:3] for call in calls] == [
        [gpu, "worker", "tcp://scheduler:8786"] for gpu in "02"
    ]
    assert all("--resources GPU=1" in call for call in calls)
