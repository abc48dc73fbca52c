"""MLflow as a store of audits. Its settings come first here, because some are read when it is imported."""

import os

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # Otherwise a logged model takes along the uv project of whatever folder the audit ran in.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # With MLflow's own defaults, each call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}
for _name, _value in _DEFAULTS.items():
    os.environ.setdefault(_name, _value)
