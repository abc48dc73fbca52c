"""A run stored in format 1, which every later release must open.

`python tests/ops/test_format.py` stores it again. Once a release has written this format, do not.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import cstg
from cstg import report

STORED = Path(__file__).with_name("format_1")


def table(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
    frame["site"] = rng.choice(["north", "south"], 200)
    return frame.assign(
        y=2 * frame["a"].where(frame["site"] == "north", frame["b"]) + rng.normal(0, 0.3, 200)
    )


def audit(seed, **settings):
    model = {"penalty": 0.05, "steps": 300, "hidden": []}
    return cstg.audit(table(seed), target="y", context="site", resamples=8, model=model, **settings)


def test_it_loads_predicts_is_drawn_and_serves_as_a_baseline():
    result = cstg.load(STORED)
    assert result.Z.shape == (8, 2, 3)
    assert [context["selected"] for context in result.summary["contexts"]] == [["a"], ["b"]]
    assert np.corrcoef(result.model.predict(table(1)), table(1)["y"])[0, 1] > 0.9
    assert "site=north" in report.render(result)
    assert audit(1, baseline=STORED).summary["drift"]["drifted"] is False


if __name__ == "__main__":
    shutil.rmtree(STORED, ignore_errors=True)
    summary = audit(0, out=STORED).summary
    summary["run"]["folder"] = STORED.name
    (STORED / "summary.json").write_text(json.dumps(summary) + "\n")
    for name in ("report.html", "Z.csv", "frequencies.csv", ".cstg.lock"):
        (STORED / name).unlink()
