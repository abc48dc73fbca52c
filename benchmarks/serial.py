"""How often autocorrelated series give a false discovery with `time`, and how often a real effect is found."""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.discovery.steps import discover

ROWS, FEATURES = 365, 20


def series(rng: np.random.Generator, memory: float, columns: int) -> np.ndarray:
    return lfilter([1], [1, -memory], rng.normal(size=(ROWS, columns)), axis=0)


TARGETS = {
    "random walks": (1.0, lambda rng, slow: slow),
    "walks, with noise on the target": (1.0, lambda rng, slow: slow + 2 * rng.normal(size=ROWS)),
    "AR(1) of 0.9": (0.9, lambda rng, slow: slow),
    "AR(1) of 0.9, two classes": (0.9, lambda rng, slow: slow > np.median(slow)),
    "AR(1) of 0.9, counts": (0.9, lambda rng, slow: rng.poisson(5 * np.exp(0.3 * slow))),
}


def discovered(seed: int, name: str, effect: float) -> set[str]:
    rng, (memory, target) = np.random.default_rng(seed), TARGETS[name]
    table = pd.DataFrame(series(rng, memory, FEATURES)).add_prefix("x")
    y = target(rng, series(rng, memory, 1)[:, 0] + effect * table["x0"].to_numpy())
    config = AuditConfig.parse({"target": "y", "time": "day", "task": "count" if "counts" in name else None})
    dataset = load_dataset(config, table.assign(y=y, day=np.arange(ROWS)))
    return {feature for discovery in discover(dataset, config).found for feature in discovery.features}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    tables = parser.parse_args().tables
    print("| Series | Unrelated, with a discovery | An effect of 0.5, found |\n|---|---|---|")
    for name in TARGETS:
        false = sum(bool(discovered(seed, name, 0)) for seed in range(tables))
        true = sum("x0" in discovered(tables + seed, name, 0.5) for seed in range(tables // 2))
        print(f"| {name} | {false} of {tables} | {true} of {tables // 2} |", flush=True)


if __name__ == "__main__":
    main()
