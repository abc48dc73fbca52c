"""How often `cstg validate` passes a panel that holds, and one that does not.

python benchmarks/validation.py --data DATA [--audits 4] [--cohorts 25] [--splits 10]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score

import cstg

QUICK = {"resamples": 20, "threads": 1}
EFFECTS = np.array([0.8, -0.6, 0.4])
SIZES = (21, 60, 200)


def simulate(rng, rows, task, share=1.0):
    """3 of 30 features act, at `share` of their effect. All follow the site, as the target does.

    In the task "grouped", a subject has three rows, which share half of their variance.
    """
    subject = np.arange(rows) // (3 if task == "grouped" else 1)
    site = rng.integers(2, size=rows)[subject]
    values = (rng.normal(size=(rows, 31))[subject] + rng.normal(size=(rows, 31))) / 2**0.5
    x = values[:, :30] + 0.5 * site[:, None]
    signal = share * (x[:, :3] - 0.25) @ EFFECTS + site - 0.5
    y = signal + values[:, 30]
    if task == "binary":
        y = (2 * signal + rng.logistic(size=rows) > 0).astype(int)
    frame = pd.DataFrame(x).add_prefix("x").assign(site=np.array(["a", "b"])[site], y=y)
    return frame.assign(subject=subject) if task == "grouped" else frame


def true_score(panel, frame):
    if panel.classes:
        return roc_auc_score(frame.y, panel.predict_proba(frame)[:, 1])
    return r2_score(frame.y, panel.predict(frame))


def tally(counts, summary):
    codes = {finding["code"] for finding in summary["findings"]}
    counts.update(["cohorts", summary["verdict"]])
    counts["false alarm"] += bool(codes & {"cohort_units", "cohort_shared_rows"})
    for feature in summary["features"]:
        if feature["name"] in ("x0", "x1", "x2") or summary["target"] != "y":
            counts.update(["features", feature["status"]])


def percents(counts, names, total):
    return " / ".join(f"{100 * counts[name] / counts[total]:.0f}" for name in names)


def line(label, holds, null):
    cells = [label]
    for counts in (holds, null):
        cells.append(percents(counts, ["pass", "fail"], "cohorts"))
        cells.append(percents(counts, ["replicated", "not replicated"], "features"))
    cells.append(percents(holds, ["covered"], "cohorts") if "covered" in holds else "")
    cells.append(percents(holds, ["false alarm"], "cohorts"))
    print("| " + " | ".join(cells) + " |", flush=True)


def simulated(task, audits, cohorts):
    rng = np.random.default_rng(0)
    counts = {(rows, share): Counter() for rows in SIZES for share in (1, 0)}
    for _ in range(audits):
        group = "subject" if task == "grouped" else None
        result = cstg.audit(simulate(rng, 300, task), target="y", context=["site"], group=group, **QUICK)
        truth = true_score(result.panel, simulate(rng, 60_000, task))
        for (rows, share), count in counts.items():
            for _ in range(cohorts):
                summary = cstg.validate(result, simulate(rng, rows, task, share)).summary
                tally(count, summary)
                low, high = summary["interval"] or (-np.inf, np.inf)
                count["covered"] += low <= truth <= high
    for rows in SIZES:
        line(f"{task}, {rows} rows", counts[rows, 1], counts[rows, 0])


def labour(folder, splits):
    """Half of the patients for the audit, and the rest, or about 21 of their rows, for the cohort."""
    files = [pd.read_csv(folder / f"{name}.csv") for name in ("DOS", "ID", "Proteomics")]
    table, rng = files[0].merge(files[1]).merge(files[2]), np.random.default_rng(0)
    counts = {(patients, shuffled): Counter() for patients in (26, 7) for shuffled in (False, True)}
    empty = 0
    for _ in range(splits):
        order = rng.permutation(table.Id.unique())
        result = cstg.audit(table[table.Id.isin(order[:27])], target="DOS", group="Id", id="ID", **QUICK)
        if result.panel is None:
            empty += 1
            continue
        others = table[["Id", "DOS", *result.panel.columns]]
        for (patients, shuffled), count in counts.items():
            for _ in range(10 if shuffled or patients < 26 else 1):
                cohort = others[others.Id.isin(rng.choice(order[27:], patients, replace=False))]
                target = rng.permutation(cohort.DOS) if shuffled else cohort.DOS
                tally(count, cstg.validate(result, cohort.assign(DOS=target)).summary)
    for patients in (26, 7):
        line(
            f"labour, {patients} patients ({splits - empty} of {splits} halves give a panel)",
            counts[patients, False],
            counts[patients, True],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="The folder that holds omics/labour.")
    parser.add_argument("--audits", type=int, default=4)
    parser.add_argument("--cohorts", type=int, default=25)
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    header = [
        "Cohort",
        "Holds: pass / fail",
        "Features: yes / no",
        "No effect: pass / fail",
        "Features: yes / no",
    ]
    print("| " + " | ".join([*header, "Interval covers", "False alarms"]) + " |\n" + "|---" * 7 + "|")
    if options.data:
        labour(options.data / "omics" / "labour", options.splits)
    for task in ("regression", "binary", "grouped") if options.audits else ():
        simulated(task, options.audits, options.cohorts)


if __name__ == "__main__":
    main()
