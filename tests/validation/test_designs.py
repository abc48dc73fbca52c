"""Validation of survival times, of counts and beyond covariates."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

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


def test_late_entry_gives_the_hazard_ratio_of_a_truncated_cox_model(audit):
    def late(seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["marker", "n1", "n2"])
        # Rows with a high n1 join late, and so seem to live long.
        frame["joined"] = 0.4 * rng.uniform(size=1200) * np.exp(frame.n1)
        frame["y"] = rng.exponential(np.exp(-0.7 * frame.marker))
        return frame[frame.y > frame.joined].assign(died=rng.random(1200)[frame.y > frame.joined] < 0.9)

    table = late(0)
    with pytest.raises(cstg.InputError, match='--entry "joined"'):
        audit(table, event="died")
    result = audit(table, event="died", entry="joined")
    effects = result.effects_frame().query("context == 'overall'").set_index("feature")
    cox = PHReg(table.y, table[["marker"]], table.died, entry=table.joined, ties="efron").fit()
    assert "n1" not in effects.index
    assert effects.estimate["marker"] == pytest.approx(np.exp(cox.params[0]), rel=0.05)
    assert cstg.validate(result, late(1)).verdict == "pass"
    with pytest.raises(cstg.InputError, match="give that as --entry"):
        cstg.validate(result, late(1).drop(columns="joined"))


def test_a_cohort_of_reads_is_normalised_as_the_audited_table_was(audit):
    def reads(seed):
        rng, y = np.random.default_rng(seed), np.arange(160) % 2
        means = np.outer(rng.lognormal(0, 0.3, 160) * (1 + y), np.linspace(30, 300, 20))
        means[y == 1, 0] *= 2
        return pd.DataFrame(rng.poisson(means * rng.gamma(5, 0.2, means.shape))).add_prefix("g"), y

    (counts, y), (later, later_y) = reads(0), reads(1)
    result = audit(counts.assign(y=y), normalize="clr")
    assert result.summary["discoveries"][0]["features"] == ["g0"]
    assert result.summary["data"]["normalize"] == "clr" and sorted(result.panel.columns) == sorted(counts)
    np.testing.assert_allclose(
        result.panel.predict_proba(5 * later), result.panel.predict_proba(later), atol=1e-6
    )
    assert cstg.validate(result, (5 * later).assign(y=later_y)).verdict == "pass"
    with pytest.raises(cstg.InputError, match='lacks 1 .* "g7"'):
        cstg.validate(result, later.drop(columns="g7").assign(y=later_y))


def test_a_cohorts_own_codes_and_subjects_are_read_as_an_audits_are(amounts, cohort):
    rows = cohort(100, 5)
    blank = rows.index % 10 == 0
    coded, plain = (
        cstg.validate(amounts, rows.assign(dose=rows.dose.mask(blank, code))) for code in (-99, np.nan)
    )
    assert coded.summary["score"] == plain.summary["score"]
    visits = rows.loc[rows.index.repeat(4)].reset_index(names="patient_id")
    taken, told = (cstg.validate(amounts, visits, **given).summary for given in ({}, {"group": "patient_id"}))
    assert taken["interval"] == told["interval"]
    assert "repeated_subjects" in [finding["code"] for finding in taken["findings"]]


def test_a_feature_that_is_part_of_a_cell_asks_for_the_files_column(audit, tmp_path):
    def visits(seed):
        rng = np.random.default_rng(seed)
        upper, lower = rng.integers(100, 170, 80), rng.integers(60, 95, 80)
        pressures = [f"{one}/{other}" for one, other in zip(upper, lower, strict=True)]
        return pd.DataFrame({"bp": pressures, "y": upper / 10 + rng.normal(size=80)})

    audit(visits(0), out=tmp_path)
    assert cstg.load_panel(tmp_path).columns == ["bp"]
    assert cstg.validate(tmp_path, visits(1)).verdict == "pass"
