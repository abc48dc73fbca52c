"""Ticks, laboratory values, missing codes, positive classes, forms and survey headers."""

import json

import numpy as np
import pandas as pd
import pytest

from cstg.config import TableSettings
from cstg.data import Schema, build_dataset
from cstg.data.cells import Numbers
from cstg.data.outliers import missing_codes

ROWS = np.arange(400)
TICKED = ROWS % 3 == 0


def column(dataset, name):
    return dataset.x[:, dataset.columns.index(name)]


def alarms(dataset):
    return {finding.code for finding in dataset.findings if finding.severity != "info"}


def stored(dataset):
    schema = Schema.from_dict(json.loads(json.dumps(dataset.schema.to_dict(), allow_nan=False)))
    assert schema == dataset.schema
    return schema


@pytest.mark.parametrize(
    "tick", ["x", "✓", "Yes", "1", "Checked", "Diabetes", "2", ["x", "X", "✔", "yes"]], ids=str
)
def test_a_tick_or_a_blank_is_a_flag(tick, noise, save, load, found):
    frame = noise.assign(smoker=np.where(TICKED, np.resize(tick, 400), ""))
    dataset = load(save(frame), target="y")
    assert dataset.digest == load(noise.assign(smoker=1 * TICKED), target="y").digest
    assert '"smoker"' in found(dataset)["ticks"].message and not alarms(dataset)
    raw = pd.read_csv(save(frame))
    for rows in (slice(None), slice(0, 1), slice(1, 3)):
        np.testing.assert_array_equal(stored(dataset).encode(raw[rows])[0], dataset.x[rows])
    new = raw[:4].assign(smoker=["no", "☑", "perhaps", None])
    np.testing.assert_array_equal(dataset.schema.encode(new)[0][:, -1], [0, 1, np.nan, 0])


def test_ticks_as_a_target_and_a_context(noise, load):
    dataset = load(
        noise.assign(y=np.where(TICKED, "", "x"), site=np.where(ROWS % 2, 1, np.nan)),
        target="y",
        context="site",
    )
    assert dataset.classes == ("(blank)", "x") and dataset.contexts.labels == ("site=(blank)", "site=1")
    np.testing.assert_array_equal(dataset.y, ~TICKED)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (np.where(ROWS < 20, None, "east"), {}),
        (np.where(ROWS < 20, np.nan, 7.5), {}),
        (np.where(TICKED, "no", None), {}),
        (np.where(ROWS == 3, "fell ill", None), {}),
        (np.where(TICKED, 1, 9), {"missing": "c=9"}),
    ],
)
def test_a_constant_with_gaps_is_no_tick(values, options, noise, load):
    assert load(noise.assign(c=values), target="y", **options).describe()["left_out"] == {"c": "constant"}


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ("<20", ">90"),
        ("≤ 20", "≥ 90"),
        ("<=20.0", "90+"),
        ("less than 20", "90 or older"),
        ("< 20 L", ">90 (H)"),
        ("<LOD", ">ULOQ"),
        ("BLQ", "＞90"),
    ],
)
def test_values_beyond_a_limit_count_as_the_limit(low, high, noise, save, load, found):
    values = ROWS % 110
    frame = noise.assign(egfr=np.where(values < 20, low, np.where(values > 90, high, values.astype(str))))
    dataset = load(save(frame), target="y")
    np.testing.assert_array_equal(column(dataset, "egfr"), values.clip(20, 90))
    assert '"egfr"' in found(dataset)["values_at_limit"].message and not alarms(dataset)
    for rows in (slice(0, 1), slice(95, 97), slice(50, 120)):
        np.testing.assert_array_equal(stored(dataset).encode(frame[rows])[0], dataset.x[rows])
    assert alarms(load(frame, target="egfr", stop=False)) == {"target_at_limit"}
    assert np.isnan(column(load(frame, target="y", missing=f"egfr={high}"), "egfr")[values > 90]).all()


@pytest.mark.parametrize("form", ["{}", "{} mg/L"])
@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize(
    "flags", [(" L", " H"), ("L", "HH"), ("*", "*"), (" (low)", " (High)"), (" ↓", " ↑")]
)
def test_flags_are_no_part_of_a_number(flags, mark, form, noise, save, load, found):
    values = (noise.salt * 2 + 13).round(1).clip(lower=9.5)
    cells = [form.format(f"{'<' * (value == 9.5)}{value}".replace(".", mark)) for value in values]
    if form == "{}" or flags[0][0] == " ":
        cells = [
            cell + (flags[0] if v < 12 else flags[1] if v > 15 else "")
            for cell, v in zip(cells, values, strict=True)
        ]
    dataset = load(save(noise.assign(hb=cells).to_csv(index=False, sep=";", decimal=mark)), target="y")
    np.testing.assert_array_equal(column(dataset, "hb"), values.astype(np.float32))
    assert not alarms(dataset)


@pytest.mark.parametrize(
    "levels",
    [
        ["0", "1", "2", "3+"],
        ["<=50K", ">50K"],
        ["<18", "18-30", "31-50", ">50"],
        ["neg", "1+", "2+", "3+"],
        ["<0.5", ">=0.5"],
        ["1H", "2H", "1L"],
        ["0/0", "0/1", "1/1"],
        ["20/20", "20/40", "20/200"],
    ],
    ids=str,
)
def test_bands_grades_and_ratios_stay_categories(levels, noise, load):
    dataset = load(noise.assign(c=np.resize(levels, 400)), target="y")
    assert sorted(dataset.describe()["columns"][-1]["levels"]) == sorted(levels)


def test_a_schema_of_the_first_release_reads_limits_as_it_did(noise, load):
    described = load(noise, target="y").schema.to_dict()
    new = noise[:3].assign(weight=["1", ">2", "3"])
    np.testing.assert_array_equal(Schema.from_dict(described).encode(new)[0][:, 0], [1, 2, 3])
    old = {key: described[key] for key in ("target", "task", "classes", "features", "context", "decimal")}
    np.testing.assert_array_equal(Schema.from_dict(old).encode(new)[0][:, 0], [1, np.nan, 3])
    unknown_limit = Schema.from_dict(described).encode(new.assign(weight=["1", "<LOD", "3"]))[0]
    np.testing.assert_array_equal(unknown_limit[:, 0], [1, np.nan, 3])


def test_a_blood_pressure_is_two_amounts(noise, load, found):
    high, low = 100 + ROWS % 70.0, 60 + ROWS % 37.0
    frame = noise.assign(bp=[f"{a:.0f} / {b:.0f} mmHg" for a, b in zip(high, low, strict=True)])
    frame.loc[:1, "bp"], high[:2], low[:2] = [None, "120"], np.nan, np.nan
    dataset = load(frame, target="y")
    np.testing.assert_array_equal(dataset.x[:, -2:], np.column_stack([high, low]))
    assert dataset.features[-2:] == ("bp (systolic)", "bp (diastolic)") and alarms(dataset) == {"stray_words"}
    np.testing.assert_array_equal(stored(dataset).encode(frame[5:6])[0], dataset.x[5:6])
    np.testing.assert_array_equal(stored(dataset).encode(frame[:1])[0], dataset.x[:1])
    assert dataset.schema.source_of("bp (systolic)") == "bp"
    assert len(load(frame, target="y", drop="bp").features) == 6
    np.testing.assert_array_equal(load(frame, target="bp (systolic)").y, high[2:])


def test_a_certain_missing_code_is_read_and_a_doubtful_one_stops(noise, load, refusal):
    rng = np.random.default_rng(0)
    coded = {
        "rating": (rng.integers(1, 6, 400), [98]),
        "answer": (rng.integers(1, 3, 400), [7, 9]),
        "visits": (rng.poisson(3, 400), [-8, -7]),
        "siblings": (rng.poisson(2, 400), [-1]),
        "hours": (rng.integers(0, 60, 400), [777, 999]),
        "cholesterol": (rng.normal(230, 40, 400).round(), [0]),
    }
    frame = noise.assign(
        drinks=rng.poisson(2, 400) * (ROWS % 2),
        balance=ROWS % 7 - 3,
        cylinders=np.resize([3, 4, 5, 6, 8], 400),
    )
    for name, (values, codes) in coded.items():
        frame[name] = np.where(ROWS < 60, np.resize(codes, 400), values)
    dataset = load(frame, target="y", stop=False)
    about = {one.severity: one.columns for one in dataset.findings if one.code == "possible_missing_code"}
    assert about == {"info": ("rating", "visits", "hours"), "error": ("answer", "siblings", "cholesterol")}
    np.testing.assert_array_equal(column(dataset, "hours"), frame.hours.mask(ROWS < 60))
    np.testing.assert_array_equal(stored(dataset).encode(frame[:2])[0], dataset.x[:2])
    message = refusal(frame, target="y")
    assert '"answer" (7 and 9 in 60 rows), "siblings" (-1 in 60 rows)' in message and "--missing" in message

    told = load(frame, target="y", missing=["answer=7", "answer=9", "siblings=-1", "cholesterol=0"])
    assert np.isnan(told.x[:60, -6:]).all() and not np.isnan(told.x[60:]).any()
    as_numbers = load(frame, target="y", accept="possible_missing_code")
    np.testing.assert_array_equal(as_numbers.x[:, -6:], frame[list(coded)])
    assert not alarms(as_numbers)
    real = load(frame[["salt", "rating", "y"]], target="y", not_missing=98)
    np.testing.assert_array_equal(column(real, "rating"), frame.rating)


def test_a_common_code_does_not_make_a_real_zero_look_odd():
    assert missing_codes(Numbers(np.where(ROWS < 60, ROWS % 30, 999.0))) == [999]


@pytest.mark.parametrize("rows", [40, 300, 3000])
def test_the_tails_and_zeros_of_counts_are_hardly_ever_codes(rows):
    rng, flagged = np.random.default_rng(rows), []
    for mean in np.geomspace(0.05, 200, 250):
        counts = rng.negative_binomial(1, 1 / (1 + mean), rows).astype(float)
        spending = rng.lognormal(3, 1, rows).round(2) * (rng.random(rows) < 0.7)
        columns = counts, np.log1p(counts), rng.poisson(mean, rows) * 1.0, spending
        flagged += [bool(missing_codes(Numbers(values))) for values in columns]
    assert np.mean(flagged) <= 0.002


@pytest.mark.parametrize(
    ("positive", "negative"),
    [
        ("ckd", "notckd"),
        ("1:DECEASED", "0:LIVING"),
        ("1:Recurred/Progressed", "0:DiseaseFree"),
        ("2 - treated", "1 - placebo"),
        ("1=yes", "2=no"),
        ("smoker", "non-smoker"),
        ("Responder", "Nonresponder"),
        ("event", "no_event"),
        ("affected", "unaffected"),
        ("stroke", "stroke-free"),
        ("unhealthy", "healthy"),
        ("not healthy", "healthy"),
        ("malignant", "benign"),
        ("deceased", "alive"),
        ("HIV positive", "HIV negative"),
        ("ER+", "ER-"),
    ],
)
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_the_positive_class_is_the_event_however_common(positive, negative, share, noise, load):
    dataset = load(noise.assign(y=np.where(400 * share > ROWS, positive, negative)), target="y")
    assert dataset.classes == (negative, positive) and dataset.y.mean() == share


@pytest.fixture
def visits():
    """Three visits of each of 60 subjects, as the flat table that an export stands for."""
    rng = np.random.default_rng(3)
    subjects = pd.DataFrame(
        {"record_id": range(1, 61), "age": rng.integers(30, 80, 60), "arm": rng.choice(["a", "b"], 60)}
    )
    flat = subjects.loc[subjects.index.repeat(3)].reset_index(drop=True)
    return flat.assign(pulse=rng.integers(55, 100, 180), score=rng.normal(size=180).round(2))


def export(visits, first_row, visit_rows):
    """A first row for each subject with its age and arm, and a row for each visit with the rest."""
    firsts = visits[["record_id", "age", "arm"]].drop_duplicates().assign(**first_row)
    later = visits.drop(columns=["age", "arm"]).assign(
        **{name: np.resize(v, 180) for name, v in visit_rows.items()}
    )
    rows = pd.concat([firsts, later]).sort_values("record_id", kind="stable").reset_index(drop=True)
    return rows[["record_id", *visit_rows, *visits.columns[1:]]]


REPEATS = {"redcap_repeat_instrument": "visit", "redcap_repeat_instance": [1, 2, 3]}


@pytest.mark.parametrize(
    ("first_row", "visit_rows"),
    [
        ({}, REPEATS),
        ({}, {"Repeat Instrument": "Visit", "Repeat Instance": [1, 2, 3]}),
        ({"redcap_event_name": "enrolment"}, {"redcap_event_name": ["v1", "v2", "v3"]}),
        ({"redcap_event_name": "enrolment"}, {"redcap_event_name": "follow_up", **REPEATS}),
        ({}, {}),
    ],
)
@pytest.mark.parametrize("blank", ["", "NA"])
def test_each_visit_gets_its_subjects_first_form(
    first_row, visit_rows, blank, visits, save, load, assert_same
):
    raw = export(visits, first_row, visit_rows)
    roles = {"target": "score", "group": "record_id", "context": "arm"}
    dataset = load(save(raw.to_csv(index=False, na_rep=blank)), **roles, drop=list(first_row))
    assert_same(dataset, load(visits, **roles))
    assert not alarms(dataset)
    x, z = stored(dataset).encode(raw.drop(columns="score"))
    np.testing.assert_array_equal(x[raw.score.notna()], dataset.x)
    np.testing.assert_array_equal(z[raw.score.notna()], dataset.z)


def test_values_come_from_the_same_event_and_never_from_a_later_one(load, found):
    rows = []
    for subject in range(30):
        for event in (1, 2):
            key = {"record_id": subject, "redcap_event_name": f"e{event}", "redcap_repeat_instrument": None}
            rows.append(key | {"weight": 100 * event + subject, "exit": subject if event == 2 else None})
            rows.append(key | {"redcap_repeat_instrument": "visit", "y": subject * 7 % 11 + event / 7})
    frame = pd.DataFrame(rows).sort_values(
        ["record_id", "redcap_repeat_instrument"], kind="stable", na_position="first"
    )
    dataset = load(frame, target="y", group="record_id")
    np.testing.assert_array_equal(column(dataset, "weight")[:4], [100, 200, 101, 201])
    np.testing.assert_array_equal(column(dataset, "exit")[:4], [np.nan, 0, np.nan, 1])


def test_repeats_that_cannot_join_the_targets_row_are_named(visits, load, found):
    dataset = load(export(visits, {}, REPEATS), target="age")
    assert len(dataset.y) == 60 and '"pulse", "score"' in found(dataset)["forms_not_merged"].message


def test_ordinary_gaps_in_a_subjects_rows_are_not_filled(visits, load):
    visits.loc[::3, "score"] = np.nan
    visits.loc[1, "age"] = np.nan
    dataset = load(visits, target="score", group="record_id")
    assert np.isnan(dataset.x[0, 0]) and dataset.describe()["dropped_rows"]["target"] == 60


@pytest.fixture
def answers():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({f"Q{k}": rng.choice(["Agree", "Neutral", "Disagree"], 200) for k in (1, 2, 3)})
    return frame.assign(y=rng.choice(["Yes", "No"], 200))


QUESTIONS = ["Is it good?", "Is it cheap,\nand near?", "Rate us", "Would you come again?"]
TAGS = [json.dumps({"ImportId": f"QID{k}"}) for k in range(4)]


@pytest.mark.parametrize("extra", [[QUESTIONS], [QUESTIONS, TAGS], [["Response"] * 4]])
@pytest.mark.parametrize("workbook", [False, True])
def test_a_surveys_further_header_rows_are_no_answers(extra, workbook, answers, save, load, assert_same):
    frame = pd.concat([pd.DataFrame(extra, columns=answers.columns), answers])
    path = save(frame)
    if workbook:
        frame.to_excel(path := path.with_suffix(".xlsx"), index=False)
    assert_same(load(path, target="y"), load(answers, target="y"))


def test_header_rows_above_a_single_column_of_choices(answers, save, load):
    frame = pd.DataFrame({"town": [f"t{row % 90}" for row in range(200)], "y": answers.y})
    extra = pd.DataFrame([["Where do you live?", "Would you come again?"], TAGS[:2]], columns=frame.columns)
    assert load(save(pd.concat([extra, frame])), target="y").classes == ("No", "Yes")


def test_the_options_of_a_question_that_spans_columns(answers, save, load):
    options = ["Car", "Bus", "Bike", "Train", "Ferry", "Tram", "Foot"]
    ticked = np.random.default_rng(0).random((200, 7)) < [0.9, 0.5, 0.3, 0.3, 0.3, 0.3, 0.3]
    rows = np.column_stack([answers[["Q1", "y"]], np.where(ticked, options, "")])
    lines = [["Q1", "y", "Travel", *[""] * 6], ["Response", "Response", *options], *rows]
    dataset = load(save("\n".join(map(",".join, lines))), target="y")
    assert dataset.features == ("Q1", *(f"Travel: {option}" for option in options))
    np.testing.assert_array_equal(dataset.x[:, 3:], ticked)


def test_a_first_respondent_with_a_rare_answer_is_kept(answers, save, load):
    answers.loc[0, ["Q1", "Q2"]] = "No opinion"
    assert len(load(save(answers), target="y").y) == 200


def test_an_estimator_takes_blanks_and_pairs_as_they_are(noise):
    frame = noise.assign(dose=np.where(TICKED, 1, np.nan), bp=np.resize(["120/80", "130/85"], 400))
    dataset = build_dataset(frame, TableSettings(target="y"), trusted=True)
    assert dataset.features[-2:] == ("dose", "bp") and np.isnan(column(dataset, "dose")[~TICKED]).all()
