"""Reading a clean CSV against pyarrow's own reader: time as a ratio within one run, and peak memory.

    python benchmarks/reading.py [--rows 1000000] [--columns 100]

It also reads an expression table with its 20,000 features in rows, against the same table with them in columns.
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
import pandas as pd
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
EXPRESSION_READERS = {
    "features in columns": lambda folder: load_expression(folder, "columns.tsv", None),
    "features in rows": lambda folder: load_expression(folder, "rows.tsv", True),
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


def write_expression(folder, features, samples):
    """The same values in both layouts, with annotations in front of the rows, and a file of outcomes."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"S{index}" for index in range(samples)], name="sample")
    table = pd.DataFrame(rng.normal(8, 2, (samples, features)).round(4), ids).add_prefix("G")
    table.to_csv(folder / "columns.tsv", sep="\t")
    rows = table.T.rename_axis("gene")
    rows.insert(0, "description", [f"protein number {index}" for index in range(features)])
    rows.to_csv(folder / "rows.tsv", sep="\t")
    pd.DataFrame({"y": rng.normal(size=samples)}, ids).to_csv(folder / "samples.csv")


def load_expression(folder, name, transpose):
    data = [Path(folder, name), Path(folder, "samples.csv")]
    return load_dataset(TableSettings(data=data, id="sample", target="y", transpose=transpose))


def measure(reader, path):
    wall, cpu = time.perf_counter(), time.process_time()
    (READERS | EXPRESSION_READERS)[reader](path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak / 2**30]))


def compare(readers, path, repeats):
    """Print a line for each reader, and return the last one's time over the first one's."""
    runs = {reader: [] for reader in readers}
    for _ in range(repeats):
        for reader in readers:
            command = [sys.executable, __file__, "--measure", reader, str(path)]
            runs[reader].append(json.loads(subprocess.check_output(command)))
    best = [np.min(results, axis=0) for results in runs.values()]
    print(f"{'':22}{'seconds':>9}{'ratio':>7}{'CPU s':>8}{'ratio':>7}{'peak GiB':>10}")
    for reader, (wall, cpu, peak) in zip(readers, best, strict=True):
        print(f"{reader:22}{wall:9.2f}{wall / best[0][0]:7.2f}{cpu:8.2f}{cpu / best[0][1]:7.2f}{peak:10.2f}")
    return best[-1][0] / best[0][0]


def against_pyarrow(rows, columns, repeats):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_table(path, rows, columns)
        print(f"\n{rows:,} x {columns:,}, {path.stat().st_size / 1e6:,.0f} MB, best of {repeats}")
        return compare(READERS, path, repeats)


def against_transpose(features, samples, repeats):
    with tempfile.TemporaryDirectory() as folder:
        write_expression(Path(folder), features, samples)
        print(f"\n{features:,} features of {samples:,} samples, best of {repeats}")
        return compare(EXPRESSION_READERS, folder, repeats)


def judge(what, ratio):
    print(f"{what}: {ratio:.2f}, target {TARGET_RATIO:g}, {'met' if ratio <= TARGET_RATIO else 'MISSED'}")
    return ratio <= TARGET_RATIO


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(*arguments.measure)
    ratio = against_pyarrow(arguments.rows, arguments.columns, arguments.repeats)
    met = judge("Reading, encoding and checking, over pyarrow", ratio)
    against_pyarrow(200, 20_000, arguments.repeats)
    met &= judge(
        "Features in rows, over features in columns", against_transpose(20_000, 500, arguments.repeats)
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
