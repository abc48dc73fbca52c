"""The Dockerfile and the files in deployments/, as far as they can be checked without servers."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml

from cstg.config.file import configure

ROOT = Path(__file__).parents[2]
DEPLOYMENTS = ROOT / "deployments"


def test_the_example_settings_are_valid():
    assert configure(DEPLOYMENTS / "audit.toml", {}).data == [str(DEPLOYMENTS / "incoming/*.csv")]


@pytest.mark.parametrize(
    "command",
    [
        "actionlint github-actions.yml",
        "docker-compose --file compose.yaml config --quiet",
        "kubernetes-validate --strict kubernetes.yaml",
    ],
)
def test_a_file_passes_its_validator(command):
    program, *arguments = command.split()
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    environment = os.environ | dict.fromkeys(["S3_SECRET", "PREFECT_PASSWORD", "MLFLOW_PASSWORD"], "test")
    done = subprocess.run([program, *arguments], cwd=DEPLOYMENTS, env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_images_follow_the_package():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    _, base, *images = re.split(r"(?m)^FROM ", (ROOT / "Dockerfile").read_text())
    assert "gcc" in base and [image.split()[2] for image in images] == ["gpu", "cpu"]
    for image in images:
        assert set(re.search(r"cstg\[(.*?)\]", image)[1].split(",")) <= set(extras)
        assert image.split()[-2:] == ["USER", "1000"]
    [prefect] = re.findall(r"(?m)^prefect==(.*)", (ROOT / "constraints.txt").read_text())
    assert f"prefecthq/prefect:{prefect}-" in (DEPLOYMENTS / "kubernetes.yaml").read_text()


def test_the_compose_services_find_each_other_and_are_published_to_this_host_alone():
    services = yaml.safe_load((DEPLOYMENTS / "compose.yaml").read_text())["services"]
    worker = services["worker"]["environment"]
    for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI", "AWS_ENDPOINT_URL"):
        address = urlsplit(worker[name])
        assert re.search(rf"(port |LISTEN:){address.port}\b", services[address.hostname]["command"])
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_no_compose_service_starts_without_a_password_and_the_store_has_no_port_of_its_own():
    services = yaml.safe_load((DEPLOYMENTS / "compose.yaml").read_text())["services"]
    worker = services["worker"]["environment"]
    for service, asked, given in (
        ("prefect", "PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING"),
        ("mlflow", "MLFLOW_AUTH_ADMIN_PASSWORD", "MLFLOW_TRACKING_PASSWORD"),
        ("store", "AWS_SECRET_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY"),
    ):
        assert services[service]["environment"][asked] == worker[given]
        assert re.search(r"\$\{\w+:\?", worker[given])
    assert services["store"]["network_mode"] == "none"
    assert re.search(r"localSocket=(\S+)", services["store"]["command"])[1] in services["s3"]["command"]


def test_the_gpu_recipe_gives_each_worker_one_gpu(shell):
    """`dask` is a script here that says how it was called."""
    fake = shell.folder / "dask"
    fake.write_text('#!/bin/sh\necho "$CUDA_VISIBLE_DEVICES $*"\n')
    fake.chmod(0o755)
    path = f"{shell.folder}{os.pathsep}{os.environ['PATH']}"
    done = shell.run("bash", DEPLOYMENTS / "gpu-workers.sh", "tls://scheduler:8786", 0, 2, PATH=path)
    calls = sorted(done.out.splitlines())
    assert done.code == 0 and [call.split()[:3] for call in calls] == [
        [gpu, "worker", "tls://scheduler:8786"] for gpu in "02"
    ]
    assert all("--resources GPU=1" in call for call in calls)
