"""Results, checkpoints and a series in an object store: a real S3 server, and a new empty folder for each run."""

import json
import os
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import numpy as np
import pytest

import cstg
from cstg import CstgError, InputError
from cstg.config.file import configure
from cstg.errors import TransientError
from cstg.pipeline import direct
from cstg.pipeline.series import NothingNew, Series
from cstg.store import lease
from cstg.store.place import place_of
from cstg.store.remote import Remote


def stored(url):
    return Remote(url).files()


def test_a_run_in_a_bucket_serves_every_command(bucket, command, kit, reference, here):
    url = f"{bucket}/trial [2]/run"
    done = command("audit", "table.csv", *kit.flags, "--direct", "--out", url)
    assert done.code == 0 and f"{url}/report.html" in done.out
    assert stored(url) == sorted(os.listdir(reference.folder)) and os.listdir() == ["table.csv"]

    result, rows = cstg.load(url), kit.table(1)
    assert result.summary["run"]["folder"] == url
    np.testing.assert_array_equal(result.selection.gates, reference.selection.gates)
    np.testing.assert_array_equal(cstg.load_model(url).predict(rows), reference.model.predict(rows))
    panel = cstg.load_panel(f"simplecache::{url}/panel.json")
    np.testing.assert_array_equal(panel.predict(rows), reference.panel.predict(rows))
    assert cstg.validate(url, rows).summary["audit"]["folder"] == url
    assert command("compare", url, reference.folder, "--json").json["before"]["folder"] == url
    assert command("report", url).code == 0 and list(here.glob(".cstg/reports/run-*/report.html"))

    again = command("audit", "table.csv", *kit.flags, "--direct", "--out", url, "--json")
    assert again.json == result.summary and "already finished" in again.err
    with pytest.raises(InputError, match="other settings"):
        cstg.audit("table.csv", out=url, **kit.settings | {"seed": 1})
    with pytest.raises(InputError, match="baseline's own folder"):
        cstg.audit("table.csv", out=f"{url}/", baseline=url, overwrite=True, **kit.settings)
    later = cstg.audit(kit.table(2, south="c"), baseline=url, **kit.settings)
    assert later.summary["drift"]["drifted"] and later.summary["drift"]["baseline"] == url


def test_a_half_uploaded_run_is_unfinished_and_resumes(bucket, kit, reference, here, monkeypatch):
    """It also replaces a finished run, of which nothing may be read with the new files."""
    url, upload = f"{bucket}/run", Remote.upload
    cstg.audit("table.csv", out=url, baseline=reference.folder, **kit.settings | {"seed": 1})

    def breaking(remote, name, content):
        if name == "summary.json":
            raise TransientError("The store went away.")
        upload(remote, name, content)

    with monkeypatch.context() as patch, pytest.raises(TransientError):
        patch.setattr(Remote, "upload", breaking)
        cstg.audit("table.csv", out=url, overwrite=True, **kit.settings)
    for reader in (cstg.load, cstg.load_model, cstg.load_panel):
        with pytest.raises(InputError, match=f"The audit in {url} has not finished"):
            reader(url)

    assert cstg.audit("table.csv", out=url, **kit.settings).summary["run"]["resumed"] == 14
    np.testing.assert_array_equal(cstg.load(url).selection.gates, reference.selection.gates)
    assert stored(url) == sorted(os.listdir(reference.folder))


def test_writers_take_turns(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.2)
    start = threading.Barrier(3)

    def add_one(_):
        place = place_of(f"{bucket}/run")
        start.wait()
        with place.held():
            place.fetch(["count"])
            count = int((place.path / "count").read_text()) if (place.path / "count").exists() else 0
            time.sleep(0.3)
            place.write("count", str(count + 1))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add_one, range(3)))
    with fsspec.open(f"{bucket}/run/count") as stream:
        assert stream.read() == b"3"


def test_a_writer_that_was_taken_for_dead_writes_no_more(bucket, monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 2)
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0)
    silent, later = place_of(f"{bucket}/run"), place_of(f"{bucket}/run")
    with silent.held(), later.held(), pytest.raises(CstgError, match="Another audit took over"):
        silent.write("file", "")
    assert "file" not in stored(f"{bucket}/run")


def test_a_place_that_cannot_take_a_run_is_named(bucket, command, kit):
    Remote(f"{bucket}/theirs").upload("config.toml", b"theirs")
    refusals = {
        f"{bucket}-typo/run": "bucket does not exist",
        f"{bucket}/theirs": "would replace",
        f"s3://key:hunter2@{bucket[5:]}/run": "environment variables",
        "hdfs2://host/run": "not a URL that fsspec can use",
        "oci://bucket/run": "needs another package",
        "https://me:hunter2@127.0.0.1/run": "Give a folder",
    }
    for url, message in refusals.items():
        done = command("audit", "table.csv", *kit.flags, "--direct", "--out", url)
        assert done.code == 2 and message in done.err and "hunter2" not in done.err, done.err
    assert stored(f"{bucket}/theirs") == ["config.toml"] and os.listdir() == ["table.csv"]
    assert not fsspec.filesystem("s3").exists(f"{bucket}-typo")
    with pytest.raises(InputError, match=f"{bucket}/nothing is not a run folder"):
        cstg.load(f"{bucket}/nothing")


def test_a_store_that_is_down_is_not_an_empty_one(bucket, command, kit, dead_address, monkeypatch):
    options = {"endpoint_url": f"http://{dead_address}", "config_kwargs": {"retries": {"max_attempts": 0}}}
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    for flag in ("--out", "--baseline"):
        done = command("audit", "table.csv", *kit.flags, "--direct", flag, f"{bucket}/run")
        assert done.code == 3 and f"{bucket}/run is down" in done.err
    with pytest.raises(TransientError):
        Series(f"{bucket}/series").runs()


def test_a_password_in_the_url_is_neither_stored_nor_shown(command, kit, monkeypatch):
    """On a file system with folders, as FTP and SFTP are."""

    class Protected(fsspec.get_filesystem_class("memory")):
        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("protected://me:hunter2@host"))

    fsspec.register_implementation("protected", Protected, clobber=True)
    first, second = (f"protected://me:hunter2@host/passwords/{name}" for name in ("first", "second"))
    done = [
        command("audit", "table.csv", *kit.flags, "--direct", "--out", first),
        command("audit", "table.csv", *kit.flags, "--direct", "--out", second, "--baseline", first),
        command("compare", first, second),
        command("validate", first, "table.csv", "--direct"),
        command("report", second),
    ]
    assert [each.code for each in done] == [0, 0, 0, 1, 0] and "protected://host/passwords" in done[0].out
    files = Protected().cat("/passwords", recursive=True, on_error="omit") | kit.files(".")
    assert len(files) > 25 and not any(b"hunter2" in content for content in files.values())
    assert not any("hunter2" in each.out + each.err for each in done)
    Path("again.toml").write_bytes(files["/passwords/second/config.toml"])
    assert "Give it whole" in command("audit", "--config", "again.toml", "--direct").err


def test_a_series_in_a_bucket_follows_a_chained_url(bucket, kit, here, monkeypatch):
    source = f"zip://table.csv::simplecache::{bucket}/in/*.zip"
    config = configure(None, kit.settings | {"data": source, "settle_seconds": 0})

    def deliver(table):
        with zipfile.ZipFile("day.zip", "w") as archive:
            archive.writestr("table.csv", table.to_csv(index=False))
        Remote(f"{bucket}/in").upload("day.zip", Path("day.zip").read_bytes())

    def look():
        series = Series(f"{bucket}/series")
        with series.held():
            return direct.run_audit(series.next_inputs(config)).summary

    with pytest.raises(NothingNew, match="Waiting for data"):
        look()
    deliver(kit.table())
    assert look().run.folder == f"{bucket}/series/0001"
    with pytest.raises(NothingNew, match="unchanged since audit 0001"):
        look()

    deliver(kit.table(2, south="c"))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(direct, "assemble", lambda *_: 1 / 0)
        look()
    second = look()
    assert second.run.resumed == 14 and second.drift.drifted
    assert second.drift.baseline == f"{bucket}/series/0001"
    with fsspec.open(f"{bucket}/series/series.json") as stream:
        assert json.load(stream)["seen"][-1] == "0002"
