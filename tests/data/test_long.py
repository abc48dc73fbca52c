"""Long tables: a row for each sample and assay."""

import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cstg
from cstg.config import TableSettings
from cstg.io import from_frame
from cstg.io.transpose import orient

ROLES = {"target": "y", "id": "SampleID"}
LONG = {**ROLES, "names_from": "Assay", "values_from": "NPX"}
ADVICE = '--id "SampleID" --names-from "Assay" --values-from "NPX"'


def wide(seed=0, rows=80):
    rng = np.random.default_rng(seed)
    values = pd.DataFrame(rng.normal(size=(rows, 12)).round(2)).add_prefix("IL")
    values.iloc[3, 4] = np.nan
    about = {"SampleID": [f"S{seed}{k:02}" for k in range(rows)], "sex": rng.choice(["f", "m"], rows)}
    return pd.DataFrame({**about, "y": 1 * (rng.logistic(size=rows) < 3 * values.IL0), **values})


def melted(frame):
    return frame.melt(list(frame.columns[:3]), var_name="Assay", value_name="NPX")


def olink(frame):
    """With the columns about each assay and each measurement."""
    long = melted(frame)
    number = long.Assay.str[2:].astype(int)
    long.insert(1, "OlinkID", "OID" + (20_000 + number).astype(str))
    return long.assign(
        Panel=np.where(number < 6, "Cardio", "Onco"), LOD=number / 7, ExtNPX=long.NPX + number / 3
    )


def workbook(frame):
    frame.to_excel(content := io.BytesIO(), index=False, startrow=2)
    return content.getvalue()


SAVED = {
    "melted": lambda f: melted(f),
    "by sample": lambda f: melted(f).sort_values("SampleID", kind="stable"),
    "with an index": lambda f: melted(f).to_csv(),
    "gaps as absent rows": lambda f: melted(f).dropna().to_csv(index=False),
    "olink": lambda f: olink(f).to_csv(index=False, sep=";"),
    "decimal commas": lambda f: olink(f).to_csv(index=False, sep=";", decimal=",", na_rep="NaN"),
    "a word for missing": lambda f: melted(f).to_csv(index=False, na_rep="#NUM!"),
    "parquet": lambda f: olink(f).astype({"Assay": "category"}).to_parquet(),
    "workbook": lambda f: workbook(melted(f)),
    "target given once": lambda f: melted(f).assign(y=lambda t: t.y.where(t.Assay == "IL0")),
    "rows given twice": lambda f: pd.concat([melted(f), melted(f)[:30]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_long_table_is_asked_about_and_then_gives_the_wide_one(way, save, load, refusal, assert_same):
    path, expected = save(SAVED[way](wide())), load(wide(), **ROLES)
    dataset = load(path, **LONG)
    assert_same(dataset, expected)
    assert dataset.features == expected.features
    for roles in ({}, {"group": "SampleID"}, {"id": "SampleID"}):
        assert ADVICE in refusal(path, target="y", **roles)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.dictionaries(st.tuples(*[st.sampled_from("abcde")] * 2), st.floats(-9, 9), min_size=1))
def test_spreading_is_pandas_pivot(cells):
    long = pd.DataFrame(
        [(key, name, value) for (key, name), value in cells.items()], columns=["key", "k", "v"]
    )
    [table] = orient([from_frame(long)], TableSettings(target="y", id="key", names_from="k", values_from="v"))
    spread = pd.DataFrame({name: table.column(name).to_pandas() for name in table.names}).set_index("key")
    expected = long.pivot(index="key", columns="k", values="v").loc[long.key.unique(), long.k.unique()]
    pd.testing.assert_frame_equal(spread, expected, check_names=False)


def test_frames_plates_panels_and_a_file_of_outcomes(save, load, refusal, assert_same):
    long, expected = olink(wide()), load(wide(), **ROLES)
    assert_same(load(long.set_index(["SampleID", "Assay"]), **LONG), expected)
    assert_same(load([save(part, f"{name}.csv") for name, part in long.groupby("Panel")], **LONG), expected)
    # Controls have no outcome, and recur under one name.
    controls = long[:160].assign(SampleID="CONTROL")
    files = [
        save(wide().iloc[:, :3], "outcomes.csv"),
        save(pd.concat([long, controls]).drop(columns=["y", "sex"])),
    ]
    assert_same(load(files, **LONG), expected)
    assert ADVICE in refusal(files, **ROLES) and ADVICE in refusal(files, **ROLES, group="SampleID")


def test_assays_that_are_labelled_codes(tmp_path, load):
    long = melted(wide()).assign(Assay=lambda table: table.Assay.str[2:].astype(int))
    pyreadstat.write_sav(
        long, tmp_path / "t.sav", variable_value_labels={"Assay": {k: f"IL{k}" for k in range(12)}}
    )
    assert load(tmp_path / "t.sav", **LONG).features == load(wide(), **ROLES).features


def test_what_cannot_be_spread_is_named(load, refusal):
    long = olink(wide())
    on_two_panels = long.assign(Assay=long.Assay.replace("IL7", "IL1"))
    assert 'Give --names-from "OlinkID"' in refusal(on_two_panels, **LONG)
    assert '--names-from "OlinkID"' in refusal(on_two_panels, **ROLES)
    assert "Keep one of them" in refusal(pd.concat([long, long[:1].assign(NPX=9.0)]), **LONG)
    assert 'the rows of "S000" differ in "y"' in refusal(
        long.assign(y=long.y.where(long.index > 0, 5)), **LONG
    )
    assert "needs --id" in refusal(long, **LONG | {"id": None})
    assert "needs both" in refusal(long, **LONG | {"values_from": None})
    assert 'Did you mean "Assay"' in refusal(long, **LONG | {"names_from": "Assy"})
    assert "has neither" in refusal(wide(), **LONG)
    assert "three different columns" in refusal(long, **LONG | {"names_from": "SampleID"})
    assert "--max-columns" in refusal(long, **LONG, max_columns=11)
    assert load(melted(wide()), target="y", group="SampleID", accept="long_table").features == (
        "sex",
        "Assay",
        "NPX",
    )


def test_a_long_table_under_any_headings(refusal):
    long = melted(wide()).set_axis(["Probe", "sex", "y", "Stoff", "Wert"], axis=1)
    assert '--id "Probe" --names-from "Stoff" --values-from "Wert"' in refusal(long, target="y")


@pytest.mark.parametrize(
    ("heading", "levels", "measures"),
    [
        ("visit", ["a", "b", "c"], 1),
        ("when", ["baseline", "week 4", "week 8"], 1),
        ("tissue", ["lung", "gut", "skin"], 3),
    ],
)
def test_repeated_measures_are_not_long(heading, levels, measures, load):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, measures))).add_prefix("m")
    frame = frame.assign(patient=np.arange(120) // 3, y=np.arange(120) // 3 % 2, **{heading: levels * 40})
    assert len(load(frame, target="y", group="patient").y) == 120


def test_a_cohort_may_be_long_or_wide(save):
    quick = {"selector": "lasso", "resamples": 6, "threads": 1}
    from_long, from_wide = cstg.audit(olink(wide()), **LONG, **quick), cstg.audit(wide(), **ROLES, **quick)
    np.testing.assert_array_equal(from_long.Z, from_wide.Z)
    new = wide(1)
    expected = cstg.validate(from_wide, new).summary["score"]
    for cohort in (new, olink(new), save(melted(new))):
        assert cstg.validate(from_long, cohort).summary["score"] == expected
    renamed = melted(new).rename(columns={"Assay": "protein", "NPX": "value"})
    for audit in (from_long, from_wide):
        assert (
            cstg.validate(audit, renamed, names_from="protein", values_from="value").summary["score"]
            == expected
        )
        with pytest.raises(cstg.InputError, match='--names-from "protein" --values-from "value"'):
            cstg.validate(audit, renamed)
