"""Log to MLflow. `cstg.store.tracking` connects to it, and reads audits back."""

import cstg.store.tracking  # noqa: F401 (it sets MLflow's defaults, before anything here imports MLflow)
