"""A whole default audit, against one plain PyTorch fit of 2,000 steps on the same table.

    python benchmarks/audit_speed.py DATA [--tables 5]

The audit tunes, trains 100 resamples, finds the discoveries and freezes the panel. Both sides have one thread, take
turns, and are timed in CPU seconds after a round that warms them. The tables are 900 rows of 77 real protein columns,
with four effects for everyone and six that depend on a context: three sites, or an age. Then a column
of 5,000 levels is added to a taller table, and a wide audit is set against bootstrap fits of the lasso.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
from discovery_scenarios import proteins, some_slopes, total
from plain_loop import train_plainly
from sklearn.linear_model import Lasso

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.pipeline.loading import load_inputs
from cstg.selection import candidates
from cstg.selection.fitting import draw
from cstg.selection.jobs import Job
from cstg.selection.learner import Candidate
from cstg.selection.members import Screen, make_member
from cstg.selection.problem import problem_of
from cstg.workers.threads import serial_libraries

SETTINGS = {"target": "y", "context": ["z"], "threads": 1, "device": "cpu"}


def table_of(kind, seed, folder):
    rng = np.random.default_rng(seed)
    x = proteins(rng, folder, 900)
    slopes = some_slopes(rng, x, 10, 0.25, 0.75)
    place = rng.uniform(0, 3, len(x))
    if kind == "sites":
        z = np.array(["a", "b", "c"])[place.astype(int)]
        shares = [place.astype(int) == site for site in range(3)]
    else:
        z = 20 + 20 * place
        shares = [np.clip(ramp, 0, 1) for ramp in (2 - 1.5 * place, 1.5 * place - 1, 1.5 * place - 2.5)]
    y = total(x, slopes[:4]) + sum(share * total(x, slopes[4 + k :: 3]) for k, share in enumerate(shares))
    return x.assign(z=z, y=y + rng.normal(size=len(x)))


def seconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return time.process_time() - start


def plain_fit(table):
    """The CPU seconds of the loop alone, with a hypernetwork of 16, a predictor of 32 and batches of 64."""
    config = AuditConfig.parse(SETTINGS | {"model": {"context_hidden": [16]}})
    problem, candidate = problem_of(load_inputs(config, table).dataset), Candidate(0.02, (32,), 2000, False)
    resample = draw(problem, config, Job("resample", 0))
    screened = Screen(problem, resample, problem.features).result(candidate)
    shape = candidates.architecture(config.model, problem, candidate, screened)
    member = make_member(problem, candidate, resample, screened, False)
    schedule = candidates.schedule(config.model, problem, candidate)
    return seconds(train_plainly, shape, problem.table, member, schedule, "cpu")


def compare(tables):
    """Median seconds of the audit and the plain fit for each kind of table, from a list of {kind: table}."""
    rounds = [
        {kind: (seconds(cstg.audit, table, **SETTINGS), plain_fit(table)) for kind, table in both.items()}
        for both in [tables[0], *tables]
    ][1:]
    audits = []
    for kind in tables[0]:
        audit, plain = np.median([one[kind] for one in rounds], axis=0)
        print(f"{kind:10} audit {audit:.2f} s, plain fit {plain:.2f} s: {audit / plain:.2f}x (target 0.6x)")
        audits.append(audit)
    print(f"A continuous context takes {audits[1] / audits[0]:.2f}x as long (target 1.5x)")


def many_levels():
    table = simulate.linear(0, [[1, 0.5, 0], [1, 0, 0.5]], rows=20_000, features=20)
    towns = table.assign(
        town=[f"t{code}" for code in np.random.default_rng(0).integers(5000, size=len(table))]
    )
    ratios = [
        seconds(cstg.audit, towns, **SETTINGS) / seconds(cstg.audit, table, **SETTINGS) for _ in range(3)
    ]
    print(
        f"A column of 5,000 levels makes an audit of 20,000 x 20 take {statistics.median(ratios):.2f}x as long"
    )


def wide(rounds):
    table, rng = simulate.linear(0, [[1, 1, 0, 0], [0, 0, 1, 1]], 200, 20_000), np.random.default_rng(0)
    x, y = table.drop(columns=["y", "z"]).to_numpy(), table.y.to_numpy()
    lasso = Lasso(0.4 * np.abs(x.T @ (y - y.mean())).max() / len(y))

    def lassos():
        return sum(seconds(lasso.fit, x[rows], y[rows]) for rows in rng.integers(200, size=(100, 200)))

    fits, audit = np.median(
        [(lassos(), seconds(cstg.audit, table, **SETTINGS)) for _ in range(rounds)], axis=0
    )
    print(
        f"200 x 20,000: audit {audit:.1f} s, 100 bootstrap lassos that keep about {np.count_nonzero(lasso.coef_)} "
        f"features {fits:.1f} s: {audit / fits:.2f}x (target 1x)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", type=int, default=5)
    options = parser.parse_args()
    with serial_libraries():
        compare(
            [
                {kind: table_of(kind, seed, options.data) for kind in ("sites", "age")}
                for seed in range(options.tables)
            ]
        )
        many_levels()
        wide(options.tables)


if __name__ == "__main__":
    main()
