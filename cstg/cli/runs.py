"""The commands over finished runs: `compare`, `report` and `log`."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from cstg import api, pipeline
from cstg.cli import console, summary
from cstg.errors import InputError
from cstg.runner.identity import digest, slug
from cstg.runner.outcome import PASSED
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
    page = _page(
        options, home() / "comparisons" / f"{names}-{mark}.html", lambda: render_comparison(comparison)
    )
    if options.json:
        console.show_json(comparison.summary)
    else:
        summary.show_drift(comparison.drifted, comparison.sentences())
    _show_page(options, page)
    return PASSED


def report(options: Namespace) -> int:
    from cstg.report import render, render_history

    series = Series(Path(options.run).expanduser().absolute())
    if runs := series.runs():
        if options.threshold is not None:
            raise InputError(f"--threshold is for one run, such as {runs[-1]}, and not for a series.")
        summaries = [read_summary(run) for run in runs]
        page = _page(options, series.path / HISTORY, lambda: render_history(summaries))
        if options.json:
            console.show_json(summaries)
    else:
        result = api.load(options.run)
        assert result.folder is not None
        usual = result.folder / REPORT
        if options.threshold is not None:
            if not 0 < options.threshold < 1:
                raise InputError(f"--threshold is {options.threshold:g}, but gates lie between 0 and 1.")
            # The run stays as it was audited, so this view of it gets a page of its own.
            usual = result.folder / OTHER_THRESHOLD.format(f"{options.threshold:g}")
            result = pipeline.rethreshold(result, options.threshold)
        page = _page(options, usual, lambda: render(result))
        if options.json:
            console.show_json(result.summary)
        else:
            summary.show_audit(result.summary)
    _show_page(options, page)
    return PASSED


def log(options: Namespace) -> int:
    for run in options.runs:
        result = api.load(run)
        from cstg.tasks.tracking.log import log_audit

        with console.working():
            logged = log_audit(result, home(), options.experiment or result.config.experiment)
        console.show(f"{run} is MLflow run {logged.run_id}: {logged.url or 'see `cstg ui`'}")
    return PASSED


def _page(options: Namespace, usual: Path, render: Callable[[], str]) -> Path:
    path = Path(options.out).expanduser().absolute() if options.out else usual
    if path.suffix.lower() not in (".html", ".htm"):
        if path.is_file() or (path.suffix and not path.is_dir()):
            raise InputError(f"--out is {options.out}, but it must name a folder or an .html file.")
        path = path / usual.name
    with console.working():
        write_text(path, render())
    return path


def _show_page(options: Namespace, page: Path) -> None:
    if options.json:
        console.say(f"The page is {summary.near(page)}")
    else:
        console.show_pairs([("Page", summary.near(page))])
