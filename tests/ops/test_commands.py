"""The commands that need no server."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import cstg
from cstg.cli import flags
from cstg.cli.parser import parse
from cstg.config import AuditConfig, ModelSettings
from cstg.config.file import configure
from cstg.messages.phrases import printable
from cstg.report import exports
from cstg.results.checks import Check

COMMANDS = ["demo", "audit", "check", "stability", "compare", "report", "log", "ui", "serve", "trigger"]


@pytest.fixture
def audit(command, kit):
    return lambda *more, table="table.csv": command("audit", table, "--direct", *kit.flags_with(*more))


def test_the_summary_and_a_repeat(audit, reference):
    done = audit()
    assert done.code == 0 and f"Verdict: {reference.verdict}" in done.out
    assert all(reason in done.out for reason in reference.summary["reasons"])
    for pattern in (
        r"guarded interval",
        "conformal",
        r"R² 0\.\d+, against",
        r"site=north .* a\n",
        r"site=south .* b\n",
    ):
        assert re.search(pattern, done.out), done.out
    folder = re.search(r"Results +(\S+)", done.out)[1]
    np.testing.assert_array_equal(cstg.load(folder).selection.gates, reference.selection.gates)

    again = audit("--json")
    assert "already finished" in again.err and again.json == cstg.load(folder).summary
    assert audit("--seed", 1, "--json").json["run"]["folder"] != again.json["run"]["folder"]


def test_the_demo_finds_what_was_planted(command):
    done = command("demo", "--direct", "--resamples", 30)
    assert done.code == 0 and "Verdict: pass" in done.out
    assert len(re.findall(r"(\d) of \1, none false", done.out)) == 3


def test_exit_code_1_needs_a_check_that_was_asked_for(audit, command, kit):
    noise = ["--target", "f", "--drop", "y"]
    done = audit(*noise, "--json", "--junit", "a.xml")
    assert done.code == 0 and done.json["verdict"] != "pass"
    assert ElementTree.parse("a.xml").find(".//skipped") is not None
    assert audit(*noise, "--min-stability", 0, "--junit", "a.xml", "--markdown", "ci/a.md").code == 1
    assert "Verdict" in ElementTree.parse("a.xml").find(".//failure").get("message")
    assert "| site=north |" in Path("ci/a.md").read_text()
    assert audit("--min-stability", 0.1, "--resamples", 20).code == 0
    Path("audit.toml").write_text("min_stability = 0.999")
    assert audit("--config", "audit.toml").code == 1
    assert audit("--target", "nothing", "--junit", "a.xml").code == 2
    assert ElementTree.parse("a.xml").getroot().get("errors") == "1"


def test_baseline_and_compare(audit, command, kit):
    kit.table(seed=1).to_csv("same.csv", index=False)
    kit.table(seed=2, south="c").to_csv("moved.csv", index=False)
    many = ["--resamples", 20]
    assert audit(*many, "--out", "first").code == 0
    assert audit(*many, "--out", "same", "--baseline", "first", table="same.csv").code == 0
    moved = audit(*many, "--out", "moved", "--baseline", "first", table="moved.csv")
    assert moved.code == 1 and "\nDrift" in moved.out and "comparison.html" in moved.out
    assert command("audit", "--config", "moved/config.toml", "--direct", "--out", "moved").code == 1

    compared = command("compare", "first", "moved", "--json")
    assert compared.code == 0 and compared.json["drifted"] is cstg.compare("first", "moved").drifted is True
    [page] = Path(".cstg/comparisons").glob("first-vs-moved-*.html")
    assert "site=south" in page.read_text()
    assert (
        "\nNo drift" in command("compare", "first", "same", "--out", "c.html").out and Path("c.html").exists()
    )


def test_report_rereads_the_gates_and_leaves_the_run_as_it_is(command, kit, reference, monkeypatch):
    monkeypatch.setattr("cstg.selection.fitting.fit_batch", None)
    shutil.copytree(reference.folder, "series/0001")
    Path("series/0001/report.html").unlink()
    assert command("report", "series/0001").code == 0
    before = kit.files("series")
    done = command("report", "series/0001", "--threshold", 1e-9, "--json")
    assert (
        done.json["contexts"][0]["frequency"]["f"] == (reference.selection.gates[:, 0, 5] > 1e-9).mean() > 0
    )
    assert before.items() < kit.files("series").items() and Path("series/0001/report.html") in before
    assert command("report", "series").code == 0 and Path("series/history.html").exists()
    assert command("report", "series/0001", "--out", "table.csv").code == 2
    assert command("report", "series/0001", "--threshold", 1.5).code == 2


def test_check(command, kit, here):
    frame = kit.table().assign(ward="A")
    frame.loc[:4, "a"] = -200
    frame.to_csv("table.csv", index=False, sep=";", decimal=",")
    done = command("check", "table.csv", "--target", "y", "--missing", -200, "--missing", "-1e30", "--json")
    assert set(done.json) == {"data", "findings", "stops"} and done.json["data"]["columns"][0]["missing"] == 5
    shown = command("check", "--target", "y", "table.csv", "--context", "site").out
    assert (
        re.search(r"ward +left out \(constant\)", shown)
        and "site=north" in shown
        and "separator ';'" in shown
    )
    assert [path.name for path in here.iterdir()] == ["table.csv"]


def test_stability_of_a_stored_matrix(command, kit):
    result = cstg.audit("table.csv", out="run", target="y", selector="lasso", resamples=12)
    done = command("stability", "run/Z.csv", "--json", "--measure", "jaccard")
    assert done.code == 0 and done.json["interval"] == pytest.approx(result.summary["stability"]["interval"])
    assert done.json["measures"]["jaccard"] == cstg.measure(result.Z[:, 0], "jaccard")
    assert command("stability", "run/Z.csv", "--min-stability", 0.99).code == 1
    shown = command("stability", "run/Z.csv").out
    assert "Worst case" in shown and "Next two" not in shown  # 12 resamples bound no next pair
    Path("none.csv").write_text("a,b\n0,0\n0,0\n")
    assert "undefined" in command("stability", "none.csv").out
    assert command("stability", "none.csv", "--min-stability", 0).code == 1


def test_stability_of_a_matrix_with_several_contexts(command, reference):
    done = command("stability", reference.folder / "Z.csv", "--json", "--measure", "jaccard")
    assert done.json["interval"] == reference.summary["stability"]["interval"]
    for k, (shown, audited) in enumerate(
        zip(done.json["contexts"], reference.summary["contexts"], strict=True)
    ):
        assert (shown["label"], shown["selected"]) == (audited["label"], audited["selected"])
        assert shown["measures"]["jaccard"] == cstg.measure(reference.Z[:, k], "jaccard")
    shutil.copy(reference.folder / "Z.csv", "Z.csv")
    shown = command("stability", "Z.csv").out
    assert "site=south" in shown and "count equally" in shown


@pytest.mark.parametrize("arguments", [["--help"], ["audit", "--help"], ["stability", "Z.csv"]])
def test_light_commands_load_no_heavy_library(here, arguments):
    Path("Z.csv").write_text("a,b\n1,0\n1,0\n1,1\n")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cstg", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "cstg.cli.entry" in loaded and not loaded & {"torch", "prefect", "mlflow"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["adit"], "did you mean audit"),
        (["--frobnicate"], "--frobnicate"),
        (["audit", "table.csv"], "--target"),
        (["audit", "--target", "y"], "No table"),
        (["audit", "table.csv", "--target"], "expected one argument"),
        (["audit", "table.csv", "--target", "y", "--resample", "9"], "did you mean --resamples"),
        (["audit", "table.csv", "--target", "y", "--resamples", "many"], "resamples"),
        (["audit", "table.csv", "--target", "y", "--seed", "-1"], "seed"),
        (["audit", "table.csv", "--target", "y", "--set", "seed"], "KEY=VALUE"),
        (["audit", "tabel.csv", "--target", "y", "--direct"], 'Did you mean "table.csv"'),
        (["audit", "table.csv", "--target", "y", "--direct", "--device", "cuda:63"], "cuda"),
        (["audit", "table.csv", "--target", "y", "--junit", "."], "is a folder"),
        (["demo", "--resamples", "0"], "resamples"),
        (["compare", "."], "AFTER"),
        (["report", "."], "not a run folder"),
        (["log", "table.csv"], "not a run folder"),
        (["stability", "table.csv"], "only 0 and 1"),
    ],
)
def test_bad_input_is_one_message_and_leaves_nothing(command, here, arguments, message):
    done = command(*arguments)
    errors = [line for line in done.err.splitlines() if line != "Reading the table"]
    assert done.code == 2 and done.out == "" and len(errors) == 1 and message in errors[0], done.err
    assert [path.name for path in here.iterdir()] == ["table.csv"]


def test_an_unexpected_error_is_exit_code_3_without_a_traceback(audit, monkeypatch):
    monkeypatch.setattr("cstg.pipeline.direct.assemble", lambda *_: 1 / 0)
    done = audit("--min-stability", 0.5)
    assert done.code == 3 and "ZeroDivisionError" in done.err and "Traceback" not in done.err
    os.environ["CSTG_DEBUG"] = "1"
    assert "Traceback" in audit().err


def test_an_interrupt_that_a_library_turns_into_an_error_is_still_an_interrupt(audit, monkeypatch):
    def clumsy(*_):
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            raise ValueError("half set up")

    monkeypatch.setattr("cstg.pipeline.direct.assemble", clumsy)
    monkeypatch.setattr("cstg.cli.entry._leave", lambda: None)
    Path("earlier.md").write_text("Verdict: pass")
    with pytest.raises(KeyboardInterrupt):
        audit("--markdown", "earlier.md")
    assert "did not finish" in Path("earlier.md").read_text()


def test_json_is_alone_on_stdout_when_a_selector_talks(audit):
    done = audit("--json", "--set", 'selector={class="sklearn.linear_model.LassoCV", params={verbose=3}}')
    assert done.json["selector"] == "LassoCV" and "array(" in done.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_the_file_and_paths_start_where_they_are_written(here, encoding):
    Path("conf").mkdir()
    settings = 'data="t.csv"\ntarget="y"\ncontext=["a"]\nseed=5\nout="../r"\n[model]\nsteps=9\npenalty=1\n'
    Path("conf/a.toml").write_text(settings, encoding)
    line = "audit --config conf/a.toml --context b --context c --penalty auto --hidden 8,4 --no-weighted"
    line += " --baseline old"
    options = parse([*line.split(), "--set", "reference_contexts=[{b=1, c=2}]", "--set", "model.folds=3"])
    config = configure(options.config, flags.settings(options))
    assert (config.data, config.out, config.baseline) == (
        [str(here / "conf/t.csv")],
        str(here / "r"),
        str(here / "old"),
    )
    assert (config.context, config.seed, config.reference_contexts) == (["b", "c"], 5, [{"b": 1, "c": 2}])
    assert config.model == ModelSettings(steps=9, hidden=[8, 4], weighted=False, folds=3)


def test_every_setting_has_a_flag_and_every_flag_is_in_the_manual(capsys):
    shown = set()
    for name in COMMANDS:
        with pytest.raises(SystemExit):
            parse([name, "--help"])
        shown |= set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    settings = {*AuditConfig.model_fields, *ModelSettings.model_fields}
    assert {name for name in settings if f"--{name.replace('_', '-')}" not in shown} == set(
        flags._WITHOUT_FLAG
    )
    manual = "".join(
        (Path(__file__).parents[2] / "docs" / page).read_text() for page in ("commands.md", "settings.md")
    )
    own = {flag for flag in shown if flag[2:].replace("-", "_") not in settings}
    assert own <= set(re.findall(r"--[\w-]+", manual)) and all(f"cstg {name}" in manual for name in COMMANDS)


def test_names_stay_text_on_a_terminal(here, kit):
    names = {"a": "[red]a[/red]", "b": "b\x1b]0;title\x07 :smile:", "site": "[/site]"}
    kit.table().rename(columns=names).to_parquet("odd.parquet")
    reader, writer = pty.openpty()
    arguments = [
        "audit",
        "odd.parquet",
        "--target",
        "y",
        "--context",
        "[/site]",
        "--selector",
        "lasso",
        "--resamples",
        "8",
    ]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(
        [sys.executable, "-m", "cstg", *arguments, "--direct"], stdout=writer, stderr=writer, env=environment
    ) as process:
        os.close(writer)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(reader, 4096):
                shown += chunk
    os.close(reader)
    assert process.returncode == 0, shown
    assert all(part in shown for part in (b"[red]a[/red]", b":smile:", b"[/site]=north", b"Fitting"))
    assert b"\x1b]" not in shown and b"\x07" not in shown


@given(st.text("ab_*`[]()<>!|\\$#&;~@=-+ 部\n\x00", min_size=1, max_size=12))
def test_any_name_stays_text_in_markdown_and_junit(name):
    page = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .render(f"|h|\n|-|\n| {exports.escaped(name)} |")
    )
    cell = ElementTree.fromstring(page).find(".//td")
    assert len(cell) == 0 and (cell.text or "").replace("\u200b", "") == printable(name).strip()
    case = ElementTree.fromstring(exports.junit([Check("stability", False, True, name)]).encode())
    assert case.find(".//failure").get("message") == printable(name)
