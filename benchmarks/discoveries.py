"""False share, power and time of the discoveries, and how their tests and intervals hold.

python benchmarks/discoveries.py --data DATA [--only SCENARIO ...] [--tables 20]
"""

import argparse
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from discovery_scenarios import SCENARIOS

from cstg.config import AuditConfig
from cstg.data import build_dataset, load_dataset
from cstg.discovery.steps import discover
from cstg.workers.threads import serial_libraries

FDR = 0.1


def score(lists, truths):
    """The false share of the claims and the power, from each context's groups and true features."""
    false, credit = [], []
    for groups, true in zip(lists, truths, strict=True):
        false += [not set(group) & set(true) for group in groups]
        credit += [sum(1 / len(group) for group in groups if name in group) for name in true]
    return np.mean(false or [0]), np.mean(credit) if credit else np.nan


def run_ours(case, seed):
    """The false share, power and seconds; the tallies of intervals; and those of differences."""
    # A patient's visits follow each other in the real columns, but the planted noise is independent.
    config = AuditConfig(target="y", seed=seed, fdr=FDR, accept="serial_dependence", **case.settings)
    dataset = build_dataset(case.table, config)
    start = time.process_time()
    result = discover(dataset, config)
    seconds = time.process_time() - start
    labels = dataset.contexts.labels
    truths = [case.slopes(values) for values in dataset.contexts.values]
    lists = [[one.features for one in result.found if label in one.contexts] for label in labels]

    def slopes_of(name):
        return np.array([true.get(name, 0) for true in truths])

    covered = []
    for effect in result.effects:
        slopes = slopes_of(effect.feature)
        slope = slopes[labels.index(effect.context)] if effect.context in labels else slopes[0]
        varies = effect.context not in labels and np.ptp(slopes) > 0
        if effect.claimed and effect.per == "unit" and not (effect.partner or np.isnan(slope) or varies):
            covered.append(
                effect.low <= (slope if effect.measure == "difference" else np.exp(slope)) <= effect.high
            )
    varying = {name for true in truths for name in true if np.ptp(slopes_of(name)) > 0}
    differing = [set(one.features) for one in result.found if one.differs]
    wrong = any(not features & varying for features in differing)
    right = sum(bool(features & varying) for features in differing)
    return *score(lists, truths), seconds, sum(covered), len(covered), wrong, right, len(varying)


def cell(rows):
    false, power, seconds = np.mean(rows, axis=0)[:3]
    return f"{false:.2f} / {power:.2f}, {seconds:.1f} s".replace(" / nan", "")


def compare(arguments):
    print("| Scenario | False share / power, time | Cover | Wrong `differs` | Right |\n" + "|---" * 5 + "|")
    for scenario in SCENARIOS:
        if arguments.only and scenario.__name__ not in arguments.only:
            continue
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.tables)
        cases = {seed: scenario(np.random.default_rng(seed), arguments.data) for seed in seeds}
        ours = [run_ours(case, seed) for seed, case in cases.items()]
        cells = [scenario.__name__.replace("_", " "), cell(ours)]
        covered, intervals, wrong, right, varying = np.sum(ours, axis=0)[3:]
        cells.append(f"{covered / intervals:.2f}" if intervals >= arguments.tables else "")
        cells.append(f"{wrong:.0f}" if "context" in cases[seeds[0]].settings else "")
        cells.append(f"{right / varying:.2f}" if varying else "")
        print(f"| {' | '.join(cells)} |", flush=True)


def agreement(folder):
    """The mean Jaccard index of the discovered features between ten seeds, on real studies."""
    labour = [folder / "omics" / "labour" / name for name in ("Proteomics.csv", "DOS.csv", "ID.csv")]
    studies = {
        "heart": ([folder / "heart" / "heart.csv"], {"target": "disease", "context": ["age", "sex"]}),
        "labour": (labour, {"target": "DOS", "id": "ID", "group": "Id"}),
        "bank": ([folder / "tables" / "bank-additional.csv"], {"target": "y", "context": ["age"]}),
    }
    for name, (files, settings) in studies.items():
        config = AuditConfig(data=list(map(str, files)), **settings)
        dataset = load_dataset(config)
        lists = []
        for seed in range(10):
            found = discover(dataset, config.model_copy(update={"seed": seed})).found
            lists.append({feature for one in found for feature in one.features})
        jaccard = np.mean([len(a & b) / max(len(a | b), 1) for a, b in combinations(lists, 2)])
        print(f"{name}: {np.mean(list(map(len, lists))):.1f} features, Jaccard between seeds {jaccard:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=[one.__name__ for one in SCENARIOS] + ["agreement"])
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    with serial_libraries():
        compare(arguments)
        if not arguments.only or "agreement" in arguments.only:
            agreement(arguments.data)


if __name__ == "__main__":
    main()
