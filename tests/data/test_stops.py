"""A table that would get a wrong answer is read rightly, or stopped with the option that mends it."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cstg
from cstg.cli.entry import run
from cstg.config import TableSettings
from cstg.config.codes import FINDING_CODES
from cstg.data import Schema, load_dataset

ROWS = np.arange(400)


def base(rng, rows=300):
    table = pd.DataFrame(rng.normal(size=(rows, 6)).round(2), columns=list("abcdef"))
    return table.assign(y=(table.a + table.b + rng.normal(size=rows)).round(2))


def visits(rng):
    """Noise in 40 subjects with ten rows each."""
    values = rng.normal(size=(40, 21))[ROWS // 10] + 0.2 * rng.normal(size=(400, 21))
    return pd.DataFrame(values.round(2), columns=[*"abcdefghijklmnopqrst", "y"])


def walks(rng):
    return pd.DataFrame(rng.normal(size=(365, 21)).cumsum(0).round(2), columns=[*"abcdefghijklmnopqrst", "y"])


def follow_up(rng):
    table = base(rng, 500).drop(columns="y")
    event, leaves = rng.exponential(400 * np.exp(-table.a)), rng.uniform(500, 900, 500)
    return table.assign(days=np.ceil(np.minimum(event, leaves)), died=1 * (event < leaves))


def oversampled(rng):
    x = rng.normal(size=(420, 60))
    one, share = rng.integers(20, size=380), rng.random((380, 1))
    other = (one + rng.integers(1, 20, 380)) % 20
    table = pd.DataFrame(np.vstack([x, share * x[one] + (1 - share) * x[other]])).add_prefix("x")
    return table.assign(y=[1] * 20 + [0] * 400 + [1] * 380).sample(frac=1, random_state=0)


def intervals(rng):
    """Each subject has a row for each month, and the marker is noise."""
    table = pd.DataFrame({"id": np.repeat(range(200), rng.integers(1, 6, 200))})
    last, start = ~table.id.duplicated(keep="last"), 30 * table.groupby("id").cumcount()
    stop = start + 30 - last * rng.integers(1, 30, len(table))
    return table.assign(marker=rng.normal(size=len(table)).round(2), start=start, stop=stop, event=1 * last)


def reads(rng, deeper=2):
    """Cases were sequenced more deeply, and no gene differs."""
    y = np.arange(200) % 2
    means = np.outer(rng.lognormal(0, 0.3, 200) * deeper**y, rng.lognormal(4, 1, 20))
    return pd.DataFrame(rng.poisson(means * rng.gamma(5, 0.2, means.shape))).add_prefix("g").assign(y=y)


def nines(rng):
    return base(rng).assign(c=np.where(rng.random(300) < 0.1, 9, rng.integers(1, 6, 300)))


def beyond_a_limit(rng):
    table = base(rng)
    return table.assign(y=table.y.astype(str).mask(table.y > 1, ">1"))


def severities(dataset, code):
    return [finding.severity for finding in dataset.findings if finding.code == code]


SURVIVAL = {"target": "stop", "event": "event", "group": "id"}
STOPS = {
    "subjects": (visits, {}, "repeated_subjects", "--group", None),
    "subjects in a feature": (
        lambda rng: visits(rng).assign(who=[f"k{row // 10}" for row in ROWS]),
        {},
        "repeated_subjects",
        '--group "who"',
        {"group": "who"},
    ),
    "walks": (walks, {}, "serial_dependence", "--time COLUMN", None),
    "walks by day": (
        lambda rng: walks(rng).assign(day=range(365)).sample(frac=1, random_state=0),
        {},
        "serial_dependence",
        '--time "day"',
        {"time": "day"},
    ),
    "a time": (follow_up, {"target": "days"}, "survival_pair", '--event "died"', {"event": "died"}),
    "an event": (follow_up, {"target": "died"}, "survival_pair", '--drop "days"', {"drop": "days"}),
    "censored or not": (
        lambda rng: follow_up(rng).rename(columns={"died": "censor"}),
        {"target": "days", "event": "censor"},
        "event_coding",
        "--positive",
        {"positive": 1},
    ),
    "oversampled": (oversampled, {}, "interpolated_rows", "SMOTE", None),
    "a code": (nines, {}, "possible_missing_code", "--missing", {"missing": "c=9"}),
    "a code in the target": (
        lambda rng: base(rng).assign(y=lambda rows: rows.y.mask(rows.index < 9, -99)),
        {},
        "possible_missing_code",
        "--missing",
        {"missing": -99},
    ),
    "a limit": (beyond_a_limit, {}, "target_at_limit", "--positive", {"positive": ">=1"}),
    "intervals": (intervals, SURVIVAL, "late_entry", '--entry "start"', {"entry": "start"}),
    "intervals without starts": (
        lambda rng: intervals(rng).drop(columns="start"),
        SURVIVAL,
        "late_entry",
        "--entry",
        None,
    ),
    "depth": (reads, {}, "sequencing_depth", "--normalize", {"normalize": "clr"}),
    "depth that is meant": (reads, {}, "sequencing_depth", "--normalize none", {"normalize": "none"}),
}


@pytest.mark.parametrize(("make", "settings", "code", "words", "fix"), STOPS.values(), ids=STOPS)
def test_a_stop_names_its_option_and_can_be_accepted(make, settings, code, words, fix, load, refusal):
    table, settings = make(np.random.default_rng(1)), {"target": "y"} | settings
    message = refusal(table, **settings)
    assert words in message and f"--accept {code}" in message
    assert set(severities(load(table, **settings, accept=code), code)) == {"info"}
    if fix:
        assert "error" not in severities(load(table, **settings | fix), code)


def test_a_stop_exits_with_2_and_stores_nothing_but_check_shows_the_table(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("CSTG_HOME", str(tmp_path / "home"))
    reads(np.random.default_rng(1)).to_csv(path := tmp_path / "reads.csv", index=False)
    assert run(["audit", str(path), "--target", "y", "--direct", "--out", str(tmp_path / "run")]) == 2
    assert "--normalize" in capsys.readouterr().err and not (tmp_path / "run").exists()
    assert run(["check", str(path), "--target", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stops"] == ["sequencing_depth"]


@given(st.integers(0, 2**32), st.sampled_from(["y", "a", ["c", "y"]]), st.booleans(), st.booleans())
def test_sorting_independent_rows_changes_nothing(seed, keys, ascending, has_classes):
    table = base(np.random.default_rng(seed), 150).assign(c=lambda rows: rows.c.round())
    table = table.assign(y=table.y > 0) if has_classes else table
    table = table.sort_values(keys, ascending=ascending)
    assert load_dataset(TableSettings.parse({"target": "y"}), table).groups is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", ROWS // 10),
        ("Subject", [f"S{row // 10}" for row in ROWS]),
        ("sample", [f"{row // 10}_{row % 10}" for row in ROWS]),
    ],
)
def test_an_id_with_repeats_is_taken_as_the_group(name, values, load):
    table = visits(np.random.default_rng(1)).assign(**{name: values})
    told = load(table, target="y", group=name)
    assert not severities(told, "repeated_subjects") and told.groups.max() == 39
    for options in ({}, {"id": name}):
        taken = load(table, target="y", **options)
        assert taken.digest == told.digest and taken.describe()["group"] == name
        assert severities(taken, "repeated_subjects") == ["info"]
    assert load(table, target="y", accept="repeated_subjects").groups is None


def test_copies_of_rows_are_dropped_and_replicates_stay_together(noise, load):
    twice = pd.concat([noise, noise[:100]])
    dataset = load(twice, target="y")
    assert dataset.digest == load(noise, target="y").digest and severities(dataset, "duplicate_rows") == [
        "info"
    ]
    assert len(load(twice, target="y", accept="duplicate_rows").y) == 500
    groups = load(pd.concat([noise, noise[:50], noise[50:100].assign(y=noise.y + 0.1)]), target="y").groups
    assert groups.max() == 399 and (groups[400:] == groups[:100]).all()


def test_a_few_repeated_readings_do_not_hide_a_series(load):
    table = walks(np.random.default_rng(1)).assign(date=pd.date_range("2021-01-01", periods=365))
    table.iloc[100:120, :20] = table.iloc[100, :20].to_numpy(float)
    assert load(table, target="y").describe()["time"] == "date"


def test_the_sizes_of_things_are_no_counts_of_reads(load):
    rng = np.random.default_rng(0)
    size = rng.normal(size=(300, 1))
    x = np.exp(5 + size * np.linspace(0.1, 1.5, 12) + 0.3 * rng.normal(size=(300, 12))).round()
    dataset = load(pd.DataFrame(x).add_prefix("m").assign(y=size[:, 0] + rng.normal(size=300)), target="y")
    assert not severities(dataset, "sequencing_depth")


def test_rows_that_agree_by_chance_are_kept(load):
    x = np.random.default_rng(0).integers(2, size=(600, 7))
    dataset = load(pd.DataFrame(x, columns=[*"abcdef", "y"]), target="y")
    assert len(dataset.y) == 600 and dataset.groups is None


def test_a_code_far_from_all_values_gives_the_table_with_blanks(load, assert_same):
    table = base(np.random.default_rng(1))
    blank = table.index % 10 == 0
    for code in (-99, 999):
        coded = load(table.assign(a=table.a.mask(blank, code)), target="y")
        assert_same(coded, load(table.assign(a=table.a.mask(blank)), target="y"))


@pytest.mark.parametrize(
    ("columns", "odd", "severity"), [(20, 1, "error"), (200, 3, "warning"), (200, 50, "error")]
)
def test_odd_zeros_in_a_few_of_very_many_features_only_warn(columns, odd, severity, load):
    x = np.random.default_rng(0).normal(20, 1, (60, columns + 1))
    x[:4, :odd] = 0
    dataset = load(pd.DataFrame(x).add_prefix("m"), target=f"m{columns}", stop=False)
    assert severities(dataset, "possible_missing_code") == [severity]


def test_an_entry_is_the_fourth_column_of_the_target(load, refusal):
    table = intervals(np.random.default_rng(1))
    dataset = load(table, **SURVIVAL, entry="start")
    assert dataset.features == ("marker",) and dataset.describe()["entry"] == "start"
    np.testing.assert_array_equal(dataset.y[:, [0, 1, 3]], table[["stop", "event", "start"]])
    assert "not before the time" in refusal(table.assign(start=table.stop), **SURVIVAL, entry="start")
    assert '"entry" is for survival' in refusal(table, target="stop", entry="start")


@pytest.mark.parametrize("method", ["cpm", "clr"])
def test_each_row_is_normalised_on_its_own(method, load):
    table = reads(np.random.default_rng(1))
    genes = list(table.columns[:20])
    dataset = load(table.assign(age=30 + table.index % 40), target="y", normalize=method)
    shares = table[genes].div(table[genes].sum(axis=1), axis=0).to_numpy()
    logs = np.log(shares + 0.5 / table[genes].sum(axis=1).median())
    expected = 1e6 * shares if method == "cpm" else logs - logs.mean(1, keepdims=True)
    np.testing.assert_allclose(dataset.x[:, :20], expected, rtol=1e-5, atol=1e-6)
    np.testing.assert_array_equal(dataset.x[:, 20], 30 + table.index % 40)

    schema = Schema.from_dict(json.loads(json.dumps(dataset.schema.to_dict()))).narrowed(["g3"])
    np.testing.assert_allclose(schema.encode(7 * table[5:6])[0], dataset.x[5:6, [3]], rtol=1e-6)
    assert sorted(schema.sources) == sorted(genes)
    with pytest.raises(cstg.InputError, match='normalised over 20 counts: "g4"'):
        schema.encode(table.drop(columns="g4"))


def test_only_counts_are_normalised_or_asked_about(load, refusal):
    assert not severities(load(reads(np.random.default_rng(1), deeper=1), target="y"), "sequencing_depth")
    assert "raw counts of reads" in refusal(base(np.random.default_rng(1)), target="y", normalize="cpm")


def test_an_accepted_leak_is_a_note_and_a_mistyped_code_is_refused(noise, load, refusal):
    table = noise.assign(var1=noise.y)
    assert severities(load(table, target="y"), "target_leak") == ["error"]
    assert severities(load(table, target="y", accept="Target-Leak"), "target_leak") == ["info"]
    assert 'Did you mean "target_leak"' in refusal(table, target="y", accept="target_leek")


def test_the_codes_are_those_of_the_source_and_of_the_manual():
    root = Path(cstg.__file__).parent
    files = [file for file in root.rglob("*.py") if file.parent.name != "validation"]
    source = "".join(file.read_text("utf-8") for file in files if file.name != "codes.py")
    made = set(re.findall(r'\b(?:Finding|stop|reading)\(\s*"(\w+)"', source))
    assert {code for code in made - FINDING_CODES if not code.startswith("cohort_")} == set()
    for page, text in runpy.run_path(str(root.parent / "docs/write_reference.py"))["pages"]().items():
        assert page.read_text("utf-8") == text, "Run python docs/write_reference.py"
