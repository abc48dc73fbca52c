"""Bad files and settings get one message that names the cause and the fix."""

import gzip
import io
import pickle
import tomllib
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import tomli_w

from cstg.config import TableSettings


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\n \n\n", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (gzip.compress(b"", mtime=0), "empty"),
        (b"age,sex,disease\n", "no rows"),
        (b"age,sex,disease", "no rows"),
        (b"age,sex,x,disease\n50,male,1,1\n60,female,2,0\n", "too few rows"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        (bytes(5000), "binary"),
        (pickle.dumps(list(range(300))), "binary"),
        (b'[{"age": 1, "disease": 0}]', "JSON"),
        (b"<!DOCTYPE html><html>Sign in</html>", "web page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_tables(content, words, save, refusal):
    message = refusal(save(content))
    assert words in message and "table.csv" in message


@pytest.mark.parametrize(
    "name", ["t.csv", "t.csv.gz", "t.csv.xz", "t.zip", "t.parquet", "t.feather", "t.xlsx"]
)
def test_truncated_files(name, patients, tmp_path, refusal):
    path = tmp_path / name
    method = {".parquet": "to_parquet", ".feather": "to_feather", ".xlsx": "to_excel"}.get(
        path.suffix, "to_csv"
    )
    getattr(patients, method)(path)
    path.write_bytes(path.read_bytes()[:-15])
    assert "truncated" in refusal(path)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("50,male,typical,1,2,3,0,fixed,1,7", "Line 41 of"),
        ("50,male,typical,1,2,3,0,1", "Line 41 of"),
        ('50,male,"typical,1,2,3,0,fixed,1', "quotation mark on line 41"),
        ('50,male,typical,1,2,3,0,fixed,"1', "quotation mark on line 41"),
    ],
)
def test_a_broken_row_is_named_and_never_shifted(line, words, patients, save, refusal):
    rows = patients.to_csv(index=False).splitlines()
    assert words in refusal(save("\n".join([*rows[:40], line, *rows[40:]])))


def test_unquoted_decimal_commas_between_commas_are_refused(save, refusal):
    rows = "".join(f"{row},{row % 7},5,{row % 2}\n" for row in range(1, 40))
    assert "4 cells, not 3" in refusal(save("n,x,y\n" + rows), target="y")


@pytest.mark.parametrize(
    ("separator", "mark"), [(",", ","), ("\t", ","), (";", ","), (";", "."), ("\t", ".")]
)
def test_a_mark_that_could_be_either_needs_an_option(separator, mark, save, load, refusal):
    frame = pd.DataFrame({"cost": [f"{1 + row % 9}{mark}{100 + row}" for row in range(40)], "y": [0, 1] * 20})
    frame.loc[0, "cost"] = "987"
    path = save(frame.to_csv(index=False, sep=separator))
    assert f'--decimal "{mark}" or --thousands "{mark}"' in refusal(path, target="y")
    assert load(path, target="y", thousands=mark).x[1, 0] == 2101
    assert load(path, target="y", decimal=mark).x[1, 0] == np.float32(2.101)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": "Chol"}, 'Did you mean "chol"?'),
        ({"target": "diseese"}, 'Did you mean "disease"?'),
        ({"drop": "qqq"}, 'Its columns are "age", "sex"'),
        ({"drop": "disease"}, "both --target and --drop"),
        ({"context": "disease"}, "both --target and --context"),
        ({"numeric": "pain"}, "holds no numbers"),
        ({"target": "pain", "task": "regression"}, "Leave out --task regression"),
        ({"target": "pain", "task": "binary"}, "--positive"),
        ({"target": "platelets", "task": "multiclass"}, "too many for classes"),
        ({"positive": "sick"}, 'has only "0", "1"'),
        ({"positive": ">5"}, "one class"),
        ({"missing": "disease=0"}, "nothing to predict"),
        ({"missing": [0, 1]}, '"disease" is missing in 300 rows'),
        ({"drop": ["pain", "chol", "platelets", "peak", "sugar", "scan"]}, "No feature is left"),
        ({"group": "sugar"}, "only 2 groups"),
        ({"decimal": ","}, "Change --decimal"),
        ({"separator": ";"}, "--separator"),
        ({"separator": "ab"}, "cannot separate"),
        ({"encoding": "klingon"}, "not a text encoding"),
        ({"encoding": "utf-32"}, "--encoding"),
        ({"decimal": ",", "thousands": ","}, "both"),
        ({"skip_rows": 999}, "--skip-rows"),
        ({"max_rows": 299}, "--max-rows"),
        ({"max_rows": 20}, "--max-rows"),
        ({"max_columns": 8}, "--max-columns"),
        ({"max_cells": 2000}, "--max-cells"),
        ({"max_cells": 2800}, "a column for each level"),
        ({"max_levels": 3}, "--max-levels"),
    ],
)
def test_impossible_settings(options, words, patients, save, refusal):
    assert words in refusal(save(patients), **options)


def test_a_wrong_file_name_gets_the_nearest(patients, save, refusal):
    path = save(patients, "heart.csv")
    assert 'Did you mean "heart.csv"?' in refusal(path.with_name("haert.csv"))
    assert "No file matches" in refusal(path.with_name("*.tsv"))


def test_a_target_name_that_two_columns_share(patients, save, refusal, load):
    path = save(pd.concat([patients, patients.sugar.rename("disease")], axis=1))
    assert '--drop "disease (2)"' in refusal(path)
    assert load(path, drop="disease (2)").digest == load(patients).digest


def test_unpacking_stops_at_the_limit(save, refusal):
    content = b"x,y\n" + b"1,2\n" * 600_000
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
        out.writestr("a.csv", content)
    for packed in (gzip.compress(content), archive.getvalue(), content):
        assert "--max-megabytes" in refusal(save(packed), target="y", max_megabytes=1)


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_the_ratio_is_judged_as_a_file_unpacks(codec, save, refusal):
    """By its whole size, this file could swell to 4.8 GB."""
    member = pa.compress(b"1,2\n" * 10**6, codec, asbytes=True)
    path = save((member * 100).ljust(24 * 10**6, b"\0"))
    assert "decompresses to more than the limit of 250 MB" in refusal(path, target="y")


def test_one_far_off_cell_does_not_exhaust_the_memory(tmp_path, refusal):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    book.active["ZZ900000"] = "oops"
    book.save(tmp_path / "far.xlsx")
    assert "stray cells" in refusal(tmp_path / "far.xlsx", target="y")


def test_sheets_that_could_each_be_the_table(patients, tmp_path, refusal, load):
    path = tmp_path / "years.xlsx"
    with pd.ExcelWriter(path) as book:
        patients[:50].to_excel(book, sheet_name="First", index=False)
        patients[:60].to_excel(book, sheet_name="Second", index=False)
    assert '"First", "Second". Give --sheet' in refusal(path)
    assert 'no sheet "third"' in refusal(path, sheet="third")
    assert len(load(path, sheet="second").y) == len(load(path, sheet=2).y) == 60


def test_names_in_messages_cannot_steer_a_terminal(noise, refusal):
    assert refusal(noise.rename(columns={"iron": "\x1b[2Jiron"}), target="qqq").isprintable()


def test_settings_round_trip_through_toml(tmp_path):
    settings = TableSettings(
        data=tmp_path / "a.csv",
        target=3,
        missing=[-200, "x"],
        separator="tab",
        sheet=2,
        reference_contexts=[{"age": np.int64(50), "sex": "male"}],
    )
    stored = tomli_w.dumps(settings.model_dump(mode="json", exclude_none=True))
    assert TableSettings.parse(tomllib.loads(stored)) == settings
    assert all(field.description for field in TableSettings.model_fields.values())
