"""Coverage, false heterogeneity and power of the treatment's estimate, in simulated trials and confounded cohorts.

    python benchmarks/treatment.py [--tables 120] [--only wide]

It calls the audit's treatment step directly, on which the resampled fits have no bearing.
"""

import argparse
import itertools
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from cstg.config import AuditConfig
from cstg.data import Dataset
from cstg.data.build import build_dataset
from cstg.glm.hazards import STRATUM
from cstg.treatment.records import TreatmentEffect
from cstg.treatment.steps import estimate_treatment

SHAPES = {"wide": (200, 1000), "narrow": (400, 12)}
OUTCOMES = {"continuous": 0.5, "binary": -0.8, "survival": -0.5}  # the effects, on the scale of the link
DESIGNS = ("trial", "cohort", "diffuse")
# The first columns' coefficients: one acts mostly on the target, one mostly on the treatment, and two on both.
ON_TARGET, ON_TREATMENT = np.array([0.9, 0.25, 0.6, 0.5, -0.5]), np.array([0.25, 0.9, 0.6, 0.5, 0])


@cache
def template(shape: str, outcome: str) -> tuple[Dataset, AuditConfig]:
    """A dataset whose values each table replaces, since reading 1,000 columns takes longer than the estimate."""
    rng, row = np.random.default_rng(0), np.arange(SHAPES[shape][0])
    table = pd.DataFrame(rng.normal(size=SHAPES[shape])).add_prefix("x")
    table = table.assign(
        arm=rng.choice(["control", "drug"], len(row)), site=np.where(row % 2, "south", "north")
    )
    table = table.assign(y=rng.integers(2, size=len(row)) if outcome == "binary" else rng.random(len(row)))
    settings = {"target": "y", "treatment": "arm", "context": ["site"]}
    if outcome == "survival":
        table, settings = table.assign(died=1), settings | {"event": "died"}
    config = AuditConfig.parse(settings)
    return build_dataset(table, config, trusted=True), config


class Scenario(NamedTuple):
    """In a "diffuse" cohort, one hidden cause of both shows faintly in a third of the columns."""

    shape: str
    design: str
    outcome: str

    def estimate(self, seed: int, change: float = 0.0) -> TreatmentEffect:
        """The effect in one table. It changes by `change` between the sites, and for each unit of x4."""
        (rows, columns), rng = SHAPES[self.shape], np.random.default_rng(seed)
        dataset, config = template(self.shape, self.outcome)
        x, site = rng.normal(size=(rows, columns)), dataset.z[:, 1]
        x[:, 5:10] = 0.6 * x[:, :5] + 0.8 * x[:, 5:10]  # idle, but correlated with the first five
        signal, propensity = x[:, :5] @ ON_TARGET + 0.3 * site, x[:, :5] @ ON_TREATMENT
        if self.design == "diffuse":
            signal, propensity = 0.8 * (hidden := rng.normal(size=rows)) - 0.5 * x[:, 4], hidden
            x[:, -columns // 3 :] += 0.5 * hidden[:, None]
        treated = rng.random(rows) < (0.5 if self.design == "trial" else expit(propensity))
        signal += treated * (OUTCOMES[self.outcome] + change * (site - 0.5 + x[:, 4]))

        if self.outcome == "survival":
            event, leaves = rng.exponential(np.exp(-signal)), rng.exponential(3, rows)
            y = np.column_stack([np.minimum(event, leaves), event <= leaves, dataset.y[:, STRATUM]])
        elif self.outcome == "binary":
            y = 1 * (rng.logistic(size=rows) < signal)
        else:
            y = signal + rng.normal(size=rows)
        w = np.column_stack([~treated, treated]).astype(np.float32)
        treatment = estimate_treatment(replace(dataset, x=x.astype(np.float32), y=y, w=w), config)
        assert treatment is not None
        return treatment.effects[0]

    def measure(self, tables: int) -> dict[str, float]:
        """Shares of `tables` tables with one effect for all, and of a quarter as many in which it differs."""
        truth = OUTCOMES[self.outcome] if self.outcome == "continuous" else np.exp(OUTCOMES[self.outcome])
        even = [self.estimate(seed) for seed in range(tables)]
        size = 2 * abs(OUTCOMES[self.outcome])
        uneven = [self.estimate(seed, size) for seed in range(tables, tables + tables // 4)]
        shares = {
            "covers": [one.low <= truth <= one.high for one in even],
            "plain covers": [one.plain.low <= truth <= one.plain.high for one in even],
            "power": [one.p <= 0.05 for one in even],
            "false heterogeneity": [one.differs for one in even],
            "heterogeneity found": [one.differs for one in uneven],
            "false modifier": [bool(one.modifiers) for one in even],
            "modifier found": ["x4" in [found.feature for found in one.modifiers] for one in uneven],
        }
        return {name: float(np.mean(values)) for name, values in shares.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tables", type=int, default=120)
    parser.add_argument(
        "--only", nargs="*", default=[], help="words that a scenario must have, such as wide binary"
    )
    options = parser.parse_args()
    for scenario in itertools.starmap(Scenario, itertools.product(SHAPES, DESIGNS, OUTCOMES)):
        if set(options.only) <= set(scenario) and scenario[:2] != ("narrow", "diffuse"):
            shares = scenario.measure(options.tables)
            print(
                *scenario, "|", ", ".join(f"{name} {share:.3f}" for name, share in shares.items()), flush=True
            )


if __name__ == "__main__":
    main()
