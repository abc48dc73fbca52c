"""Runs as MLflow holds them, and the report inside MLflow's own UI."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import cstg
from cstg.config import AuditConfig
from cstg.store.write import stored_settings
from cstg.tasks.tracking import fields
from cstg.tasks.tracking.log import log_audit


def test_a_name_says_which_settings_set_the_run_apart(audits):
    plain = audits("plain")
    assert fields.changed_settings(AuditConfig(target="y", context=["site"], threads=1, out="here")) == ""
    config = AuditConfig(target="y", drop=["a"], seed=3, model={"penalty": 0.1})
    name = fields.run_name(replace(plain, config=config))
    assert name == f"table: y by site · seed=3, penalty=0.1, drop=a · pass #{plain.summary.run.id[:4]}"


def test_every_effective_setting_is_a_parameter(audits):
    result = audits("plain")
    logged, settings = fields.parameters(result), stored_settings(result.config)
    assert {f"model.{name}" for name in settings.pop("model")} <= set(logged)
    assert {name for name, value in settings.items() if value != []} <= set(logged)
    assert (logged["min_stability"], logged["fdr"], logged["model.hidden"]) == ("0.4", "0.1", "[]")
    lasso = fields.parameters(audits("halves"))
    assert float(lasso["tuned.penalty"]) == audits("halves").summary.tuning.penalty
    assert lasso["model.penalty"] == "auto" and "model.steps" not in lasso


def test_metrics_and_tags_lead_with_the_discoveries(audits):
    metrics = fields.metrics(audits("plain").summary)
    assert (metrics["discoveries"], metrics["discoveries_differing"]) == (3, 2) and metrics[
        "score_panel"
    ] > 0.9
    assert "x0 (q ≤0.001, 100%)" in fields.tags(audits("plain"))["discovered"]
    assert "discoveries" not in fields.metrics(audits("format 1").summary)


@pytest.fixture
def address(browser, tmp_path, monkeypatch, frame):
    """Where `cstg ui` shows two runs that differ in their seed."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    for seed in 0, 1:
        settings = {"selector": "lasso", "model": {"penalty": 0.15}, "resamples": 40, "seed": seed}
        result = cstg.audit(
            frame, target="y", context="site", out=tmp_path / str(seed), threads=1, **settings
        )
        log_audit(result._audit, tmp_path, result._audit.config)
    command = [sys.executable, "-m", "cstg", "ui", "--no-browser", "--port", "0"]
    environment = os.environ | {"CSTG_HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline()).group()
        finally:
            process.terminate()


def test_runs_can_be_told_apart_and_the_report_works_in_mlflow_s_frame(address, page):
    server = address.partition("?")[0]

    def only_the_server(route):
        """The Assistant panel would have the server look for a language model on this machine."""
        url = route.request.url
        allowed = url.startswith((server, f"blob:{server}")) and "assistant" not in url.lower()
        route.continue_() if allowed else route.abort()

    page.context.route("**/*", only_the_server)
    page.set_default_timeout(120_000)
    page.set_viewport_size({"width": 2600, "height": 900})
    page.goto(address)
    name = page.get_by_role("link", name="resamples=40, seed=1, penalty=0.15")
    name.wait_for()
    page.wait_for_function("document.querySelector('[col-id*=\"Run Name\"]').clientWidth > 400")
    assert page.get_by_role("gridcell", name="pass", exact=True).count() == 2
    assert page.get_by_role("gridcell", name="x0 (q ≤0.001, 100%)").count() == 2

    # MLflow forgets those columns as soon as one leaves the table.
    page.goto(address.partition("&viewStateShareKey")[0])
    page.reload()
    page.get_by_text("cstg: pass").nth(1).wait_for()
    run = name.get_attribute("href")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(f"{server}{run.partition('?')[0].lstrip('/')}/artifacts/report.html")
    report = page.frame_locator("iframe#html")
    report.locator("nav a", has_text="Every feature").click()
    assert abs(report.locator("#features").evaluate("one => one.getBoundingClientRect().top")) < 60
    report.locator("#search").fill("x2")
    report.locator("#feature-table a").click()
    assert "The effect differs by site" in report.locator("dialog").inner_text()
    report.locator("#close").click()
    report.locator("#save-features").click()
    assert '"x2","discovery"' in report.locator("dialog textarea").input_value()
