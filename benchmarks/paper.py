"""The experiments of the c-STG paper (Sristi et al. 2024), with our figures beside the published ones.

    python benchmarks/paper.py [--data FOLDER] [--only xor1 heart ...] [--methods "weighted c-STG" ...]

"As published" is the paper's model: no context intercept, no refit on hard gates, no pooling, no shortlist.
The last two rows of each table are this package's defaults. Nothing is chosen on test rows.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from paper_cases import CASES, DIFFERENCES, PUBLISHED
from paper_methods import METHODS, NEURAL_METHODS
from paper_pictures import PICTURES
from sklearn.exceptions import ConvergenceWarning

import cstg
from cstg.data import simulate


def run_case(name, arguments):
    splits, outcomes = list(CASES[name](arguments.data)), {}
    print(f"\n{name}. {DIFFERENCES[name]}\n  {'':28} {'ours ± sd (features)':26} published")
    for method, fit in (NEURAL_METHODS | METHODS if name == "neural" else METHODS).items():
        if arguments.methods and method not in arguments.methods:
            continue
        outcomes[method] = [fit(split) for split in splits]
        scores, counts, _ = zip(*outcomes[method], strict=True)
        scale, digits = (100, 2) if splits[0].classify else (1, 4)
        ours = f"{scale * np.mean(scores):.{digits}f} ± {scale * np.std(scores):.{digits}f}"
        ours += "" if counts[0] is None else f" ({np.mean(counts):.1f})"
        published = dict(zip(CASES, PUBLISHED.get(method.removesuffix(" as published"), ()), strict=False))
        print(f"  {method:28} {ours:26} {published.get(name, '')}", flush=True)
    if name in PICTURES and "weighted c-STG" in outcomes:
        arguments.out.mkdir(parents=True, exist_ok=True)
        PICTURES[name](splits, outcomes).savefig(arguments.out / f"{name}.png", dpi=90)


def averaged_gates():
    """The paper's claim: with a linear predictor, STG's gates are c-STG's averaged over the contexts."""
    slopes = [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]
    settings = {"hidden": [], "weighted": False, "context_intercept": False, "refit": 0, "pooled": False}
    print(
        "\nMean gates of x1...x5, which act in 4, 3, 2, 1 and 0 of four contexts (linear predictor, five tables)"
    )
    for penalty in (0.002, 0.02, 0.1):
        averaged, shared = [], []
        for seed in range(5):
            table = simulate.linear(seed, slopes, rows=2000, features=10)
            X, fixed = (
                table.drop(columns="y"),
                settings | {"penalty": penalty, "steps": 3000, "random_state": seed},
            )
            averaged.append(cstg.CSTGRegressor(["z"], **fixed).fit(X, table["y"]).gates(X).mean())
            shared.append(cstg.CSTGRegressor(**fixed).fit(X.drop(columns="z"), table["y"]).gates().mean())
        averaged, shared = np.mean(averaged, 0), np.mean(shared, 0)
        print(
            f"  λ = {penalty:<6} c-STG averaged {averaged[:5].round(2)}  STG {shared[:5].round(2)}  "
            f"largest gap {np.abs(averaged - shared).max():.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of real data; without it only XOR runs")
    parser.add_argument("--only", nargs="+", choices=[*CASES, "averaging"], default=[*CASES, "averaging"])
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, *NEURAL_METHODS])
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "out")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in arguments.only:
        if name == "averaging":
            averaged_gates()
        elif arguments.data or name.startswith("xor"):
            run_case(name, arguments)


if __name__ == "__main__":
    main()
