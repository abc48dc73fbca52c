"""SPSS, Stata and SAS: value labels, dates, durations and encodings."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cstg
from cstg.config import TableSettings
from cstg.data.references import reference_level
from cstg.io import read_table

LABELS = {"outcome": {0: "Home", 1: "Admitted"}, "smoker": {0: "Smoke-free", 1: "Daily"}}
LABELS["ward"] = {1: "West", 2: "East", 10: "Annex"}
WRITERS = {
    "sav": lambda frame, path, labels: pyreadstat.write_sav(frame, path, variable_value_labels=labels),
    "dta": lambda frame, path, labels: frame.to_stata(path, write_index=False, value_labels=labels),
}


def admissions(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=rows).round(2), "b": rng.normal(size=rows).round(2)})
    frame = frame.assign(smoker=rng.integers(0, 2, rows), ward=rng.choice([1, 2, 10], rows))
    return frame.assign(outcome=1 * (frame.a + 3 * frame.smoker + rng.logistic(size=rows) > 0.3))


def in_words(frame):
    return frame.assign(**{name: frame[name].map(labels) for name, labels in LABELS.items()})


@pytest.fixture
def labelled(tmp_path):
    def labelled(frame, labels=LABELS, kind="sav", name="t"):
        WRITERS[kind](frame, path := tmp_path / f"{name}.{kind}", labels)
        return path

    return labelled


@pytest.mark.parametrize("kind", WRITERS)
def test_labels_show_and_codes_decide(kind, labelled, save, load, assert_same):
    frame = admissions()
    path, plain = labelled(frame, kind=kind), load(save(frame), target="outcome", categorical="ward")
    assert frame.outcome.mean() > 0.5
    for positive in ([], 1, "1.0", "Admitted", "admitted"):
        dataset = load(path, target="outcome", positive=positive)
        assert_same(dataset, plain)
        assert dataset.classes == ("Home", "Admitted")
    assert dataset.columns[2:] == ("smoker=Daily", "ward=West", "ward=East", "ward=Annex")
    assert_same(load(path, target="outcome", positive=">0"), plain)
    for positive in (0, "Home"):
        np.testing.assert_array_equal(load(path, target="outcome", positive=positive).y, 1 - plain.y)


WORDS = st.sampled_from(
    ["Yes", "No", "yes", "N/A", "?", "None", "1", "2", "10", "0.5", "10%", "<5", "Müde", "-"]
)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(WORDS, min_size=7, max_size=7))
def test_no_label_changes_a_number(tmp_path_factory, words):
    frame, path, words = admissions(rows=60), tmp_path_factory.mktemp("labels") / "t.sav", iter(words)
    WRITERS["sav"](frame, path, {name: {code: next(words) for code in own} for name, own in LABELS.items()})
    options = {"target": "outcome", "categorical": "ward", "positive": 1}
    dataset = cstg.data.load_dataset(TableSettings(data=path, **options))
    assert dataset.digest == cstg.data.load_dataset(TableSettings(**options), frame).digest
    np.testing.assert_array_equal(dataset.schema.encode(frame)[0], dataset.x)


def test_either_spelling_works_in_options_and_new_rows(labelled, load, refusal):
    frame = admissions()
    path = labelled(frame)
    for east in (2, "East"):
        dataset = load(path, target="outcome", context="ward", reference_contexts=[{"ward": east}])
        assert dataset.contexts.labels == ("ward=East",)
    for missing in ("ward=10", "ward=Annex", "annex"):
        dataset = load(path, target="outcome", missing=missing)
        np.testing.assert_array_equal(np.isnan(dataset.x[:, -1]), frame.ward == 10)
        for rows in (frame, in_words(frame)):
            np.testing.assert_array_equal(dataset.schema.encode(rows)[0], dataset.x)
    assert '"0 = Home", "1 = Admitted"' in refusal(path, target="outcome", positive="Ill")


def test_the_reference_is_the_lowest_code_unless_it_is_given_in_either_spelling(labelled, load):
    def references(**options):
        schema = load(path, target="ward", **options).schema
        return [*map(reference_level, schema.feature_encoders[2:]), schema.reference_class]

    path = labelled(admissions())
    assert references() == ["Smoke-free", "Home", "West"]
    for typed in (["outcome=1", "ward=10"], ["outcome=admitted", "ward=Annex"]):
        assert references(reference=typed) == ["Smoke-free", "Admitted", "Annex"]


def test_a_label_for_one_code_of_an_amount(labelled, load):
    frame = admissions().assign(age=np.resize([*range(20, 80), 99], 300))
    path = labelled(frame, {"age": {99: "Refused"}, "outcome": {1: "Admitted"}})
    dataset = load(path, target="outcome", positive="Admitted", missing="Refused")
    np.testing.assert_array_equal(dataset.x[:, -1], frame.age.where(frame.age != 99))
    assert dataset.classes == ("0", "Admitted")


def test_labels_that_go_against_their_codes_are_pointed_out(labelled, load, refusal, found):
    frame = admissions().assign(outcome=lambda frame: 2 - frame.outcome, days=np.arange(300) % 97 + 1)
    path = labelled(frame, {"outcome": {1: "Dead", 2: "Alive"}})
    dataset = load(path, target="outcome")
    assert (
        dataset.classes == ("Dead", "Alive")
        and '--positive "Dead"' in found(dataset)["positive_by_code"].message
    )
    assert "--positive" in refusal(path, target="days", event="outcome")
    for dead in (1, "Dead"):
        events = load(path, target="days", event="outcome", positive=dead).y[:, 1]
        np.testing.assert_array_equal(events, frame.outcome == 1)


def recoded(frame):
    """The same study in other codes."""
    labels = {name: {20 - code: label for code, label in own.items()} for name, own in LABELS.items()}
    return frame.assign(**{name: 20 - frame[name] for name in LABELS}), labels


def test_files_are_stacked_and_joined_by_what_their_codes_mean(labelled, save, load):
    frame = admissions()
    first, words = labelled(frame[:150]), load(in_words(frame), target="outcome", positive="Admitted")
    assert load([first, labelled(frame[150:], name="u")], target="outcome").classes == ("Home", "Admitted")
    for second in (labelled(*recoded(frame[150:]), name="v"), save(in_words(frame[150:]))):
        assert load([first, second], target="outcome", positive="Admitted").digest == words.digest
    frame["key"] = range(300)
    files = [labelled(frame.drop(columns="a")), save(frame[["key", "a"]])]
    assert load(files, target="outcome", id="key").classes == ("Home", "Admitted")


@pytest.mark.parametrize("audited", ["labelled", "positive by code", "codes", "words"])
def test_a_cohort_may_have_codes_labels_or_both(audited, labelled):
    frame, new = admissions(), admissions(1)
    source = {"codes": frame, "words": in_words(frame)}.get(audited, labelled(frame))
    positive = {"positive by code": 1, "words": "Admitted"}.get(audited, [])
    result = cstg.audit(source, target="outcome", positive=positive, selector="lasso", resamples=6, threads=1)
    assert "smoker" in result.panel.columns
    cohorts = [labelled(new, name="new")]
    cohorts += [new] * (audited != "words")
    cohorts += [in_words(new), labelled(*recoded(new), name="recoded")] * (audited != "codes")
    scores = [cstg.validate(result, cohort).summary["score"] for cohort in cohorts]
    assert all(score == scores[0] for score in scores) and scores[0] > 0.75


DAY = datetime.date(2020, 3, 1)
SPSS_DAY, SAS_DAY = (DAY - datetime.date(1582, 10, 14)).days * 86_400, (DAY - datetime.date(1960, 1, 1)).days
DATES = [
    ("sav", display, SPSS_DAY)
    for display in ("DATE11", "ADATE10", "EDATE10", "SDATE10", "DATETIME20", "MOYR8")
]
DATES += [("dta", display, SAS_DAY) for display in ("%td", "%d", "%tdDD/NN/CCYY", "%-td")]
DATES += [
    ("dta", "%tc", SAS_DAY * 86_400_000),
    ("dta", "%tm", 722),
    ("dta", "%tq", 240),
    ("dta", "%tw", 3128),
]
DATES += [("xport", display, SAS_DAY) for display in ("DATE9.", "YYMMDD10.", "MONYY7.", "E8601DA.")]
DATES += [("xport", "DATETIME20.", SAS_DAY * 86_400)]


@pytest.mark.parametrize(("kind", "display", "number"), DATES)
def test_dates_in_any_format_and_out_of_range(kind, display, number, noise, tmp_path, load):
    seen = np.r_[number, 1e20, -1e18, np.nan, number * (1 + np.arange(396) / 1e4)]
    write = getattr(pyreadstat, f"write_{kind}")
    write(noise.assign(seen=seen), path := tmp_path / "t", variable_format={"seen": display})
    assert load(path, target="y").describe()["left_out"] == {"seen": "date"}
    first, *gaps = read_table(TableSettings(data=path, target="y")).column("seen")[:4].to_pylist()
    slack = {"%tm": 15, "%tq": 45, "%tw": 3}.get(display, 0)
    assert abs(first.toordinal() - DAY.toordinal()) <= slack and gaps == [None] * 3


def test_a_stata_date_stored_as_a_float(noise, tmp_path, load):
    noise.assign(seen=np.arange(21_000, 21_400, dtype="float32")).to_stata(
        path := tmp_path / "t.dta", write_index=False
    )
    path.write_bytes(path.read_bytes().replace(b"%9.0g", b"%td\0\0"))
    assert load(path, target="y").describe()["left_out"] == {"seen": "date"}
    assert load(path, target="y", time="seen").ordering.step.tolist() == list(range(400))


@pytest.mark.parametrize(
    ("kind", "display"), [("sav", "TIME10"), ("sav", "DTIME12"), ("por", "TIME8"), ("xport", "TIME8.")]
)
def test_a_duration_is_an_amount_of_seconds(kind, display, noise, tmp_path, load):
    stay = np.random.default_rng(0).integers(0, 864_000, 400).astype(float)
    getattr(pyreadstat, f"write_{kind}")(
        noise.assign(stay=stay), tmp_path / "t", variable_format={"stay": display}
    )
    np.testing.assert_array_equal(load(tmp_path / "t", target="y").x[:, -1], stay)


def test_a_sas_data_set(load, assert_same):
    """ReadStat's own command wrote it from four columns of r/study.csv, as pyreadstat cannot."""
    here = Path(__file__).parent
    frame = pd.read_csv(here / "r" / "study.csv")[["y", "dose", "visits", "city"]]
    dataset = load(here / "study.sas7bdat.gz", target="y")
    assert_same(dataset, load(frame, target="y"))
    assert dataset.columns[-1] == "city=Zürich"


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "ISO-8859-15", "mac_roman", "cp850"])
def test_the_encoding_is_passed_on(encoding, noise, tmp_path, load, refusal):
    pyreadstat.write_xport(
        noise.assign(site=noise.site.map({"a": "Z#rich", "b": "Bern"})), path := tmp_path / "t"
    )
    path.write_bytes(path.read_bytes().replace(b"Z#rich", "Zürich".encode(encoding)))
    assert load(path, target="y", encoding=encoding).columns[-1] == "site=Zürich"
    assert "--encoding" in refusal(path, target="y")
