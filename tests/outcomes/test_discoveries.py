import numpy as np
import pytest

TASKS = ["regression", "binary", "multiclass", "count", "survival"]


def warning_of(found):
    return "".join(one.message for one in found.findings if one.code == "hazards_not_proportional")


def test_what_drives_only_the_censoring_or_the_exposure_is_not_discovered(studies):
    survival = studies.discover(studies.survival(), event="died", context="arm")
    counts = studies.discover(studies.counts(), task="count", exposure="years")
    assert studies.named(survival) == studies.named(counts) == {"a", "b"}
    assert not warning_of(survival)
    assert "c" in studies.named(studies.discover(studies.counts().drop(columns="years"), task="count"))


@pytest.mark.parametrize("task", TASKS)
def test_what_only_follows_a_covariate_is_not_discovered(studies, task):
    table, settings = studies.confounded(task)
    found = studies.discover(table, **settings)
    assert studies.named(found) == {"a"}
    if task != "multiclass":
        [effect] = found.effects
        assert effect.low < (0.8 if task == "regression" else np.exp(0.8)) < effect.high
    unadjusted = studies.discover(table.drop(columns=["age", "batch"]), **settings | {"adjust": []})
    assert studies.named(unadjusted) >= {"c", "d"}


def test_a_wild_value_of_one_covariate_leaves_the_adjustment_whole(studies):
    table, settings = studies.confounded("regression")
    table.loc[0, "age"] = 99_999_999
    assert studies.named(studies.discover(table, **settings)) == {"a"}


def test_a_shared_frailty_is_not_credited_to_the_features_of_a_group(studies):
    claims = {None: 0, "ward": 0}
    for seed in range(3):
        rng, table = studies.features(seed, 40)
        table = table.loc[np.repeat(table.index, 15)].reset_index(names="ward")
        table = table.assign(y=rng.exponential(np.exp(rng.normal(size=40))[table.ward]), died=1)
        claims["ward"] += len(studies.discover(table, event="died", group="ward").found)
        claims[None] += len(studies.discover(table, event="died", drop="ward", accept="duplicate_rows").found)
    assert claims["ward"] <= 1 and claims[None] >= 4


def test_crossing_hazards_are_named_even_without_an_average_effect(studies):
    rng, table = studies.features(0, 600)
    cumulative = rng.exponential(size=600) / np.exp(0.6 * table.a)
    table = table.assign(b=1 * (table.b > 0), died=rng.random(600) < 0.9)
    table["y"] = cumulative ** np.where(table.b, 0.6, 1.4)
    assert '"b"' in warning_of(studies.discover(table, event="died"))
    assert '"b"' in warning_of(studies.discover(table, event="died", adjust="b"))
    assert not warning_of(studies.discover(table, event="died", context="b"))
