"""What is discovered, and what is not."""

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from cstg.config import AuditConfig
from cstg.data import build_dataset, load_dataset
from cstg.discovery.steps import discover, select


def check_found(result, expected):
    """All the `expected` groups are discovered, and no more others than a rate of 10% makes room for."""
    found = {frozenset(one.features) for one in result.found}
    assert found >= expected and len(found - expected) <= 1 + len(expected) // 10


def singles(*names):
    return {frozenset([name]) for name in names}


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_rate_holds_and_the_power_is_high(normal, rng, find):
    false, power = [], []
    true = {"x0", "x1", "x2", "x3"}
    for _ in range(10):
        table = normal(300, 25, 0.6)
        table["y"] = 0.7 * table.x0 - 0.6 * table.x1 + 0.5 * table.x2 - 0.4 * table.x3 + rng.normal(size=300)
        groups = [set(one.features) for one in find(table).found]
        false.append(np.mean([not group & true for group in groups]))
        power.append(sum(len(group & true) / len(group) for group in groups) / 4)
    assert np.mean(false) <= 0.1
    assert np.mean(power) >= 0.9


def test_noise_gives_nothing_however_awkward(normal, rng, find):
    results = []
    for _ in range(4):
        table = np.exp(normal(200, 30, 0.5))
        for y in (rng.standard_cauchy(200), table.x0 * rng.normal(size=200), 1 * (rng.random(200) < 0.08)):
            results.append(find(table.assign(y=y)))
    assert sum(any(one.features != ("x0",) for one in result.found) for result in results) <= 1
    assert sum(result.spread_thin for result in results) <= 1


def test_each_shape_is_found_and_named(normal, rng, find):
    table = normal(600, 12).assign(kind=rng.choice(list("abcd"), 600), test=rng.normal(size=600))
    table.loc[rng.random(600) < 0.3, "test"] = np.nan
    table["y"] = table.x0 + np.abs(table.x1) + table.x2 * table.x3 + (table.kind == "b") + table.test.isna()
    table["y"] += rng.normal(size=600)
    found = {one.features[0]: one for one in find(table).found if one.probability > 0.85}
    shapes = {name: one.shape for name, one in found.items()}
    assert shapes == {
        "x0": "line",
        "x1": "curve",
        "x2": "interaction",
        "x3": "interaction",
        "kind": "categories",
    }
    assert found["x2"].partners == ("x3",)


def test_products_that_change_with_the_context(rng, find):
    table = (
        pd.DataFrame(rng.choice([-1, 1], (450, 10))).add_prefix("x").assign(z=rng.choice(list("abc"), 450))
    )
    products = [table.x0 * table.x1, table.x1 * table.x2, table.x2 * table.x3]
    table["y"] = np.select([table.z == level for level in "abc"], products) > 0
    where = {one.features: one.contexts for one in find(table, context=["z"]).found}
    assert where == {("x0",): ("z=a",), ("x1",): ("z=a", "z=b"), ("x2",): ("z=b", "z=c"), ("x3",): ("z=c",)}


def test_copies_and_near_copies_are_one_discovery(normal, rng, find):
    table = normal(300, 8)
    table = table.assign(again=32 - 1.8 * table.x0, twin=table.x1 + 0.003 * rng.normal(size=300))
    result = find(table.assign(y=table.x0 + table.x1 + table.x2 + rng.normal(size=300)))
    check_found(result, {frozenset(["x0", "again"]), frozenset(["x1", "twin"]), frozenset(["x2"])})
    assert [effect.feature for effect in result.effects] == [one.features[0] for one in result.found]
    assert all(effect.low > 0.6 for effect in result.effects)


def test_a_neighbour_does_not_stand_in_for_missing_values(normal, rng, find):
    table = normal(1000, 6, 0.8)
    table["y"] = table.x0 + rng.normal(size=1000)
    table.loc[rng.random(1000) < 0.4, "x0"] = np.nan
    result = find(table)
    check_found(result, singles("x0"))
    assert result.effects[0].low < 1 < result.effects[0].high


@pytest.mark.parametrize("kind", ["numbers", "classes"])
def test_repeated_rows_of_a_subject_are_not_new_evidence(normal, rng, find, kind):
    subject = np.repeat(np.arange(90), 8)
    subjects = normal(90, 20)
    table = subjects.iloc[subject].reset_index(drop=True) + 0.2 * normal(720, 20)
    y = (1.2 * subjects.x0.to_numpy() + rng.normal(size=90))[subject]
    within = 1.2 * (table.x0 - subjects.x0.to_numpy()[subject]) + 0.3 * rng.normal(size=720)
    y = y > 0 if kind == "classes" else y + within
    check_found(find(table.assign(subject=subject, y=y), group="subject"), singles("x0"))


def test_far_more_features_than_rows(normal, rng, find):
    table = normal(100, 1500, 0.3).copy()
    table["y"] = table.x10 - table.x700 + table.x1400 + rng.normal(size=100)
    check_found(find(table), singles("x10", "x700", "x1400"))


def test_the_fits_point_to_pairs_where_not_all_can_be_tried(normal, rng, find):
    table = pd.DataFrame(rng.choice([-1.0, 1.0], (120, 4000))).add_prefix("x")
    table["y"] = table.x5 * table.x3000 + 0.5 * rng.normal(size=120)
    frequency = np.isin(np.arange(4000), [5, 17, 3000])[None].astype(float)
    check_found(find(table, frequency), singles("x5", "x3000"))


def test_more_true_features_than_the_first_slots_hold(normal, rng, find):
    table = normal(500, 50)
    result = find(table.assign(y=table.iloc[:, :36].sum(axis=1) + rng.normal(size=500)))
    check_found(result, singles(*table.columns[:36]))
    assert len(result.found) <= 40
    assert codes(result) == []


def test_many_small_effects_are_said_to_be_spread_thin(normal, rng, find):
    table = normal(600, 100)
    result = find(table.assign(y=0.06 * table.sum(axis=1) + rng.normal(size=600)))
    assert result.spread_thin
    assert len(result.found) < 10


@pytest.mark.parametrize("rows", [30, 400])
def test_separable_classes(normal, find, rows):
    table = normal(rows, 6)
    result = find(table.assign(y=table.x2 > 0))
    check_found(result, singles("x2"))
    assert np.max([*result.effects, *result.curves][0].estimate) > 5


def test_effects_that_multiply(normal, rng, find):
    table = normal(600, 10, 0.7)
    result = find(table.assign(y=np.exp(0.8 * table.x0 + 0.5 * table.x1 + 0.5 * rng.normal(size=600))))
    check_found(result, singles("x0", "x1"))
    assert codes(result) == ["discovery_on_logarithm"]


def test_a_very_tall_table_is_sampled_and_keeps_its_rare_class(normal, rng, find):
    table = normal(120_000, 3)
    result = find(table.assign(y=rng.logistic(size=len(table)) < 0.7 * table.x0 - 7))
    assert (result.rows, codes(result)) == (50_000, ["discovery_rows_sampled"])
    assert result.effects[0].low < np.exp(0.7) < result.effects[0].high
    assert result.effects[0].standard_error < 0.1


def test_a_dozen_rows_and_an_exact_fit(normal, find):
    table = normal(12, 4)
    result = find(table.assign(y=2 * table.x1 + 5))
    assert [one.features for one in result.found] == [("x1",)]
    assert result.effects[0].estimate == pytest.approx(2, rel=1e-4)


def test_the_answer_depends_neither_on_threads_nor_much_on_the_seed(normal, rng, find):
    table = normal(300, 30, 0.5)
    table["y"] = table.x0 + 0.6 * table.x1 - 0.6 * table.x2 + rng.normal(size=300)
    with threadpool_limits(2):
        first = find(table)
    with threadpool_limits(1):
        assert find(table) == first
    assert {one.features for one in find(table, seed=1).found} == {one.features for one in first.found}


def test_a_fold_selects_from_its_own_rows_only(normal, rng):
    table = normal(400, 6)
    table["y"] = np.where(np.arange(400) < 200, table.x0, table.x1) + rng.normal(size=400)
    config = AuditConfig(target="y")
    dataset = build_dataset(table, config)
    hints = np.zeros(len(dataset.features))
    assert [one.features for one in select(dataset, config, np.arange(200), hints)] == [("x0",)]
    assert [one.features for one in select(dataset, config, np.arange(200, 400), hints)] == [("x1",)]


def test_real_studies(shared_data):
    def found(file, **settings):
        config = AuditConfig(data=[str(shared_data / file)], **settings)
        return discover(load_dataset(config), config)

    heart = found("heart/heart.csv", target="disease", context=["age", "sex"])
    assert {("ca",), ("cp",), ("thal",)} <= {one.features for one in heart.found}
    colon = found("omics/alon_colon.csv", target="tissue")
    assert colon.found or colon.spread_thin


def test_a_process_that_shows_in_many_columns_is_discovered_as_a_group(find):
    named, false, sizes = 0, 0, []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, hidden = pd.DataFrame(rng.normal(size=(80, 600))).add_prefix("x"), rng.normal(size=(80, 3))
        x.iloc[:, :75] = 0.6 * x.iloc[:, :75] + 0.8 * hidden.repeat(25, axis=1) * rng.choice([-1, 1], 75)
        result = find(x.assign(y=0.7 * hidden[:, :2].sum(1) + rng.normal(size=80)))  # the third does nothing
        processes = [{int(name[1:]) // 25 for name in one.features} for one in result.found]
        named += sum(any(process in one for one in processes) for process in (0, 1))
        false += sum(not one & {0, 1} for one in processes)
        sizes += [len(one.features) for one in result.found]
        assert all(one.representative == one.features[0] for one in result.found)
    assert named >= 10 and false <= 2 and 10 < max(sizes) <= 40


def test_noise_that_few_subjects_share_seldom_gives_a_discovery(find):
    subject, alarms = np.repeat(np.arange(40), 10), 0
    for rng in map(np.random.default_rng, range(20)):
        table = pd.DataFrame(
            rng.normal(size=(40, 21))[subject] + 0.2 * rng.normal(size=(400, 21))
        ).add_prefix("x")
        result = find(table.rename(columns={"x0": "y"}).assign(subject=subject), group="subject")
        alarms += bool(result.found) or result.spread_thin
    assert alarms <= 3


def test_technical_replicates_are_no_new_evidence(find):
    """A subject's ten rows are all but the same, in the target too."""
    false = found = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        subjects = pd.DataFrame(rng.normal(size=(60, 7)), columns=[*"abcdef", "y"])
        table = subjects.loc[subjects.index.repeat(10)].reset_index(names="subject")
        table[subjects.columns] += rng.normal(0, 0.05, (600, 7))
        claims = [
            one.features for one in find(table.assign(y=table.y + 0.8 * table.a), group="subject").found
        ]
        false, found = false + sum("a" not in one for one in claims), found + (("a",) in claims)
    assert false <= 4 and found == 12
