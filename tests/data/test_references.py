"""The level that a category's effects are measured against."""

import pandas as pd
import pytest

from cstg.config import TableSettings
from cstg.data import build_dataset
from cstg.data.references import default_level, reference_level
from cstg.data.schema import Schema
from cstg.errors import InputError


@pytest.mark.parametrize(
    "levels",
    [
        ["Placebo", "Drug"],
        ["control", "high", "low"],
        ["Obs", "Lev", "Lev+5FU"],
        ["1_placebo", "0_indomethacin"],
        ["placebo", "drug + placebo"],
        ["low", "high", "medium"],
        ["never", "current", "former"],
        ["no", "partly", "yes"],
        ["non-smoker", "heavy smoker"],
        ["5 mg", "10 mg", "20 mg"],
        ["<50", "50-64", ">=65"],
        ["-1", "0", "1"],
        ["stage IIb", "stage IV", "stage III"],
        ["A", "B", "C"],
    ],
    ids=lambda levels: levels[0],
)
def test_the_default_is_the_control_or_the_lowest(levels):
    assert default_level(levels) == default_level(levels[::-1]) == levels[0]


def schema_of(**settings):
    frame = pd.DataFrame(
        {
            "land": ["Aruba"] * 6 + ["Peru"] * 54 + ["Chile"] * 30,
            "arm": ["drug", "placebo"] * 45,
            "age": range(90, 0, -1),
            "y": list("uvw") * 30,
        }
    )
    return build_dataset(frame, TableSettings.parse({"target": "y", "keep": "age", **settings})).schema


def test_a_rare_name_is_passed_over_and_the_setting_wins_also_when_stored():
    assert [reference_level(one) for one in schema_of().feature_encoders[:2]] == ["Chile", "placebo"]
    schema = Schema.from_dict(schema_of(reference=["land=aruba", "Arm = drug", "y=v"]).to_dict())
    assert [reference_level(one) for one in schema.feature_encoders[:2]] == ["Aruba", "drug"]
    assert schema.reference_class == "v"


@pytest.mark.parametrize(
    ("given", "message"),
    [("arm", "COLUMN=LEVEL"), ("arm=x", '"placebo"'), ("age=3", "--categorical"), ("dose=1", "no column")],
)
def test_a_wrong_reference_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        schema_of(reference=given)
