"""The search inside one resample: what it finds, what it is not fooled by, and when it is used."""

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
from cstg.selection.shortlist import shortlist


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


def listed(problem, resample):
    return shortlist(problem, resample, np.ones(len(problem.feature_of), bool))


def weighed(table, **options):
    _, dataset, problem = prepared(table, **options)
    return pd.DataFrame(listed(problem, whole(problem))._asdict(), index=dataset.features)


def names(evidence):
    return set(evidence.index[evidence["listed"]])


def test_a_wide_table_gives_up_its_local_features_and_few_others():
    counts = []
    for seed in range(8):
        table = simulate.linear(seed, [[1, 1, 0, 0], [0, 0, 1, 1]], rows=200, features=1000)
        config, dataset, problem = prepared(table, context=["z"])
        for number in range(5):
            found = listed(problem, draw(problem, config, Job("resample", number))).listed
            counts.append([found[:4].sum(), found[4:].sum()])
    true, false = np.mean(counts, 0)
    assert true > 3.6 and false < 8  # of 4, and of 996


def test_a_wide_table_in_which_nothing_is_sure_still_has_a_shortlist():
    rng, x = columns(0, 36, 800)
    evidence = weighed(x.assign(y=x.iloc[:, :40].sum(axis=1) + 8 * rng.normal(size=36) > 0))
    assert 1 <= len(names(evidence)) <= 12


def test_twins_take_turns():
    rng, x = columns(1, 400, 8)
    x["x1"] = x.x0 + 0.005 * rng.normal(size=400)
    config, dataset, problem = prepared(x.assign(y=x.x0 + rng.normal(size=400)))
    twins = np.array(
        [listed(problem, draw(problem, config, Job("resample", k))).listed[:2] for k in range(60)]
    )
    assert twins.any(1).all() and twins.all(1).mean() < 0.1
    assert twins.mean(0).min() > 0.2


def test_features_without_a_marginal_correlation_are_found():
    rng, x = columns(0, 700)
    x["x1"] = x["x0"] + 0.4 * rng.normal(size=700)  # x1 only cancels x0
    site = rng.choice(["a", "b"], 700)
    parts = [x.x0 - x.x1, x.x2**2, x.x3 * x.x4, np.where(site == "a", 1, -1) * x.x5, x.x6]
    y = sum(0.4 * part / part.std() for part in parts) + 3 * (site == "a") + rng.normal(size=700)
    evidence = weighed(x.assign(site=site, y=y), context=["site"])
    assert names(evidence) >= {f"x{j}" for j in range(7)} and len(names(evidence)) <= 9
    assert evidence["uneven"]["x5"] > 0.9 > 0.3 > evidence["uneven"]["x6"]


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
        false += len(names(weighed(x.assign(y=y), **options)) - {"x0"})
    assert false <= 4  # of 150


def test_many_classes_a_category_and_gaps():
    rng, x = columns(2, 900)
    kind = rng.integers(5, size=900)
    y = 4 * kind + np.digitize(x.x0 + 0.3 * rng.normal(size=900), [-0.8, 0, 0.8])
    x = x.mask(rng.random(x.shape) < 0.02).assign(kind=[f"k{i}" for i in kind], y=[f"c{i}" for i in y])
    evidence = weighed(x)
    assert {"x0", "kind"} <= names(evidence) and len(names(evidence)) <= 4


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


def test_targets_outside_the_resample_have_no_say():
    rng, x = columns(4, 200)
    y = (0.3 * x.x0 + rng.normal(size=200)).to_numpy()
    config, dataset, problem = prepared(x.assign(y=y))
    resample = draw(problem, config, Job("resample", 0))
    outside = resample.counts == 0
    _, other_dataset, other = prepared(x.assign(y=np.where(outside, 3 * x.x1, y)))
    np.testing.assert_equal(listed(problem, resample), listed(other, resample))
    assert listed(other, whole(other)).listed[1]


@pytest.mark.parametrize(
    ("model", "shortlist", "screened"),
    [({}, True, range(1, 4)), ({"screen": 4}, None, [4]), ({"penalty": 0.01}, None, [None])],
)
def test_a_given_screen_or_penalty_rules_out_the_shortlist(model, shortlist, screened):
    rng, x = columns(6, 500, 12)
    table = x.assign(y=x.x0 + rng.normal(size=500))
    summary = cstg.audit(table, target="y", resamples=4, model=model | {"hidden": [], "steps": 300}).summary
    assert summary["tuning"].get("shortlist") == shortlist and summary["screened"] in screened
    assert ("screened" in [one["code"] for one in summary["findings"]]) == bool(summary["screened"])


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
    config, dataset, problem = prepared(x.assign(z=z, y=y), context=["z"])
    evidence = listed(problem, draw(problem, config, Job("resample", seed)))
    values = np.array(evidence)
    assert np.isfinite(values).all() and (values >= 0).all() and evidence.uneven.max() <= 1
