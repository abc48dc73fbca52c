"""Audits with default settings on tables whose truth is known: what they find, and how often they cry wolf.

python benchmarks/planted.py [--only recovery noise contexts] [--first-seed N]
"""

import argparse

import numpy as np

import cstg
from cstg.data import simulate

BORDERLINE = [0.25, 0.2, 0.15, 0.12, 0.1]


def audit(table, seed, resamples=100):
    return cstg.audit(table, target="y", context=["z"], seed=seed, resamples=resamples)


def recovery(seeds):
    first, second = ["x1", "x2"], ["x3", "x4"]
    cases = {
        "XOR2 with noise of sd 0.5": (
            lambda seed: simulate.xor2(seed, noise=0.5),
            [first, first, second, second],
        ),
        "y = x1 + 3z + noise": (lambda seed: simulate.linear(seed, [[1]] * 3, shift=3), [["x1"]] * 3),
        "200 rows x 1,000 features": (
            lambda seed: simulate.linear(seed, [[1, 1, 0, 0], [0, 0, 1, 1]], rows=200, features=1000),
            [first, second],
        ),
    }
    for name, (make, truth) in cases.items():
        figures = []
        for seed in seeds[:5]:
            summary = audit(make(seed), seed).summary
            pairs = [(set(c["selected"]), set(t)) for c, t in zip(summary["contexts"], truth, strict=True)]
            found, false = sum(len(s & t) for s, t in pairs), sum(len(s - t) for s, t in pairs)
            figures.append((found, false, summary["stability"]["estimate"]))
        found, false, stability = np.mean(figures, 0)
        print(
            f"{name}: {found:.1f} of {sum(map(len, truth))} found, {false:.1f} false, stability {stability:.3f}"
        )
    unseen, right = np.array([0.05, 0.2, 0.35, 0.65, 0.8, 0.95]), 0
    for seed in seeds[:5]:
        gates = audit(simulate.switch(seed), seed, 10).model.gates({"z": unseen}) > 0.5
        right += all(
            list(gates.columns[row]) == first[: 1 + (z > 0.5)]
            for z, row in zip(unseen, gates.values, strict=True)
        )
    print(f"x2 switches on at z = 0.5: exactly right at six unseen values of z in {right} of 5 tables")


def noise(seeds):
    tables = [simulate.linear(seed, [[0]] * 2, rows=200, features=50, noise=1) for seed in seeds[:20]]
    passed = sum(audit(table, seed).verdict == "pass" for seed, table in zip(seeds, tables, strict=False))
    print(f"Pure noise, 200 x 50: {passed} of 20 pass (target: at most 1)")


def contexts(seeds):
    def claims(slopes):
        results = [audit(simulate.linear(seed, slopes, rows=450, noise=1), seed) for seed in seeds[:20]]
        return [
            [one["feature"] for one in result.summary["features"]["context_dependent"]] for result in results
        ]

    wrong = sum(map(bool, claims([[1, 0.5, *BORDERLINE]] * 3)))
    print(f"The context does not matter: {wrong} of 20 claim that it does (target: at most 2)")
    named = sum("x2" in one for one in claims([[1, slope, *BORDERLINE] for slope in (0.8, 0, 0)]))
    print(f"x2 acts in one context of three: named in {named} of 20")


def main():
    parts = {part.__name__: part for part in (recovery, noise, contexts)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](range(arguments.first_seed, arguments.first_seed + 40))


if __name__ == "__main__":
    main()
