"""The public tables, with only the options that their owners would know to give."""

import pandas as pd
import pytest

CASES = [
    ("heart/heart.csv", {"target": "disease", "context": ["age", "sex"]}, (303, 11), set()),
    ("heart/processed.cleveland.data", {"target": "14", "positive": ">0"}, (303, 13), set()),
    ("omics/alon_colon.csv", {"target": "tissue"}, (62, 2000), {"duplicate_columns"}),
    ("omics/labour", {"target": "DOS", "id": "ID", "group": "Id"}, (150, 1317), set()),
    ("omics/labour/*.csv", {"target": "DOS", "id": "ID"}, (150, 1317), {"repeated_subjects"}),
    ("tables/student-por.csv", {"target": "G3", "context": ["school", "sex"]}, (649, 30), set()),
    ("tables/bank-additional.csv", {"target": "y", "context": "age"}, (4119, 19), {"possible_missing_code"}),
    (
        "tables/hour.csv",
        {"target": "cnt", "context": "hr"},
        (17379, 13),
        {"target_leak", "serial_dependence"},
    ),
    (
        "tables/Data_Cortex_Nuclear.csv",
        {"target": "Genotype", "context": "Treatment"},
        (1080, 79),
        {"target_leak", "duplicate_columns", "repeated_subjects"},
    ),
    ("tables/penguins-raw.csv", {"target": "Sex", "context": "Species"}, (333, 9), {"repeated_subjects"}),
    (
        "tables/AirQualityUCI.xlsx",
        {"target": "CO(GT)", "context": "RH", "missing": -200},
        (7344, 11),
        {"rows_dropped", "mostly_missing", "serial_dependence"},
    ),
]


@pytest.mark.parametrize(("name", "options", "shape", "alarms"), CASES, ids=[case[0] for case in CASES])
def test_real_tables(name, options, shape, alarms, shared_data, load):
    dataset = load(shared_data / name, **options)
    assert (len(dataset.y), len(dataset.features)) == shape
    assert {finding.code for finding in dataset.findings if finding.severity != "info"} == alarms


def test_house_prices(shared_data, load, found):
    houses = pd.read_csv(shared_data / "housing" / "beijing_lianjia_small.csv")
    houses["price"] = houses.totalPrice * 10_000 / houses.square
    dataset = load(houses, target="price", context=["Lng", "Lat"])
    findings = found(dataset)
    assert dataset.describe()["left_out"] == {"column_1": "index", "Cid": "id", "tradeTime": "date"}
    assert '"totalPrice", "square"' in findings["target_leak"].message
    assert "communityAverage" in findings["target_proxy"].message
    assert "ladderRatio" in findings["extreme_values"].message
