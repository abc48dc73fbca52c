"""How often a sound table is stopped before training, and how often a faulty one is caught. Nothing is trained.

python benchmarks/stops.py [--shared FOLDER] [--seeds 20] [--first-seed 0] [--only real studies planted sound faulty]

FOLDER holds the public tables in data/, and studies.py and planted.py. Without it only simulations are run.
"""

import argparse
import importlib.util
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from stop_scenarios import FAULTY, SOUND

from cstg.config import TableSettings
from cstg.data import load_dataset
from cstg.data.stops import is_stop

READINGS = ("repeated_subjects", "duplicate_rows", "serial_dependence", "possible_missing_code")
FILES = [
    ("heart/heart.csv", ["disease", "chol", "thalach"], {"context": ["age", "sex"]}),
    ("heart/processed.cleveland.data", ["14"], {"positive": ">0"}),
    ("housing/beijing_lianjia_small.csv", ["totalPrice", "elevator"], {"context": ["Lng", "Lat"]}),
    ("omics/alon_colon.csv", ["tissue"], {}),
    ("omics/labour", ["DOS"], {"id": "ID"}),
    ("tables/student-por.csv", ["G3", "absences", "higher"], {}),
    ("tables/bank-additional.csv", ["y", "duration"], {"context": "age"}),
    ("tables/hour.csv", ["cnt"], {"context": ["hr", "workingday"], "drop": ["casual", "registered"]}),
    ("tables/Data_Cortex_Nuclear.csv", ["Genotype", "class", "SOD1_N"], {}),
    ("tables/penguins-raw.csv", ["Sex", "Species", "Body Mass (g)"], {}),
    ("tables/AirQualityUCI.xlsx", ["CO(GT)", "NOx(GT)"], {"context": "RH", "missing": -200}),
]


def outcome(table, settings):
    """The codes of a table's stops, of the readings that were taken for it, and of its suspected leaks."""
    findings = load_dataset(TableSettings.parse({"target": "y"} | settings), table, stop=False).findings
    stops = {one.code for one in findings if is_stop(one)}
    readings = {one.code for one in findings if one.code in READINGS and one.severity == "info"}
    return (
        stops,
        readings,
        {one.code for one in findings if one.code == "target_leak" and one.severity != "info"},
    )


def report(name, cases):
    outcomes = [outcome(*case) for case in cases]
    tallies = [Counter(code for one in outcomes for code in one[part]) for part in range(3)]
    shown = [", ".join(f"`{code}` {tables}" for code, tables in tally.items()) for tally in tallies]
    stopped = sum(bool(one[0]) for one in outcomes)
    print(f"| {name} | {stopped} of {len(outcomes)} | {' | '.join(shown)} |", flush=True)
    return np.array([stopped, len(outcomes)])


def script(shared, name):
    """One of the shared scripts, which is not the benchmark of the same name."""
    spec = importlib.util.spec_from_file_location(f"shared_{name}", shared / f"{name}.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def real(shared, seeds):
    data = shared / "data"
    for file, targets, settings in FILES:
        yield file, [(None, {"data": data / file, "target": target} | settings) for target in targets]
    digits, neural = np.load(data / "mnist/mnist_4_9.npz"), np.load(data / "neural/steinmetz.npz")
    pixels = pd.DataFrame(digits["x_train"].reshape(-1, 784)).add_prefix("p")
    yield "mnist", [(pixels.assign(y=digits["y_train"]), {})]
    spikes, y = neural["spikes"], neural["feedback_type"]
    trial, moment = np.indices(spikes.shape[:2]).reshape(2, -1)
    bins = (
        pd.DataFrame(spikes.reshape(len(trial), -1))
        .add_prefix("n")
        .assign(trial=trial, bin=moment, y=y[trial])
    )
    trials = pd.DataFrame(spikes.sum(1)).add_prefix("n").assign(y=y)
    yield "neural", [(bins, {"context": "bin", "group": "trial"}), (trials, {})]


def studies(shared, seeds):
    module = script(shared, "studies")
    for name, load in module.STUDIES.items():
        study = load()
        halves = [half for seed in seeds[:3] for half, _ in module.halves(study, seed)]
        tables = [study.table, study.table.sort_values("y"), *halves]
        yield name, [(table, study.settings) for table in tables]


def planted(shared, seeds):
    module = script(shared, "planted")
    for scenario in module.POWER + module.TRAPS + module.OUTCOMES + module.DENSE:
        cases = (module.study(scenario, seed) for seed in seeds)
        yield scenario.__name__, ((case.table, case.settings) for case in cases)


def sound(shared, seeds):
    for scenario in SOUND:
        yield scenario.__name__.replace("_", " "), (scenario(np.random.default_rng(seed)) for seed in seeds)


def faulty(seeds):
    print("\n| Fault | Table | Read rightly | Stopped | Missed |\n|---|---|---|---|---|")
    for code, scenarios in FAULTY.items():
        for scenario in scenarios:
            outcomes = [outcome(*scenario(np.random.default_rng(seed))) for seed in seeds]
            stopped = sum(code in stops for stops, _, _ in outcomes)
            read = sum(code in readings - stops for stops, readings, _ in outcomes)
            name = scenario.__name__.replace("_", " ")
            print(f"| `{code}` | {name} | {read} | {stopped} | {len(seeds) - read - stopped} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shared", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=["real", "studies", "planted", "sound", "faulty"])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for source in (real, studies, planted, sound) if options.shared else (sound,):
        if source.__name__ in options.only:
            print(
                f"\n| {source.__name__} | Stopped | Stops | Readings taken | Leaks |\n|---|---|---|---|---|"
            )
            stopped, tables = sum(report(name, cases) for name, cases in source(options.shared, seeds))
            print(f"| All | {stopped} of {tables} | | | |")
    if "faulty" in options.only:
        faulty(seeds)


if __name__ == "__main__":
    main()
