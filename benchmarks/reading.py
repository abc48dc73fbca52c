"""Reading a clean CSV against pyarrow's own reader: time as a ratio within one run, and peak memory.

    python benchmarks/reading.py [--rows 1000000] [--columns 100]

Each reading runs in a fresh process, imports are not timed, and the best of the repeats counts.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cstg.config import TableSettings
from cstg.data import load_dataset
from cstg.io import read_table

TARGET_RATIO = 2.0


def settings(path):
    return TableSettings(data=path, target="y", context=["age", "site"])


READERS = {
    "pyarrow.csv.read_csv": pyarrow.csv.read_csv,
    "read_table": lambda path: read_table(settings(path)),
    "load_dataset": lambda path: load_dataset(settings(path)),
}


def write_table(path, rows, columns):
    rng = np.random.default_rng(0)
    step = max(1, 5_000_000 // columns)
    with path.open("wb") as out:
        for start in range(0, rows, step):
            n = min(step, rows - start)
            x = rng.normal(size=(columns - 3, n)).round(6)
            table = {f"x{index}": values for index, values in enumerate(x)}
            table["age"] = rng.integers(18, 90, n)
            table["site"] = rng.choice(["north", "south", "east"], n)
            table["y"] = (x[0] + x[1] + rng.normal(size=n)).round(6)
            options = pyarrow.csv.WriteOptions(include_header=start == 0, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(table), out, options)


def measure(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    READERS[reader](path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak / 2**30]))


def compare(rows, columns, repeats):
    """Print a line for each reader, and return load_dataset's time over pyarrow's."""
    runs = {reader: [] for reader in READERS}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_table(path, rows, columns)
        print(f"\n{rows:,} x {columns:,}, {path.stat().st_size / 1e6:,.0f} MB, best of {repeats}")
        for _ in range(repeats):
            for reader in READERS:
                command = [sys.executable, __file__, "--measure", reader, str(path)]
                runs[reader].append(json.loads(subprocess.check_output(command)))
    best = {reader: np.min(results, axis=0) for reader, results in runs.items()}
    base = best["pyarrow.csv.read_csv"][0]
    print(f"{'':22}{'seconds':>9}{'ratio':>7}{'CPU s':>8}{'peak GiB':>10}")
    for reader, (wall, cpu, peak) in best.items():
        print(f"{reader:22}{wall:9.2f}{wall / base:7.2f}{cpu:8.2f}{peak:10.2f}")
    return best["load_dataset"][0] / base


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(*arguments.measure)
    ratio = compare(arguments.rows, arguments.columns, arguments.repeats)
    met = ratio <= TARGET_RATIO
    print(
        f"Reading, encoding and checking within {TARGET_RATIO:g} times pyarrow: {'met' if met else 'MISSED'}"
    )
    compare(200, 20_000, arguments.repeats)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
