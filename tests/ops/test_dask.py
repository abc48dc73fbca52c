"""`--dask`, on a scheduler and workers that are processes of their own, in another folder."""

import json
import platform
import signal
from collections import Counter

import numpy as np
import pytest

import cstg
from cstg import CstgError, InputError
from cstg.model.engines import choose_engine

distributed = pytest.importorskip("distributed")


class Cluster:
    def __init__(self, shell, kit):
        self.shell, self.kit = shell, kit
        file = shell.folder / "scheduler.json"
        options = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
        shell.start("dask", "scheduler", "--port", 0, "--scheduler-file", file, *options)
        kit.until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)
        self._options = [*options, "--no-nanny", "--nthreads", 1]
        self.processes = {}

    def staff(self, *names):
        for name in names:
            if name not in self.processes or self.processes[name].poll() is not None:
                self.processes[name] = self.shell.start(
                    "dask", "worker", self.address, "--name", name, *self._options
                )
        self.kit.until(lambda: set(names) <= set(self.workers()))

    def workers(self):
        return {w["name"]: address for address, w in self.client.scheduler_info(-1)["workers"].items()}


@pytest.fixture(scope="module")
def cluster(module_shell, kit):
    cluster = Cluster(module_shell, kit)
    cluster.staff("one", "two")
    yield cluster
    cluster.client.close()


def test_two_workers_give_the_same_gates_as_one_process(shell, cluster, kit, api):
    """Each batch trains on a worker, and is a task on the team's Prefect server."""
    settings = kit.settings | {"resamples": 40}
    with distributed.get_task_stream(cluster.client) as stream:
        done = shell.run(
            *(
                "cstg",
                "audit",
                "table.csv",
                *kit.flags_with("--resamples", 40),
                "--dask",
                cluster.address,
                "--json",
            ),
            PREFECT_API_URL=api.url,
        )
    assert done.code == 0 and "Warning" not in done.err and "distributed" not in done.err, done.err
    gates = cstg.load(done.json["run"]["folder"]).selection.gates
    np.testing.assert_array_equal(gates, cstg.audit("table.csv", **settings).selection.gates)

    ran = Counter((task["key"].split("-")[1], task["worker"]) for task in stream.data)
    assert {worker for step, worker in ran if step == "fit"} == set(cluster.workers().values())
    assert sum(count for (step, _), count in ran.items() if step == "tune") == 1
    received = cluster.client.run(
        lambda dask_worker: [list(t["keys"]) for t in dask_worker.transfer_incoming_log]
    )
    assert all(sum("cstg-table" in key for keys in log for key in keys) <= 1 for log in received.values())
    assert {path.name for path in cluster.shell.folder.iterdir()} == {"scheduler.json"}

    flow_run = done.json["run"]["flow_run"]["id"]
    batches = sum(count for (step, _), count in ran.items() if step == "fit")
    kit.until(
        lambda: sum(t["name"].startswith("train-") for t in api.of_flow_run("task_runs", flow_run)) == batches
    )


def test_a_worker_killed_mid_run_changes_nothing(shell, cluster, kit):
    """With cstg's own Prefect server, which the workers are not told of."""
    flags = ["--resamples", 60, "--steps", 3000, "--resamples-per-task", 2, "--out", "run"]
    process = shell.start("cstg", "audit", "table.csv", *kit.flags_with(*flags), "--dask", cluster.address)
    address = cluster.workers()["one"]

    def mid_run():
        assert process.poll() is None, process.err.read_text()
        return any(shell.folder.glob("run/checkpoints/*/batch-*")) and cluster.client.processing()[address]

    kit.until(mid_run)
    cluster.processes["one"].send_signal(signal.SIGKILL)
    done = shell.finish(process)
    assert done.code == 0, done.err
    assert set(cluster.workers()) == {"two"}
    alone = cstg.audit(
        "table.csv", **kit.settings | {"resamples": 60, "model": {"penalty": 0.05, "steps": 3000}}
    )
    np.testing.assert_array_equal(cstg.load("run").selection.gates, alone.selection.gates)


def test_workers_of_two_builds_train_together_with_a_warning(shell, cluster, kit):
    """The new worker compiles for an older processor."""
    if platform.machine() != "x86_64" or "AVX" not in choose_engine("cpu").build:
        pytest.skip("needs a processor with AVX")
    command = "dask", "worker", cluster.address, "--name", "old", *cluster._options
    process = cluster.shell.start(*command, CC="cc -mno-avx")
    kit.until(lambda: "old" in cluster.workers())
    try:
        done = shell.run("cstg", "doctor", "--dask", cluster.address, "--device", "cpu")
        assert done.code == 0 and "fused-cpu (SSE2" in done.out and "differ in build" in done.out
        assert all(address in done.out for address in cluster.workers().values())
        with pytest.warns(UserWarning, match="mixes fits from builds that round differently: AVX.*; SSE2"):
            mixed = cstg.audit(kit.table(), dask=cluster.address, **kit.settings | {"resamples": 40})
    finally:
        process.kill()
        kit.until(lambda: "old" not in cluster.workers())
    alone = cstg.audit(kit.table(), **kit.settings | {"resamples": 40})
    np.testing.assert_allclose(mixed.selection.gates.mean(0), alone.selection.gates.mean(0), atol=0.01)


def test_cuda_goes_only_to_workers_with_the_gpu_resource(cluster, kit, monkeypatch):
    """The lasso ignores the device, so the routing can be seen on a machine without a GPU."""
    monkeypatch.setattr("cstg.workers.cluster._CONNECT_SECONDS", 1)
    settings = {"target": "y", "selector": "lasso", "resamples": 8, "resamples_per_task": 1}
    with pytest.raises(InputError, match="--resources GPU=1"):
        cstg.audit(kit.table(), device="cuda", dask=cluster.address, **settings)

    cluster.shell.start(
        "dask", "worker", cluster.address, "--name", "gpu", "--resources", "GPU=1", *cluster._options
    )
    kit.until(lambda: "gpu" in cluster.workers())
    with distributed.get_task_stream(cluster.client) as stream:
        result = cstg.audit(kit.table(), device="cuda", dask=cluster.address, **settings)
    assert {task["worker"] for task in stream.data} == {cluster.workers()["gpu"]}
    np.testing.assert_array_equal(result.Z, cstg.audit(kit.table(), **settings).Z)


def test_a_scheduler_that_is_not_there(kit, dead_address, monkeypatch, here):
    monkeypatch.setattr("cstg.workers.cluster._CONNECT_SECONDS", 1)
    with pytest.raises(CstgError, match=f"No Dask scheduler answered at tcp://{dead_address}") as caught:
        cstg.audit(kit.table(), dask=f"tcp://{dead_address}", out="run", **kit.settings)
    assert not isinstance(caught.value, InputError) and not (here / "run").exists()
    with pytest.raises(InputError, match="not a Dask address"):
        cstg.audit(kit.table(), dask="nonsense://", **kit.settings)
