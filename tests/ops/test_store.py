"""The stored files themselves."""

import csv
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cstg
from cstg import InputError
from cstg.messages.secrets import redact
from cstg.selection.matrix import Selection
from cstg.store import gates as gates_file
from cstg.store.atomic import create_database
from cstg.store.checkpoints import Checkpoints

names = st.lists(st.text(max_size=5), min_size=1, max_size=5, unique=True)


@pytest.fixture
def run(tmp_path, reference):
    return Path(shutil.copytree(reference.folder, tmp_path / "run"))


@given(
    st.lists(st.integers(0, 99_999), min_size=1, max_size=7, unique=True), names, names, st.integers(1, 40)
)
def test_gates_come_back_whatever_the_names_and_row_groups(resamples, contexts, features, group_rows):
    values = np.random.default_rng(0).random((3, len(resamples), len(contexts), len(features)), np.float32)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(gates_file, "_GROUP_ROWS", group_rows)
        path = Path(folder) / "gates.parquet"
        gates_file.write_gates(path, Selection(np.array(resamples), *values), contexts, features, 0.3)
        np.testing.assert_array_equal(
            gates_file.read_gates(path, np.array(resamples), contexts, features), values
        )
        assert pq.read_table(path)["selected"].to_pylist() == (values[0] > 0.3).ravel().tolist()
        assert pq.read_metadata(path).row_group(0).num_rows <= max(group_rows, values[0, 0].size)


def test_gates_that_another_tool_sorted_still_read_right(run, reference):
    frame = pd.read_parquet(run / "gates.parquet").astype({"context": str, "feature": str})
    frame.sort_values("gate").to_parquet(run / "gates.parquet")
    np.testing.assert_array_equal(cstg.load(run).selection.gates, reference.selection.gates)
    for rows in (frame.iloc[1:], frame.iloc[[1, *range(1, len(frame))]], frame.replace({"a": "z"})):
        rows.to_parquet(run / "gates.parquet")
        with pytest.raises(InputError, match="damaged: gates.parquet"):
            cstg.load(run)


@pytest.mark.parametrize(
    "name",
    [
        "summary.json",
        "gates.parquet",
        "evidence.safetensors",
        "model.json",
        "model.safetensors",
    ],
)
@pytest.mark.parametrize("damage", ["removed", "emptied", "cut short", "replaced"])
def test_a_damaged_folder_gets_a_clear_error(run, name, damage):
    content = (run / name).read_bytes()
    if damage == "removed":
        (run / name).unlink()
    else:
        (run / name).write_bytes(
            {"emptied": b"", "cut short": content[: len(content) // 2], "replaced": b"[]"}[damage]
        )
    with pytest.raises(InputError, match=name.partition(".")[0]):
        cstg.load(run)


def test_editing_the_settings_file_leaves_the_run_as_it_was(run):
    before = cstg.load(run)
    (run / "config.toml").write_text('target = "y"\nthreshold = 0.999\n')
    after = cstg.load(run)
    assert after.config == before.config and np.array_equal(after.Z, before.Z)


def test_a_newer_format_asks_for_an_upgrade(run):
    (run / "summary.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format version 99.*Upgrade"):
        cstg.load(run)


def test_loading_imports_nothing_that_a_file_names(run, tmp_path, monkeypatch, command):
    (tmp_path / "planted.py").write_text("class Selector: pass")
    monkeypatch.syspath_prepend(tmp_path)
    summary = json.loads((run / "summary.json").read_text())
    summary["run"]["settings"]["selector"] = {"class": "planted.Selector"}
    (run / "summary.json").write_text(json.dumps(summary))
    assert cstg.load(run).config.selector_name == "Selector"
    assert command("report", run, "--threshold", 0.6).code == command("compare", run, run).code == 0
    assert "planted" not in sys.modules


def test_names_stay_text_in_csv_files(here, kit):
    odd = dict(zip("abcdef", ["=1+1", "@x", "-1", 'say "a,b"', "部位", "+y"], strict=True))
    frame = kit.table().rename(columns=odd | {"site": "=site"})
    result = cstg.audit(frame, out="run", **kit.settings | {"context": "=site"})
    shown = ["'=1+1", "'@x", "'-1", 'say "a,b"', "部位", "'+y"]
    with open("run/Z.csv", encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["resample", "context", *shown] and rows[1][:2] == ["0", "'=site=south"]
    np.testing.assert_array_equal(np.array([row[2:] for row in rows], int).reshape(result.Z.shape), result.Z)
    frequencies = pd.read_csv("run/frequencies.csv", encoding="utf-8-sig")
    assert set(frequencies["feature"]) == set(shown) and len(frequencies) == 12
    assert cstg.load("run").features == list(odd.values())


def test_a_checkpoint_from_another_audit_is_not_used(tmp_path):
    Checkpoints(tmp_path, "one").save_batch("a", {"x": np.arange(3)})
    assert [list(batch["x"]) for batch in Checkpoints(tmp_path, "one").batches()] == [[0, 1, 2]]
    assert list(Checkpoints(tmp_path, "two").batches()) == []


def test_a_database_that_is_half_made_never_appears(tmp_path):
    def build(path, tables):
        with closing(sqlite3.connect(path)) as database:
            for table in tables:
                database.execute(f"create table {table} (x)")

    path = tmp_path / "store.db"
    with pytest.raises(sqlite3.OperationalError):
        create_database(path, lambda draft: build(draft, "aa"))
    assert not path.exists()
    create_database(path, lambda draft: build(draft, "ab"))
    create_database(path, lambda draft: build(draft, "xyz"))
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select name from sqlite_master").fetchall() == [("a",), ("b",)]


@given(
    st.text("abc19@/:%!#?=&'\"", max_size=10), st.sampled_from(["https", "sftp", "zip::s3", "postgresql+pg"])
)
def test_no_password_survives(rest, scheme):
    masked = redact({"data": [f"Cannot read {scheme}://me:Zq{rest}Zq@host:8/a.csv?sig=Zq&x=1 today"]})[
        "data"
    ][0]
    assert "Zq" not in masked and masked.endswith("host:8/a.csv?*** today")


@pytest.mark.parametrize(
    "plain",
    [
        "http://host:8000/a@2x.csv",
        "http://host/#/runs?page=2",
        "s3://bucket/part-?.csv",
        "s3://bucket/key=1/a.csv",
        "me@host",
        "/a:b@c",
    ],
)
def test_text_without_credentials_is_kept(plain):
    assert redact(plain) == plain


@pytest.mark.parametrize(
    "path", [["tuning"], ["criteria", "threshold"], ["contexts", 1, "stability", "alpha"]]
)
def test_every_part_of_a_summary_is_validated(run, path):
    summary = part = json.loads((run / "summary.json").read_text())
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = "high"
    (run / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(InputError, match=f'damaged: summary.json has a bad "{".".join(map(str, path))}"'):
        cstg.load(run)
