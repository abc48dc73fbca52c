"""Effects as a paper would quote them, on the tables that are hard for that."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from cstg.config import AuditConfig
from cstg.data import load_dataset
from cstg.discovery.steps import discover


def coin(rng, log_odds):
    return 1 * (rng.logistic(size=len(log_odds)) < log_odds)


def effects_of(result, feature, context="overall"):
    return [one for one in result.effects if (one.feature, one.context) == (feature, context)]


def sure(result):
    return {one.features[0] for one in result.found if one.probability > 0.85}


@pytest.mark.parametrize("outcome", ["cases", "no events", "no counts", "one class"])
def test_a_marker_is_not_missed_for_being_too_strong(normal, rng, find, outcome):
    carrier = np.arange(200) % 7 == 0
    columns, settings = {
        "cases": ({"y": 1 * (carrier | (rng.random(200) < 0.3))}, {}),
        "no events": ({"y": rng.exponential(size=200), "died": 1 * ~carrier}, {"event": "died"}),
        "no counts": ({"y": rng.poisson(1.5 * ~carrier)}, {"task": "count"}),
        "one class": ({"y": np.where(carrier, "w", rng.choice(list("uvw"), 200))}, {}),
    }[outcome]
    result = find(normal(200, 30).assign(mutation=1 * carrier, **columns), **settings)
    assert sure(result) == {"mutation"}
    (effect,) = [one for one in effects_of(result, "mutation") if one.claimed]
    assert 1e-6 < effect.low < effect.estimate < effect.high < 1e6
    assert (effect.low > 3 or effect.high < 1 / 3) and effect.p < 1e-4


def test_nothing_is_claimed_at_a_site_of_three_rows_or_without_an_event(normal, rng, find):
    site = np.r_[rng.choice(["north", "south"], 560), ["east"] * 3, ["west"] * 37]
    table = normal(600, 4).assign(site=site)
    result = find(
        table.assign(y=coin(rng, table.x0 - 1) * np.isin(site, ["north", "south"])), context=["site"]
    )
    assert result.found[0].contexts == ("site=north", "site=south")
    assert {one.context for one in result.effects} == {"overall", "site=north", "site=south"}


def test_arms_are_claimed_one_by_one_against_the_control_and_pooled_over_the_sexes(normal, rng, find):
    table = normal(1500, 3).assign(
        arm=rng.choice(["control", "low", "high"], 1500), sex=rng.choice(["f", "m"], 1500)
    )
    time = rng.exponential(np.exp(0.5 * (table.arm == "high") - 0.5 * table.x0))
    table = table.assign(y=time.clip(max=1.5), died=1 * (time < 1.5))
    result = find(table, event="died", context=["sex"])
    high, low = effects_of(result, "arm")
    assert [(one.level, one.reference_level, one.claimed) for one in (high, low)] == [
        ("high", "control", True),
        ("low", "control", False),
    ]
    cox = smf.phreg("y ~ arm + x0", table, status=table.died, strata=table.sex.to_numpy(), ties="efron").fit()
    assert [high.estimate, high.plain_low, high.plain_high] == pytest.approx(
        np.exp([cox.params[0], *cox.conf_int()[0]]), rel=0.01
    )
    for sex in ("sex=f", "sex=m"):
        one = effects_of(result, "arm", sex)[0]
        own = np.sqrt(one.plain_low * one.plain_high)
        assert abs(one.estimate - high.estimate) < 0.6 * abs(own - high.estimate)
    chosen = find(table, event="died", reference="arm=high")
    assert [(one.level, one.reference_level) for one in effects_of(chosen, "arm")] == [
        ("control", "high"),
        ("low", "high"),
    ]


@pytest.mark.parametrize("share", [0.15, 0.6])
def test_a_column_that_does_not_apply_is_not_filled_in(normal, rng, find, share):
    level, words = rng.integers(0, 3, 3000), np.array(["no", "partly", "yes"])
    partner = np.where(rng.random(3000) < 0.7, level, rng.integers(0, 3, 3000))
    has_one = rng.random(3000) < share
    table = normal(3000, 2).assign(
        checked=words[level], partner_checked=np.where(has_one, words[partner], None)
    )
    result = find(table.assign(y=0.5 * level + 0.8 * has_one * (partner - 1) + rng.normal(size=3000)))
    assert [one.estimate for one in effects_of(result, "checked")] == pytest.approx([0.5, 1], abs=0.15)
    assert [one.estimate for one in effects_of(result, "partner_checked")] == pytest.approx(
        [0.8, 1.6], abs=0.35
    )


def test_being_blank_is_a_term_under_its_own_name(normal, rng, find):
    blank = np.arange(4000) % 200 == 0
    table = normal(4000, 4).assign(mass=np.where(blank, np.nan, rng.normal(26, 4, 4000)))
    result = find(table.assign(y=coin(rng, 0.6 * table.x0 - 1.8 + 3 * blank)))
    assert sure(result) == {"x0"}
    assert [(one.code, one.columns) for one in result.findings] == [("blanks_matter", ("mass",))]
    (effect,) = effects_of(result, "mass is blank")
    assert effect.low > 3 and not effect.claimed


def test_only_the_rows_that_have_a_value_narrow_its_interval(normal, rng, find):
    table = normal(1000, 4, 0.5)
    table["y"] = table.x0 + rng.normal(size=1000)
    table.loc[:749, "x0"] = np.nan
    (effect,) = effects_of(find(table), "x0")
    assert effect.plain_high - effect.plain_low == pytest.approx(2 * 1.96 / np.sqrt(250), rel=0.25)


def test_steps_suit_the_feature(normal, rng, find):
    table = normal(2500, 3)
    table = table.assign(
        bilirubin=np.exp(table.x0), share=0.002 * np.exp(0.2 * table.x1), shift=0.004 * table.x2
    )
    table["y"] = coin(rng, 0.8 * table.x0 + 0.6 * table.x1 + 0.6 * table.x2)
    table = table.drop(columns=["x0", "x1", "x2"])
    result, fit = (
        find(table),
        smf.logit("y ~ np.log2(bilirubin) + np.log2(share) + I(1000 * shift)", table).fit(disp=0),
    )
    effects = [effects_of(result, name)[0] for name in ("bilirubin", "share", "shift")]
    assert [one.per for one in effects] == ["doubling", "doubling", "0.001 units"]
    assert np.log([one.estimate for one in effects]) == pytest.approx(fit.params[1:], rel=0.03)
    assert not result.curves


def test_a_skewed_feature_that_acts_by_the_unit_is_given_by_the_unit(normal, rng, find):
    table = np.exp(0.7 * normal(500, 3))
    (effect,) = effects_of(find(table.assign(y=2 * table.x0 + rng.normal(size=500))), "x0")
    assert (effect.per, effect.estimate) == ("unit", pytest.approx(2, abs=0.15))


def test_an_interaction_is_given_at_its_partners_quartiles_also_for_a_category(normal, rng, find):
    table = normal(900, 3).assign(diet=rng.choice(["control", "keto", "vegan"], 900))
    table["y"] = (table.diet == "keto") * (1 + 1.5 * table.x0) + rng.normal(size=900)
    fit = smf.ols("y ~ diet * x0", table).fit().params
    effects = [one for one in effects_of(find(table), "diet") if one.partner and one.level == "keto"]
    assert [float(one.partner_at) for one in effects] == pytest.approx(
        table.x0.quantile([0.25, 0.75]), abs=0.02
    )
    for one in effects:
        assert one.estimate == pytest.approx(
            fit["diet[T.keto]"] + float(one.partner_at) * fit["diet[T.keto]:x0"], abs=0.01
        )


def test_strong_evidence_gets_the_ordinary_interval(normal, rng, find):
    table = normal(800, 10)
    table["y"] = coin(rng, table.x0 - 0.9 * table.x1)
    effect, fit = effects_of(find(table), "x0")[0], smf.logit("y ~ x0 + x1", table).fit(disp=0)
    assert [effect.plain_low, effect.plain_high] == pytest.approx(np.exp(fit.conf_int().loc["x0"]), rel=0.02)
    assert [effect.low, effect.high] == pytest.approx([effect.plain_low, effect.plain_high], rel=0.02)
    assert np.log(effect.p) == pytest.approx(np.log(fit.pvalues["x0"]), rel=0.2)


def test_intervals_allow_for_a_correlated_feature_that_was_missed(normal, rng, find):
    covered = []
    for _ in range(25):
        table = normal(200, 6, 0.75)
        effect = effects_of(find(table.assign(y=table.x0 + 0.25 * table.x1 + rng.normal(size=200))), "x0")[0]
        covered.append([effect.low <= 1 <= effect.high, effect.plain_low <= 1 <= effect.plain_high])
    allowing, plain = np.mean(covered, axis=0)
    assert plain < 0.8 <= allowing


@pytest.mark.parametrize("slopes", [(0.4, 0.4, 0.4), (0.1, 0.4, 0.7)], ids=["shared", "differing"])
def test_effects_that_multiply_are_borne_out_by_each_context(normal, rng, find, slopes):
    site = np.arange(1800) % 3
    table = normal(1800, 3).assign(site=np.array(list("abc"))[site])
    table["y"] = 10.0**site * np.exp(
        np.take(slopes, site) * (table.x0 > 0) + 0.2 * table.x1 + 0.3 * rng.normal(size=1800)
    )
    table["x0"] = 1 * (table.x0 > 0)
    result = find(table, context=["site"])
    for name, rows in table.groupby("site"):
        fit = smf.ols("y ~ x0 + x1", rows).fit()
        (effect,) = effects_of(result, "x0", f"site={name}")
        assert effect.estimate == pytest.approx(fit.params["x0"], abs=1.6 * fit.bse["x0"])
        assert [effect.plain_low, effect.plain_high] == pytest.approx(
            fit.conf_int().loc["x0"], abs=0.2 * fit.bse["x0"]
        )


def test_the_bicycles_of_each_hour_bear_out_its_effects(shared_data):
    table = pd.read_csv(shared_data / "tables" / "hour.csv").query("yr == 1 and 5 <= hr <= 9")
    table = table[["dteday", "cnt", "hr", "workingday", "temp", "hum"]]
    config = AuditConfig(target="cnt", context=["hr", "workingday"], time="dteday")
    dataset = load_dataset(config, table)
    result, checked = discover(dataset, config), 0
    for label, (_, rows) in zip(
        dataset.contexts.labels, table.groupby(dataset.contexts.assignment), strict=True
    ):
        fit = smf.ols(
            "cnt ~ cr(temp, df=3) + hum + bs(day, df=5, degree=1) - 1",
            rows.assign(day=pd.factorize(rows.dteday)[0]),
        ).fit()
        for effect in (one for one in effects_of(result, "temp", label) if not one.partner):
            ends = (
                [effect.reference_value, effect.at]
                if effect.at
                else rows.temp.quantile([0.25, 0.75]).tolist()
            )
            rise = np.diff(fit.predict(pd.DataFrame({"temp": ends, "hum": 0.6, "day": 50})))[0]
            assert effect.low < rise / (1 if effect.at else np.ptp(ends)) < effect.high
            checked += 1
    assert checked >= 8
