"""False alarms and power of the comparison, on disjoint samples of public tables.

python benchmarks/drift.py DATA_FOLDER [--only null power mix shared] [--seed N]

Audits take 4 resamples and fixed hyperparameters, which leaves the discoveries as they are. Each sample is
audited once, and compared with every other one of its table and size, so the pairs are not independent.
"""

import argparse
from collections import Counter, defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import cstg
from cstg.data.fingerprints import fingerprint, shared_rows
from cstg.data.row_hashes import RowHashes

QUICK = {
    "resamples": 4,
    "threads": 1,
    "accept": ["serial_dependence"],  # The samples are drawn at random, though they keep the file's order.
    "model": {"penalty": 0.03, "hidden": [], "steps": 200, "pooled": False},
}
SAMPLES = {150: 5, 300: 5, 1000: 3, 3000: 2}  # of each table at each size, at most
NAMED = {
    "shuffled": {"lost"},
    "blank": {"missing"},
    "stuck": {"stuck"},
    "units": {"units"},
    "reversed": {"reversed"},
    "halved": {"weaker", "lost"},
    "half shuffled": {"weaker", "lost"},
}
BREAKAGES = {300: list(NAMED)[:6], 1000: ["halved", "half shuffled"], 150: ["shuffled"]}


@cache
def tables(data):
    """Name -> the table, without the columns that give its target away, and its settings."""

    def read(name, *leaks, **options):
        return pd.read_csv(data / name, **options).drop(columns=list(leaks))

    houses = read("housing/beijing_lianjia_small.csv", "Cid", "tradeTime", index_col=0).reset_index(drop=True)
    houses["price"] = houses.pop("totalPrice") * 10_000 / houses.square
    air = (
        pd.read_excel(data / "tables/AirQualityUCI.xlsx").drop(columns=["Date", "Time"]).replace(-200, np.nan)
    )
    mice = read("tables/Data_Cortex_Nuclear.csv", "class")
    mice["MouseID"] = mice.MouseID.str.partition("_")[0]
    penguins = read("tables/penguins-raw.csv", "Individual ID", "Comments", "Date Egg", "Sample Number")
    bikes = read("tables/hour.csv", "casual", "registered", "instant", "dteday")
    return {
        "heart": (read("heart/heart.csv"), {"target": "disease", "context": ["age", "sex"]}),
        "penguins": (penguins.dropna(subset="Sex"), {"target": "Sex", "context": ["Species"]}),
        "students": (read("tables/student-por.csv", sep=";"), {"target": "G3", "context": ["school", "sex"]}),
        "mice": (mice, {"target": "Genotype", "context": ["Treatment"], "group": "MouseID"}),
        "bank": (read("tables/bank-additional.csv", sep=";"), {"target": "y", "context": ["age"]}),
        "air": (air.dropna(subset=["CO(GT)", "RH"]), {"target": "CO(GT)", "context": ["RH"]}),
        "bikes": (bikes, {"target": "cnt", "context": ["hr"]}),
        "houses": (houses, {"target": "price", "context": ["Lng", "Lat"]}),
    }


def audit(frame, settings):
    return cstg.audit(frame, **QUICK, **settings)


def samples(frame, settings, rows, most, seed):
    """Up to `most` disjoint samples of about `rows` rows, in whole groups."""
    units = pd.factorize(frame[settings["group"]])[0] if "group" in settings else np.arange(len(frame))
    turn = np.random.default_rng([seed, rows]).permutation(units.max() + 1)[units]
    part = turn // round(rows * (units.max() + 1) / len(frame))
    return [frame[part == number] for number in range(min(most, len(frame) // rows))]


def strongest(frame, audits):
    """The numeric feature with the most evidence among the discoveries of `audits`."""
    evidence = Counter()
    for result in audits:
        for one in result.summary["discoveries"]:
            if pd.api.types.is_numeric_dtype(frame[one["features"][0]]):
                evidence[one["features"][0]] += one["z"]
    return evidence.most_common(1)[0][0]


def halved(whole, sample, settings, feature, rng):
    """The target, less half of the feature's part in a linear or logistic model of the whole table."""
    target = settings["target"]
    x = pd.get_dummies(whole.drop(columns=[target, settings.get("group")], errors="ignore")).astype(float)
    x = ((x - x.mean()) / x.std()).fillna(0).clip(-5, 5)
    own = x.loc[sample.index]
    if whole[target].nunique() > 2:
        slope = LinearRegression().fit(x, whole[target]).coef_[x.columns.get_loc(feature)]
        return sample[target] - slope / 2 * own[feature]
    model = LogisticRegression(max_iter=1000).fit(x, whole[target])
    odds = model.decision_function(own) - model.coef_[0, x.columns.get_loc(feature)] / 2 * own[feature]
    return model.classes_[(rng.random(len(own)) < expit(odds)).astype(int)]


def broken(whole, sample, settings, feature, kind, seed):
    rng, values = np.random.default_rng([seed, len(sample), sample.index[0]]), sample[feature]
    if kind == "halved":
        return sample.assign(**{settings["target"]: halved(whole, sample, settings, feature, rng)})
    spared = rng.random(len(values)) < 0.05
    changed = {
        "shuffled": rng.permutation(values),
        "half shuffled": np.where(rng.random(len(values)) < 0.5, values, rng.permutation(values)),
        "blank": values.where(spared),
        "stuck": values.where(spared, 0),
        "units": 18 * values + 90,
        "reversed": -values,
    }
    return sample.assign(**{feature: changed[kind]})


def is_named(before, after, feature, kind):
    alarms = cstg.compare(before, after).summary["alarms"]
    return any(alarm["feature"] == feature and alarm["kind"] in NAMED[kind] for alarm in alarms)


def is_cleared(before, after):
    """Whether the answer is "no drift", and not an alarm or "cannot tell"."""
    summary = cstg.compare(before, after).summary
    return summary["conclusive"] and not summary["drifted"]


def show(title, outcomes):
    """`outcomes` has a list of truth values for each (row, column)."""
    cells = pd.Series({key: f"{sum(values)}/{len(values)}" for key, values in outcomes.items()})
    print(f"\n{title}\n{cells.unstack(sort=False).fillna('').to_string()}", flush=True)


@cache
def audited(data, name, rows, seed):
    """Disjoint samples of one table and their audits, if it has enough rows for two."""
    frame, settings = tables(data)[name]
    parts = samples(frame, settings, rows, SAMPLES[rows], seed)
    return [(part, audit(part, settings)) for part in parts if len(parts) > 1]


def main_feature(data, name, seed):
    largest = audited(data, name, 1000, seed) or audited(data, name, 300, seed)
    return strongest(tables(data)[name][0], [result for _, result in largest])


def null(data, seed):
    outcomes = defaultdict(list)
    for rows in SAMPLES:
        for name in tables(data):
            for (_, before), (_, after) in combinations(audited(data, name, rows, seed), 2):
                drifted = cstg.compare(before, after).drifted
                outcomes[name, rows].append(drifted)
                outcomes["all", rows].append(drifted)
                outcomes['all, called "no drift"', rows].append(is_cleared(before, after))
    show("Disjoint samples called drifted (target: at most 5%)", outcomes)


def power(data, seed):
    """The first sample is broken, and compared with each of the others."""
    for rows, kinds in BREAKAGES.items():
        outcomes = defaultdict(list)
        for name in ("students", "bank", "air", "bikes", "houses"):
            frame, settings = tables(data)[name]
            feature, parts = main_feature(data, name, seed), audited(data, name, rows, seed)
            for kind in kinds if parts else ():
                after = audit(broken(frame, parts[0][0], settings, feature, kind, seed), settings)
                named = [is_named(before, after, feature, kind) for _, before in parts[1:]]
                outcomes[kind, f"{name}: {feature}"] += named
                outcomes[kind, "all"] += named
                outcomes[kind, 'called "no drift"'] += [is_cleared(one, after) for _, one in parts[1:]]
        show(f"Caught and named at {rows:,} rows (targets: 95% at 300; halved, 80% at 1,000)", outcomes)


def mix(data, seed):
    """The later rows are drawn with four times the weight where the first context is above its median."""
    outcomes = defaultdict(list)
    for name in ("bank", "air", "bikes", "houses"):
        (frame, settings), feature = tables(data)[name], main_feature(data, name, seed)
        for part, before in audited(data, name, 1000, seed)[:2]:
            others, context = frame.drop(part.index), settings["context"][0]
            weights = 1 + 3 * (others[context] > others[context].median())
            keys = np.random.default_rng(seed).exponential(size=len(others)) / weights
            later = others.loc[keys.nsmallest(1000).index]
            # As with a baseline, the later audit keeps the earlier one's reference contexts.
            points = [one["values"] for one in before.summary["contexts"]]
            aligned = settings | {"reference_contexts": points, "extend_contexts": True}
            for kind in ("unchanged", "shuffled", "halved"):
                table = later if kind == "unchanged" else broken(frame, later, settings, feature, kind, seed)
                after = audit(table, aligned)
                for column in (name, "all"):
                    outcomes[kind, column].append(cstg.compare(before, after).drifted)
                outcomes[kind, 'called "no drift"'].append(is_cleared(before, after))
    show("Called drifted under another mix of contexts, at 1,000 rows", outcomes)


def shared(_, seed):
    """Two tables of one size share some rows, which lie scattered in the second."""
    rng, outcomes = np.random.default_rng(seed), defaultdict(list)
    for rows in (300, 3000):
        for share in (0, 0.1, 0.2, 0.3, 0.4, 0.5):
            for _ in range(10):
                hashes, common = rng.integers(2**64, size=2 * rows, dtype=np.uint64), round(share * rows)
                both = hashes[:rows], rng.permutation(hashes[rows - common :][:rows])
                found = shared_rows(*(fingerprint(RowHashes(one, 64)) for one in both))
                outcomes[rows, f"{share:.0%}"].append(found > 0)
    show("Scattered shared rows were noticed", outcomes)


def main():
    parts = {part.__name__: part for part in (null, power, mix, shared)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.data, options.seed)


if __name__ == "__main__":
    main()
