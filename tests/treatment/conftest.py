import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.treatment.steps import estimate_treatment


class Trials:
    """Simulated tables with the features a to d, of which a confounds if the table is a cohort."""

    @staticmethod
    def table(outcome="regression", seed=0, rows=600, effect=-0.6, cohort=False):
        """`effect` is one number, or a function of the table."""
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd"))
        drug = rng.logistic(size=rows) < cohort * table.a
        table = table.assign(arm=np.where(drug, "drug", "placebo"), site=rng.choice(["north", "south"], rows))
        signal = 0.8 * table.a + drug * (effect(table) if callable(effect) else effect)
        if outcome == "survival":
            event, leaves = rng.exponential(100 * np.exp(-signal)), rng.exponential(300, rows)
            return table.assign(y=np.ceil(np.minimum(event, leaves)), died=1 * (event < leaves))
        if outcome == "count":
            return table.assign(y=rng.poisson(np.exp(1 + signal)))
        cuts = {"binary": [0], "ordinal": [-2, -0.5, 1], "multiclass": [-1, 0.5]}.get(outcome)
        latent = signal + rng.logistic(size=rows)
        return table.assign(y=np.digitize(latent, cuts) if cuts else latent)

    @staticmethod
    def estimate(table, **settings):
        settings = (
            {"target": "y", "treatment": "arm"} | ({"event": "died"} if "died" in table else {}) | settings
        )
        config = AuditConfig.parse(settings)
        return estimate_treatment(load_dataset(config, table), config)


@pytest.fixture(scope="session")
def trials():
    return Trials()
