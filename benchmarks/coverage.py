"""Coverage and width of the three intervals, on selectors whose true stability is known.

    python benchmarks/coverage.py [DATA_FOLDER] [--trials 300] [--pool 1000] [--out benchmarks/out]

It prints the conformal authors' experiment, then every behaviour for M = 5 to 200 at 90% and 95%, and
draws calibration plots. The behaviours include pools of real c-STG fits (heart too, given the data folder).
A cell too close to the limit to call, on either side of it, gets more trials, up to ten times as many.
It exits with 1 if the guarded interval covers less than nominal - 0.02 in a cell that meets its assumption.
"""

import argparse
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from zlib import crc32

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import cstg

SIZES = (5, 10, 20, 30, 50, 100, 200)
LEVELS = (0.90, 0.95)
CURVE = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
INTERVALS = ("asymptotic", "conformal", "guarded")
SLACK = 0.02


@dataclass(frozen=True)
class Behaviour:
    """A selector: `draw(rng, M)` gives its Z (M, K, d), and `frequency` (K, d) is the mean of a row."""

    draw: Callable[[np.random.Generator, int], np.ndarray]
    frequency: np.ndarray
    options: dict = field(default_factory=dict)

    @property
    def truth(self):
        p = self.frequency
        q = p.mean(axis=1)
        weights = np.asarray(self.options.get("weights", np.ones(len(p))))
        return 1 - weights @ (p * (1 - p)).mean(axis=1) / (weights @ (q * (1 - q)))


def runs(*parts):
    """Frequencies from (count, value) runs."""
    return np.concatenate([np.full(count, value, dtype=float) for count, value in parts])


def draw_mixture(shares, modes, linked, rng, M):
    contexts = modes.shape[1]
    mode = rng.choice(len(shares), (M, contexts if linked == "apart" else 1), p=shares)
    if linked == "pairs":
        mode = np.repeat(mode[::2], 2, axis=0)
    return rng.random((M, *modes.shape[1:]), dtype=np.float32) < modes[mode, np.arange(contexts)]


def mixture(*parts, linked="together", **options):
    """Each fit lands in one of the (share, frequencies) modes, then selects each feature independently."""
    shares = np.array([share for share, _ in parts])
    modes = np.array([np.atleast_2d(p) for _, p in parts])
    return Behaviour(partial(draw_mixture, shares, modes, linked), np.tensordot(shares, modes, 1), options)


def draw_rows(rows, rng, M):
    return rows[rng.integers(len(rows), size=M)]


def pool(rows, **options):
    """Each fit is one of these rows (N, K, d)."""
    return Behaviour(partial(draw_rows, rows), rows.mean(axis=0), options)


def behaviours():
    """By name: those that meet the guarded interval's assumption, and those that break it."""
    rng = np.random.default_rng(0)
    settled, scattered = runs((3, 0.99), (22, 0.005)), runs((25, 0.2))
    exact, wide = runs((3, 1), (22, 0)), runs((10, 0.95), (10, 0.4), (1980, 0.001))
    shifted = np.array([np.roll(settled, 3 * context) for context in range(4)])
    lost = np.full_like(shifted, 0.2)
    uneven = np.array([settled, runs((8, 0.7), (17, 0.1)), runs((25, 0.002))])
    scores = runs((3, 3), (3, 1.5), (44, 0)) + rng.normal(size=(4000, 1, 50))
    top_five = scores >= np.sort(scores)[..., -5:-4]
    drifting_size = scores > 2.2 - 0.4 * rng.exponential(size=(4000, 1, 1))
    within = {
        "independent columns, d = 100": mixture((1, rng.random(100))),
        "sparse": mixture((1, runs((3, 0.98), (2, 0.6), (20, 0.02)))),
        "two features take turns": mixture(
            (0.7, runs((2, 0.98), (1, 1), (1, 0), (21, 0.02))),
            (0.3, runs((2, 0.98), (1, 0), (1, 1), (21, 0.02))),
        ),
        "bad optimum, 1 in 10": mixture((0.9, settled), (0.1, scattered)),
        "nearly deterministic": mixture((1, runs((2, 0.995), (23, 0.002)))),
        "bad optimum, 1 in 30": mixture((29 / 30, exact), (1 / 30, scattered)),
        "bad optimum, 1 in 100": mixture((0.99, exact), (0.01, scattered)),
        "bad optimum, 1 in 2": mixture((0.5, settled), (0.5, scattered)),
        "nothing selected, 1 in 20": mixture((0.95, settled), (0.05, runs((25, 0)))),
        "nothing selected, 4 in 5": mixture((0.2, settled), (0.8, runs((25, 0)))),
        "dense, nothing 1 in 20": mixture((0.95, runs((20, 0.99), (5, 0.02))), (0.05, runs((25, 0)))),
        "dense, everything 1 in 20": mixture((0.95, runs((20, 0.99), (5, 0.02))), (0.05, runs((25, 1)))),
        "4 of 8, everything 1 in 20": mixture((0.95, runs((4, 0.98), (4, 0.02))), (0.05, runs((8, 1)))),
        "two solutions, even": mixture((0.5, exact), (0.5, exact[::-1])),
        "two solutions, 1 in 5": mixture((0.8, settled), (0.2, settled[::-1])),
        "two solutions, 1 in 25": mixture((0.96, exact), (0.04, exact[::-1])),
        "two of 3 in 6, 1 in 20": mixture(
            (0.95, runs((3, 0.95), (3, 0.05))), (0.05, runs((3, 0.05), (3, 0.95)))
        ),
        "d = 2, k = 1": mixture((0.93, [1, 0]), (0.07, [0, 1])),
        "d = 3": mixture((1, [0.97, 0.5, 0.05])),
        "k = 1 of 30": pool(np.eye(30, dtype=bool)[[0] * 24 + [1] * 3 + [2, 3, 4], None]),
        "k = 1, ten equal rivals": pool(np.eye(200, dtype=bool)[:10, None]),
        "top 5 of 50": pool(top_five),
        "long-tailed sizes": pool(drifting_size),
        "sparse, d = 2,000": mixture((1, wide)),
        "d = 2,000, bad 1 in 20": mixture((0.95, wide), (0.05, runs((2000, 0.012)))),
        "chance": mixture((1, scattered)),
        "chance, d = 1,000": mixture((1, runs((1000, 0.003)))),
        "barely above chance": mixture((1, runs((5, 0.3), (45, 0.1)))),
        "right 1 in 4, else chance": mixture((0.25, exact), (0.75, runs((25, 0.12)))),
        "identical rows": mixture((1, exact)),
        "4 contexts fail together": mixture((0.93, shifted), (0.07, lost)),
        "4 contexts fail apart": mixture((0.93, shifted), (0.07, lost), linked="apart"),
        "3 uneven contexts": mixture((0.95, uneven), (0.05, lost[:3] / 2), weights=[0.7, 0.1, 0.2]),
        "halves that fail together": mixture((0.9, settled), (0.1, scattered), linked="pairs", paired=True),
    }
    beyond = {
        "3 of 25, half 1 in 20": mixture((0.95, settled), (0.05, runs((25, 0.5)))),
        "3 of 25, everything 1 in 20": mixture((0.95, settled), (0.05, runs((25, 1)))),
        "d = 2,000, everything 1 in 100": mixture((0.99, wide), (0.01, runs((2000, 1)))),
    }
    return within, beyond


def real_pools(folder, size):
    """Pools of c-STG fits to bootstrap resamples, each taken as the whole population of its selector."""
    from cstg.data import simulate

    planted = {"target": "y", "context": ["z"]}
    tables = {"XOR1": (simulate.xor1(0), planted), "XOR2": (simulate.xor2(0, rows=500, noise=0.5), planted)}
    if folder:
        heart = {"target": "disease", "context": ["age", "sex"]}
        tables["heart"] = (folder / "heart" / "heart.csv", heart)
    pools = {}
    for name, (table, settings) in tables.items():
        result = cstg.audit(table, **settings | {"resamples": size})
        weights = [context["weight"] for context in result.summary["contexts"]]
        pools[f"c-STG {name}, overall"] = pool(result.Z, weights=weights)
        pools[f"c-STG {name}, one context"] = pool(result.Z[:, [int(np.argmax(weights))]])
    return pools


def trial(behaviour, rng, M, levels):
    """A row for each level, or none if the stability of the drawn matrix is undefined."""
    Z, truth, rows = behaviour.draw(rng, M), behaviour.truth, []
    for level in levels:
        result = cstg.stability(Z, round(1 - level, 6), **behaviour.options)
        if result.reason:
            return []
        row = {"level": level}
        ends = (result.asymptotic, result.conformal, result.interval, (result.worst_case, result.interval[1]))
        for name, (low, high) in zip((*INTERVALS, "worst case"), ends, strict=True):
            row |= {name: low - 1e-9 <= truth <= high + 1e-9, f"{name} width": high - low}
        rows.append(row | {"lower end too high": result.interval[0] > truth + 1e-9})
    return rows


def cell(name, behaviour, M, levels, trials, rounds):
    """Mean coverage and width at each level. Without a behaviour, each trial draws its own frequencies."""
    rng, rows = np.random.default_rng([crc32(name.encode()), M]), []
    size = M + M % 2 if behaviour and behaviour.options.get("paired") else M
    for _ in range(rounds):
        for _ in range(trials):
            rows += trial(behaviour or mixture((1, rng.random(100))), rng, size, levels)
        means = pd.DataFrame(rows).groupby("level").mean()
        defined, limit = len(rows) // len(levels), means.index.to_numpy() - SLACK
        if (abs(means["guarded"] - limit) > 2.5 * np.sqrt(limit * (1 - limit) / defined)).all():
            break
    return means.reset_index().assign(behaviour=name, M=M, trials=defined)


def simulate_cells(executor, named, sizes, levels, trials, rounds=1):
    jobs = [executor.submit(cell, *item, M, levels, trials, rounds) for item in named.items() for M in sizes]
    return pd.concat([job.result() for job in jobs], ignore_index=True)


def show(table, title, columns=INTERVALS):
    """One line for each behaviour and interval, with coverage (mean width) for each M."""
    for level, cells in table.groupby("level"):
        print(f"\n{title}, nominal {level:.2f}: coverage (mean width)")
        print(" " * 44 + "".join(f"{f'M = {M}':>15}" for M in cells["M"].unique()))
        for name, rows in cells.groupby("behaviour", sort=False):
            for column in columns:
                pairs = zip(rows[column], rows[f"{column} width"], strict=True)
                figures = "".join(f"  {covered:.3f} ({width:.3f})" for covered, width in pairs)
                print(f"{name if column == columns[0] else '':<33}{column:<11}{figures}", flush=True)


def summarise(table, outside):
    """Prints the figures that the targets are about, and returns whether the coverage target is met."""
    print(f"\nBeyond the assumption: {outside['behaviour'].nunique()} behaviours, {len(outside)} cells")
    for level, cells in outside.groupby("level"):
        for column in ("guarded", "worst case"):
            short = (cells[column] < level - SLACK - 1e-9).sum()
            print(
                f"  {level:.2f} {column:<11}{short:>4} of {len(cells)} cells under {level - SLACK:.2f}; "
                f"lowest {cells[column].min():.3f}"
            )
    print(f"\nWithin the assumption: {table['behaviour'].nunique()} behaviours, {len(table)} cells")
    for level, cells in table.groupby("level"):
        for column in INTERVALS:
            worst, short = cells.loc[cells[column].idxmin()], (cells[column] < level - SLACK - 1e-9).sum()
            print(
                f"  {level:.2f} {column:<11}{short:>4} of {len(cells)} cells under {level - SLACK:.2f}; "
                f"lowest {worst[column]:.3f} ({worst['behaviour']}, M = {worst['M']}, "
                f"{worst['trials']} trials)"
            )
        too_high = cells["lower end too high"].max()
        print(f"  {level:.2f} guarded lower end above the truth: at most {too_high:.3f}")
    # The asymptotic interval gets the benefit of the doubt, or noise would excuse the widest guarded cells.
    doubt = 2 * np.sqrt(table["level"] * (1 - table["level"]) / table["trials"])
    fair = table[(table["M"] == 100) & (table["asymptotic"] + doubt >= table["level"] - SLACK)]
    fair = fair[fair["asymptotic width"] > 0]
    ratio = fair["guarded width"] / fair["asymptotic width"]
    print(
        f"\nGuarded over asymptotic width at M = 100, in the {len(fair)} cells where that one may cover and is "
        f"not a point: median {ratio.median():.2f}, at most 2 in {(ratio <= 2).sum()}"
    )
    for index in ratio.index[ratio > 2]:
        print(f"  {ratio[index]:.2f}  {fair.loc[index, 'behaviour']}, nominal {fair.loc[index, 'level']:.2f}")
    return bool((table["guarded"] >= table["level"] - SLACK - 1e-9).all())


def plot_calibration(curves, path):
    names, sizes = curves["behaviour"].unique(), curves["M"].unique()
    figure = Figure(figsize=(2.9 * len(names), 2.9 * len(sizes)), layout="constrained")
    axes = figure.subplots(len(sizes), len(names), sharex=True, sharey=True, squeeze=False)
    for row, M in zip(axes, sizes, strict=True):
        for ax, name in zip(row, names, strict=True):
            cells = curves[(curves["behaviour"] == name) & (curves["M"] == M)]
            ax.plot([0.5, 1], [0.5, 1], color="grey", linestyle=":")
            for column, marker in zip(INTERVALS, "s^o", strict=True):
                ax.plot(cells["level"], cells[column], marker=marker, markersize=4, label=column)
            ax.set_title(f"{name}\nM = {M}", fontsize=10)
    axes[0, 0].legend()
    figure.supxlabel("nominal level")
    figure.supylabel("coverage")
    figure.savefig(path, dpi=110)


def plot_cells(table, path):
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplots(len(LEVELS), len(INTERVALS), sharex=True, sharey=True)
    for row, (level, cells) in zip(axes, table.groupby("level"), strict=True):
        for ax, column in zip(row, INTERVALS, strict=True):
            ax.plot(cells.pivot(index="M", columns="behaviour", values=column), color="C0", alpha=0.35)
            ax.axhline(level - SLACK, color="C3", linestyle="--")
            ax.set(title=f"{column}, nominal {level:.2f}", xscale="log")
            ax.set_xticks(SIZES, SIZES)
    figure.supxlabel("resamples (one line for each behaviour; dashed: nominal - 0.02)")
    figure.supylabel("coverage")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, help="the folder of real data")
    parser.add_argument("--trials", type=int, default=300, help="least trials in a cell")
    parser.add_argument("--pool", type=int, default=1000, help="c-STG fits for each table; 0 skips them")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path("benchmarks/out"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    within, beyond = behaviours()
    plotted = list(within)[:5]
    if args.pool:
        within |= real_pools(args.data, args.pool)
        plotted.append(list(within)[-2])
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which have a core each
    with ProcessPoolExecutor(args.workers, get_context("spawn")) as executor:
        simulate = partial(simulate_cells, executor)
        authors = simulate({"uniform p, d = 100": None}, range(5, 11), LEVELS, 1000)
        show(authors, "The conformal authors' experiment, 1,000 simulations")
        table = simulate(within, SIZES, LEVELS, args.trials, rounds=10)
        show(table, "Within the guarded interval's assumption")
        outside = simulate(beyond, SIZES, LEVELS, args.trials)
        show(outside, "Beyond it: rare fits far larger than the rest", (*INTERVALS, "worst case"))
        curves = simulate({name: within[name] for name in plotted}, (10, 50), CURVE, args.trials)
    pd.concat([authors, table, outside]).to_csv(args.out / "coverage.csv", index=False)
    plot_calibration(curves, args.out / "calibration.png")
    plot_cells(table, args.out / "coverage.png")
    return 0 if summarise(pd.concat([authors, table], ignore_index=True), outside) else 1


if __name__ == "__main__":
    sys.exit(main())
