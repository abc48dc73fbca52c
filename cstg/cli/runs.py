"""The commands over finished runs: `compare`, `report` and `log`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cstg import api, pipeline
from cstg.cli import console, summary
from cstg.errors import InputError
from cstg.runner.identity import digest, slug
from cstg.runner.outcome import PASSED
from cstg.runner.pages import draw_pages
from cstg.runner.series import HISTORY, Series
from cstg.store.atomic import write_text
from cstg.store.home import home
from cstg.store.read import read_summary
from cstg.store.write import OTHER_THRESHOLD, REPORT


def compare(options: Namespace) -> int:
    from cstg.report import render_comparison

    before, after = api.load(options.before), api.load(options.after)
    comparison = api.compare(before, after)
    names = "-vs-".join(slug(run.folder.name) for run in (before, after) if run.folder)
    mark = digest([run.summary["run"]["id"] for run in (before, after)])[:6]
    page = _destination(options, home() / "comparisons" / f"{names}-{mark}.html")
    if options.json:
        console.show_json(comparison.summary)
    else:
        summary.show_drift(comparison.drifted, comparison.sentences())
    _write_page(options, page, render_comparison(comparison))
    return PASSED


def report(options: Namespace) -> int:
    from cstg.report import render, render_history

    series = Series(Path(options.run).expanduser().absolute())
    if runs := series.runs():
        if options.threshold is not None:
            raise InputError(f"--threshold is for one run, such as {runs[-1]}, and not for a series.")
        page, summaries = _destination(options, series.path / HISTORY), [read_summary(run) for run in runs]
        if options.json:
            console.show_json(summaries)
        _write_page(options, page, render_history(summaries))
        return PASSED

    result = api.load(options.run)
    assert result.folder is not None
    usual = result.folder / REPORT
    if options.threshold is not None:
        if not 0 < options.threshold < 1:
            raise InputError(f"--threshold is {options.threshold:g}, but gates lie between 0 and 1.")
        # The run stays as it was audited, so this view of it gets a page of its own.
        usual = result.folder / OTHER_THRESHOLD.format(f"{options.threshold:g}")
        result = pipeline.rethreshold(result, options.threshold)
        result = replace(result, summary={k: v for k, v in result.summary.items() if k != "drift"})
    page = _destination(options, usual)
    if options.json:
        console.show_json(result.summary)
    else:
        summary.show_audit(result.summary)
    _write_page(options, page, render(result))
    if (drift := result.summary.get("drift")) and not options.out and Path(drift["baseline"]).is_dir():
        with console.working() as progress:
            draw_pages(result, api.load(drift["baseline"]), progress)
    return PASSED


def log(options: Namespace) -> int:
    for run in options.runs:
        result = api.load(run)
        from cstg.tasks.tracking.log import log_audit

        with console.working():
            logged = log_audit(result, home(), options.experiment or result.config.experiment)
        console.show(f"{run} is MLflow run {logged.run_id}: {logged.url or 'see `cstg ui`'}")
    return PASSED


def _destination(options: Namespace, usual: Path) -> Path:
    path = Path(options.out).expanduser().absolute() if options.out else usual
    if path.suffix.lower() in (".html", ".htm"):
        return path
    if path.is_file() or (path.suffix and not path.is_dir()):
        raise InputError(f"--out is {options.out}, but it must name a folder or an .html file.")
    return path / usual.name


def _write_page(options: Namespace, page: Path, html: str) -> None:
    write_text(page, html)
    if options.json:
        console.say(f"The page is {summary.near(page)}")
    else:
        console.show_pairs([("Page", summary.near(page))])
