"""The search inside one resample: what it finds, what it is not fooled by, and when it is used."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import cstg
from cstg.config import AuditConfig
from cstg.data import simulate
from cstg.pipeline.loading import load_inputs
from cstg.selection.fitting import draw
from cstg.selection.jobs import Job
from cstg.selection.problem import problem_of
from cstg.selection.scaling import thinned
from cstg.selection.screening import columns_worth_reading
from cstg.selection.shortlist import affordable_t, weigh_features


def columns(seed, rows=500, count=30):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(rows, count)) + 0.6 * rng.normal(size=(rows, 1))).add_prefix(
        "x"
    )


def prepared(table, **options):
    config = AuditConfig.parse({"target": "y"} | options)
    dataset = load_inputs(config, table).dataset
    return config, dataset, problem_of(dataset)


def whole(problem):
    return problem.resample(np.ones(len(problem.units), np.uint16), (0,))


def as_arrays(evidence):
    return evidence._asdict() | {"t": evidence.t()}


def weighed(table, **options):
    _, dataset, problem = prepared(table, **options)
    return pd.DataFrame(as_arrays(weigh_features(problem, whole(problem))), index=dataset.features)


def sure(evidence):
    return set(evidence.index[evidence["inclusion"] > 0.8])


def test_few_rows_of_a_wide_table_are_searched_until_chance_has_given_way():
    """A search that stops after a quiet first round finds 3.8 of the four, and 0.9 false ones."""
    counts = []
    for seed in (201, 203, 216, 221, 226, 227, 228, 220):
        table = simulate.linear(seed, [[1, 1, 0, 0], [0, 0, 1, 1]], rows=200, features=1000)
        problem, rng = prepared(table, context=["z"])[2], np.random.default_rng(0)
        for number in range(16):
            drawn = problem.units.bootstrap(rng, rng.random(200) < 0.8).astype(np.uint16)
            strong = weigh_features(problem, problem.resample(drawn, (number, 1))).shortlist(5.0)
            counts.append([np.sum(strong < 4), np.sum(strong >= 4)])
    true, false = np.mean(counts, 0)
    assert true > 3.84
    assert false < 0.63


def test_features_without_a_marginal_correlation_are_found():
    rng, x = columns(0, 700)
    x["x1"] = x["x0"] + 0.4 * rng.normal(size=700)  # x1 only cancels x0
    site = rng.choice(["a", "b"], 700)
    parts = [x.x0 - x.x1, x.x2**2, x.x3 * x.x4, np.where(site == "a", 1, -1) * x.x5, x.x6]
    y = sum(0.4 * part / part.std() for part in parts) + 3 * (site == "a") + rng.normal(size=700)
    evidence = weighed(x.assign(site=site, y=y), context=["site"])
    assert sure(evidence) == {f"x{j}" for j in range(7)}
    assert evidence["uneven"]["x5"] > 0.9 > 0.3 > evidence["uneven"]["x6"]


def test_the_t_statistic_is_that_of_least_squares():
    rng, x = columns(1, 2000)
    y = 0.3 * x.x0 + rng.uniform(-1.7, 1.7, 2000)
    r = np.corrcoef(x.x0, y)[0, 1]
    assert weighed(x.assign(y=y))["t"]["x0"] == pytest.approx(r * np.sqrt(1998 / (1 - r * r)), rel=0.03)


@pytest.mark.parametrize("noise", ["heavy", "unequal", "mostly zero", "by subject", "rare levels"])
def test_awkward_noise_does_not_pass_for_features(noise):
    false = 0
    for seed in range(5):
        rng, x = columns(seed, 600)
        y, options = rng.normal(size=600), {}
        if noise == "heavy":
            y = rng.standard_t(2, 600)
        elif noise == "unequal":
            y = y * np.exp(0.6 * x.x0)
        elif noise == "mostly zero":
            y = np.abs(y) * (rng.random(600) < 0.2)
        elif noise == "by subject":
            subject, options = np.repeat(np.arange(100), 6), {"group": "subject"}
            x = (x.iloc[subject].reset_index(drop=True) + 0.2 * x).assign(subject=subject)
            y = y[subject] + 0.3 * y
        else:
            x, y = x.assign(town=[f"t{i}" for i in rng.integers(200, size=600)]), y > 1.3
        false += len(sure(weighed(x.assign(y=y), **options)) - {"x0"})
    assert false <= 2  # of 150


def test_many_classes_a_category_and_gaps():
    rng, x = columns(2, 900)
    kind = rng.integers(5, size=900)
    y = 4 * kind + np.digitize(x.x0 + 0.3 * rng.normal(size=900), [-0.8, 0, 0.8])
    x = x.mask(rng.random(x.shape) < 0.02).assign(kind=[f"k{i}" for i in kind], y=[f"c{i}" for i in y])
    evidence = weighed(x)
    assert set(evidence["t"].nlargest(2).index) == {"x0", "kind"} <= sure(evidence)


def test_of_a_categorys_rare_levels_those_with_an_effect_are_read():
    rng, x = columns(7, 6000, 3)
    town = np.where(rng.random(6000) < 0.2, rng.integers(3, size=6000), rng.integers(3, 500, size=6000))
    special = np.argsort(-np.bincount(town), kind="stable")[50:62]
    y = x.x0 + 2 * np.isin(town, special) + rng.normal(size=6000)
    table = x.assign(town=[f"t{i}" for i in town], y=y)
    _, dataset, problem = prepared(table)
    read = set(np.array(dataset.columns)[columns_worth_reading(problem, np.arange(6000))])
    assert read >= {"x0", "x1", "x2", *(f"town=t{i}" for i in [0, 1, 2, *special])}
    assert len(read) < 25 < 100 < len(dataset.columns)
    summary = cstg.audit(table, target="y", resamples=4, model={"hidden": []}).summary
    assert set(summary["contexts"][0]["selected"]) == {"x0", "town"}
    assert {one["features"][0] for one in summary["discoveries"]} == {"x0", "town"}


@given(st.integers(1, 300), st.integers(1, 300))
def test_thinning_takes_no_row_twice(count, most):
    assert len(set(thinned(np.arange(count), most))) == min(count, most)


def test_a_target_that_the_context_explains_leaves_nothing_to_list():
    rng, x = columns(3, 100, 5)
    site = rng.choice(["a", "b"], 100)
    _, _, problem = prepared(x.assign(site=site, y=rng.normal(size=100)), context=["site"])
    problem = replace(problem, table=replace(problem.table, y=(site == "a").astype(np.float32)))
    assert not weigh_features(problem, whole(problem)).likely.any()


def test_rows_outside_the_resample_have_no_say():
    rng, x = columns(4, 200)
    config, _, problem = prepared(x.assign(y=0.3 * x.x0 + rng.normal(size=200)))
    resample = draw(problem, config, Job("resample", 0))
    other_x, other_y = problem.table.x.copy(), problem.table.y.copy()
    other_x[resample.held_out], other_y[resample.held_out] = 50, -50
    other = replace(problem, table=replace(problem.table, x=other_x, y=other_y))
    np.testing.assert_equal(*(as_arrays(weigh_features(one, resample)) for one in (problem, other)))


def test_a_shortlist_asks_for_more_only_if_every_feature_is_strong():
    rng, x = columns(5, 600)
    y = x.x0 + rng.normal(size=600)
    strong, mixed = (prepared(x.assign(y=target))[2] for target in (y, y + 0.18 * x.x1))
    assert affordable_t(strong, whole(strong)) == 5 and affordable_t(mixed, whole(mixed)) == 0


@pytest.mark.parametrize(
    ("model", "shortlist", "screened"),
    [({}, True, 1), ({"screen": 4}, None, 4), ({"penalty": 0.01}, None, None)],
)
def test_a_given_screen_or_penalty_rules_out_the_shortlist(model, shortlist, screened):
    rng, x = columns(6, 500, 12)
    table = x.assign(y=x.x0 + rng.normal(size=500))
    summary = cstg.audit(table, target="y", resamples=4, model=model | {"hidden": [], "steps": 300}).summary
    assert (summary["tuning"].get("shortlist"), summary["screened"]) == (shortlist, screened)
    assert ("screened" in [one["code"] for one in summary["findings"]]) == bool(screened)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40, derandomize=True, phases=[Phase.generate])
@given(
    st.integers(0, 999),
    st.integers(12, 40),
    st.sampled_from([1, 3, 60]),
    st.sampled_from([0, 2, 3]),
    st.data(),
)
def test_the_search_survives_tiny_and_degenerate_tables(seed, rows, count, classes, data):
    rng, x = columns(seed, rows, count)
    x["x0"] = np.arange(rows) % 2
    y = data.draw(st.sampled_from([x.x0 + 1e-3 * np.arange(rows), rng.normal(size=rows)]))
    y = [f"c{i}" for i in np.argsort(np.argsort(y)) * classes // rows] if classes else y
    z = data.draw(st.sampled_from([np.arange(rows) % 2, np.arange(rows) % 5, rng.normal(size=rows)]))
    config, _, problem = prepared(x.assign(z=z, y=y), context=["z"])
    evidence = weigh_features(problem, draw(problem, config, Job("resample", seed)))
    values = np.array([*as_arrays(evidence).values()])
    assert np.isfinite(values).all() and (values >= 0).all() and evidence.uneven.max() <= 1
