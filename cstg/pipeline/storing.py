"""Store an audit. Its pages are drawn last, and one that fails costs only itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from cstg.drift.comparison import compare_audits
from cstg.messages import progress
from cstg.pipeline.run import Run
from cstg.results.audit import Audit
from cstg.store.place import Place
from cstg.store.write import COMPARISON, REPORT


def store(run: Run, audit: Audit) -> Audit:
    """Write the run folder, if there is one and it is not finished already, and draw the pages that it lacks."""
    if run.folder is None:
        return audit
    if run.finished is None:
        audit = replace(audit, folder=run.folder.path, url=run.folder.place.url)
        run.folder.finish(run.key, audit)
    progress.stage("Drawing the report")
    draw_pages(audit, run.inputs.baseline, run.folder.place)
    return audit


def draw_pages(audit: Audit, baseline: Audit | None, place: Place) -> None:
    """Draw whichever pages the `place` of a stored audit lacks."""
    with drawing(place):
        from cstg.report import comparison, pages  # its libraries are slow to load, and can fail to

        if not (place.path / REPORT).exists():
            place.write(REPORT, pages.render(audit))
        if baseline and not (place.path / COMPARISON).exists():
            place.write(COMPARISON, comparison.render_comparison(compare_audits(baseline, audit)))


@contextmanager
def drawing(place: Place) -> Iterator[None]:
    """Turn a failure to draw a page for `place` into a warning."""
    try:
        yield
    except Exception as error:
        progress.warn(
            f"The results are stored, but a page could not be made ({type(error).__name__}: {error}). "
            f"To try again: cstg report {place.address}"
        )
