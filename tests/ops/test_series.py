"""What a scheduled audit makes of its source."""

import os
import re
from itertools import pairwise
from pathlib import Path

import fsspec
import pytest

import cstg
from cstg.api import AuditResult
from cstg.config.file import configure
from cstg.pipeline.direct import run_audit
from cstg.pipeline.series import NothingNew, Series


@pytest.fixture
def tick(here, kit):
    """One look at a source: the new result, or the reason why there is none."""

    def look(data, **settings):
        config = configure(None, kit.settings | {"data": data, "settle_seconds": 0} | settings)
        try:
            inputs = Series(here / "series").next_inputs(config)
        except NothingNew as reason:
            return str(reason)
        return AuditResult(run_audit(inputs))

    return look


def test_only_a_change_of_content_or_settings_is_audited(tick, kit, here):
    assert tick("table.csv").folder.name == "0001"
    assert "unchanged" in tick("table.csv")
    kit.table().to_csv("table.csv", index=False, sep=";")
    assert "unchanged" in tick("table.csv")
    (here / "series/series.json").write_text("{")
    assert "unchanged" in tick("table.csv")
    assert "unchanged" in tick("table.csv", max_rows=10**6, max_columns=1000, max_megabytes=50)

    assert tick("table.csv", seed=1).summary["drift"]["baseline"] == str(here / "series/0001")
    kit.table().rename(columns={"a": "alpha"}).to_csv("table.csv", index=False)
    assert "alpha" in tick("table.csv", seed=1).features
    other = tick("table.csv", target="f")
    assert other.folder.name == "0004" and "drift" not in other.summary


def alarms_of(result):
    return {(one["feature"], one["kind"]) for one in result.summary["drift"]["alarms"]}


def test_a_change_in_twelve_steps_alarms_by_the_time_it_would_in_one_and_can_be_accepted(tick, kit):
    def deliver(seed, step, **settings):
        frame = kit.table(seed)
        frame.assign(y=frame.y - step / 24 * frame.a * (frame.site == "north")).to_csv("t.csv", index=False)
        return tick("t.csv", **settings)

    audits = [deliver(step, step) for step in range(13)]
    in_one = [cstg.compare(audits[0], one).drifted for one in audits[1:]]
    in_steps = [one.summary["drift"]["drifted"] for one in audits[1:]]
    assert in_one[-1] and all(step for step, one in zip(in_steps, in_one, strict=True) if one)
    assert not any(cstg.compare(*pair).drifted for pair in pairwise(audits))

    accepted = re.search('new_normal = "(.+)"', " ".join(audits[-1].summary["drift"]["notes"]))[1]
    for seed in (20, 21):
        drift = deliver(seed, 12, new_normal=accepted).summary["drift"]
        assert not drift["drifted"] and drift["line_start"]["folder"] == str(audits[-1].folder)
    with pytest.raises(cstg.InputError, match="no audit with that ID"):
        deliver(22, 12, new_normal="0" * 12)


def test_half_a_delivery_alarms_and_is_no_baseline(tick, kit):
    whole = tick("table.csv")
    kit.table()[:150].to_csv("table.csv", index=False)
    assert alarms_of(tick("table.csv")) == {(None, "rows")}
    kit.table().assign(a=0).to_csv("table.csv", index=False)
    stuck = tick("table.csv")
    assert ("a", "stuck") in alarms_of(stuck) and stuck.summary["drift"]["baseline"] == str(whole.folder)
    kit.table(seed=1, rows=150).to_csv("table.csv", index=False)
    assert not alarms_of(tick("table.csv"))


def test_a_continuous_context_keeps_its_reference_points(tick, kit):
    first = tick("table.csv", context="f")
    kit.table(seed=1).to_csv("table.csv", index=False)
    assert tick("table.csv", context="f").contexts == first.contexts
    os.utime("table.csv")
    assert "unchanged" in tick("table.csv", context="f")


def test_a_glob_means_its_newest_finished_match(tick, kit):
    assert "Waiting for data" in tick("in/*")
    Path("in").mkdir()
    for age, (name, rows) in enumerate(
        [("z.csv", 100), ("a.csv", 120), ("b.csv.part", 140), (".c.csv", 160)]
    ):
        kit.table(seed=age, rows=rows).to_csv(f"in/{name}", index=False)
        os.utime(f"in/{name}", (1000 + age, 1000 + age))
    assert tick("in/*").summary["data"]["rows"] == 120
    assert tick("in/*", newest=False).summary["data"]["rows"] == 220


def test_a_glob_in_a_folder_whose_name_looks_like_one(tick, kit, monkeypatch):
    Path("trial [2]").mkdir()
    monkeypatch.chdir("trial [2]")
    kit.table().to_csv("week1.csv", index=False)
    assert tick("*.csv").summary["run"]["name"] == "week1: y by site"


def test_a_url_with_a_glob(tick, kit):
    for day in (1, 2):
        with fsspec.open(f"memory://series-test/day{day}.csv", "w") as stream:
            kit.table(seed=day, rows=100 + day).to_csv(stream, index=False)
        assert tick("memory://series-test/*.csv").summary["data"]["rows"] == 100 + day
        assert "unchanged" in tick("memory://series-test/*.csv")


def test_a_parquet_folder_waits_for_its_writer(tick, kit):
    Path("parts/_temporary").mkdir(parents=True)
    kit.table(rows=100).to_parquet("parts/part-0.parquet")
    kit.table(seed=1, rows=100).to_parquet("parts/_temporary/part-1.parquet")
    assert "still being written" in tick("parts")
    os.rename("parts/_temporary/part-1.parquet", "parts/part-1.parquet")
    assert tick("parts").summary["data"]["rows"] == 200


def test_a_file_that_is_open_for_writing_is_not_audited(tick):
    with open("table.csv", "a"):
        assert "still being written" in tick("table.csv")
    assert tick("table.csv").folder.name == "0001"


def test_a_file_that_grows_during_the_wait_is_not_audited(tick, monkeypatch):
    waits = []

    def meanwhile(seconds):
        waits.append(seconds)
        with open("table.csv", "a") as stream:
            stream.write("0,0,0,0,0,0,north,0\n")

    monkeypatch.setattr("cstg.pipeline.series.time.sleep", meanwhile)
    assert "still being written" in tick("table.csv", settle_seconds=1000)
    assert 900 < waits[0] <= 1000


def test_an_audit_that_broke_is_tried_again(tick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cstg.pipeline.direct.assemble", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            tick("table.csv")
    result = tick("table.csv")
    assert result.folder.name == "0001" and result.summary["run"]["resumed"] == 14
