"""The public tables, with only the options that their owners would know to give."""

import pandas as pd
import pytest

CASES = [
    ("heart/heart.csv", {"target": "disease", "context": ["age", "sex"]}, (303, 11), set()),
    ("heart/processed.cleveland.data", {"target": "14", "positive": ">0"}, (303, 13), set()),
    ("omics/alon_colon.csv", {"target": "tissue"}, (62, 2000), {"duplicate_columns"}),
    ("omics/labour", {"target": "DOS", "id": "ID", "group": "Id"}, (150, 1317), set()),
    ("omics/labour/*.csv", {"target": "DOS", "id": "ID"}, (150, 1317), set()),
    ("tables/student-por.csv", {"target": "G3", "context": ["school", "sex"]}, (649, 30), set()),
    ("tables/bank-additional.csv", {"target": "y", "context": "age"}, (4119, 19), set()),
    (
        "tables/hour.csv",
        {"target": "cnt", "context": "hr"},
        (17379, 13),
        {"target_leak"},
    ),
    (
        "tables/Data_Cortex_Nuclear.csv",
        {"target": "Genotype", "context": "Treatment"},
        (1080, 79),
        {"target_leak", "duplicate_columns"},
    ),
    ("tables/penguins-raw.csv", {"target": "Sex", "context": "Species"}, (333, 9), set()),
    (
        "tables/AirQualityUCI.xlsx",
        {"target": "CO(GT)", "context": "RH", "missing": -200},
        (7344, 11),
        {"rows_dropped"},
    ),
]


@pytest.mark.parametrize(("name", "options", "shape", "alarms"), CASES, ids=[case[0] for case in CASES])
def test_real_tables(name, options, shape, alarms, shared_data, load):
    dataset = load(shared_data / name, **options)
    assert (len(dataset.y), len(dataset.features)) == shape
    assert {finding.code for finding in dataset.findings if finding.severity != "info"} == alarms


@pytest.mark.parametrize(
    ("name", "options", "group", "time"),
    [
        ("omics/labour", {"target": "DOS", "id": "ID"}, "Id", None),
        ("tables/Data_Cortex_Nuclear.csv", {"target": "Genotype"}, "MouseID", None),
        ("tables/AirQualityUCI.xlsx", {"target": "CO(GT)", "missing": -200}, None, "Date"),
        ("tables/student-por.csv", {"target": "G3"}, None, None),
    ],
)
def test_subjects_and_dates_are_taken_as_such(name, options, group, time, shared_data, load):
    described = load(shared_data / name, **options).describe()
    assert (described["group"], described["time"]) == (group, time)


def test_house_prices(shared_data, load, found):
    houses = pd.read_csv(shared_data / "housing" / "beijing_lianjia_small.csv")
    houses["price"] = houses.totalPrice * 10_000 / houses.square
    dataset = load(houses, target="price", context=["Lng", "Lat"])
    findings = found(dataset)
    assert dataset.describe()["left_out"] == {"column_1": "index", "tradeTime": "date"}
    assert '"totalPrice", "square"' in findings["target_leak"].message
    assert "communityAverage" in findings["target_proxy"].message
    assert "ladderRatio" in findings["extreme_values"].message
