"""Rows in time, and the stops for tables that would mislead."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import cstg
from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.discovery.steps import discover
from cstg.selection.problem import problem_of

QUICK = {"resamples": 20, "model": {"penalty": 0.02, "steps": 300, "hidden": []}}


def series(seed, memory=1.0, rows=300, features=10):
    """Unrelated columns, each of which keeps `memory` of its last value."""
    values = lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=(rows, features + 1)), axis=0)
    table = pd.DataFrame(values, columns=[*(f"x{j}" for j in range(features)), "y"])
    return table.assign(date=pd.date_range("2021-01-01", periods=rows))


def read(table, **settings):
    config = AuditConfig.parse({"target": "y"} | settings)
    return load_dataset(config, table), config


def codes(table, **settings):
    dataset = load_dataset(AuditConfig.parse({"target": "y"} | settings), table, stop=False)
    return {finding.code: finding.message for finding in dataset.findings}


def found(table, **settings):
    return {name for one in discover(*read(table, time="date", **settings)).found for name in one.features}


def test_random_walks_have_no_skill_and_no_discovery_in_time_order():
    table = series(0, features=20).sample(frac=1, random_state=0)
    assert read(table)[0].digest == read(table, time="date")[0].digest
    assert "serial_dependence" not in codes(table, time="date")
    summary = cstg.audit(table, target="y", permutations=2, **QUICK).summary
    assert summary["verdict"] == "fail" and summary["checks"]["skill"] == "fail"
    assert summary["discoveries"] == [] and summary["data"]["blocks"] == 17
    assert summary["data"]["time"] == "date"


def test_a_real_effect_in_time_is_found_and_has_skill():
    table = series(1, 0.9).assign(y=lambda rows: rows.y + rows.x3)
    result = cstg.audit(table, target="y", **QUICK)
    assert [one["features"] for one in result.summary["discoveries"]] == [["x3"]]
    assert result.summary["checks"]["skill"] == "pass"
    [effect] = result.effects_frame().query("context == 'overall'").itertuples()
    assert effect.low < 1 < effect.high

    later = series(2, 0.9).assign(y=lambda rows: rows.y + rows.x3)
    in_blocks, as_rows = (cstg.validate(result, rows).summary for rows in (later, later.drop(columns="date")))
    assert in_blocks["features"][0]["replicated"] and np.ptp(in_blocks["interval"]) > 1.5 * np.ptp(
        as_rows["interval"]
    )
    assert "cohort_not_ordered" in [finding["code"] for finding in as_rows["findings"]]


def test_unrelated_series_seldom_give_a_discovery():
    assert sum(bool(found(series(seed, memory))) for seed in range(5) for memory in (1, 0.8)) <= 1


@pytest.mark.parametrize("subjects", [5, 40])
def test_several_series_that_share_a_trend(subjects):
    parts = [series(seed, 0.8, 400 // subjects).assign(subject=seed) for seed in range(subjects)]
    table = pd.concat(parts)
    trend = 6 * table.index / table.index.max()
    table = table.assign(x0=table.x0 + trend, y=table.y + trend + 0.5 * table.x1)
    assert found(table, group="subject") == {"x1"}
    dataset, _ = read(table, time="date", group="subject")
    whole = table["subject"] if subjects == 40 else table["date"]
    assert (pd.Series(dataset.groups).groupby(whole.to_numpy()).nunique() == 1).all()


def test_a_shuffled_target_keeps_its_dependence():
    problem = problem_of(read(series(0), time="date")[0])
    y, shuffled = problem.table.y, problem.shuffled(np.random.default_rng(0)).table.y
    assert not np.array_equal(y, shuffled) and np.array_equal(
        np.roll(y, shuffled.argmax() - y.argmax()), shuffled
    )


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y%m%d"])
def test_dates_order_the_rows_however_they_are_spelt(spelling, tmp_path):
    table = series(0, rows=80).sample(frac=1, random_state=0)
    table.assign(date=table.date.dt.strftime(spelling)).to_csv(tmp_path / "table.csv", index=False)
    dataset, _ = read(None, time="date", data=tmp_path / "table.csv")
    assert dataset.ordering.step.tolist() == table.index.tolist() and "date" not in dataset.features


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([f"{day}/{month}/2021" for day in range(1, 11) for month in range(1, 7)], "day or the month"),
        (["early", "middle", "late"] * 20, "not numbers or dates"),
        ([1, 2, 3] * 20, "only 3 values"),
    ],
)
def test_times_that_give_no_order_are_refused(times, message):
    with pytest.raises(cstg.InputError, match=message):
        read(series(0, rows=60).assign(date=times), time="date")


def test_sorting_a_table_is_no_serial_dependence():
    table = series(0, 0).drop(columns="date").assign(y=lambda rows: rows.y + 3 * rows.x0)
    assert "serial_dependence" not in codes(table.sort_values("y"))
    assert "serial_dependence" not in codes(table.assign(y=table.y > 0).sort_values("y"))
    assert "--time COLUMN" in codes(series(0).drop(columns="date"))["serial_dependence"]


@pytest.mark.parametrize(
    ("time", "event", "warned"),
    [
        ("days", "died", True),
        ("OS_MONTHS", "OS_STATUS", True),
        ("time", "status", True),
        ("age_years", "died", False),
        ("time", "smoking_status", False),
        ("y", "life_event", False),
        ("days", "event_type", False),
    ],
)
def test_a_survival_pair_is_named_whichever_is_the_target(time, event, warned):
    rng = np.random.default_rng(0)
    table = series(0, 0).assign(
        **{time: rng.exponential(400, 300).round() + 1, event: rng.integers(2, size=300)}
    )
    for target in (time, event):
        assert ("survival_pair" in codes(table, target=target)) == warned
    assert "survival_pair" not in codes(table, target=time, event=event)


@pytest.mark.parametrize(("features", "digits"), [(60, 9), (8, 3)])
def test_rows_between_other_rows_are_noticed(features, digits):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, features))
    ends, share = rng.integers(25, size=(2, 200)), rng.random((200, 1))
    made_up = np.vstack([x, share * x[ends[0]] + (1 - share) * x[ends[1]]]).round(digits)
    table = pd.DataFrame(made_up).add_prefix("x").assign(y=[1] * 25 + [0] * 275 + [1] * 200)
    assert "SMOTE" in codes(table)["interpolated_rows"]
    assert "interpolated_rows" not in codes(table[:300])


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_columns_that_are_mixtures_of_a_few_are_not_interpolation(dimensions):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, dimensions)) @ rng.normal(size=(dimensions, 8))
    assert "interpolated_rows" not in codes(pd.DataFrame(x).add_prefix("x").assign(y=rng.normal(size=500)))


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("heart/heart.csv", "disease"),
        ("omics/alon_colon.csv", "tissue"),
        ("housing/beijing_lianjia_small.csv", "totalPrice"),
        ("tables/student-por.csv", "G3"),
        ("tables/bank-additional.csv", "y"),
        ("tables/Data_Cortex_Nuclear.csv", "Genotype"),
        ("tables/penguins-raw.csv", "Sex"),
        ("tables/penguins-raw.csv", "Body Mass (g)"),
    ],
)
def test_ordinary_tables_get_none_of_these_warnings(shared_data, file, target):
    warned = set(codes(None, data=shared_data / file, target=target))
    assert not warned & {"survival_pair", "serial_dependence", "interpolated_rows"}
