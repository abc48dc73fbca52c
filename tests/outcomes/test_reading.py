import numpy as np
import pandas as pd
import pytest

from cstg.data import Schema
from cstg.errors import InputError


def codes(dataset):
    return {finding.code: finding for finding in dataset.findings}


@pytest.mark.parametrize(
    ("censored", "event"),
    [
        (0, 1),
        (1, 2),
        (False, True),
        ("no", "yes"),
        ("Alive", "Dead"),
        ("censored", "relapse"),
        ("0:LIVING", "1:DECEASED"),
        ("0:DiseaseFree", "1:Recurred/Progressed"),
        ("2:alive", "1:dead"),
        (None, "x"),
    ],
)
def test_event_codings_give_one_table_and_are_reported(studies, censored, event):
    table = studies.survival(rows=120)
    plain = studies.dataset(table, event="died")
    dataset = studies.dataset(
        table.assign(died=[event if one else censored for one in table.died]), event="died"
    )
    assert dataset.digest == plain.digest
    assert dataset.task == "survival" and "died" not in dataset.features
    assert np.array_equal(dataset.y[:, 1], table.died)
    assert (
        f'the event is "{event}" ({table.died.sum()} rows)'.lower()
        in codes(dataset)["event_coding"].message.lower()
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("status", [0, 1, 2]),
        ("status", ["alive", "dead", "lost"]),
        ("status", ["A", "D"]),
        ("status", [0, 2]),
        ("censored", [0, 1]),
        ("CNSR", [0, 1]),
        ("is_alive", ["no", "yes"]),
    ],
)
def test_an_ambiguous_event_is_asked_for(studies, name, values):
    table = studies.survival(rows=120).drop(columns="died").assign(**{name: np.resize(values, 120)})
    with pytest.raises(InputError, match="--positive"):
        studies.dataset(table, event=name)
    dataset = studies.dataset(table, event=name, positive=values[0])
    assert np.array_equal(dataset.y[:, 1], table[name] == values[0])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"y": lambda t: t.y - 5}, {"event": "died"}, "time .* is negative"),
        ({"y": "soon"}, {"event": "died"}, "holds no numbers.*--event"),
        ({"y": 4}, {"event": "died"}, "is 4 in every row"),
        ({"died": 0}, {"event": "died"}, "No row has the event"),
        ({"died": "alive"}, {"event": "died"}, "No row has the event"),
        ({"died": lambda t: t.index < 2}, {"event": "died"}, "only 2 events"),
        ({}, {"event": "y"}, "both --target and --event"),
        ({}, {"event": "died", "task": "binary"}, "makes the task survival"),
        ({}, {"task": "survival"}, 'needs "event"'),
        ({"y": lambda t: t.y + 0.5}, {"task": "count"}, "not a whole number"),
        ({"y": lambda t: t.y - 5}, {"task": "count"}, "count .* is negative"),
        ({"y": 0}, {"task": "count"}, "0 in every row"),
        ({"y": 3}, {"task": "count"}, "3 in every row"),
        ({}, {"task": "count", "exposure": "died"}, "exposure .* zero or negative"),
        ({}, {"task": "count", "exposure": "arm"}, "holds no numbers.*--exposure"),
        ({}, {"exposure": "a"}, "is for counts"),
        ({}, {"adjust": "arm", "context": "arm"}, "both --adjust and --context"),
        ({"who": lambda t: "p" + t.index.astype(str)}, {"adjust": "who"}, "too many to adjust for"),
    ],
)
def test_bad_designs_are_refused(studies, change, settings, message):
    with pytest.raises(InputError, match=message):
        studies.dataset(studies.survival(rows=120).assign(**change), **settings)


def test_a_copy_of_the_event_is_a_leak(studies):
    table = studies.survival(rows=200)
    dataset = studies.dataset(
        table.assign(vital_status=table.died.map({0: "alive", 1: "dead"})), event="died"
    )
    assert codes(dataset)["target_leak"].severity == "error"
    assert "target_leak" not in codes(studies.dataset(table, event="died"))


def test_only_contexts_with_enough_events_get_their_own_baseline(studies):
    table = studies.survival(rows=300)
    table.loc[:5, "arm"] = "other"
    dataset = studies.dataset(table, event="died", context=["arm", "h"])
    strata = pd.crosstab(table.arm, dataset.y[:, 2])
    assert strata.shape == (3, 2) and ((strata > 0).sum(axis=1) == 1).all()
    assert strata.loc["drug"].idxmax() != strata.loc["placebo"].idxmax()


def test_covariates_are_no_features_and_new_rows_are_encoded_alike(studies):
    table, settings = studies.confounded("regression", rows=300)
    table.loc[:9, "age"] = np.nan
    dataset = studies.dataset(table, **settings)
    described = dataset.describe()
    assert described["adjust"] == ["age", "batch"] and described["features"] == list("abcdefgh")
    assert described["dropped_rows"]["covariate"] == 10
    assert [one.kind for one in dataset.schema.covariate_encoders] == ["numeric", "categorical"]
    assert dataset.digest != studies.dataset(table.assign(age=table.age[::-1].to_numpy()), **settings).digest

    schema = Schema.from_dict(dataset.schema.to_dict())
    assert schema == dataset.schema
    w = schema.encode_covariates(table[10:], 290)
    assert np.array_equal(schema.design.basis(w, dataset.z), dataset.covariates)
    strange = schema.encode_covariates(pd.DataFrame({"age": [np.nan, 1e9], "batch": [99, 1]}), 2)
    assert np.abs(schema.design.basis(strange, dataset.z[:2])).max() <= 1.5 * np.abs(dataset.covariates).max()
