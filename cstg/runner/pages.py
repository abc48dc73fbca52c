"""The HTML pages of a stored run. They are drawn last, and a page that fails costs only itself."""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from cstg.drift.comparison import compare
from cstg.results.audit import AuditResult
from cstg.runner.progress import Progress
from cstg.store.atomic import write_text
from cstg.store.write import COMPARISON, REPORT


def draw_pages(result: AuditResult, baseline: AuditResult | None, progress: Progress) -> None:
    """Draw whichever pages the run's folder lacks."""
    assert result.folder is not None
    if not (result.folder / REPORT).exists():
        draw(result.folder / REPORT, lambda report: report.render(result), progress)
    if baseline and not (result.folder / COMPARISON).exists():
        draw(
            result.folder / COMPARISON,
            lambda report: report.render_comparison(compare(baseline, result)),
            progress,
        )


def draw(path: Path, render: Callable[[ModuleType], str], progress: Progress) -> None:
    """`render` is given `cstg.report`, whose plotting libraries are slow to load and can fail to."""
    try:
        from cstg import report

        write_text(path, render(report))
    except Exception as error:
        progress.warn(
            f"The results are stored, but {path.name} could not be made ({type(error).__name__}: {error}). "
            f"To try again: cstg report {path.parent}"
        )
