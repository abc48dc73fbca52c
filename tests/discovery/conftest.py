import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.discovery.steps import discover


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def normal(rng):
    """Makes tables of normal columns x0, x1, ..., any two with the same correlation."""

    def make(rows, width, correlation=0.0):
        own, common = rng.normal(size=(rows, width)), rng.normal(size=(rows, 1))
        return pd.DataFrame(np.sqrt(1 - correlation) * own + np.sqrt(correlation) * common).add_prefix("x")

    return make


@pytest.fixture
def find():
    """Gives the discoveries of a table whose target is y."""

    def run(table, frequency=None, **settings):
        config = AuditConfig(target="y", **settings)
        return discover(build_dataset(table, config), config, frequency)

    return run
