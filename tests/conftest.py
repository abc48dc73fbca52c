import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    DO_NOT_TRACK="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    MLFLOW_DISABLE_AGENT_HINT="1",
    OMP_NUM_THREADS="1",  # beside another test process, torch's threads spend their time waiting for each other
    PREFECT_API_AUTH_STRING="the-token-of-the-tests",
    AWS_EC2_METADATA_DISABLED="true",
)
for name in ("PREFECT_API_URL", "PREFECT_API_KEY", "MLFLOW_TRACKING_URI", "CSTG_HOME"):
    os.environ.pop(name, None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that no worker is left to finish it alone."""
    items.sort(key=lambda item: item.path.name != "test_team.py")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data beside the checkout; the test skips without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no real data beside the checkout")
    return folder
