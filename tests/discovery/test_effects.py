"""Effects in the file's units, and differences between contexts."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from cstg.config import AuditConfig
from cstg.data import build_dataset
from cstg.discovery.records import Discoveries
from cstg.discovery.steps import discover
from cstg.discovery.terms import term_columns


def effect_of(result, feature, context="overall", **fields):
    (effect,) = [
        effect
        for effect in result.effects
        if (effect.feature, effect.context) == (feature, context)
        and fields.items() <= effect.as_dict().items()
    ]
    return effect


def test_differences_are_those_of_least_squares_in_the_files_units(normal, rng, find):
    table = normal(400, 4).assign(smoker=rng.choice(["no", "yes"], 400))
    table["y"] = 1000 * (table.x0 - table.x1 + 2 * (table.smoker == "yes") + rng.normal(size=400))
    design = np.column_stack([table.x0, table.x1, table.smoker == "yes", np.ones(400)])
    expected = np.linalg.lstsq(design, table.y)[0]
    result = find(table.assign(x0=1e9 + 10 * table.x0, x1=1e-15 * table.x1))
    assert effect_of(result, "x0").estimate == pytest.approx(expected[0] / 10, rel=1e-3)
    assert effect_of(result, "x0").per_sd == pytest.approx(expected[0] * table.x0.std(ddof=0), rel=1e-3)
    assert effect_of(result, "x1").estimate == pytest.approx(expected[1] * 1e15, rel=1e-3)
    smoker = effect_of(result, "smoker", level="yes", reference_level="no")
    assert smoker.estimate == pytest.approx(expected[2], rel=1e-3)
    assert smoker.high - smoker.low == pytest.approx(2 * 1.96 * 100, rel=0.15)
    assert Discoveries.model_validate(json.loads(json.dumps(result.as_dict(), allow_nan=False))) == result


@pytest.mark.parametrize("classes", [2, 3])
def test_odds_ratios_are_those_of_logistic_regression(normal, rng, find, classes):
    table = normal(1200, 3).assign(kind=rng.choice(list("aabc"), 1200))
    scores = rng.gumbel(size=(1200, classes)) + np.outer(
        table.x0 + 1.5 * (table.kind == "c"), np.arange(classes)
    )
    table["y"] = np.array(["no", "yes", "very"])[(scores + [2, 0, -1][:classes]).argmax(1)]
    design = np.column_stack([table.x0, table.kind == "b", table.kind == "c"])
    weights = LogisticRegression(C=1e9, tol=1e-9, max_iter=500).fit(design, table.y).coef_
    expected = weights[-1] - (weights[0] if classes > 2 else 0)
    names = {"target_class": "yes", "reference_class": "no"} if classes > 2 else {}
    result = find(table)
    assert np.log(effect_of(result, "x0", **names).estimate) == pytest.approx(expected[0], rel=0.02)
    level = effect_of(result, "kind", level="c", reference_level="a", measure="odds_ratio", **names)
    assert np.log(level.estimate) == pytest.approx(expected[2], rel=0.02)


def test_a_curve_is_smooth_and_one_that_turns_has_both_ends_beside_its_quartiles(normal, rng, find):
    table = normal(800, 3)
    result = find(table.assign(x0=50 + 10 * table.x0, y=table.x0**2 + 0.5 * rng.normal(size=800)))
    (curve,) = result.curves
    truth = ((np.array(curve.x) - 50) ** 2 - (curve.reference - 50) ** 2) / 100
    assert curve.estimate == pytest.approx(truth, abs=0.5)
    assert (np.diff(np.diff(curve.estimate) / np.diff(curve.x)) > -0.01).all()
    quartiles, *ends = [effect for effect in result.effects if effect.feature == "x0"]
    assert (quartiles.per, len(ends)) == ("interquartile range", 2)
    assert [quartiles.reference_value, quartiles.at] == pytest.approx(
        50 + 10 * table.x0.quantile([0.25, 0.75]), abs=0.1
    )
    for one in (quartiles, *ends):
        assert one.estimate == pytest.approx(
            ((one.at - 50) ** 2 - (one.reference_value - 50) ** 2) / 100, abs=0.2
        )


def test_a_slope_is_the_rows_average_though_the_noise_is_unequal(normal, rng, find):
    table = normal(1000, 3).assign(z=np.tile(["calm", "loud"], 500))
    table["y"] = np.where(table.z == "loud", 3, 0.3) * (table.x0 + rng.normal(size=1000))
    assert effect_of(find(table, context=["z"]), "x0").estimate == pytest.approx(1.65, abs=0.2)


def test_a_reversal_and_a_change_of_size_differ_and_a_shared_effect_does_not(normal, rng, find):
    table = normal(600, 6).assign(sex=rng.choice(["f", "m"], 600))
    male = table.sex == "m"
    table["y"] = (1 - 2 * male) * table.x0 + (0.5 + 0.6 * male) * table.x1 + table.x2 + male * table.x3
    result = find(table.assign(y=table.y + rng.normal(size=600)), context=["sex"])
    both = ("sex=f", "sex=m")
    assert {one.features[0]: (one.contexts, one.differs) for one in result.found} == {
        "x0": (both, True),
        "x1": (both, True),
        "x2": (both, False),
        "x3": (("sex=m",), True),
    }
    assert effect_of(result, "x0", "sex=f").low > 0.7
    assert effect_of(result, "x0", "sex=m").high < -0.7
    assert not effect_of(result, "x3", "sex=f").claimed


def test_an_effect_in_an_odd_half_of_many_sites_is_claimed_only_there(normal, rng, find):
    site = rng.integers(14, size=1400)
    acts = np.isin(site, [0, 3, 4, 6, 9, 11, 12])
    table = normal(1400, 4).assign(site=[f"s{number}" for number in site])
    (found, *_) = find(table.assign(y=0.45 * acts * table.x0 + rng.normal(size=1400)), context=["site"]).found
    true = {f"site={name}" for name in table.site[acts]}
    assert found.differs
    assert len(set(found.contexts) & true) >= 6
    assert len(set(found.contexts) - true) <= 1


def test_intervals_cover_and_differences_are_not_invented(normal, rng, find):
    covered, invented = [], 0
    slopes = {"x0": 0.6, "x1": -0.35, "x2": 0.25}
    for _ in range(12):
        age = rng.uniform(20, 80, 300)
        table = normal(300, 10, 0.4).add(np.sin(age / 15), axis=0).assign(age=age)
        table["y"] = (
            table[list(slopes)] @ list(slopes.values()) + np.sin(age / 15) + age / 50 * rng.normal(size=300)
        )
        result = find(table, context=["age"])
        invented += any(one.differs for one in result.found)
        for effect in result.effects:
            truth = slopes.get(effect.feature, 0)
            covered.append(
                [effect.low <= truth <= effect.high, effect.plain_low <= truth <= effect.plain_high]
            )
    assert invented <= 1
    assert len(covered) > 150
    allowing, plain = np.mean(covered, axis=0)
    assert allowing >= 0.92
    assert 0.9 <= plain < 0.995


def test_an_effect_of_the_detectable_size_is_mostly_found_and_half_of_it_is_not(normal, rng, find):
    size = find(normal(200, 20).assign(y=3 * rng.normal(size=200))).detectable.per_sd
    found = {1: 0, 0.5: 0}
    for share in [1, 0.5] * 12:
        table = normal(200, 20)
        found[share] += bool(find(table.assign(y=share * size * table.x0 + 3 * rng.normal(size=200))).found)
    assert found[1] >= 7
    assert found[0.5] <= 4


def test_stored_terms_explain_new_rows(normal, rng):
    def make():
        table = normal(900, 4).assign(kind=rng.choice(list("abc"), 900), age=rng.uniform(20, 80, 900))
        table["arm"], table["ill"] = rng.choice(["u", "v"], 900), rng.choice(["no", "yes"], 900)
        signal = np.abs(table.x0) + table.x1 * (table.age > 50) + table.x2 * table.x3 * (table.arm == "u")
        signal += 1.0 * (table.kind == "b") + (table.ill == "yes")
        return table.assign(x0=1e9 + 5 * table.x0, y=signal + 0.3 * rng.normal(size=900))

    config = AuditConfig(target="y", context=["age", "arm"])
    dataset, fresh = build_dataset(make(), config), make()
    terms = list({term for one in discover(dataset, config).found for term in one.terms})

    def design(x, z):
        return np.column_stack([np.ones(len(x)), term_columns(terms, dataset.schema, x, z)])

    coefficients = np.linalg.lstsq(design(dataset.x, dataset.z), dataset.y)[0]
    assert np.std(fresh.y - design(*dataset.schema.encode(fresh)) @ coefficients) < 0.36
