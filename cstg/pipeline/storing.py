"""Store an audit. Its pages are drawn last, and one that fails costs only itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cstg.drift.comparison import compare_audits
from cstg.messages import progress
from cstg.pipeline.run import Run
from cstg.results.audit import Audit
from cstg.store.atomic import write_text
from cstg.store.write import COMPARISON, REPORT


def store(run: Run, audit: Audit) -> Audit:
    """Write the run folder, if there is one and it is not finished already, and draw the pages that it lacks."""
    if run.folder is None:
        return audit
    if run.finished is None:
        audit = replace(audit, folder=run.folder.path)
        run.folder.finish(run.key, audit)
    progress.stage("Drawing the report")
    draw_pages(audit, run.inputs.baseline)
    return audit


def draw_pages(audit: Audit, baseline: Audit | None) -> None:
    """Draw whichever pages the folder of a stored audit lacks."""
    assert audit.folder is not None
    with drawing(audit.folder):
        from cstg.report import comparison, pages  # its libraries are slow to load, and can fail to

        if not (audit.folder / REPORT).exists():
            write_text(audit.folder / REPORT, pages.render(audit))
        if baseline and not (audit.folder / COMPARISON).exists():
            write_text(
                audit.folder / COMPARISON, comparison.render_comparison(compare_audits(baseline, audit))
            )


@contextmanager
def drawing(folder: Path) -> Iterator[None]:
    """Turn a failure to draw a page for `folder` into a warning."""
    try:
        yield
    except Exception as error:
        progress.warn(
            f"The results are stored, but a page could not be made ({type(error).__name__}: {error}). "
            f"To try again: cstg report {folder}"
        )
