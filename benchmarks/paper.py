"""The experiments of the c-STG paper (Sristi et al. 2024), with our figures beside the published ones.

    python benchmarks/paper.py [--data FOLDER] [--only xor1 heart ...] [--methods "weighted c-STG" ...] [--again]

"As published" is the paper's model: no context intercept, no refit on hard gates, no pooling, no shortlist.
The last two rows of each table are this package's defaults. Nothing is chosen on test rows, except in the one
line that says so. Finished cells are stored in --out. CEN needs contextualized-ml, without its torchvision:

    pip install igraph pytorch-lightning && pip install --no-deps contextualized-ml
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from cells import Cells
from paper_cases import CASES, DIFFERENCES, PUBLISHED
from paper_methods import BASELINES, DEFAULT, METHODS
from paper_peeking import peeked_accuracy
from paper_pictures import PICTURES
from paper_stability import stability
from sklearn.exceptions import ConvergenceWarning

import cstg
from cstg.data import simulate


def measure(name, splits, method, out):
    """One method on every split of a case. The default also draws its picture."""
    start = time.process_time()
    outcomes = [METHODS[method](split) for split in splits]
    seconds = (time.process_time() - start) / len(splits)
    if method == DEFAULT and name in PICTURES:
        PICTURES[name](splits[0], outcomes[0].model).savefig(out / f"{name}.png", dpi=90)
    scores, features, _, choices = zip(*outcomes, strict=True)
    return {"scores": scores, "features": features, "seconds": seconds, "choices": choices}


def score_text(scores, classify):
    scale, digits = (100, 2) if classify else (1, 4)
    return f"{scale * np.mean(scores):.{digits}f} ± {scale * np.std(scores):.{digits}f}"


def stability_text(cell):
    value = "undefined"
    if cell["estimate"] is not None:
        value = "{:.2f} ({:.2f} to {:.2f})".format(cell["estimate"], *cell["interval"])
    return f"{value} of {cell['features']:.1f} features, M = {cell['resamples']}"


def run_case(name, arguments):
    splits, cells = list(CASES[name](arguments.data)), Cells(arguments.out, arguments.again)
    line = "  {:28} {:24} {:13} {:>7}  {}".format
    print(f"\n{name}. {DIFFERENCES[name]}")
    print(line("", "ours ± sd (features)", "published", "CPU s", "stability (95% guarded interval)"))
    for method in arguments.methods:
        cell = cells.get(f"{name}, {method}", partial(measure, name, splits, method, arguments.out))
        ours, stable = score_text(cell["scores"], splits[0].classify), ""
        if cell["features"][0] is not None:
            ours += f" ({np.mean(cell['features']):.1f})"
        if arguments.stability and method in (*BASELINES, DEFAULT):
            resample = partial(stability, splits[0], method, cell["choices"][0])
            stable = stability_text(cells.get(f"{name}, {method}, stability", resample))
        published = dict(zip(CASES, PUBLISHED.get(method.removesuffix(" as published"), ()), strict=False))
        print(line(method, ours, published.get(name, ""), f"{cell['seconds']:.1f}", stable), flush=True)
    if name == "heart" and DEFAULT in arguments.methods:
        scores = cells.get("heart, chosen on test rows", lambda: list(map(peeked_accuracy, splits)))
        print(
            f"  {DEFAULT}, with the length and the seed chosen on the test rows: {score_text(scores, True)}"
        )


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
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--stability", action="store_true", help="also over bootstraps, which takes hours")
    Cells.add_flags(parser)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # the moments of idle weights decay into denormals, which are slow
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in arguments.only:
        if name == "averaging":
            averaged_gates()
        elif arguments.data or name.startswith("xor"):
            run_case(name, arguments)


if __name__ == "__main__":
    main()
