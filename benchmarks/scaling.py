"""How an audit's time and memory grow, each audit in a process of its own.

    python benchmarks/scaling.py [--only growth largest]

The tables are written as Parquet first, so that reading them is part of what is measured. Imports are not.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import peak_memory

SLOPES = [[1, 1, 0, 0], [0, 0, 1, 1]]


def measure(rows, features, resamples):
    from cstg.data import simulate

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.parquet"
        simulate.linear(0, SLOPES, rows, features).to_parquet(table)
        command = [sys.executable, __file__, "--audit", str(table), str(resamples)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def audit(table, resamples):
    import psutil

    import cstg
    from cstg.data import simulate

    settings = {"target": "y", "context": ["z"]}
    small = {"resamples": 2, "model": {"steps": 10, "penalty": 0.1}, "out": table.with_name("warm")}
    cstg.audit(simulate.linear(0, SLOPES, 60, 5), **settings, **small)
    loaded, start = psutil.Process().memory_info().rss / 2**20, time.perf_counter()
    result, added = peak_memory(
        lambda: cstg.audit(table, **settings, resamples=resamples, out=table.with_name("run"))
    )
    seconds, found = time.perf_counter() - start, [one["selected"] for one in result.summary["contexts"]]
    print(json.dumps({"seconds": seconds, "added": added, "peak": loaded + added, "found": found}))


def growth():
    sizes = {"rows": 10_000, "features": 50, "resamples": 100}
    base = measure(**sizes)
    print(
        f"10,000 x 50, M = 100: {base['seconds']:.1f} s, +{base['added']:.0f} MiB (target for each: 12x at most)"
    )
    for name, size in sizes.items():
        larger = measure(**sizes | {name: 10 * size})
        time_ratio, memory_ratio = (larger[key] / base[key] for key in ("seconds", "added"))
        print(
            f"  ten times the {name}: {time_ratio:.1f}x the time, {memory_ratio:.1f}x the added memory",
            flush=True,
        )


def largest():
    """The second table has 25 times the cells of the first, and may take 25 times its memory."""
    for rows, features, target in ((200, 20_000, 1), (500, 200_000, 25), (1_000_000, 100, 4)):
        result = measure(rows, features, 100)
        print(
            f"{rows:,} x {features:,}, M = 100: {result['seconds']:.0f} s, peak {result['peak'] / 1024:.2f} GiB "
            f"(target: under {target}), stable features {result['found']}",
            flush=True,
        )


def main():
    parts = {"growth": growth, "largest": largest}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--audit", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.audit:
        return audit(Path(arguments.audit[0]), int(arguments.audit[1]))
    for name in arguments.only:
        parts[name]()


if __name__ == "__main__":
    main()
