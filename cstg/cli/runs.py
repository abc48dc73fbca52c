"""The commands over finished runs: `compare`, `report` and `log`."""

from argparse import Namespace
from pathlib import Path

from cstg.cli import console, summary
from cstg.drift.comparison import compare_audits, heading, sentences
from cstg.errors import InputError
from cstg.messages.exit_codes import PASSED
from cstg.messages.secrets import link
from cstg.pipeline.series import HISTORY, Series
from cstg.pipeline.storing import draw_pages
from cstg.pipeline.summary import rethreshold
from cstg.store.atomic import write_text
from cstg.store.fetch import is_local
from cstg.store.home import home
from cstg.store.identity import digest, slug
from cstg.store.pages import page_path
from cstg.store.place import Place
from cstg.store.read import read_run
from cstg.store.write import OTHER_THRESHOLD, REPORT


def compare(options: Namespace) -> int:
    from cstg.report.comparison import render_comparison

    before, after = read_run(options.before), read_run(options.after)
    comparison = compare_audits(before, after)
    names = "-vs-".join(_name(run.address) for run in (before, after))
    mark = digest([run.summary.run.id for run in (before, after)])[:6]
    page = page_path(options.out, home() / "comparisons" / f"{names}-{mark}.html")
    if options.json:
        console.show_json(comparison.as_dict())
    else:
        console.show_pairs(heading(comparison))
        summary.show_drift(comparison, sentences(comparison))
    _write_page(options, page, render_comparison(comparison))
    return PASSED


def report(options: Namespace) -> int:
    from cstg.report.history import render_history
    from cstg.report.pages import render

    series = Series(Path(options.run).expanduser().absolute() if is_local(options.run) else options.run)
    if runs := series.runs():
        if options.threshold is not None:
            raise InputError(f"--threshold is for one run, such as {runs[-1].address}, and not for a series.")
        page = page_path(options.out, _for_pages(series.place.path, series.place.url) / HISTORY)
        summaries = [series.summary(run) for run in runs]
        if options.json:
            console.show_json([each.as_dict() for each in summaries])
        _write_page(options, page, render_history(summaries, series.state().get("stopped")))
        return PASSED

    result = read_run(options.run)
    assert result.folder is not None
    folder = _for_pages(result.folder, result.url)
    usual = folder / REPORT
    if options.threshold is not None:
        if not 0 < options.threshold < 1:
            raise InputError(f"--threshold is {options.threshold:g}, but gates lie between 0 and 1.")
        # The run stays as it was audited, so this view of it gets a page of its own.
        usual = folder / OTHER_THRESHOLD.format(f"{options.threshold:g}")
        result = rethreshold(result, options.threshold)
    page = page_path(options.out, usual)
    if options.json:
        console.show_json(result.summary.as_dict())
    else:
        summary.show_audit(result.summary)
    _write_page(options, page, render(result))
    if (drift := result.summary.drift) and not options.out and Path(drift.baseline).is_dir():
        with console.working():
            draw_pages(result, read_run(drift.baseline), Place(folder))
    return PASSED


def log(options: Namespace) -> int:
    given = {name: value for name in ("experiment", "register", "alias") if (value := getattr(options, name))}
    for run in options.runs:
        result = read_run(run)
        settings = result.config.parse(result.config.as_dict() | given)
        from cstg.tasks.tracking.log import log_audit

        with console.working():
            logged = log_audit(result, home(), settings)
        console.show(f"{link(run)} is MLflow run {logged.run_id}: {logged.url or 'see `cstg ui`'}")
    return PASSED


def _name(address: str | None) -> str:
    return slug(Path(address or "").name)


def _for_pages(folder: Path, url: str | None) -> Path:
    """The folder itself, unless it is a temporary copy of `url`."""
    return home() / "reports" / f"{_name(url)}-{digest(url)[:6]}" if url else folder


def _write_page(options: Namespace, page: Path, html: str) -> None:
    write_text(page, html)
    if options.json:
        console.say(f"The page is {summary.near(page)}")
    else:
        console.show_pairs([("Page", summary.near(page))])
