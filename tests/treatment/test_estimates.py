"""A treatment's estimate on the tables that could mislead it."""

import numpy as np
import pandas as pd
import pytest

from cstg.bayes import space
from cstg.errors import InputError


def test_intervals_cover_in_a_confounded_cohort_and_an_even_effect_seldom_differs(trials):
    effects = [
        trials.estimate(trials.table(seed=seed, rows=150, effect=1.0, cohort=True), context=["site"]).effects[
            0
        ]
        for seed in range(30)
    ]
    # With the right rates, each bound fails less than once in 300 times.
    assert sum(one.low < 1 < one.high for one in effects) >= 25
    assert sum(one.plain.low < 1 < one.plain.high for one in effects) <= 24
    assert sum(one.differs for one in effects) <= 5 and sum(bool(one.modifiers) for one in effects) <= 5


def test_a_modifier_is_named_and_its_neighbour_is_not(trials):
    table = trials.table(rows=1500, effect=lambda table: table.b + 1.5 * (table.site == "north"))
    table = table.assign(c=0.8 * table.b + 0.6 * table.c)
    (effect,) = trials.estimate(table, adjust=["site"]).effects
    modifiers = {one.feature: one.subgroups for one in effect.modifiers}
    assert set(modifiers) == {"b", "site"}
    assert [one.label for one in modifiers["site"]] == ["site=north", "site=south"]
    assert [one.estimate for one in modifiers["site"]] == pytest.approx([1.5, 0], abs=0.5)
    assert [one.estimate for one in modifiers["b"]] == pytest.approx([-0.05, 1.55], abs=0.5)


def test_one_arm_may_differ_by_context_while_another_does_not(trials):
    table = trials.table(rows=1500, effect=0)
    arm = np.random.default_rng(1).choice([0, 1, 2], len(table))
    table = table.assign(arm=arm, y=table.y + (arm == 1) + 2 * (arm == 2) * (table.site == "north"))
    even, uneven = trials.estimate(table, context=["site"]).effects
    assert (even.level, even.reference, even.differs, uneven.differs) == ("1", "0", False, True)
    assert trials.estimate(table, reference=["arm=2"]).effects[0].reference == "2"
    (dose,) = trials.estimate(table, numeric=["arm"]).effects
    assert (dose.level, dose.per) == (None, 1) and dose.estimate == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("task", ["binary", "count", "ordinal", "survival"])
def test_an_arm_without_any_event(trials, task):
    table = trials.table(task, rows=200)
    table.loc[table.arm == "drug", "died" if task == "survival" else "y"] = 0
    (effect,) = trials.estimate(table, task=task, context=["site"]).effects
    for one in (effect, effect.plain, *effect.contexts):
        assert 0 < one.low < one.estimate < one.high < 0.5
    assert effect.p < 1e-6 and len(effect.contexts) == 2 and not effect.differs


def test_whole_groups_that_were_assigned_count_as_few(trials):
    rng, clinic = np.random.default_rng(0), np.arange(600) % 20
    table = trials.table().assign(clinic=clinic, arm=np.where(clinic % 2, "drug", "placebo"))
    table = table.assign(y=table.y + 2 * rng.normal(size=20)[clinic]).drop(columns="site")
    (effect,) = trials.estimate(table, group="clinic").effects
    means = table.groupby(["arm", "clinic"]).y.mean()
    error = (means.groupby("arm").var() / 10).sum() ** 0.5
    assert (effect.plain.high - effect.plain.low) / 2 == pytest.approx(2.1 * error, rel=0.1)
    with pytest.raises(InputError, match="determine the treatment.*--group"):
        trials.estimate(table, adjust=["clinic"])


def test_columns_that_restate_the_treatment_are_not_adjusted_for(trials):
    table = trials.table()
    drug, taken = table.arm == "drug", np.random.default_rng(1).uniform(20, 100, len(table))
    restated = table.assign(code=1 * drug, taken=taken * drug, level=np.where(drug, taken, np.nan))
    (effect,), design, (finding,) = trials.estimate(restated)
    assert finding.code == "treatment_overlap" and finding.columns == ("code", "taken", "level")
    assert effect.high - effect.low < 0.7 and effect.low < -0.6 < effect.high


def test_a_copy_of_the_target_is_not_adjusted_for(trials):
    table = trials.table(effect=-1.5)
    (effect,), design, _ = trials.estimate(table.assign(billed=2 * table.y + 0.01 * table.d))
    assert "billed" not in design.features and effect.high < -1


def test_a_cause_that_shows_faintly_in_many_columns(trials):
    rng = np.random.default_rng(0)
    cause = rng.normal(size=300)
    table = pd.DataFrame(0.4 * cause[:, None] + rng.normal(size=(300, 150))).add_prefix("x")
    table = table.assign(arm=rng.logistic(size=300) < 1.5 * cause, y=cause + rng.normal(size=300))
    (effect,), design, _ = trials.estimate(table)
    assert design.components == 1 and effect.plain.low > 0.5 and abs(effect.estimate) < 0.4


def test_all_rows_count_though_the_search_saw_a_sample(trials, monkeypatch):
    table = trials.table(rows=6000, cohort=True)
    table = table.assign(y=table.y + table.a**2 + table.b * table.c)
    (whole,) = trials.estimate(table).effects
    monkeypatch.setattr(space, "_MOST_ROWS", 2000)
    (sampled,) = trials.estimate(table).effects
    assert (sampled.low, sampled.high) == pytest.approx((whole.low, whole.high), abs=0.02)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"arm": "drug"}, {}, "nothing to compare"),
        ({"arm": [f"r{row % 30}" for row in range(600)]}, {}, "30 levels"),
        ({}, {"context": ["arm"]}, "both --treatment and --context"),
        ({}, {"reference": ["arm=sham"]}, '"sham"'),
    ],
)
def test_refusals(trials, change, settings, message):
    with pytest.raises(InputError, match=message):
        trials.estimate(trials.table().assign(**change), **settings)


@pytest.mark.parametrize(
    ("states", "competing"),
    [
        ([0, 2, 1], ("1",)),
        (["alive", "relapse", "transplant"], ("transplant",)),
        (["alive", "relapse", "lost to follow-up"], ()),
        (["C", "D", "CL"], ("CL",)),
        (["death", "relapse", "death"], ("death",)),
    ],
)
def test_a_third_state_competes_unless_it_says_censored(trials, states, competing):
    rng = np.random.default_rng(0)
    times = np.array([rng.uniform(100, 200, 600), *rng.exponential(120, (2, 600))])
    table = trials.table().assign(y=times.min(0), died=np.array(states)[times.argmin(0)])
    (effect,), design, _ = trials.estimate(table, positive=[str(states[1])])
    assert (design.curves.estimator == "aalen_johansen") == bool(competing)
    if len(set(states)) == 3:
        time = effect.absolute.time
        truth = (1 - np.exp(-time / 60)) / 2 if competing else np.exp(-time / 120)
        assert np.mean(effect.absolute.observed) == pytest.approx(truth, abs=0.06)
