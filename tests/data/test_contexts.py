import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cstg.config import TableSettings
from cstg.data import build_dataset


def build(context, **options):
    frame = pd.DataFrame(context)
    names = list(frame.columns)
    frame[["x", "y"]] = np.random.default_rng(0).normal(size=(len(frame), 2))
    return build_dataset(frame, TableSettings(target="y", context=names, **options))


def test_no_context_is_one_context(noise, load):
    dataset = load(noise, target="y")
    assert dataset.contexts.labels == ("all",) and dataset.z.shape == (400, 0)
    again = load(noise, target="y", reference_contexts=[{}], extend_contexts=True)
    assert again.contexts.labels == ("all",)


def test_age_and_sex_get_the_same_few_ages_for_each_sex(patients, load):
    contexts = load(patients).contexts
    ages = sorted({values["age"] for values in contexts.values})
    assert contexts.labels == tuple(f"age={age}, sex={sex}" for sex in ("female", "male") for age in ages)
    assert len(ages) == 3 and contexts.rows.min() >= 20


def test_few_numbers_are_levels_and_many_are_a_scale():
    levels, hours = build({"z": np.arange(800) % 4}), build({"hour": np.arange(4800) % 24})
    assert levels.contexts.values == ({"z": 0}, {"z": 1}, {"z": 2}, {"z": 3})
    assert levels.z.shape[1] == 4 and levels.schema.context_kinds == {"z": "categorical"}
    assert hours.z.shape[1] == 1 and hours.contexts.rows.tolist() == [200] * 24
    assert build({"z": np.arange(800) % 4}, numeric="z").z.shape[1] == 1


def test_points_lie_where_the_data_does():
    rng = np.random.default_rng(0)
    angle = rng.uniform(0, 2 * np.pi, 5000)
    ring = build({"lng": 116 + 0.2 * np.cos(angle), "lat": 40 + 0.2 * np.sin(angle)}).contexts
    assert len(ring.labels) == 24 and ring.rows.min() > 50
    assert all(abs(np.hypot(v["lng"] - 116, v["lat"] - 40) - 0.2) < 0.002 for v in ring.values)

    adult = rng.random(900) < 0.5
    apart = build({"kind": np.where(adult, "adult", "child"), "age": adult * 40 + rng.uniform(2, 12, 900)})
    assert all((v["age"] > 41) == (v["kind"] == "adult") for v in apart.contexts.values)


def test_a_mostly_zero_context_still_reports_on_the_rest():
    dose = np.r_[np.zeros(960), np.linspace(1, 9, 40)]
    assert [v["dose"] > 0 for v in build({"dose": dose}).contexts.values] == [False, True]


def test_many_levels_are_pooled_but_never_a_wanted_one(found):
    cities = np.repeat([f"c{k:02}" for k in range(40)], np.arange(60, 20, -1))
    dataset = build({"city": cities})
    assert dataset.contexts.labels[-2:] == ("city=c22", "city=(other)")
    assert dataset.contexts.rows.sum() == len(cities) and "context_levels_pooled" in found(dataset)
    assert build({"city": cities}, reference_contexts=[{"city": "c39"}]).contexts.rows.tolist() == [21]


def test_too_many_combinations_are_reported(found):
    dataset = build({"a": np.arange(2000) % 7, "b": np.arange(2000) // 7 % 7})
    assert len(dataset.contexts.labels) == 24
    assert found(dataset)["contexts_not_covered"].severity == "warning"


def test_the_users_own_contexts(patients, load, refusal, found):
    wanted = [{"sex": "MALE", "age": 40}, {"age": 70.5, "sex": "male"}]
    contexts = load(patients, reference_contexts=wanted).contexts
    assert contexts.labels == ("age=40, sex=male", "age=70.5, sex=male")
    men = patients.age[patients.sex == "male"]
    assert contexts.rows.tolist() == [(men <= 55).sum(), (men > 55).sum()]
    assert "context_outside_data" in found(load(patients, reference_contexts=[{"age": 140, "sex": "male"}]))
    assert "its levels are" in refusal(patients, reference_contexts=[{"age": 40, "sex": "man"}])
    assert "a value for each" in refusal(patients, reference_contexts=[{"age": 40}])
    assert "Give a number" in refusal(patients, reference_contexts=[{"age": "old", "sex": "male"}])


def test_a_baselines_contexts_gain_new_levels_and_lose_vanished_ones(found):
    before = list(build({"site": np.resize(["a", "b", "c"], 300)}).contexts.values)
    after = build({"site": np.resize(["b", "c", "d"], 300)}, reference_contexts=before, extend_contexts=True)
    assert after.contexts.labels == ("site=b", "site=c", "site=d")
    assert '"site=a"' in found(after)["context_vanished"].message


def test_dates_and_ids_are_no_contexts(noise, refusal):
    assert "days since" in refusal(
        noise.assign(site=pd.date_range("2020", periods=400)), target="y", context="site"
    )
    assert "coarser" in refusal(noise.assign(site=[f"p{k}" for k in range(400)]), target="y", context="site")


KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "minute": lambda rng, n: 5 + rng.normal(size=n) * 1e-7,
    "counts": lambda rng, n: rng.poisson(3, n),
    "levels": lambda rng, n: rng.choice(list("abc"), n, p=[0.7, 0.28, 0.02]),
    "many levels": lambda rng, n: rng.choice([f"k{k}" for k in range(min(30, n // 3))], n),
    "constant": lambda rng, n: np.ones(n),
}


@pytest.mark.filterwarnings("error")
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3), st.integers(10, 3000), st.integers(0, 99)
)
def test_reference_contexts_are_sound_for_any_columns(kinds, rows, seed):
    rng = np.random.default_rng(seed)
    columns = {f"c{index}": KINDS[kind](rng, rows) for index, kind in enumerate(kinds)}
    dataset = build(columns)
    contexts = dataset.contexts
    assert 1 <= len(contexts.labels) == len(set(contexts.labels)) <= 24
    assert contexts.rows.min() > 0 and contexts.weights.sum() == pytest.approx(1)
    assert np.isfinite(dataset.z).all() and contexts.assignment.shape == (rows,)
    values = json.loads(json.dumps(contexts.values, allow_nan=False))
    np.testing.assert_allclose(dataset.schema.encode_context(pd.DataFrame(values)), contexts.z, atol=1e-4)
    again = build(columns, reference_contexts=values, extend_contexts=True).contexts
    assert again.labels == contexts.labels and again.rows.tolist() == contexts.rows.tolist()
