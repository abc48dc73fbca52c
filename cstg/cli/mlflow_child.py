"""The process that keeps MLflow's UI running for its parent: `python -m cstg.cli.mlflow_child PORT`."""

import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from cstg.cli.children import LOOPBACK, Parent, as_child


def _serve(parent: Parent, port: int) -> None:
    command = ["server", "--host", LOOPBACK, "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    # The job runner serves language-model features only, and takes gigabytes.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONSAFEPATH": "1"}
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *command], stdin=subprocess.DEVNULL, env=environment
    )
    while server.poll() is None:
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection(LOOPBACK, port, timeout=5)) as connection,
        ):
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                parent.say("ready")
                break
        time.sleep(0.2)
    server.wait()


if __name__ == "__main__":
    with as_child() as parent:
        _serve(parent, int(sys.argv[1]))
