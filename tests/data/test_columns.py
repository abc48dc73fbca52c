"""Types, roles, the target, and the encoding of new rows."""

import json

import numpy as np
import pandas as pd
import pytest

from cstg.config import TableSettings
from cstg.data import Schema, build_dataset
from cstg.errors import InputError
from cstg.io.numerals import readings

ROWS = np.arange(400)


def column(dataset, name):
    return dataset.x[:, dataset.columns.index(name)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234.50", 1234.5),
        ("1.234,50 €", 1234.5),
        ("1,23,456", 123456),
        ("(12.5)", -12.5),
        ("12.5-", -12.5),
        ("−3", -3),
        ("-$3", -3),
        ("12.3%", 0.123),
        ("１２．５", 12.5),
        ("'007", 7),
        ('="12"', 12),
        ("1,5E+03", 1500),
        ("1.2.3", None),
        ("12,34,5", None),
        ("1-2", None),
        ("0x1F", None),
        ("1_000", None),
        ("<5", None),
    ],
)
def test_spellings_of_numbers(cell, value):
    assert readings(cell).value(None) == value


def test_the_layout_of_a_dataset(patients, load):
    dataset = load(patients)
    assert dataset.features == ("pain", "chol", "platelets", "peak", "sugar", "scan")
    assert dataset.columns[:4] == ("pain=at rest", "pain=atypical", "pain=None", "pain=typical")
    assert dataset.feature_of.tolist() == [0, 0, 0, 0, 1, 2, 3, 4, 5, 5, 5]
    assert dataset.x.dtype == dataset.z.dtype == np.float32 and dataset.x.flags.c_contiguous
    np.testing.assert_array_equal(column(dataset, "chol"), patients.chol.astype(np.float32))
    assert np.isnan(dataset.x[7, -3:]).all()
    assert 0.7 < dataset.z[:, 0].std() < 1.4
    described = json.loads(json.dumps(dataset.describe(), allow_nan=False))
    assert (described["rows"], described["task"], described["positive"]) == (300, "binary", "1")


@pytest.mark.parametrize(
    ("levels", "is_level"),
    [
        (["US", "DE", "FR"], True),
        (["EMEA", "APAC"], True),
        (["male", "female"], False),
        (["AG", "GG", "AT"], False),
        (["NO", "SI"], False),
    ],
)
def test_na_is_a_level_only_among_places(levels, is_level, noise, save, load):
    path = save(noise.assign(c=np.resize([*levels, "NA"], 400)))
    assert ("c=NA" in load(path, target="y").columns) == is_level
    assert "c=NA" in load(path, target="y", not_missing="NA").columns
    assert "c=NA" not in load(path, target="y", missing="NA").columns


@pytest.mark.parametrize("rows", [12, 400, 3000])
def test_a_stray_word_leaves_a_column_numeric_wherever_it_stands(rows, save, load, found):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)).round(4), columns=["a", "b", "y"])
    for row in (0, rows - 1):
        dataset = load(
            save(frame.assign(a=frame.a.astype(object).mask(frame.index == row, "lost"))), target="y"
        )
        np.testing.assert_array_equal(
            column(dataset, "a"), frame.a.mask(frame.index == row).astype(np.float32)
        )
        assert '"lost" in 1 row' in found(dataset)["stray_words"].message


def test_numbers_with_a_common_word_are_categories_and_with_a_unit_are_numbers(noise, load):
    dataset = load(
        noise.assign(kids=np.resize(["0", "1", "2", "3+"], 400), mass=[f"{r % 50} kg" for r in ROWS]),
        target="y",
    )
    assert "kids=3+" in dataset.columns
    np.testing.assert_array_equal(column(dataset, "mass"), ROWS % 50)


def test_case_is_kept_where_it_is_the_information(noise, load):
    frame = noise.assign(gene=np.resize(["AA", "Aa", "aa"], 400), grade=np.resize(["a", "A", "b"], 400))
    assert {"gene=AA", "gene=Aa", "gene=aa", "grade=b"} == {
        c for c in load(frame, target="y").columns if c[0] == "g"
    }
    assert {"grade=A", "grade=a"} < set(load(frame, target="y", case_sensitive="grade").columns)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("Unnamed: 0", ROWS[::-1] * 3, "index"),
        ("entry", ROWS + 1, "index"),
        ("PatientID", ROWS * 7 + 1000, "id"),
        ("ref", [f"K{row * 7919 % 10007}" for row in ROWS], "id"),
        ("seen", pd.date_range("2020-01-01", periods=400), "date"),
        ("seen", [f"{row % 28 + 1}/03/2021" for row in ROWS], "date"),
        ("seen", [f"{row % 9 + 1} Mar 2021 10:30" for row in ROWS], "date"),
        ("visit_date", 20200101 + ROWS % 28, "date"),
        ("story", [f"the patient said {row} things" for row in ROWS], "text"),
        ("ward", "east", "constant"),
        ("blank", np.nan, "empty"),
        ("income", ROWS * 13 + 20_000, None),
        ("year", ROWS + 1600, None),
        ("day", ROWS, None),
        ("x0", ROWS, None),
        ("position", ROWS * 7 % 400, None),
        ("uric_acid", ROWS * 7 % 400, None),
        ("reaction_time", ROWS * 3 + 200, None),
        ("store_id", ROWS % 4, None),
        ("answer", np.resize(["I do not agree at all", "I agree a great deal"], 400), None),
    ],
)
def test_columns_that_are_no_features_are_left_out_and_named(name, values, reason, noise, load, found):
    noise.insert(0, name, values)
    dataset = load(noise, target="y")
    assert list(dataset.describe()["left_out"].values()) == ([reason] if reason else [])
    assert len(dataset.features) == (6 if reason else 7)
    if reason in ("id", "date", "text"):
        assert f'"{name}"' in found(dataset)["columns_left_out"].message
        assert name in load(noise, target="y", keep=name).features


def test_types_can_be_overridden_or_declared(noise, load):
    frame = noise.assign(code=np.resize([2.0, 10.0, 1.0], 400))
    expected = ("code=1", "code=2", "code=10")
    assert load(frame, target="y").columns[-1] == "code"
    assert load(frame, target="y", categorical="code").columns[-3:] == expected
    assert load(frame.astype({"code": "category"}), target="y").columns[-3:] == expected


def test_rare_levels_are_pooled(noise, load):
    dataset = load(noise.assign(job=["cook"] * 200 + ["clerk"] * 192 + list("abcdefgh")), target="y")
    assert dataset.columns[-3:] == ("job=clerk", "job=cook", "job=(other)")
    assert column(dataset, "job=(other)").sum() == 8


@pytest.mark.parametrize(
    ("values", "options", "task", "classes"),
    [
        ([1, 2], {}, "binary", ("1", "2")),
        (["yes", "yes", "no"], {}, "binary", ("no", "yes")),
        (["case", "case", "control"], {}, "binary", ("control", "case")),
        (["churned", "stayed", "stayed"], {}, "binary", ("stayed", "churned")),
        (["churned", "stayed", "stayed"], {"positive": "STAYED"}, "binary", ("churned", "stayed")),
        (["a", "b", "c"], {}, "multiclass", ("a", "b", "c")),
        (["a", "b", "c"], {"positive": ["a", "c"]}, "binary", ("b", "a or c")),
        ([0, 1, 2, 3], {}, "multiclass", ("0", "1", "2", "3")),
        ([0, 1, 2, 3], {"positive": ">0"}, "binary", ("not >0", ">0")),
        ([0, 1, 2, 3], {"task": "regression"}, "regression", ()),
        ([0.5, 1.5, 2.5], {}, "regression", ()),
        (range(20), {}, "regression", ()),
    ],
)
def test_the_task_and_the_positive_class(values, options, task, classes, noise, load):
    dataset = load(noise.assign(y=np.resize(list(values), 400)), target="y", **options)
    assert (dataset.task, dataset.classes) == (task, classes)
    if task == "binary" and str(values[0]) in classes:
        assert classes[dataset.y[0]] == str(values[0])


def test_rows_without_a_target_or_a_context_are_dropped_and_counted(noise, load):
    noise.loc[:4, "y"] = [np.nan] * 4 + [np.inf]
    noise.loc[3:7, "site"] = None
    dataset = load(noise, target="y", context="site")
    assert dataset.describe()["dropped_rows"] == {"target": 5, "context": 3}
    np.testing.assert_array_equal(column(dataset, "salt"), noise.salt[8:].astype(np.float32))


@pytest.mark.filterwarnings("error")
def test_extreme_numbers_stay_finite_and_distinct(noise, load, found):
    frame = noise.assign(clock=1.7e12 + noise.salt, tiny=noise.iron * 1e-60, huge=noise.pulse * 1e200)
    frame.loc[:1, "weight"] = [np.inf, 1e300]
    frame.loc[2, "height"] = -1e300
    dataset = load(frame, target="y", context="height")
    assert np.isnan(dataset.x).sum() == 1 and not np.isinf(dataset.x).any()
    for name, source in (("clock", "salt"), ("tiny", "iron"), ("huge", "pulse")):
        assert np.corrcoef(column(dataset, name), noise[source])[0, 1] > 0.9999
    assert np.abs(dataset.z).max() <= 5 and dataset.z.std() > 0.8
    assert {"infinite_values", "extreme_values"} <= set(found(dataset))


def test_groups_match_as_a_spreadsheet_respells_them(noise, load):
    labels = np.resize(["1", "001", "1.0", "1,000", "a", "A ", "7", "8"], 400)
    assert load(noise.assign(who=labels), target="y", group="who").groups[:8].tolist() == [
        0,
        0,
        0,
        1,
        2,
        2,
        3,
        4,
    ]


def test_awkward_frame_types(noise, load):
    frame = noise.assign(
        nullable=pd.array([1, None, 3, 4] * 100, "Int64"),
        flag=pd.array([True, None, False, True] * 100, "boolean"),
        mixed=[1.5, "2,5", None, 4] * 100,
        band=pd.cut(noise.salt, [-9, 0, 9]),
        wait=pd.to_timedelta(ROWS % 7, "min"),
        sparse=pd.arrays.SparseArray(ROWS % 2 * 1.0),
    ).set_index("site")
    before = frame.copy()
    dataset = load(frame, target="y", context="site")
    expected = [[1, 1, 1.5, 0, 0], [np.nan, np.nan, 2.5, 60, 1], [3, 0, np.nan, 120, 0]]
    np.testing.assert_array_equal(dataset.x[:3, [5, 6, 7, 9, 10]], expected)
    pd.testing.assert_frame_equal(frame, before)


def test_a_trusted_frame_keeps_every_column_of_two_rows():
    frame = pd.DataFrame([[0, 1.0, np.nan, "a", 7, 0], [1, 1.0, np.nan, "a", 8, 1]])
    dataset = build_dataset(frame, TableSettings(target=5, context=[4], task="binary"), trusted=True)
    assert dataset.features == ("0", "1", "2", "3") and dataset.x.shape == (2, 4)
    assert dataset.findings == ()


def test_a_stored_schema_encodes_new_rows_as_it_did_the_old(patients, load):
    patients = patients.assign(
        zone=np.resize(["01", "1", "x"], 300), mass=[f"{r % 50} kg" for r in range(300)]
    )
    dataset = load(patients, missing=-1)
    schema = Schema.from_dict(json.loads(json.dumps(dataset.schema.to_dict())))
    assert schema == dataset.schema
    new = patients.drop(columns="disease").rename(columns=str.upper).iloc[:, ::-1]
    for rows in (slice(None), slice(0, 1), slice(7, 8)):
        x, z = schema.encode(new[rows])
        np.testing.assert_array_equal(x, dataset.x[rows])
        np.testing.assert_array_equal(z, dataset.z[rows])

    x, z = schema.encode(patients[:1].assign(pain="new", chol=-1, age=np.nan, sex="other", sugar=True))
    assert np.isnan(x[0, :5]).all() and x[0, 7] == 1
    assert z.tolist() == [[0, 0.5, 0.5]]
    with pytest.raises(InputError, match='lack columns.*"chol"'):
        schema.encode(patients.drop(columns="chol"))
    with pytest.raises(InputError, match="must hold numbers"):
        schema.encode(patients.assign(chol="high"))
