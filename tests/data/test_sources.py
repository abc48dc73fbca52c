"""Globs, folders, URLs, stacking and joining."""

import functools
import http.server
import json
import threading

import fsspec
import numpy as np
import pandas as pd
import pytest

import cstg
from cstg.config import TableSettings
from cstg.data import read_matrix
from cstg.errors import InputError
from cstg.io.sources import find_sources
from cstg.messages.secrets import link, source_identity


def test_parts_are_stacked_in_natural_order_whatever_their_dialect(
    patients, save, load, assert_same, tmp_path
):
    save(patients[:100], "part-1.csv")
    save(patients[100:200].to_csv(index=False, sep=";", decimal=","), "part-2.csv")
    save(patients[200:][patients.columns[::-1]].rename(columns=str.upper), "part-10.csv")
    save(patients[:0], "part-11.csv")
    save("Not data.", "README.txt")
    assert_same(load(tmp_path / "part-*.csv"), load(patients))
    assert_same(load(tmp_path), load(patients))
    listed = find_sources(TableSettings(data=tmp_path, target="y").data)
    assert [source.path.rpartition("-")[2] for source in listed] == ["1.csv", "2.csv", "10.csv", "11.csv"]
    assert all(source.filesystem.exists(source.path) for source in listed)


def test_a_partitioned_parquet_folder_gets_its_columns_back(patients, tmp_path, load, assert_same):
    patients.to_parquet(tmp_path / "table", partition_cols=["sex"], index=False)
    (tmp_path / "table" / "_SUCCESS").touch()
    assert_same(load(tmp_path / "table"), load(patients.sort_values("sex", kind="stable")))


def test_brackets_in_a_real_path_are_no_pattern(patients, save, load):
    assert len(load(save(patients, "study [final]/t.csv")).y) == 300


@pytest.fixture
def halves(patients):
    patients.insert(0, "code", [f"{row:04}" for row in range(len(patients))])
    return patients.iloc[:, :5], patients.drop(columns=patients.columns[1:5])


def test_files_join_on_the_id_and_never_by_position(patients, halves, save, load, assert_same, refusal):
    left, right = (half.sample(frac=1, random_state=seed) for seed, half in enumerate(halves))
    files = [
        save(left, "left.csv"),
        save(right.astype({"code": float}).to_parquet(index=False), "right.parquet"),
    ]
    assert_same(load(files, id="code"), load(patients, id="code"))
    assert '--id with the column that identifies a row, such as "code"' in refusal(files)


def test_unmatched_rows_are_reported(halves, save, load):
    dataset = load([save(halves[0][2:], "left.csv"), save(halves[1][:-3], "right.csv")], id="code")
    messages = [finding.message for finding in dataset.findings if finding.code == "unmatched_rows"]
    assert len(dataset.y) == 295
    assert "3 unmatched rows" in messages[0] and '"0000", "0001"' in messages[1]
    assert [file["unmatched_rows"] for file in dataset.describe()["files"]] == [3, 2]


def test_repeated_ids_join_only_with_a_group(halves, save, load, refusal):
    files = [save(halves[0], "people.csv"), save(pd.concat([halves[1]] * 2), "visits.csv")]
    assert "is not unique in" in refusal(files, id="code")
    dataset = load(files, id="code", group="code")
    assert len(dataset.y) == 600
    np.testing.assert_array_equal(dataset.z[:300], dataset.z[300:])
    np.testing.assert_array_equal(dataset.groups[:300], dataset.groups[300:])


def test_ids_too_long_for_a_float_stay_apart(patients, halves, save, load):
    ids = [str(10**18 + row) for row in range(300)]
    files = [save(half.assign(code=ids), f"{number}.csv") for number, half in enumerate(halves)]
    assert load(files, id="code").digest == load(patients, id="code").digest


def test_ids_that_never_match(halves, save, refusal):
    files = [save(halves[0], "a.csv"), save(halves[1].assign(code="P" + halves[1].code), "b.csv")]
    assert '"P0000" in' in refusal(files, id="code")


def test_an_fsspec_glob(patients, load, assert_same):
    memory = fsspec.filesystem("memory")
    memory.pipe(
        {f"/cstg-test/{k}.parquet": patients[150 * k :][:150].to_parquet(index=False) for k in (0, 1)}
    )
    try:
        assert_same(load("memory://cstg-test/*.parquet"), load(patients))
    finally:
        memory.rm("/cstg-test", recursive=True)


def test_a_url_is_read_and_its_secrets_are_never_shown(patients, save, tmp_path, load, refusal, assert_same):
    save(patients)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://ann:hunter2@127.0.0.1:{server.server_port}"
        try:
            dataset = load(f"{address}/table.csv?token=hunter2")
            messages = refusal(f"{address}/gone.csv?token=hunter2") + refusal(
                f"{address}/table.csv", target="q"
            )
        finally:
            server.shutdown()
    assert_same(dataset, load(patients))
    assert "gone.csv" in messages and "hunter2" not in messages + json.dumps(dataset.describe())


@pytest.mark.parametrize("secret", ["ann:pw@", "ann:p@w@", "ann:p/w@", "token@"])
def test_redaction(secret):
    assert link(f"sftp://{secret}host:22/a/b.csv?sig=x/y") == "sftp://host:22/a/b.csv"


Z = np.array([[1, 0, 1], [0, 0, 1], [1, 1, 1], [1, 0, 0]], bool)
FRAME = pd.DataFrame(Z.astype(int), columns=["a", "b", "c"])


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (FRAME.to_csv(index=False), "abc"),
        (FRAME.to_csv(), "abc"),
        (FRAME.to_csv(index_label="resample", sep=";"), "abc"),
        (FRAME.astype(bool).to_csv(index=False), "abc"),
        (FRAME.set_axis(["r1", "r2", "r3", "r4"]).to_csv(), "abc"),
        (pd.DataFrame(Z.astype(int)).to_csv(index=False), "012"),
        (pd.DataFrame(Z.astype(int)).to_csv(), "012"),
        (FRAME.to_csv(index=False, header=False), None),
        (FRAME.astype(bool).to_csv(index=False, header=False), None),
        (FRAME.astype(float).to_csv(index=False, header=False, sep=" ", float_format="%.18e"), None),
    ],
)
def test_selection_matrices(content, names, save):
    matrix, found, _ = read_matrix(save(content))
    np.testing.assert_array_equal(matrix, Z)
    assert found == list(names or ["column_1", "column_2", "column_3"])


@pytest.mark.parametrize(("cell", "words"), [("0.7", '"0.7"'), ("2", '"2"'), ("", "no value"), ("x", '"x"')])
@pytest.mark.parametrize("rest", ["1,1\n0,1\n1,0\n", "1,1\n"])
def test_a_matrix_holds_only_zeros_and_ones(cell, words, rest, save):
    with pytest.raises(InputError, match=f'column "a" has {words} in data row 2'):
        read_matrix(save(f"a,b\n0,0\n{cell},1\n{rest}"))


def test_an_audits_matrix_of_several_contexts_is_read_in_any_order_but_only_whole(save):
    matrix = read_matrix(save("resample,context,a,b\n0,z=0,1,0\n0,z=1,0,1\n1,z=1,1,1\n1,z=0,0,0\n"))
    assert matrix.contexts == ["z=0", "z=1"] and matrix.Z.tolist() == [[[1, 0], [0, 1]], [[0, 0], [1, 1]]]
    with pytest.raises(InputError, match="missing or repeated"):
        read_matrix(save("resample,context,a,b\n0,z=0,1,0\n0,z=1,0,1\n1,z=0,1,0\n"))


@pytest.mark.parametrize("query", ["sesame", "id=sesame&format=csv", "where=name = 'a/b' or sesame"])
def test_no_query_is_shown_or_stored(query, noise, save, tmp_path):
    save(noise)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/table.csv?{query}"
        try:
            cstg.audit(url, target="y", selector="lasso", resamples=4, threads=1, out=tmp_path / "run")
            with pytest.raises(InputError) as missing:
                cstg.audit(url.replace("table", "gone"), target="y")
        finally:
            server.shutdown()
    assert "gone.csv" in str(missing.value) and "sesame" not in str(missing.value)
    assert not any(b"sesame" in path.read_bytes() for path in (tmp_path / "run").iterdir() if path.is_file())
    with pytest.raises(InputError, match="query are never stored.*Give the full URL"):
        cstg.audit(config=tmp_path / "run" / "config.toml")


def test_a_source_keeps_its_identity_when_only_its_token_changes():
    first, renewed, other = (f"https://host/t.csv?id={k}&token={t}" for k, t in ("1a", "1b", "2a"))
    assert source_identity(first) == source_identity(renewed) != source_identity(other)
