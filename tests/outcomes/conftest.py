import numpy as np
import pandas as pd
import pytest

from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.discovery.steps import discover


class Studies:
    """Simulated tables whose truth is known. The features are a to h."""

    quick = {
        "resamples": 8,
        "threads": 1,
        "model": {"penalty": 0.02, "hidden": [], "steps": 400, "pooled": False},
    }

    @staticmethod
    def features(seed, rows):
        rng = np.random.default_rng(seed)
        return rng, pd.DataFrame(rng.normal(size=(rows, 8)), columns=list("abcdefgh"))

    def survival(self, seed=0, rows=600):
        """a harms and b protects. The arms have other baselines, and c decides who leaves early."""
        rng, table = self.features(seed, rows)
        table["arm"] = rng.choice(["drug", "placebo"], rows)
        cumulative = rng.exponential(size=rows) / np.exp(0.8 * table.a - 0.5 * table.b)
        event = np.where(table.arm == "drug", 2 * cumulative**0.6, cumulative**1.2)
        leaves = rng.exponential(3 * np.exp(0.7 * table.c))
        return table.assign(y=np.ceil(50 * np.minimum(event, leaves)), died=1 * (event <= leaves))

    def counts(self, seed=0, rows=600, dispersion=0.5):
        """a raises the rate and b lowers it. c only lengthens the exposure."""
        rng, table = self.features(seed, rows)
        years = np.exp(0.6 * table.c)
        noise = rng.gamma(1 / dispersion, dispersion, rows) if dispersion else 1
        return table.assign(
            years=years, y=rng.poisson(years * noise * np.exp(0.5 + 0.5 * table.a - 0.3 * table.b))
        )

    def confounded(self, task, seed=0, rows=700):
        """a acts, and is tied to age. b, c and d only follow age, its square and the batch."""
        rng, table = self.features(seed, rows)
        age, batch = rng.normal(size=rows), rng.integers(6, size=rows)
        shift = np.array([-1, 1, 0.5, -0.5, 1, -1])[batch]
        table = table.assign(a=table.a + 0.7 * age, b=0.4 * table.b + age, c=0.4 * table.c + age**2)
        table = table.assign(d=0.4 * table.d + shift, age=60 + 10 * age, batch=batch + 1)
        signal = 0.8 * table.a + 0.5 * age - 0.5 * age**2 + 0.6 * shift
        settings = {"task": task, "adjust": ["age", "batch"]}
        if task == "survival":
            event, leaves = rng.exponential(np.exp(-signal)), rng.exponential(4, rows)
            return table.assign(y=np.minimum(event, leaves), died=event < leaves), settings | {
                "event": "died"
            }
        if task == "count":
            return table.assign(y=rng.poisson(np.exp(signal) * rng.gamma(3, 1 / 3, rows))), settings
        latent = signal + rng.logistic(size=rows)
        cuts = {"binary": [0], "multiclass": [-1.2, 0.4]}.get(task)
        return table.assign(y=np.digitize(latent, cuts) if cuts else latent), settings

    @staticmethod
    def dataset(table, **settings):
        return load_dataset(AuditConfig.parse({"target": "y"} | settings), table)

    @staticmethod
    def discover(table, **settings):
        config = AuditConfig.parse({"target": "y"} | settings)
        return discover(load_dataset(config, table), config)

    @staticmethod
    def named(discoveries):
        return {name for one in discoveries.found for name in one.features}


@pytest.fixture(scope="session")
def studies():
    return Studies()
