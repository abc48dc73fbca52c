"""Validation of survival times, of counts and beyond covariates."""

import numpy as np
import pandas as pd
import pytest

import cstg


def trial(rows, seed, effect=0.8):
    """`marker` acts by itself and also follows `age`, which acts too."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["marker", "age", "n1", "n2"])
    frame = frame.assign(marker=frame.marker + frame.age, arm=rng.choice(["a", "b"], rows))
    rate = np.exp(effect * frame.marker + 0.7 * frame.age + (frame.arm == "b"))
    time, end = rng.exponential(1 / rate), rng.uniform(0.5, 3, rows)
    return frame.assign(
        time=np.minimum(time, end), status=(time < end) * 1, years=end, visits=rng.poisson(rate * end)
    )


@pytest.mark.parametrize(
    "settings, metric, measure",
    [
        ({"target": "time", "event": "status", "drop": ["years", "visits"]}, "c_index", "hazard_ratio"),
        (
            {"target": "visits", "task": "count", "exposure": "years", "drop": ["time", "status"]},
            "d2",
            "rate_ratio",
        ),
    ],
)
def test_a_marker_must_hold_beyond_the_covariates(audit, tmp_path, settings, metric, measure):
    result = audit(trial(300, 0), context=["arm"], adjust=["age"], **settings)
    summary = cstg.validate(result, trial(300, 1), out=tmp_path).summary
    [feature] = summary["features"]
    assert (summary["verdict"], summary["metric"], feature["measure"]) == ("pass", metric, measure)
    assert feature["cohort"]["low"] < np.exp(0.8 * trial(300, 0).marker.std()) < feature["cohort"]["high"]
    # In a cohort of 300, chance alone can make the predictions look miscalibrated.
    findings = cstg.validate(result, trial(3000, 1)).summary["findings"]
    assert [finding for finding in findings if finding["severity"] != "info"] == []
    assert cstg.validate(result, trial(300, 2, effect=0)).verdict == "fail"
    assert "300 of the 300 rows" in cstg.validate(result, trial(300, 0)).summary["reasons"][1]

    other = trial(300, 1).rename(columns={"years": "span", "status": "state"})
    other["state"] = other.state.map({0: "alive", 1: "dead"})
    given = {"event": "state"} if "event" in settings else {"exposure": "span"}
    assert cstg.validate(result, other, **given).summary["score"] == summary["score"]
    with pytest.raises(cstg.InputError, match=f"give that as --{min(given)}"):
        cstg.validate(result, other)
    with pytest.raises(cstg.InputError, match='lacks 1 .* "age"'):
        cstg.validate(result, other.drop(columns="age"), **given)


def test_a_feature_that_is_part_of_a_cell_asks_for_the_files_column(audit, tmp_path):
    def visits(seed):
        rng = np.random.default_rng(seed)
        upper, lower = rng.integers(100, 170, 80), rng.integers(60, 95, 80)
        pressures = [f"{one}/{other}" for one, other in zip(upper, lower, strict=True)]
        return pd.DataFrame({"bp": pressures, "y": upper / 10 + rng.normal(size=80)})

    audit(visits(0), out=tmp_path)
    assert cstg.load_panel(tmp_path).columns == ["bp"]
    assert cstg.validate(tmp_path, visits(1)).verdict == "pass"
