"""A team's set-up, from the files in deployments/, with real servers on loopback."""

import json
import os
import re
import shlex
import shutil
import sys
import threading
import tomllib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from xml.etree import ElementTree

import fsspec
import httpx
import numpy as np
import psutil
import pytest
import tomli_w
import yaml

import cstg

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
PASSWORD = "mandarin-Zq7-mlflow"
COMPOSE = re.sub(r"\$\{MLFLOW_PASSWORD.*\}", PASSWORD, (DEPLOYMENTS / "compose.yaml").read_text())
SERVICES = yaml.safe_load(COMPOSE)["services"]
KUBERNETES = {
    (one["kind"], one["metadata"]["name"]): one
    for one in yaml.safe_load_all((DEPLOYMENTS / "kubernetes.yaml").read_text())
}
# To Jinja, JSON and a chat service, this column's name would be more than text.
ODD = 'dose {{7*7}} \\", "x": "<!channel>'
BATCHES = 9  # of ten fits: 59 resamples, 25 in the folds and the final one


def on_loopback(words, usual_port, port):
    """A container's command, for this host and another port."""
    line = shlex.join(words).replace("0.0.0.0", "127.0.0.1").replace("//cstg-scheduler", "//127.0.0.1")
    return shlex.split(line.replace(str(usual_port), str(port)))


def status(url, **options):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False, **options).status_code


@pytest.fixture(scope="module")
def dask_key(module_shell):
    """The environment of kubernetes.yaml's Dask, which must be that of dask-tls.sh."""
    key = module_shell.folder / "key.pem"
    done = module_shell.run("bash", "-c", 'source "$0" key.pem && env', DEPLOYMENTS / "dask-tls.sh")
    named = KUBERNETES["ConfigMap", "cstg-dask"]["data"]
    environment = {name: value.replace("/srv/dask/key.pem", str(key)) for name, value in named.items()}
    assert dict(re.findall(r"(?m)^(DASK_DISTRIBUTED\w+)=(.*)", done.out)).items() >= environment.items()
    assert key.stat().st_mode & 0o077 == 0
    return environment


@pytest.fixture(scope="module")
def webhook():
    """A server whose `texts` are those that it was sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            assert list(message) == ["text"] and self.headers["Content-Type"] == "application/json"
            server.texts.append(message["text"])
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.texts = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def team(module_shell, api, s3, webhook, kit, dask_key):
    """MLflow, the worker and the deployments of compose.yaml, and the alerts. Their shell is returned."""
    from mlflow import MlflowClient

    shell, port = module_shell, kit.free_port()
    tracking = f"http://127.0.0.1:{port}"
    login = {
        name: SERVICES["worker"]["environment"][name]
        for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
    }
    shell.environment |= s3 | login | dask_key | {"PREFECT_API_URL": api.url}
    mlflow = SERVICES["mlflow"]
    # As in its container, it finds no Docker to clean up after.
    only_python = {"PATH": str(Path(sys.executable).parent)}
    shell.start(
        *on_loopback(shlex.split(mlflow["command"]), 5000, port), **mlflow["environment"] | only_python
    )

    shell.disk = shell.folder / "worker"
    shell.disk.mkdir()
    shell.worker = shell.start(
        *shlex.split(SERVICES["worker"]["command"]),
        MLFLOW_TRACKING_URI=tracking,
        PREFECT_WORKER_QUERY_SECONDS="1",
        TMPDIR=str(shell.disk),
    )
    template = json.loads(KUBERNETES["ConfigMap", "cstg-work-pool"]["data"]["job-template.json"])
    api.post("work_pools/", name="cstg-gpu", type="kubernetes", base_job_template=template)
    hook = f"http://127.0.0.1:{webhook.server_port}/hook"
    alerts = shell.run(sys.executable, DEPLOYMENTS / "alerts.py", WEBHOOK_URL=hook)
    assert alerts.code == 0, alerts.err
    kit.until(lambda: api.web.get("work_pools/cstg-cpu").is_success, every=1)
    deploy = SERVICES["deploy"]["command"].replace("/srv/cstg", shlex.quote(str(DEPLOYMENTS)))
    deployed = shell.run(*shlex.split(deploy), "--name", "gpu")
    assert deployed.code == 0, deployed.out + deployed.err
    [scheduled] = api.find("deployments", deployments={"name": {"any_": ["scheduled"]}})
    api.post(f"deployments/{scheduled['id']}/pause_deployment")  # in case it is 06:00

    kit.until(lambda: status(f"{tracking}/health") == 200, every=1)
    search = f"{tracking}/api/2.0/mlflow/experiments/search?max_results=1"
    assert status(search) == 401
    assert status(search, auth=tuple(login.values()), headers={"Host": f"mlflow:{port}"}) == 200
    with pytest.MonkeyPatch.context() as patch:
        for name, value in login.items():
            patch.setenv(name, value)
        shell.mlflow = MlflowClient(tracking, tracking)
        yield shell
    for automation in api.find("automations"):
        api.web.delete(f"automations/{automation['id']}")


@pytest.fixture
def cluster(shell, kit, dask_key):
    """A client of the Dask scheduler and worker of kubernetes.yaml, whose probes have answered."""
    from distributed import Client, Security

    port, pods, probes = kit.free_port(), [], []
    for pod, kind in (("cstg-scheduler", "readinessProbe"), ("cstg-gpu-worker", "livenessProbe")):
        [container] = KUBERNETES["Deployment", pod]["spec"]["template"]["spec"]["containers"]
        probe, http = container[kind]["httpGet"], kit.free_port()
        words = [word.replace(f":{probe['port']}", f":{http}") for word in container["args"]]
        pods.append(shell.start(*on_loopback(words, 8786, port), **dask_key))
        probes.append(f"http://127.0.0.1:{http}{probe['path']}")
    key = dask_key["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"]
    security = Security(require_encryption=True, tls_ca_file=key, tls_client_cert=key)
    with Client(f"tls://127.0.0.1:{port}", timeout=180, set_as_default=False, security=security) as client:
        client.wait_for_workers(1, timeout=180)
        assert [status(probe) for probe in probes] == [200, 200]
        assert [status(probe.replace("health", "metrics")) for probe in probes] == [404, 404]
        client.pods, client.key = pods, key
        yield client


def test_dask_needs_the_key_and_a_worker_ends_with_its_cuda_context(cluster, command, shell):
    """There is no GPU in this test: two of torch's functions stand in for a context."""
    from distributed import Client, Security

    def fail(is_fatal):
        import torch

        def ones(size, device):
            if is_fatal:
                raise RuntimeError("CUDA error: an illegal memory access was encountered")
            return torch.zeros(size) + 1

        torch.cuda.is_initialized, torch.ones = lambda: True, ones
        raise ValueError("The batch failed.")

    shell.run("bash", DEPLOYMENTS / "dask-tls.sh", "other.pem")
    address = cluster.scheduler.address
    stranger = Security(require_encryption=False, tls_ca_file=cluster.key, tls_client_cert="other.pem")
    for scheme in ("tcp", "tls"):
        with pytest.raises(OSError):
            Client(address.replace("tls", scheme), timeout=1, security=stranger, set_as_default=False)
    refused = command("doctor", "--dask", address)
    assert refused.code == 2 and "dask-tls.sh" in refused.err

    worker = cluster.pods[1]
    assert isinstance(cluster.submit(fail, False).exception(60), ValueError)
    assert cluster.submit(abs, -1).result(60) == 1 and worker.poll() is None
    assert isinstance(cluster.submit(fail, True).exception(60), ValueError)
    worker.wait(60)


def count_batches(cluster, pause_after=None):
    """Have the Dask worker count the batches that it trains from now on, and stop taking any at a number."""
    from distributed import Status, WorkerPlugin

    class Counter(WorkerPlugin):
        def setup(self, worker):
            self.worker, worker.batches, worker.status = worker, 0, Status.running

        def transition(self, key, start, finish, **_):
            if finish == "memory" and key.startswith("cstg-fit"):
                self.worker.batches += 1
                if self.worker.batches == pause_after:
                    self.worker.loop.add_callback(setattr, self.worker, "status", Status.paused)

    cluster.register_plugin(Counter(), name="counter")
    return lambda: sum(cluster.run(lambda dask_worker: dask_worker.batches).values())


def test_the_whole_story(postgres, team, bucket, cluster, webhook, shell, api, kit):
    settings = tomllib.loads((DEPLOYMENTS / "team.toml").read_text())
    settings |= {"data": postgres.url, "out": f"{bucket}/visits"}
    quick = {"resamples": 59, "resamples_per_task": 10, "model": kit.settings["model"]}
    settings |= quick | {"dask": cluster.scheduler.address}
    store, heard = fsspec.filesystem("s3", use_listings_cache=False), len(webhook.texts)

    def deliver(frame):
        frame["recovery"] = frame.pop("y") + 2 * frame["c"]  # so that the verdict can pass without a
        frame = frame.rename(columns={"a": ODD}).rename_axis("visit_id").reset_index()
        frame.to_sql("visits", postgres.engine, index=False, if_exists="replace")
        return frame

    def start():
        """A run on a worker that has kept nothing of the one before."""
        shutil.rmtree(team.disk / "srv", ignore_errors=True)
        for scratch in team.disk.glob("cstg-*"):
            shutil.rmtree(scratch)
        file = team.disk / "srv" / "audit.toml"
        file.parent.mkdir()
        file.write_text(tomli_w.dumps(settings))
        outputs = ["--json", "--junit", "junit.xml", "--markdown", "summary.md"]
        return shell.start(
            "cstg", "trigger", "cstg-watch/scheduled", "--config", file, *outputs, PREFECT_API_URL=api.url
        )

    def ending(process):
        done = shell.finish(process)
        assert done.out, done.err
        suite = ElementTree.parse("junit.xml").getroot()
        return done.code, done.json["state"], suite.get("failures"), suite.get("errors")

    def champion():
        return team.mlflow.get_model_version_by_alias("recovery", "champion")

    # The first passes, and is registered.
    deliver(kit.table(seed=0))
    assert ending(start()) == (0, "Completed", "0", "0")
    assert "Verdict: pass" in Path("summary.md").read_text()
    first = cstg.load(f"{bucket}/visits/0001")
    assert team.mlflow.get_run(champion().run_id).data.tags["cstg.id"] == first.summary["run"]["id"]
    first_run = champion().run_id

    # The second is killed half way, and another run finishes it.
    frame = deliver(kit.table(seed=1))
    count_batches(cluster, pause_after=2)
    doomed = start()
    checkpoints = f"{bucket}/visits/0002/checkpoints/*/batch-*"
    kit.until(lambda: len(store.glob(checkpoints)) >= 2 or doomed.poll() is not None, 300, every=1)
    for process in psutil.Process(team.worker.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert ending(doomed) == (3, "Crashed", "0", "1") and champion().run_id == first_run
    stored, trained = len(store.glob(checkpoints)), count_batches(cluster)
    assert ending(start()) == (0, "Completed", "0", "0")
    assert stored < BATCHES and trained() == BATCHES - stored
    second = cstg.load(f"{bucket}/visits/0002")
    uninterrupted = cstg.audit(frame, target="recovery", context="site", **quick)
    np.testing.assert_array_equal(second.Z, uninterrupted.Z)
    assert second.summary["drift"]["baseline"] == f"runs:/{first_run}"
    assert team.mlflow.get_run(champion().run_id).data.tags["cstg.id"] == second.summary["run"]["id"]
    second_run = champion().run_id

    # The third meets a column that has stuck at zero.
    deliver(kit.table(seed=2).assign(a=0.0))
    assert ending(start()) == (1, "Drifted", "1", "0")
    assert champion().run_id == second_run
    [alarm, *_] = cstg.load(f"{bucket}/visits/0003").summary["drift"]["alarms"]
    assert (alarm["feature"], alarm["kind"]) == (ODD, "stuck")
    kit.until(lambda: len(webhook.texts) >= heard + 2)
    crashed, drifted = webhook.texts[heard:]
    assert "ended as Crashed" in crashed
    assert alarm["message"].replace("<", "&lt;") in drifted and f"{bucket}/visits/0003" in drifted
    assert "{{7*7}}" in drifted and "<" not in drifted

    shown = [
        api.find("flow_runs"),
        api.find("logs"),
        team.worker.out.read_text(),
        team.worker.err.read_text(),
    ]
    written = [str(shown).encode(), (team.folder / "mlflow.db").read_bytes()]
    written += [*store.cat(store.find(bucket)).values(), *kit.files(team.folder / "artifacts").values()]
    secrets = [postgres.password, PASSWORD, os.environ["PREFECT_API_AUTH_STRING"]]
    assert len(written) > 50 and not any(secret.encode() in each for secret in secrets for each in written)


def test_a_worker_gives_the_exit_codes_and_alerts_of_trouble(team, shell, api, webhook, kit, dead_address):
    kit.table().to_csv(team.folder / "table.csv", index=False)
    (team.folder / "audit.toml").write_text(f'data = "table.csv"\nexperiment = "trouble"\n{kit.toml}')
    cases = {1: ["--min-stability", 0.999], 2: ["--target", "sight"], 3: ["--dask", f"tls://{dead_address}"]}
    heard = len(webhook.texts)
    started = {
        code: shell.start(
            *("cstg", "trigger", "cstg-audit/ci", "--config", team.folder / "audit.toml", *flags, "--json"),
            *("--junit", f"{code}.xml", "--markdown", f"{code}.md"),
            PREFECT_API_URL=api.url,
        )
        for code, flags in cases.items()
    }
    done = {code: shell.finish(process) for code, process in started.items()}
    assert [each.code for each in done.values()] == list(cases), [each.err for each in done.values()]
    assert [each.json["state"] for each in done.values()] == ["Unstable", "BadInput", "Failed"]
    assert 'Did you mean "site"?' in done[2].err and "No Dask scheduler" in done[3].err

    suites = [ElementTree.parse(f"{code}.xml").getroot() for code in cases]
    assert [suite.get("failures") + suite.get("errors") for suite in suites] == ["10", "01", "01"]
    assert "site=north" in Path("1.md").read_text() and "did not finish" in Path("3.md").read_text()

    [run] = team.mlflow.search_runs([team.mlflow.get_experiment_by_name("trouble").experiment_id])
    assert run.data.metrics["passed"] == 0
    assert Path(run.data.tags["cstg.folder"]).is_relative_to(team.folder / ".cstg")
    assert not (shell.folder / ".cstg").exists()

    kit.until(lambda: len(webhook.texts) >= heard + 3)
    for words in ("minimum of 0.999", 'Did you mean "site"?', "No Dask scheduler"):
        assert sum(words in text for text in webhook.texts[heard:]) == 1, webhook.texts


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
