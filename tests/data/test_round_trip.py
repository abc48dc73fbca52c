"""Random tables, written in random dialects, come back equal."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from cstg.config import TableSettings
from cstg.data import load_dataset
from cstg.errors import InputError
from cstg.io.numerals import readings

WORDS = ["red", "dark blue", "None", "a, b", "semi;colon", 'say "hi"', "x|y", "naïve", "5 to 9", "two\nlines"]
NAMES = ["dose", "blood pressure", "Größe", "a,b", "Delta 15 N (o/oo)", "p;q", "weight_kg", "x1"]
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows = draw(st.sampled_from([12, 30, 90, 500]))
    columns = {"y": rng.normal(size=rows).round(2)}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=6, unique=True)):
        if draw(st.booleans()):
            digits = draw(st.integers(0, 5))
            cells = (
                (rng.normal(size=rows) * draw(st.sampled_from([3, 900, 1e6]))).round(digits).astype(object)
            )
        else:
            levels = draw(st.lists(st.sampled_from(WORDS), min_size=2, max_size=3, unique=True))
            cells = rng.permutation(np.resize(np.array(levels, object), rows))
        cells[rng.random(rows) < draw(st.sampled_from([0, 0.1]))] = None
        columns[name] = cells
    return pd.DataFrame(columns)[draw(st.permutations(list(columns)))].infer_objects()


@st.composite
def files(draw, frame):
    decimal, thousands = draw(st.sampled_from(MARKS))
    blank = draw(st.sampled_from(["", "?", "NA", "#N/A", "NaN"]))
    pad = draw(st.sampled_from(["{}", " {}", "{} "]))

    def spell(cell):
        if pd.isna(cell):
            return blank
        if isinstance(cell, str):
            return pad.format(cell)
        digits = f"{cell:,.5f}".rstrip("0").removesuffix(".")
        return pad.format(digits.translate({ord(","): thousands, ord("."): decimal}))

    out = io.StringIO()
    writer = csv.writer(
        out,
        delimiter=draw(st.sampled_from(",;\t|")),
        lineterminator="\r\n",
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    writer.writerows(draw(st.sampled_from([[], [[]], [["Results of the trial"], []]])))
    writer.writerow(frame.columns)
    for row, cells in enumerate(frame.itertuples(index=False)):
        writer.writerow(map(spell, cells))
        if row == 3:
            writer.writerows(draw(st.sampled_from([[], [[]], [[""] * frame.shape[1]]])))
    content = out.getvalue().replace("\r\n", draw(st.sampled_from(["\n", "\r\n", "\r"])))
    return content.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


def read(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(content)
        return load_dataset(TableSettings(data=path, target="y", task="regression", min_level_rows=1))


@settings(max_examples=80)
@given(st.data())
def test_random_tables_in_random_dialects_come_back_equal(data):
    frame = data.draw(tables())
    dataset = read(data.draw(files(frame)))
    assert dataset.features == tuple(frame.columns.drop("y"))
    np.testing.assert_array_equal(dataset.y, frame.y)
    for name, column in zip(dataset.columns, dataset.x.T, strict=True):
        source, _, level = name.partition("=")
        cells = frame[source]
        expected = (cells.str.replace("\n", " ") == level).where(cells.notna()) if level else cells
        np.testing.assert_array_equal(column, expected.to_numpy(np.float32, na_value=np.nan))


@settings(max_examples=80)
@given(st.data())
def test_a_mangled_file_is_read_or_refused_but_never_crashes(data):
    content = bytearray(data.draw(files(data.draw(tables())))[:1500])
    for _ in range(data.draw(st.integers(1, 6))):
        start = data.draw(st.integers(0, len(content)))
        junk = st.sampled_from([b'"', b",", b"\n", b"\r", b"\0", b"\xff", b";", b" ", b"1e999", b""])
        content[start : start + data.draw(st.integers(0, 40))] = data.draw(junk)
    try:
        dataset = read(bytes(content))
    except InputError as error:
        assert str(error).isprintable()
    else:
        assert np.isfinite(dataset.y).all() and not np.isinf(dataset.x).any()


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_survives_either_decimal_mark(value):
    assert readings(repr(value)).value(".") == value
    assert readings(repr(value).replace(".", ",")).value(",") == value
