"""What the flow adds to an audit, against what Prefect takes to run an empty flow from a cold process.

    python benchmarks/startup.py [DATA_FOLDER] [--rounds 3] [--against CHECKOUT]

Each round times new processes in turn: `cstg --help`, an empty flow on Prefect's own ephemeral server,
`cstg audit --direct`, and `cstg audit`. A first round, which creates the stores, is not counted. The table is
heart if the data folder is given, and otherwise the demo's. CPU seconds include the servers.
With --against, `cstg audit --direct` is also timed with the code of another checkout, such as an earlier release.
It exits with 1 if the flow adds more than 1.5 times the empty flow.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cstg.cli.prefect_server import NO_TELEMETRY

LIMIT = 1.5
CSTG = [sys.executable, "-m", "cstg"]
EMPTY_FLOW = "from prefect import flow\n\n@flow\ndef empty():\n    pass\n\nempty()\n"


def timed(command, folder, environment):
    """Wall and CPU seconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    audit = [*CSTG, "demo"]
    if options.data:
        heart = str((options.data / "heart/heart.csv").resolve())
        audit = [*CSTG, "audit", heart, "--target", "disease", "--context", "age", "--context", "sex"]

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.py").write_text(EMPTY_FLOW)
        environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_", "CSTG_"))
        }
        environment |= NO_TELEMETRY | {
            "PREFECT_HOME": f"{folder}/prefect",
            "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
        }
        commands = {
            "cstg --help": [*CSTG, "--help"],
            "empty Prefect flow": [sys.executable, "empty.py"],
            "audit --direct": [*audit, "--out", "run", "--overwrite", "--direct"],
            "audit as a flow": [*audit, "--out", "run", "--overwrite"],
        }
        if options.against:
            other = ["env", f"PYTHONPATH={options.against.resolve()}"]
            commands["the other checkout"] = [*other, *audit, "--out", "other", "--overwrite", "--direct"]
        first, *rounds = (
            {name: timed(command, folder, environment) for name, command in commands.items()}
            for _ in range(options.rounds + 1)
        )

    wall, cpu = (
        {name: statistics.median(r[name][kind] for r in rounds) for name in commands} for kind in (0, 1)
    )
    print(
        f"{'':20}{'seconds':>9}{'CPU':>7}{'first time':>12}   (medians of {options.rounds}, {os.cpu_count()} cores)"
    )
    for name in commands:
        print(f"{name:20}{wall[name]:9.1f}{cpu[name]:7.1f}{first[name][0]:12.1f}")
    ratios = [(t["audit as a flow"] - t["audit --direct"]) / t["empty Prefect flow"] for t in (wall, cpu)]
    print(
        f"The flow adds {ratios[0]:.2f} times an empty flow ({ratios[1]:.2f} in CPU time). The limit is {LIMIT}."
    )
    if options.against:
        shares = [t["audit --direct"] / t["the other checkout"] for t in (wall, cpu)]
        print(f"--direct takes {shares[0]:.2f} of the other checkout's time ({shares[1]:.2f} in CPU time).")
    return int(ratios[0] > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
