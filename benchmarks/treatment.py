"""Coverage, false heterogeneity and power of the treatment's estimate, in simulated trials and confounded cohorts.

    python benchmarks/treatment.py [--tables 160] [--only wide]

It calls the audit's treatment step directly, on which the resampled fits have no bearing.
"""

import argparse
import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from cstg.config import AuditConfig
from cstg.data.build import build_dataset
from cstg.treatment.records import TreatmentEffect
from cstg.treatment.steps import estimate_treatment

SHAPES = {"narrow": (400, 12), "wide": (200, 1000)}
OUTCOMES = {"continuous": 0.5, "binary": -0.8, "survival": -0.5}  # the effects, on the scale of the link
DESIGNS = ("trial", "cohort", "diffuse")
# The first columns' coefficients: one acts mostly on the target, one mostly on the treatment, and two on both.
ON_TARGET, ON_TREATMENT = np.array([0.9, 0.25, 0.6, 0.5, -0.5]), np.array([0.25, 0.9, 0.6, 0.5, 0])


class Scenario(NamedTuple):
    """In a "diffuse" cohort, one hidden cause of both shows faintly in a third of the columns."""

    shape: str
    design: str
    outcome: str

    def estimate(self, seed: int, change: float = 0.0) -> TreatmentEffect:
        """The effect in one table. It changes by `change` between the sites, and for each unit of x4."""
        (rows, columns), rng = SHAPES[self.shape], np.random.default_rng(seed)
        x, site = rng.normal(size=(rows, columns)), rng.integers(2, size=rows)
        x[:, 5:10] = 0.6 * x[:, :5] + 0.8 * x[:, 5:10]  # idle, but correlated with the first five
        signal, propensity = x[:, :5] @ ON_TARGET + 0.3 * site, x[:, :5] @ ON_TREATMENT
        if self.design == "diffuse":
            signal, propensity = 0.8 * (hidden := rng.normal(size=rows)) - 0.5 * x[:, 4], hidden
            x[:, -columns // 3 :] += 0.5 * hidden[:, None]
        treated = rng.random(rows) < (0.5 if self.design == "trial" else expit(propensity))
        signal += treated * (OUTCOMES[self.outcome] + change * (site - 0.5 + x[:, 4]))

        table = pd.DataFrame(x).add_prefix("x")
        table = table.assign(
            arm=np.where(treated, "drug", "placebo"), site=np.array(["north", "south"])[site]
        )
        settings = {"target": "y", "treatment": "arm", "context": ["site"], "seed": seed}
        if self.outcome == "survival":
            event, leaves = rng.exponential(np.exp(-signal)), rng.exponential(3, rows)
            table = table.assign(y=np.minimum(event, leaves), died=1 * (event <= leaves))
            settings["event"] = "died"
        elif self.outcome == "binary":
            table = table.assign(y=1 * (rng.logistic(size=rows) < signal))
        else:
            table = table.assign(y=signal + rng.normal(size=rows))
        config = AuditConfig.parse(settings)
        treatment = estimate_treatment(build_dataset(table, config, trusted=True), config)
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
    parser.add_argument("--tables", type=int, default=160)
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
