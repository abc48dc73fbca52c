"""The flags that say how a table is read, as a user types them."""

import json

import pytest

from cstg.cli import entry


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("check t.csv --target y --target a", "--target"),
        ("audit t.csv --target y --seed=1 --seed 2", "--seed"),
        ("check t.csv --target y --header --no-header", "--no-header"),
        ("check t.csv --set target=y --set target=a", "--set"),
        ("compare a b --out one.html --out two.html", "--out"),
        ("serve a.toml --interval 5 --interval 6", "--interval"),
    ],
)
def test_a_flag_with_two_values_is_refused(words, flag, capsys):
    assert entry.run(words.split()) == 2
    error = capsys.readouterr().err
    assert flag in error and "Leave one out" in error


@pytest.mark.parametrize(
    "words",
    [
        "genes.csv samples.csv --transpose",
        "genes.csv samples.csv --transpose genes.csv",
        "--transpose genes.csv samples.csv",
        "genes.csv samples.csv --set transpose=true --target y",
    ],
)
def test_ways_to_ask_for_a_transposed_file(words, noise, save, tmp_path, monkeypatch, capsys):
    noise = noise[:60].set_axis([f"S{row}" for row in range(60)]).rename_axis("sample")
    save(noise.iloc[:, :5].T.to_csv(), "genes.csv")
    save(noise[["y"]].to_csv(), "samples.csv")
    monkeypatch.chdir(tmp_path)
    assert entry.run(["check", *words.split(), "--id", "sample", "--target", "y", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)["data"]
    assert (data["rows"], data["features"]) == (60, list(noise.columns[:5]))
