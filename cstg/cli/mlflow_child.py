"""The process that serves MLflow's UI for its parent: `python -m cstg.cli.mlflow_child PORT`."""

import os
import sys

from cstg.cli.children import Parent, as_child, serve_app
from cstg.store.home import home


def _serve(parent: Parent, port: int) -> None:
    listener = parent.listen(port)
    # The job runner serves language-model features only.
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    from mlflow.server import constants
    from mlflow.server.assistant.api import assistant_router
    from mlflow.server.fastapi_app import app
    from starlette.routing import Mount, Router

    from cstg.store.tracking.server import tracking_uri

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = tracking_uri(home())
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = (home() / "mlartifacts").as_uri()
    # The Assistant would look for language models on this machine's ports, and show them the runs.
    app.router.routes.insert(0, Mount(assistant_router.prefix, Router()))
    # MLflow's start-up work is for the Assistant and the jobs, and includes calls to Docker.
    serve_app(parent, app, listener, lifespan="off")


if __name__ == "__main__":
    with as_child() as parent:
        _serve(parent, int(sys.argv[1]))
