"""The HTML pages of a stored run. They are drawn last, and a page that fails costs only itself."""

from collections.abc import Callable
from pathlib import Path

from cstg.result import AuditResult
from cstg.runner.progress import Progress
from cstg.store.atomic import write_text
from cstg.store.write import COMPARISON, REPORT


def draw_pages(result: AuditResult, baseline: AuditResult | None, progress: Progress) -> None:
    """Draw whichever pages the run's folder lacks."""
    from cstg import report

    assert result.folder is not None
    if not (result.folder / REPORT).exists():
        draw(result.folder / REPORT, lambda: report.render(result), progress)
    if baseline and not (result.folder / COMPARISON).exists():
        from cstg.comparison import compare

        draw(
            result.folder / COMPARISON, lambda: report.render_comparison(compare(baseline, result)), progress
        )


def draw(path: Path, render: Callable[[], str], progress: Progress) -> None:
    try:
        write_text(path, render())
    except Exception as error:
        progress.warn(
            f"The results are stored, but {path.name} could not be made ({type(error).__name__}: {error}). "
            f"To try again: cstg report {path.parent}"
        )
